"""The known answers for the public networks, through the tools."""

import csv
import json
from collections import defaultdict

import pytest
from pytest import approx

from tests.hydraulics.models import change
from tests.support.environment import public_data
from tjagent.analyses.isolate_segment.contract import ISOLATE


@pytest.fixture
def known(public):
    answers = json.loads((public_data("truth") / "answers.json").read_text())["answers"]
    by_id = {entry["id"]: entry for entry in answers}
    return lambda name: (public(by_id[name]["project"]), by_id[name]["answer"])


def test_counts_and_length(known):
    tools, answer = known("q01")
    found = tools.call("query_project_data", source="network_summary").data
    total = tools.simulate(query={"metric": "length", "aggregate": "sum"})
    length = approx(answer.pop("pipe_length_m"), rel=0.001)
    assert (found["counts"], found["pipe_length_m"]) == (answer, length)
    assert total["rows"][0]["value"] == length


@pytest.mark.parametrize(("name", "hour"), [("q04", 12), ("q05", 8), ("q06", 18)])
def test_lowest_pressure(known, name, hour):
    tools, answer = known(name)
    query = {"elements": "demand_junctions", "hour": hour, "aggregate": "min"}
    result = tools.call("simulate_scenario", query=query, unit="m")
    junction, pressure = answer["junction"], answer["pressure_m"]
    [row] = result.data["rows"]
    assert (row["id"], row["hour"], row["value"]) == (junction, hour, approx(pressure, abs=0.002))
    name = {"153": "node 153", "n22": "n22 (AMR)"}.get(junction, junction)  # AMR is its comment.
    assert result.summary.startswith(f"Lowest pressure: {name}, {pressure:.2f} m at hour {hour}.")


@pytest.mark.parametrize(
    ("name", "command", "field"),
    [("q08", "/query pressure 22 6", "pressure_m"), ("q11", "/query flow p227 8", "flow_lps")],
)
def test_one_value(known, name, command, field):
    tools, answer = known(name)
    assert tools.command(command).data["rows"][0]["value"] == approx(answer[field], abs=0.002)


def test_highest_unit_head_losses(known):
    tools, answer = known("q15")
    rows = tools.command("/bottlenecks 18 5").data["rows"]
    assert [(r["id"], r["unit_headloss_m_per_km"], r["velocity_mps"]) for r in rows] == [
        (a["pipe"], approx(a["m_per_km"], rel=0.001), approx(a["velocity_mps"], abs=0.001))
        for a in answer
    ]
    query = {"metric": "unit_headloss", "hour": 18, "order": "desc", "limit": 5}
    assert [(row["id"], row["value"]) for row in tools.simulate(query=query)["rows"]] == [
        (a["pipe"], approx(a["m_per_km"], rel=0.001)) for a in answer
    ]


@pytest.mark.parametrize(("name", "pipe"), [("q18", "247"), ("q19", "189")])
def test_closing_a_pipe(known, name, pipe):
    tools, answer = known(name)
    query = {"elements": "demand_junctions", "hour": 12, "below": 20}
    found = tools.simulate(change("close_link", pipe), query=query)
    difference = found["difference"]
    assert (found["count"], found["demand_model"]) == (answer["count"], "pressure-driven")
    assert sorted(row["id"] for row in found["rows"]) == answer["junctions"]
    assert sorted(row["id"] for row in found["rows"] if row.get("cut_off")) == answer["cut_off"]
    assert (
        sorted(difference["cut_off_nodes"] + difference["low_pressure_nodes"])
        == answer["junctions"]
    )
    assert difference["peak_unmet_lps"] == approx(answer["unmet_lps"], rel=0.002)
    assert (difference["base_peak_unmet_lps"], difference["already_low_count"]) == (0, 0)


@pytest.mark.parametrize(("name", "node"), [("q21", "211"), ("q22", "n4")])
def test_source_trace(known, name, node):
    tools, answer = known(name)
    found = tools.command(f"/trace 72 {node}").data
    counts = {source["id"]: source["junction_count"] for source in found["sources"]}
    assert found["nodes"] == [{"id": node, "shares": approx(answer["percent_at_node"], abs=0.1)}]
    assert counts == approx(answer["demand_junctions_over_half"], abs=1)
    assert found["demand_junctions"] == answer["demand_junctions"]
    source, share = max(answer["percent_at_node"].items(), key=lambda item: item[1])
    query = {"metric": "quality", "elements": node, "hour": 72}
    assert found["main_source"][node] == source
    traced = tools.simulate(quality=f"trace {source}", query=query)
    assert (traced["unit"], traced["rows"][0]["value"]) == ("%", approx(share, abs=0.1))


def test_fire_flow(known):
    tools, answer = known("q23")
    found = tools.command("/fire n288 30 8").data
    assert found["static_pressure_m"] == approx(answer["before_m"], abs=0.01)
    assert found["residual_pressure_m"] == approx(answer["residual_m"], abs=0.01)


def test_isolation(known):
    tools, answer = known("q24")
    found = tools.command("/isolate 247").data
    found["valves_link_node"] = [[valve["link"], valve["node"]] for valve in found["valves"]]
    assert {field: found[field] for field in answer} == answer


def test_every_segment_of_net3(public):
    expected = defaultdict(lambda: {"link": set(), "node": set()})
    for kind in ("link", "node"):
        lines = (public_data("truth") / f"net3-{kind}-segments.csv").read_text().splitlines()
        for name, segment in csv.reader(lines[1:]):
            expected[segment][kind].add(name)
    with_links = [segment for segment in expected.values() if segment["link"]]
    assert sum(len(segment["link"]) for segment in with_links) == 119
    for segment in with_links:
        found = public("net3").request(ISOLATE, pipe_id=min(segment["link"]), hour=0, duration_h=1)
        assert {"link": {*found.segment_links}, "node": {*found.segment_nodes}} == segment


def test_a_models_own_valves_isolate_its_pipes(public):
    found = public("ky24").command("/isolate P-10").data
    closed = [change("close_link", valve["link"]) for valve in found["valves"]]
    rows = public("ky24").simulate(*closed, query={"elements": "junctions", "hour": 0})["rows"]
    assert len(closed) == 3
    assert {valve["node"] for valve in found["valves"]} <= {*found["segment_nodes"]}
    assert {row["id"] for row in rows if row.get("cut_off")} == {
        *found["segment_nodes"],
        *found["unintended_nodes"],
    }


@pytest.mark.parametrize(("name", "pipe"), [("ltown", "p1"), ("ctown", "P1"), ("net1", "10")])
def test_a_few_control_valves_isolate_nothing(public, name, pipe):
    result = public(name).command(f"/isolate {pipe}")
    assert (result.data["needs_valve_file"], result.data["valves"], result.files) == (True, [], ())
    assert "needs a valve file" in result.summary


def test_a_public_model_that_stops_unbalanced_says_when(public):
    found = public("bwsn2").simulate(query={"elements": "tanks", "aggregate": "min", "per": "time"})
    assert (found["stopped_at_hour"], found["rows"][-1]["hour"]) == (27, 26)
