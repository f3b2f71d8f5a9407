"""The published series, through the tools."""

import json
import shutil

import pytest

from benchmarks.scada_accuracy import batadal_score, ctown_events, distance_m
from tests.scada.projects import load
from tests.support.environment import public_data
from tests.support.server import running_server


def answer(question):
    answers = json.loads(public_data("truth/answers.json").read_text())["answers"]
    return next(one["answer"] for one in answers if one["id"] == question)


async def statistics(server, **arguments):
    result = await server.call("query_project_data", {"source": "scada_statistics", **arguments})
    (row,) = result.data["rows"]
    return row


async def test_c_towns_statistics(tmp_path):
    async with running_server(tmp_path, [public_data("ctown")]) as server:
        year = await statistics(server, device_ids=["L_T1"], end="2015-12-31")
        week = await statistics(server, device_ids=["P_J302"], start="2016-10-03", end="2016-10-09")
        day = {"device_ids": ["P_J302"], "start": "2016-10-04", "end": "2016-10-04"}
        history = await server.call("query_project_data", {"source": "scada_history", **day})

    expected = answer("q25")
    assert (year["count"], year["first_time"], year["last_time"]) == (
        expected["rows"],
        expected["first"],
        expected["last"],
    )
    for figure in ("min", "mean", "max"):
        assert year[figure] == pytest.approx(expected[f"{figure}_m"], abs=0.005)
    expected = answer("q26")
    assert (week["count"], [week["min_time"]]) == (expected["samples"], expected["min_at"])
    for figure in ("min", "mean"):
        assert week[figure] == pytest.approx(expected[f"{figure}_m"], abs=0.005)
    (series,) = history.data["series"]
    assert len(series["samples"]) == 24
    assert {"time": expected["min_at"][0], "value": expected["min_m"]} in series["samples"]


async def test_c_towns_attacks_are_found_from_2014_alone_and_without_their_flags(tmp_path):
    unflagged = shutil.copytree(
        public_data("ctown"), tmp_path / "unflagged", copy_function=shutil.copyfile
    )
    for path in (unflagged / "scada").iterdir():
        path.write_text("\n".join(row.rpartition(",")[0] for row in path.read_text().splitlines()))
        assert "ATT_FLAG" not in path.read_text()
    window = {"start": "2016-07-04", "end": "2016-12-25"}
    async with running_server(tmp_path, [public_data("ctown"), unflagged]) as server:
        found = (await server.call("detect_anomalies", window, project="ctown")).data
        without = (await server.call("detect_anomalies", window, project="unflagged")).data

    assert found["events"] == without["events"]
    assert found["learned_from"] == {"start": "2014-01-06 00:00:00", "end": "2015-01-06 00:00:00"}
    alarms = [(event["start"], event["end"]) for event in found["events"]]
    result = batadal_score(alarms, ctown_events(), ("2016-07-04 00", "2016-12-25 00"))
    assert result["score"] >= 0.9
    assert result["found"] == 7
    assert result["false_events"] <= 3
    assert "burst" not in {event["kind"] for event in found["events"]}


def test_the_score_of_an_alarm_that_is_always_on_never_on_or_late():
    period, event = ("2020-01-01 00", "2020-01-01 19"), ("2020-01-01 10", "2020-01-01 19")
    scores = [
        batadal_score(alarms, [event], period)["score"]
        for alarms in ([event], [period], [], [("2020-01-01 15", "2020-01-01 19")])
    ]
    assert scores == [1, 0.75, 0.25, 0.625]


async def test_l_towns_night_flow_and_bursts(tmp_path):
    night = {"sum": "p227 + p235 - PUMP_1", "time_of_day": "02:00-03:55"}
    async with running_server(tmp_path, [public_data("ltown")]) as server:
        before = await statistics(server, **night, start="2019-01-09", end="2019-01-15")
        after = await statistics(server, **night, start="2019-01-16", end="2019-01-22")
        found = await server.call("detect_anomalies", {"start": "2019-01-09", "end": "2019-01-22"})
        placed = await server.call("locate_burst", {"time": "2018-03-05 15:45"})

    assert before["mean"] == pytest.approx(answer("q28")["before_lps"], abs=0.01)
    assert after["mean"] == pytest.approx(answer("q28")["after_lps"], abs=0.01)
    burst, rise = found.data["events"]
    assert (burst["kind"], burst["start"]) == ("burst", "2019-01-15 23:00:00")
    assert (rise["kind"], rise["start"]) == ("night_flow_rise", "2019-01-16 02:00:00")
    assert rise["value"] == pytest.approx(answer("q28")["after_lps"], abs=0.01)
    assert rise["device_ids"] == ["p227", "p235", "PUMP_1"]

    network = load(public_data("ltown"), tmp_path).model.network
    best = network.link(placed.data["candidates"][0]["id"])
    assert distance_m(network, network.link("p673"), best) <= 300
    assert "p673" in placed.data["search_area"]["pipe_ids"]
    assert placed.data["significant"]
