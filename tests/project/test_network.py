import json

import pytest

from tests.project.towns import CRS, J1_ON_EARTH, MODEL, northing_first, town
from tjagent.analyses.element_properties.contract import PropertiesRequest
from tjagent.analyses.element_properties.solve import element_properties
from tjagent.analyses.element_search.contract import SearchRequest
from tjagent.analyses.element_search.solve import element_search
from tjagent.analyses.model_settings.solve import model_settings
from tjagent.analyses.network_geojson.contract import NetworkMap
from tjagent.analyses.network_geojson.solve import network_geojson
from tjagent.analyses.network_summary.solve import network_summary
from tjagent.protocol.base import Empty
from tjagent.protocol.errors import Refusal

FILES = {
    "project_toml": CRS,
    "valves_csv": "id,link,node,address\nV1,P2,J1,和平路2号\n",
    "customers_csv": "id,name,node,households,address\nC1,Block 110 Clinic,J1,4,10 Main Street\n",
    "devices_csv": "id,element,quantity,unit\nF1,P1,flow,L/s\n",
}
IN_FEET = """\
[JUNCTIONS]
10 100 100 day
J2 100 0
[RESERVOIRS]
R1 100
[TANKS]
T1 200 10 0 20 50 0
[PIPES]
P1 J2 T1 1000 12 100 0 CV
[PUMPS]
10 R1 10 HEAD lift
[VALVES]
V1 10 J2 12 PRV 100 0
[CURVES]
lift 1000 250
[PATTERNS]
day 0.5 1.5
[CONTROLS]
LINK 10 OPEN IF NODE T1 BELOW 10
LINK V1 0 AT CLOCKTIME 6 PM
LINK V1 CLOSED AT TIME 30 DISABLED
[RULES]
RULE night
IF TANK T1 LEVEL ABOVE 15
AND SYSTEM CLOCKTIME >= 10 PM
OR JUNCTION J2 PRESSURE > 100
AND PUMP 10 STATUS IS OPEN
AND LINK P1 FLOW < 1000
AND TANK T1 FILLTIME < 2
THEN PUMP 10 STATUS IS CLOSED
AND VALVE V1 SETTING IS 50
ELSE PUMP 10 SETTING IS 0.9
PRIORITY 2
[OPTIONS]
Units GPM
"""


@pytest.fixture(scope="module")
def full(tmp_path_factory):
    return town(tmp_path_factory.mktemp("full"), **FILES)


def found(snapshot, **fields):
    return element_search(snapshot, SearchRequest(**fields))


def mapped(snapshot):
    text = network_geojson(snapshot, Empty()).model_dump_json().encode()
    NetworkMap.model_validate_json(text)
    return json.loads(text)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "gbk", "utf-16"])
def test_a_model_is_the_same_in_any_encoding(tmp_path, encoding):
    snapshot = town(tmp_path, MODEL.replace("\n", "\r\n").encode(encoding))
    [element] = element_properties(snapshot, PropertiesRequest(ids="节点二")).elements
    assert element.properties["comment"] == "和平路12号"
    assert network_summary(snapshot, Empty()).pipe_length_m == 2700


def test_an_encoding_that_cannot_be_told_is_a_setting(tmp_path):
    model = MODEL.replace("节点二", "Узел").replace("和平路12号", "улица").encode("cp1251")
    snapshot = town(
        tmp_path, model, project_toml='name = "Тверь"\nencoding = "cp1251"'.encode("cp1251")
    )
    assert "Узел" in snapshot.model.network.node_at and snapshot.settings.name == "Тверь"


def test_the_summary_carries_what_was_assumed_or_left_out(tmp_path):
    model = MODEL.replace("Units LPS", "") + "[GIS]\nlayer 1\n"
    warnings = network_summary(
        town(tmp_path, model, valves_csv="link,node\nP9,J1\n"), Empty()
    ).warnings
    for part in ("Section [GIS]", "GPM and feet were assumed", "valves.csv:2: "):
        assert any(part in warning for warning in warnings), part


def test_properties_are_metric_and_a_shared_id_gives_both_elements(tmp_path):
    request = PropertiesRequest(ids=["10", "p1", "V1", "T1", "10"])
    node, pump, pipe, valve, tank = element_properties(town(tmp_path, IN_FEET), request).elements
    assert (node.type, pump.type, pipe.id) == ("junction", "pump", "P1")
    assert node.properties == {
        "elevation_m": 30.48,
        "base_demand_lps": 6.309,
        "links": ["10", "V1"],
    }
    assert (pipe.properties["diameter_mm"], pipe.properties["check_valve"]) == (304.8, True)
    assert valve.properties["setting_m"] == pytest.approx(70.3, abs=0.1)
    assert tank.properties["max_level_m"] == 6.096


def test_an_element_names_what_is_attached_to_it(full):
    node, pipe = element_properties(full, PropertiesRequest(ids=["J1", "P2"])).elements
    assert (node.properties["customers"], node.properties["households"]) == (["C1"], 4)
    assert pipe.properties["shutoff_valves"] == ["V1"]
    with pytest.raises(Refusal, match=r"no element 'P22'\. The nearest ids are: P2"):
        element_properties(full, PropertiesRequest(ids="P22"))


