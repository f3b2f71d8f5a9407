"""What leads the tiny model to the right call: few tools, narrow schemas and worked examples.

llama.cpp turns a schema into a grammar, so the model can write only these fields, in this order.
"""

from collections.abc import Collection

import attrs

from tjagent.protocol.base import Json

INSTRUCTIONS = (
    "You answer questions about a water network. Call a tool, then repeat its result. "
    "Never make up a figure."
)


def _object(*required: str, **fields: Json) -> Json:
    return {"type": "object", "properties": fields} | ({"required": required} if required else {})


def _one_of(words: str) -> Json:
    return {"enum": words.split()}


_TEXT, _NUMBER = {"type": "string"}, {"type": "number"}
_CHANGE = _object(
    "type",
    type=_one_of("close_link set_diameter scale_demand add_demand leak pump_speed valve_setting"),
    id=_TEXT,
    value=_NUMBER,
)
_QUERY = _object(
    "metric",
    "elements",
    metric=_one_of(
        "pressure head demand level flow velocity unit_headloss energy quality elevation"
    ),
    elements=_TEXT,
    hour=_NUMBER,
    aggregate=_one_of("min max mean sum"),
    below=_NUMBER,
    above=_NUMBER,
)
# A description, and a part of the tool's own arguments.
TOOLS: dict[str, tuple[str, Json]] = {
    "simulate_scenario": (
        "Values from the hydraulic model, as it is or changed.",
        _object(
            "query",
            changes=_CHANGE,
            sweep=_object(
                "change", "values", change=_CHANGE, values={"type": "array", "items": _NUMBER}
            ),
            quality=_one_of("age"),
            query=_QUERY,
        ),
    ),
    "query_project_data": (
        "Counts, an element's properties, or SCADA readings.",
        _object(
            "source",
            source=_one_of("network_summary element_properties scada_statistics"),
            ids=_TEXT,
            device_ids=_TEXT,
            start=_TEXT,
            end=_TEXT,
        ),
    ),
    "isolate_segment": ("The valves that shut a pipe off.", _object("pipe_id", pipe_id=_TEXT)),
    "check_fire_flow": (
        "Pressure at a hydrant in a fire.",
        _object("node_id", "flow_lps", node_id=_TEXT, flow_lps=_NUMBER, hour=_NUMBER),
    ),
    "detect_anomalies": ("Bursts and sensor faults.", _object(start=_TEXT, end=_TEXT)),
}


@attrs.frozen
class Example:
    question: str
    tool: str
    arguments: Json
    result: str  # It is the answer too: the model's own wording is not to be trusted.


def _simulated(question: str, result: str, query: Json, **scenario: object) -> Example:
    return Example(question, "simulate_scenario", scenario | {"query": query}, result)


def _looked_up(question: str, result: str, source: str, **fields: str) -> Example:
    return Example(question, "query_project_data", {"source": source, **fields}, result)


# The ids and values are made up, so that the evidence check marks any that the model copies.
EXAMPLES = (
    _looked_up("How many valves are there?", "The model has 61 valves.", "network_summary"),
    _simulated(
        "第5小时哪根管道的流量最大？",
        "最大流量：G18，73.4 L/s。",
        {"metric": "flow", "elements": "pipes", "hour": 5, "aggregate": "max"},
    ),
    Example(
        "Pipe G52 is leaking. What must be shut?",
        "isolate_segment",
        {"pipe_id": "G52"},
        "Close 2 valves: K7, K9.",
    ),
    _looked_up("管道G31的粗糙系数是多少？", "G31：粗糙系数 115。", "element_properties", ids="G31"),
    _simulated(
        "What is the pressure at N40 at hour 3 if pipe G6 is closed?",
        "Pressure at N40: 31.7 m.",
        {"metric": "pressure", "elements": "N40", "hour": 3},
        changes={"type": "close_link", "id": "G6"},
    ),
    _looked_up(
        "What did sensor Q_W4 read on 9 May 2021?",
        "Q_W4: mean 12.6 L/s.",
        "scada_statistics",
        device_ids="Q_W4",
        start="2021-05-09",
        end="2021-05-09",
    ),
    _simulated(
        "水泵B3的耗电量是多少？",
        "B3 的总能耗：418 kWh。",
        {"metric": "energy", "elements": "B3", "aggregate": "sum"},
    ),
    Example(
        "第11小时在N8取消防流量25 L/s，压力够吗？",
        "check_fire_flow",
        {"node_id": "N8", "flow_lps": 25, "hour": 11},
        "N8 的剩余压力为 17.2 m。",
    ),
    _simulated(
        "How old is the water at N63 at hour 14?",
        "Water age at N63: 6.8 h.",
        {"metric": "quality", "elements": "N63", "hour": 14},
        quality="age",
    ),
    Example(
        "2021年6月2日至6月4日有没有异常？",
        "detect_anomalies",
        {"start": "2021-06-02", "end": "2021-06-04"},
        "未发现异常。",
    ),
    _simulated(
        "用水量变为1.4倍时，节点的最低压力是多少？",
        "最低压力：N2，19.4 m。",
        {"metric": "pressure", "elements": "junctions", "aggregate": "min"},
        changes={"type": "scale_demand", "value": 1.4},
    ),
    _simulated(
        "Which junction has the smallest head at hour 17?",
        "Lowest head: N95, 52.3 m.",
        {"metric": "head", "elements": "junctions", "hour": 17, "aggregate": "min"},
    ),
)


def examples_for(tools: Collection[str]) -> list[Example]:
    return [example for example in EXAMPLES if example.tool in tools]
