from datetime import datetime, timedelta

import pytest

from tests.scada.projects import DEVICES, load, write_project
from tests.support.server import running_server
from tjagent.analyses.detect_anomalies.contract import AnomalyRequest
from tjagent.analyses.detect_anomalies.solve import detect_anomalies
from tjagent.analyses.locate_burst.contract import BurstRequest
from tjagent.analyses.locate_burst.solve import locate_burst
from tjagent.analyses.scada_devices.contract import DevicesRequest
from tjagent.analyses.scada_devices.solve import scada_devices
from tjagent.analyses.scada_history.contract import HistoryRequest
from tjagent.analyses.scada_history.solve import scada_history
from tjagent.analyses.scada_statistics.contract import StatisticsRequest
from tjagent.analyses.scada_statistics.solve import scada_statistics
from tjagent.protocol.commands import regroup_times
from tjagent.protocol.errors import Refusal
from tjagent.protocol.server.scada import Period
from tjagent.scada import plugin

SETTINGS = """\
time_zone = "Europe/Berlin"
[display]
pressure = "MPa"
[zones.East]
inflows = ["F-1"]
outflows = ["F 2"]
night = "23:00-01:00"
"""


def log():
    """Hourly over 1 to 4 March. Each day P_J2 climbs from 30 m, and F-1 is the day's number."""
    rows = ["time,P_J2,F-1,F 2"]
    for hour in range(96):
        pressure = {30: "999", 33: "", 34: ""}.get(hour, 30 + hour % 24 / 10)
        time = datetime(2024, 3, 1) + timedelta(hours=hour)
        rows.append(f"{time},{pressure},{36 * time.day},{'' if hour == 5 else 1}")
    return "\n".join(rows)


def build(folder, files=None):
    devices = DEVICES + "F 2,P2,flow,L/s\n"
    return write_project(
        folder / "town", files or {"a.csv": log()}, devices=devices, settings=SETTINGS
    )


@pytest.fixture(scope="module")
def town(tmp_path_factory):
    folder = tmp_path_factory.mktemp("queries")
    return load(build(folder), folder)


def read(town, **request):
    return scada_history(town, HistoryRequest(**{"device_ids": ["P_J2"]} | request))


def summed(town, **request):
    return scada_statistics(town, StatisticsRequest(**request)).rows


@pytest.mark.parametrize(
    ("window", "first", "last"),
    [
        ({}, "03-03 23:00", "03-04 23:00"),
        ({"start": "2024-03-03"}, "03-03 00:00", "03-03 23:00"),
        ({"end": "2024-03-03"}, "03-03 00:00", "03-03 23:00"),
        ({"start": "2024-03-03 06:00"}, "03-03 06:00", "03-04 06:00"),
        ({"start": "2024-03-03T05:00Z", "end": "2024-03-03 08:00"}, "03-03 06:00", "03-03 08:00"),
    ],
)
def test_a_history_includes_both_its_ends(town, window, first, last):
    samples = read(town, **window).series[0].samples
    assert (samples[0].time[5:16], samples[-1].time[5:16]) == (first, last)


def test_cleaning_marks_spikes_and_gaps_and_leaves_the_monitored_value(town):
    window = {"start": "2024-03-02 06:00", "end": "2024-03-02 11:00"}
    (monitored,) = read(town, **window).series
    (cleaned,) = read(town, **window, field="cleaned_value").series
    assert [sample.value for sample in monitored.samples] == [999, 30.7, 30.8, 31.1]
    assert [(sample.value, sample.mark) for sample in cleaned.samples] == [
        (30.6, "spike"),
        (30.7, None),
        (30.8, None),
        (None, "gap"),
        (None, "gap"),
        (31.1, None),
    ]
    assert monitored.gaps == [Period(start="2024-03-02 09:00:00", end="2024-03-02 10:00:00")]
    assert (monitored.max, summed(town, device_ids="P_J2", field="cleaned_value")[0].max) == (
        999,
        32.3,
    )


def test_a_period_with_no_readings_says_which_has_them(town):
    found = read(town, start="2025-01-01")
    assert (found.series[0].count, found.series[0].mean) == (0, None)
    assert "from 2024-03-01 00:00:00 to 2024-03-04 23:00:00" in found.warnings[0]


def test_a_sum_counts_the_times_at_which_every_device_has_a_reading(town):
    (row,) = summed(town, sum="F-1-F 2", end="2024-03-01")
    assert (row.device_id, row.count, row.mean, row.unit) == ("F-1 - F 2", 23, 9, "L/s")


