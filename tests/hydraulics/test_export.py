"""An exported file gives its tables' results in the real EPANET 2.2 and 2.3, or says why not."""

import csv

import pytest
from pytest import approx

from tests.hydraulics.epanets import solved
from tests.hydraulics.models import TOWN, change, edited, in_us_units
from tjagent.protocol.server.scenarios import CHANGE_TYPES

PERIOD = {"from_hour": 3, "to_hour": 7}
LOW_TANK = {"metric": "level", "id": "T", "below": 3.5}
CHANGES = {
    "close_link": change("close_link", "DA"),
    "close_link of a pump": change("close_link", "PU"),
    "open_link": change("open_link", "V"),
    "open_link of a pump": change("open_link", "PU"),
    "isolate": change("isolate", "DA"),
    "add_pipe": change("add_pipe", "N", from_node="A", to_node="C", value=100, length_m=500),
    "set_diameter": change("set_diameter", "BC", value=150),
    "set_roughness": change("set_roughness", "pipes", value=100),
    "scale_demand": change("scale_demand", value=1.2),
    "scale_demand at a junction": change("scale_demand", "B", value=0.5),
    "add_demand": change("add_demand", "B", value=6),
    "leak": change("leak", "C", value=4),
    "leak on a pipe": change("leak", "CD", diameter_mm=15),
    "pump_speed": change("pump_speed", "PU", value=1.05),
    "pump_curve": change("pump_curve", "PU", points=[[50, 40]]),
    "valve_setting": change("valve_setting", "V", value=22),
    "tank_level": change("tank_level", "T", value=2),
    "source_head": change("source_head", "R", value=23),
    "quality_source": change("quality_source", "B", value=2),
    "quality_source at a reservoir": change("quality_source", "R", value=2),
    "set_decay": {"type": "set_decay", "bulk_per_day": 2},
    "rule": change("rule", conditions=LOW_TANK, actions={"id": "V", "setting": 21}),
    "rule in place of controls": change(
        "rule",
        conditions={"metric": "time", "above": 5},
        actions={"id": "PU", "status": "open"},
        else_actions={"id": "PU", "status": "closed"},
    ),
}
ONLY_IN_THE_TABLES_IF_TIMED = {
    "open_link of a pump", "set_diameter", "set_roughness", "pump_speed", "pump_curve",
    "tank_level", "rule in place of controls",
}  # fmt: skip


def export(tools, *changes, **options):
    name = tools.simulate(*changes, **{"duration_h": 9} | options)["analysis_id"] if changes else ""
    result = tools.command(f"/export {name}")
    inp, nodes = (tools.file(path).read_text("utf-8-sig") for path in result.files[:2])
    return inp, list(csv.DictReader(nodes.splitlines())), " ".join(result.data["warnings"])


def assert_same(inp, rows, versions=("2.2", "2.3"), column="head_m"):
    wet = (row for row in rows if float(row["pressure_m"]) != 0)
    tables = {(row["id"], float(row["hour"])): float(row[column]) for row in wet}
    tables = {key: value for key, value in tables.items() if key[1] % 1 == 0}
    for version in versions:
        found = solved(version, inp, quality=column != "head_m")
        assert {key: found[key] for key in tables} == approx(tables, abs=0.03), version


def test_every_kind_of_change_is_tried():
    assert {given["type"] for given in CHANGES.values()} == set(CHANGE_TYPES)


@pytest.mark.parametrize("timed", [False, True], ids=["always", "timed"])
@pytest.mark.parametrize("name", CHANGES)
def test_a_change_gives_the_same_results_in_both_versions(project, name, timed):
    given = CHANGES[name] | (PERIOD if timed and name != "set_decay" else {})
    if name == "tank_level":
        given.pop("to_hour", None)
    tools = project(in_us_units() if timed else TOWN, valves_csv="link,node\nDA,A\nDA,D\n")
    inp, rows, warnings = export(tools, given)
    if timed and name in ONLY_IN_THE_TABLES_IF_TIMED:
        assert f"only the results have: {given['type']}" in warnings
        assert solved("2.2", inp) == approx(solved("2.3", inp), abs=0.03)
    else:
        assert ".inp" not in warnings
        assert_same(inp, rows)
        if "concentration_mg_l" in rows[0]:
            assert_same(inp, rows, column="concentration_mg_l")