@pytest.mark.parametrize(
    ("fields", "ids"),
    [
        ({"text": "10 Main Street"}, ["J1", "C1"]),
        ({"text": "main st, no. 110"}, ["007"]),
        ({"text": "和平路１２号"}, ["节点二"]),
        ({"text": "和平路"}, ["节点二", "V1"]),
        ({"text": "clinic"}, ["C1"]),
        ({"text": "p1"}, ["P1", "F1"]),
        ({"text": "P99"}, []),
        ({"text": "(.*"}, []),
        ({"text": "main", "type": "Customers"}, ["C1"]),
        ({"type": "shut-off valves"}, ["V1"]),
    ],
    ids=str,
)
def test_search_by_text_and_type(full, fields, ids):
    matches = found(full, **fields)
    assert ([match.id for match in matches.elements], matches.approximate) == (ids, False)


def test_an_address_leads_to_a_pipe_even_if_its_number_is_not_listed(full):
    matches = found(full, text="和平路14号", limit=1)
    assert (matches.approximate, matches.count, matches.elements[0].pipe_ids) == (True, 2, ["P2"])


def test_nearness_is_measured_to_a_pipes_whole_length(full, tmp_path):
    beside_the_bend = full.plane.to_map((499970, 4330350))
    [nearest] = found(full, near="{}, {}".format(*beside_the_bend), limit=1).elements
    assert (nearest.id, nearest.distance_m) == ("P3", 30)
    [nearest] = found(town(tmp_path), near=(499970, 4330350), limit=1).elements
    assert (nearest.id, nearest.distance_m, nearest.distance) == ("P3", None, 30)
    with pytest.raises(Refusal, match="the longitude first"):
        found(full, near=J1_ON_EARTH[::-1])


def test_the_map_lists_nodes_links_valves_and_sensors_in_degrees(full):
    collection = mapped(full)
    features = {one["properties"]["id"]: one for one in collection["features"]}
    assert list(features) == ["J1", "节点二", "007", "R1", "P1", "P2", "P3", "V1", "F1"]
    assert (collection["geographic"], collection["node_count"]) == (True, 4)
    start, bend, _ = features["P3"]["geometry"]["coordinates"]
    assert start == pytest.approx(J1_ON_EARTH, abs=1e-5)
    assert bend[1] == pytest.approx(start[1] + 400 / 111_000, abs=1e-5)
    assert start[0] < features["V1"]["geometry"]["coordinates"][0] < collection["bbox"][2]


def test_swap_xy_turns_a_model_with_its_northing_first(full, tmp_path):
    files = FILES | {"project_toml": CRS + "swap_xy = true"}
    turned, versions = town(tmp_path, northing_first(), **files), ("model_version", "map_version")
    assert mapped(turned) | dict.fromkeys(versions) == mapped(full) | dict.fromkeys(versions)


def test_what_has_no_coordinates_has_no_geometry(tmp_path):
    partly = mapped(town(tmp_path, MODEL.replace("007 500300 4330400", ""), **FILES))
    undrawn = [one["properties"]["id"] for one in partly["features"] if not one["geometry"]]
    assert undrawn == ["007", "P3"]

    snapshot = town(tmp_path, MODEL.partition("[VERTICES]")[0], **FILES)
    blank = mapped(snapshot)
    assert not blank["has_coordinates"] and not any(one["geometry"] for one in blank["features"])
    with pytest.raises(Refusal, match="no coordinates"):
        found(snapshot, near=(0, 0))


def test_controls_rules_and_curves_are_told_in_metric_units(tmp_path):
    settings = model_settings(town(tmp_path, IN_FEET), Empty())
    assert settings.controls == [
        "PUMP 10 OPEN IF T1 LEVEL BELOW 3.048 m",
        "VALVE V1 SETTING 0 m AT CLOCKTIME 18:00",
        "VALVE V1 CLOSED AT TIME 30:00 DISABLED",
    ]
    assert settings.rules == [
        "RULE night: IF T1 LEVEL > 4.572 m AND SYSTEM CLOCKTIME >= 22:00 "
        "OR J2 PRESSURE > 70.344 m AND 10 STATUS = OPEN AND P1 FLOW < 63.09 L/s "
        "AND T1 FILLTIME < 2 h THEN PUMP 10 CLOSED AND VALVE V1 SETTING 35.172 m "
        "ELSE PUMP 10 SPEED 0.9 PRIORITY 2"
    ]
    [curve], [pattern] = settings.curves, settings.patterns
    assert (curve.kind, curve.used_by, curve.points) == ("pump head", ["10"], [(63.09, 76.2)])
    assert (pattern.id, pattern.multipliers, pattern.mean) == ("day", [0.5, 1.5], 1)
    assert settings.options["file_flow_unit"] == "gpm"
