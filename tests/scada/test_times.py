from zoneinfo import ZoneInfo

import pytest

from tjagent.protocol.errors import Refusal
from tjagent.scada.times import NO_TIME, parse_span, parse_time_of_day, read_stamp, time_text

SHANGHAI = ZoneInfo("Asia/Shanghai")


@pytest.mark.parametrize(
    "cell",
    [
        "2024-03-14 13:30",
        "2024-03-14T13:30:00.000",
        "2024-03-14 13:29:59.999000",
        "2024/3/14 13:30:00",
        "2024/3/14 下午1:30",
        "2024年3月14日13时30分",
        "2024年03月14日 13:30:00",
        "２０２４-０３-１４ １３：３０",
        "14.03.2024 13.30",
        "14 Mar 2024 13:30",
        "14-MAR-24 13:30:00",
        "March 14, 2024 1:30 PM",
        "20240314133000",
        "20240314 13:30",
        "45365.5625",
        "45365,5625",
        "1710394200",
        "1710394200000",
        "2024-03-14T05:30:00Z",
        "2024-03-14 11:00:00+05:30",
        "2024-03-14 00:30:00 -0500",
        "2024-03-14 05:30 UTC",
    ],
)
def test_a_stamp_is_read_onto_the_projects_clock(cell):
    assert time_text(read_stamp(cell, SHANGHAI)[0]) == "2024-03-14 13:30:00"


@pytest.mark.parametrize(
    "cell", ["", "Total", "13:30", "2024-02-30 10:00", "2024-03-14 25:00", "7"]
)
def test_other_text_is_no_time(cell):
    assert set(read_stamp(cell, SHANGHAI)) == {NO_TIME}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2024-03-14", "2024-03-14 23:59:59"),
        ("2024年3月14日", "2024-03-14 23:59:59"),
        ("2024-03-14 00:00", "2024-03-14 00:00:00"),
        ("2024-03-14 24:00", "2024-03-15 00:00:00"),
    ],
)
def test_a_date_alone_ends_a_window_with_its_last_second(text, expected):
    assert time_text(parse_span(text, SHANGHAI, "time", 2**31)[True]) == expected


@pytest.mark.parametrize("text", ["03/04/2024", "soonish", "2024", "9999-01-01"])
def test_a_request_must_write_the_year_first(text):
    with pytest.raises(Refusal, match=r"start: .* Write it as 2024-03-31 14:30"):
        parse_span(text, SHANGHAI, "start", 2**31)


def test_times_of_day():
    assert parse_time_of_day("02:00-03:55") == (7200, 14101)
    assert parse_time_of_day("02:30-04:30") == (9000, 16200)
    assert parse_time_of_day("23 to 5") == (82800, 18000)
    assert parse_time_of_day("8:00") == (28800, 28860)
    with pytest.raises(Refusal, match="like 02:00-04:00"):
        parse_time_of_day("25:00-26:00")