def test_periods_that_overlap_or_lie_between_the_steps(project):
    inp, rows, warnings = export(
        project(edited(TOWN.replace("300 200 120", "300 200 120\nAC A C 900 99 99 0 CV"))),
        change("valve_setting", "V", value=22, from_hour=1, to_hour=6),
        change("valve_setting", "V", value=28, from_hour=2 + 1 / 3, to_hour=4),
        change("close_link", "AC", **PERIOD),
        change("add_demand", "B", value=6, from_hour=1.5, to_hour=4.25),
        change("scale_demand", value=1.2, **PERIOD),
        change("scale_demand", "B", value=0.5, from_hour=5),
    )
    assert warnings == ""
    assert_same(inp, rows)


def test_a_zone_that_is_cut_off(project):
    inp, rows, warnings = export(project(TOWN), change("close_link", "EF", **PERIOD))
    assert ".inp" not in warnings and "while it is cut off (F)" in warnings
    assert_same(inp, rows)


SHORT = edited(TOWN, times="Duration 9")
OWN_RULES = """\
RULE fill
IF TANK T FILLTIME < 9.5
AND JUNCTION B PRESSURE > 200
THEN VALVE V SETTING IS 150
RULE off
IF SYSTEM TIME > 1
THEN PIPE DA STATUS IS CLOSED
DISABLED"""
MODELS = {
    "kPa": edited(SHORT.replace("PRV 25", "PRV 250"), options="Pressure KPA", emitters="B 0.5"),
    "bar": edited(SHORT.replace("PRV 25", "PRV 2.5"), options="Pressure BAR"),
    "metres in a US model": edited(in_us_units(), options="Pressure METERS", times="Duration 9"),
    "rules": edited(SHORT, options="Pressure KPA", rules=OWN_RULES),
    "m3/s": edited(
        SHORT.replace("45 38", "0.04512345 38"), options="Units CMS\nDemand Multiplier 0.001"
    ),
    "disabled control": edited(SHORT, controls="LINK DA CLOSED AT TIME 1 DISABLED"),
    "no default pattern": edited(SHORT, patterns="1 3", demands="A 5", options="Pattern none"),
    "small numbers": edited(
        SHORT, patterns="tiny 0.00004", demands="A 100000 tiny", pipes="X A C 9 0.00001 99"
    ),
    "tank of no diameter": edited(SHORT, tanks="S 50 4 0 9 0", pipes="SB S B 900 100 100"),
    "specific gravity": edited(SHORT, options="Specific Gravity 1.2"),
    "lone junction": edited(SHORT, junctions="Z 0"),
}


@pytest.mark.parametrize("name", MODELS)
def test_a_model_of_2_3_is_exported_as_2_2_reads_it(project, name):
    inp, rows, warnings = export(project(MODELS[name]))
    assert "EPANET itself" not in warnings and "by itself" not in warnings
    assert_same(inp, rows)


@pytest.mark.parametrize(
    ("model", "version", "said"),
    [
        (edited(SHORT, leakage="AB 50 0"), "2.3", "2.2 cannot hold the [LEAKAGE] of AB"),
        (SHORT.replace("PRV 25", "PCV 50 9"), "2.3", "2.2 cannot hold the PCV valves V"),
        (SHORT.replace("HEAD lift", "POWER 20"), "2.2", "2.3.5 gives PU a third more"),
    ],
    ids=["leakage", "PCV", "kW"],
)
def test_what_only_one_version_holds_is_named(project, model, version, said):
    inp, rows, warnings = export(project(model))
    assert said in warnings
    assert_same(inp, rows, [version])


def test_an_empty_tank_is_named(project):
    *_, warnings = export(project(TOWN), change("close_link", "PU"), duration_h=24)
    assert "2.2 may go on drawing from T" in warnings


def test_a_file_that_solves_otherwise_says_by_how_much(project):
    high = edited(SHORT, junctions="H 90", pipes="BH B H 50 100 100", emitters="H 3")
    assert "differs from the tables by up to" in export(project(high))[2]


def test_each_value_of_a_sweep_has_a_file_that_gives_its_results(project):
    tools = project(TOWN)
    sweep = {"change": change("set_diameter", "BC"), "values": [80, 250]}
    run = tools.simulate(sweep=sweep, duration_h=9)
    files = [p for p in tools.command(f"/export {run['analysis_id']}").files if "sweep-" in p]
    for path, value in zip(files, sweep["values"], strict=True):
        rows = export(tools, change("set_diameter", "BC", value=value))[1]
        assert_same(tools.file(path).read_text("utf-8-sig"), rows)
