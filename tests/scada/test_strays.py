"""Readings that are not believed, and totalisers."""

import os
from datetime import datetime, timedelta

import pytest

from tests.scada.test_import import project, readings, report  # noqa: F401
from tjagent.analyses.scada_statistics.contract import StatisticsRequest
from tjagent.analyses.scada_statistics.solve import scada_statistics
from tjagent.project.files import look_at
from tjagent.project.plane import plane_of
from tjagent.scada import plugin

# ruff: noqa: F811
START = datetime(2024, 3, 1)
METER = "id,element,quantity,unit\nQ,P1,累计流量,m3\n"


def hourly(tag, values):
    rows = (f"{START + timedelta(hours=at)},{v}\n" for at, v in enumerate(values) if v is not None)
    return f"time,{tag}\n" + "".join(rows)


def values(snapshot, tag="P_J2"):
    return [value for _, value in readings(snapshot)[tag]]


@pytest.mark.parametrize(
    ("stray", "said"),
    [("2062-03-25 00:00", "dated after their arrival"), ("2024-03-04 23:00", "stands alone")],
)
def test_one_row_ahead_of_the_others_is_not_the_present(project, stray, said):
    found = plugin.coverage(project({"a.csv": hourly("P_J2", range(48)) + f"{stray},30\n"}))
    assert found.end == "2024-03-02 23:00:00"
    assert said in found.warnings[0]


def test_a_feed_that_goes_on_after_a_gap_is_the_present(project):
    found = plugin.coverage(project({"a.csv": hourly("P_J2", [30] * 48 + [None] * 48 + [31] * 3)}))
    assert (found.end, found.warnings) == ("2024-03-05 02:00:00", [])


def test_what_no_device_could_read_is_set_aside_and_reported(project):
    devices = "id,element,quantity,unit,max\nP_J2,J2,pressure,MPa,1\nF,P1,flow,m3/h,\n"
    files = {"a.csv": hourly("P_J2", [0, 1.05, 6.5, -3]), "b.csv": hourly("F", [-36, -9999])}
    snapshot = project(files, devices=devices)
    assert values(snapshot) == pytest.approx([0, 107.07], abs=0.01)
    assert values(snapshot, "F") == [-10]
    assert "a.csv: Set aside 2 reading(s) of P_J2" in plugin.coverage(snapshot).warnings[0]


@pytest.mark.parametrize(
    ("last", "is_whole"), [("4", False), ("41.", False), ("42", True), ("9.5", True), ("0", True)]
)
def test_a_half_written_last_row_is_no_reading(project, last, is_whole):
    snapshot = project({"a.csv": hourly("P_J2", [41.5, 41.7, last]).rstrip()})
    assert len(values(snapshot)) == 2 + is_whole


def test_the_newer_file_corrects_the_older_whatever_their_names(project):
    files = {"correction.csv": hourly("P_J2", [31]), "log.csv": hourly("P_J2", [99, 32])}
    os.utime(project(files).folder / "scada" / "log.csv", (1e9, 1e9))
    assert values(project({})) == [31, 32]


def test_new_readings_leave_the_models_caches_alone(project):
    before = project({"a.csv": hourly("P_J2", [30])})
    (before.folder / "scada" / "b.csv").write_text(hourly("P_J2", [30, 31]))
    after = type(before).of(look_at(before.id, before.folder, before.cache))
    assert values(after) == [30, 31]
    assert plane_of(after) is plane_of(before)


def test_a_loop_of_folders_is_reported(project):
    (project({"a.csv": hourly("P_J2", [30])}).folder / "scada" / "loop").symlink_to(".")
    assert "lies over 4 folders deep" in report(project({}))


@pytest.mark.parametrize(
    ("index", "volume"),
    [
        ([120000, 120036, 120072, 120108], 108),
        ([99920, 99956, 99992, 28, 64], 144),
        ([65460, 65496, 65532, 32, 68], 144),
        ([5000, 5036, None, None, 5144, 5180], 180),
        ([5000, 5036, 5072, 0, 0, 5180, 5216], 216),
        ([54000, 54036, 54072, 3, 39, 75], 144),
        ([100, 136, 172, 800000, 800036], 108),
    ],
    ids=["plain", "roll-over", "16 bits", "a gap", "a dropout", "a new meter", "a used meter"],
)
def test_a_totaliser_gives_flow_and_volume(project, index, volume):
    snapshot = project({"a.csv": hourly("Q", index)}, devices=METER)
    [row] = scada_statistics(snapshot, StatisticsRequest(device_ids=["Q"])).rows
    assert (row.min, row.max, row.unit, row.volume_m3) == (10, 10, "L/s", volume)


def test_a_totalisers_days_add_up(project):
    snapshot = project({"a.csv": hourly("Q", range(0, 36 * 49, 36))}, devices=METER)
    rows = scada_statistics(snapshot, StatisticsRequest(per="day")).rows
    assert [row.volume_m3 for row in rows] == [864, 864]