def test_a_zones_night_belongs_to_the_day_on_which_it_ends(town):
    rows = summed(town, zone="east", time_of_day="night", per="day")
    assert [(row.day[-2:], row.count, row.mean) for row in rows] == [
        ("01", 1, 9),
        ("02", 2, 14),
        ("03", 2, 24),
        ("04", 2, 34),
        ("05", 1, 39),
    ]


def test_devices_are_found_by_quantity_and_by_element(town):
    found = scada_devices(town, DevicesRequest(text="流量"))
    assert [(device.id, device.last_value) for device in found.devices] == [("F-1", 40), ("F 2", 1)]
    assert read(town, device_ids=["J2"]).series[0].device_id == "P_J2"
    assert plugin.coverage(town).devices == 4


@pytest.mark.parametrize(
    ("job", "request_", "cause"),
    [
        (scada_history, HistoryRequest(device_ids="P_J3"), "no device 'P_J3'. Nearest: P_J2"),
        (scada_history, HistoryRequest(device_ids="S_P2"), "no SCADA readings of S_P2"),
        (
            scada_history,
            HistoryRequest(device_ids="P_J2", start="2024-03-01", end="2024-03-02"),
            "at most 24 h.*scada_statistics",
        ),
        (scada_statistics, StatisticsRequest(start="2024-03-03", end="2024-03-02"), "is after"),
        (scada_statistics, StatisticsRequest(sum="F-1 + P_J2"), "the same unit"),
        (scada_statistics, StatisticsRequest(sum="F-1 +"), "is not like"),
        (scada_statistics, StatisticsRequest(zone="West"), "The zones are: East"),
        (detect_anomalies, AnomalyRequest(start="2022-01-01"), "at most a year"),
        (detect_anomalies, AnomalyRequest(start="2025-01-01"), "The readings run from"),
        (locate_burst, BurstRequest(time="2020-01-01 08:00"), "takes a pressure sensor"),
    ],
)
def test_a_request_that_cannot_be_answered_says_why(town, job, request_, cause):
    with pytest.raises(Refusal, match=cause):
        job(town, request_)


def test_the_hour_that_summer_time_skips_is_no_gap(tmp_path):
    rows = "".join(f"2024-03-31T{hour:02}:00Z,{30 + hour}\n" for hour in (0, 1, 2, 3, 4, 6, 7))
    (series,) = read(load(build(tmp_path, {"a.csv": "time,P_J2\n" + rows}), tmp_path)).series
    assert [gap.start for gap in series.gaps] == ["2024-03-31 07:00:00"]


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (("A", "B", "2024-03-01"), ("A,B", "2024-03-01")),
        (
            ("A", "2024-03-01", "08:00 2024-03-01 12:00"),
            ("A", "2024-03-01 08:00", "2024-03-01 12:00"),
        ),
    ],
)
def test_a_commands_words_are_regrouped_into_devices_and_times(words, expected):
    names = ("device_ids", "start", "end")
    given, wanted = (dict(zip(names, values, strict=False)) for values in (words, expected))
    assert regroup_times(given) == wanted


async def test_the_tools_show_display_units_and_pick_up_a_new_file(tmp_path):
    folder = build(tmp_path)

    async def query(source, **arguments):
        return await server.call("query_project_data", {"source": source, **arguments})

    async with running_server(tmp_path, [folder]) as server:
        devices = await query("scada_devices")
        day = await query("scada_history", device_ids="P_J2", start="2024-03-01")
        nights = await query("scada_statistics", zone="East", time_of_day="night", per="day")
        (folder / "scada" / "b.csv").write_text("time,P_J2\n2024-03-05 01:00,20\n")
        latest = await query("scada_history", device_ids=["P_J2"])

    assert devices.summary.startswith("4 SCADA devices, with readings from 2024-03-01 00:00")
    assert "min 0.294 MPa at 2024-03-01 00:00" in day.summary
    assert (day.data["series"][0]["min"], day.data["series"][0]["unit"]) == (30, "m")
    assert (day.envelopes[0].unit, day.envelopes[0].series[0].values[0]) == ("MPa", 0.294)
    assert nights.envelopes[0].series[0].values == [9, 14, 24, 34, 39]
    assert latest.data["series"][0]["samples"][-1] == {"time": "2024-03-05 01:00:00", "value": 20}
