"""The sources of `query_project_data` that describe the network as it is drawn."""

import re
from typing import Any

from tjagent.protocol import units
from tjagent.protocol.base import Empty, Json
from tjagent.protocol.envelopes import MAX_TABLE_ROWS, Column, Metric, Metrics, Table
from tjagent.protocol.server.network import (
    ELEMENT_PROPERTIES,
    ELEMENT_SEARCH,
    MODEL_SETTINGS,
    NETWORK_SUMMARY,
    Element,
    Match,
    NetworkSummary,
    PropertiesRequest,
    SearchRequest,
)
from tjagent.tools.context import ServerContext, say
from tjagent.tools.definition import Command, Result
from tjagent.tools.scada_sources import columns, listed, shortened, span

MAX_IDS_SHOWN = 8
_UNITS = {"m": "m", "mm": "mm", "m3": "m3", "lps": "L/s"}
# For the words of the API. A plural is looked up by its singular too.
_CHINESE = {
    "junction": "节点", "reservoir": "水源", "tank": "水池", "pipe": "管段", "pump": "水泵",
    "valve": "控制阀", "shutoff_valve": "关断阀", "customer": "用户", "sensor": "监测点",
    "elevation": "高程", "base_demand": "基础需水量", "head": "水头", "initial_level": "初始水位",
    "min_level": "最低水位", "max_level": "最高水位", "diameter": "直径", "volume": "容积",
    "from": "起点", "to": "终点", "length": "长度", "roughness": "粗糙系数", "speed": "转速比",
    "check_valve": "止回阀", "valve_type": "阀门类型", "setting": "设定值", "status": "状态",
    "link": "管段", "node": "节点", "address": "地址", "name": "名称", "households": "户数",
    "critical": "重要用户", "customer_count": "用户数", "element": "元素", "quantity": "监测量",
    "unit": "单位", "tag": "标签", "comment": "备注", "open": "开启", "closed": "关闭",
    "broken": "故障",
}  # fmt: skip


def _split_ids(arguments: Json) -> Json:
    """Commas, where there are any, let an id hold a space."""
    if not isinstance(text := arguments.get("ids"), str):
        return arguments
    ids = re.split("[,，、]", text) if re.search("[,，、]", text) else text.split()
    return arguments | {"ids": [name.strip() for name in ids if name.strip()]}


COMMANDS = (
    Command("summary", ("The network in brief", "管网概况"), (), {"source": "network_summary"}),
    Command(
        "show",
        ("The properties of elements", "查看元素属性"),
        ("ids",),
        {"source": "element_properties"},
        _split_ids,
    ),
    Command(
        "search",
        ("Find elements by id, name or address", "按编号、名称或地址查找"),
        ("text",),
        {"source": "element_search"},
    ),
    Command(
        "near",
        ("What lies near a longitude and latitude", "查找某经纬度附近的元素"),
        ("near",),
        {"source": "element_search"},
    ),
    Command(
        "settings",
        ("The model's options, controls and patterns", "模型的选项、控制规则和用水模式"),
        (),
        {"source": "model_settings"},
    ),
)


async def network_summary(context: ServerContext, request: Empty) -> Result:
    found = await context.server(NETWORK_SUMMARY, request)
    counts = found.counts.model_dump()
    items = [Metric(label=_term(context, kind), value=count) for kind, count in counts.items()]
    length = round(found.pipe_length_m / 1000, 2)
    items.append(Metric(label=say(context, "pipe length", "管长"), value=length, unit="km"))
    summary = "\n".join([*_summary_lines(context, found), *shortened(context, found.warnings)])
    return Result(summary, found.model_dump(), (Metrics(title=found.name, items=items),))


def _summary_lines(context: ServerContext, found: NetworkSummary) -> list[str]:
    name = found.name + (say(context, " (synthetic)", "（合成数据）") if found.synthetic else "")
    counts = say(context, ", ", "，").join(
        say(context, f"{n} {kind[:-1] if n == 1 else kind}", f"{_term(context, kind)} {n} 个")
        for kind, n in found.counts.model_dump().items()
    )
    length, hours = f"{found.pipe_length_m / 1000:.2f} km", f"{found.duration_h:g}"
    demand = units.show(found.base_demand_lps, "L/s", context.project.display_units)
    lines = [
        say(context, f"{name}: {counts}.", f"{name}：{counts}。"),
        say(
            context,
            f"Pipe length {length}; base demand {demand} at {found.demand_junctions} junctions; "
            f"the model runs for {hours} h.",
            f"管道总长 {length}；{found.demand_junctions} 个用水节点，基础需水量 {demand}；"
            f"模拟时长 {hours} 小时。",
        ),
    ]
    plant = {"reservoirs": found.reservoir_ids, "tanks": found.tank_ids, "pumps": found.pump_ids}
    facts = [(kind, listed(ids, MAX_IDS_SHOWN)) for kind, ids in plant.items() if ids]
    facts += [(k, str(n)) for k in ("shutoff_valves", "customers") if (n := getattr(found, k))]
    lines += [f"- {_term(context, kind)}{say(context, ': ', '：')}{text}" for kind, text in facts]
    if not (found.scada_start and found.scada_end):
        return [*lines, say(context, "- no SCADA readings", "- 无 SCADA 数据")]
    period, count = span(context, found.scada_start, found.scada_end), found.scada_devices
    scada = f"- SCADA: {count} devices, {period}", f"- SCADA：{count} 个设备，{period}"
    return [*lines, say(context, *scada)]


async def element_properties(context: ServerContext, request: PropertiesRequest) -> Result:
    found = await context.server(ELEMENT_PROPERTIES, request)
    lines = [
        f"- {_named(context, one)}{say(context, ': ', '：')}"
        + say(context, "; ", "；").join(
            _property(context, name, value) for name, value in one.properties.items()
        )
        for one in found.elements
    ]
    return Result("\n".join(shortened(context, lines)), found.model_dump())


def _property(context: ServerContext, key: str, value: Any) -> str:
    name, _, suffix = key.rpartition("_")
    if unit := name and _UNITS.get(suffix):
        unit = units.PRESSURE if key == "setting_m" else unit
        return f"{_term(context, name)} {units.show(value, unit, context.project.display_units)}"
    if isinstance(value, bool):
        value = say(context, "yes", "是") if value else say(context, "no", "否")
    elif isinstance(value, list):
        value = listed([*map(str, value)], MAX_IDS_SHOWN)
    elif isinstance(value, float):
        value = f"{value:g}"
    return f"{_term(context, key)} {_term(context, value) if key == 'status' else value}"


async def element_search(context: ServerContext, request: SearchRequest) -> Result:
    found = await context.server(ELEMENT_SEARCH, request)
    if not found.elements:
        return Result(say(context, "Nothing matches.", "没有匹配的元素。"), found.model_dump())
    if found.approximate:
        heading = say(
            context,
            "Nothing has that number. The nearest numbers in that street:",
            "没有该门牌号，同一街道上最接近的有：",
        )
    elif request.near:
        heading = say(context, "Nearest first:", "由近及远：")
    else:
        heading = say(context, f"Matches: {found.count}", f"共找到 {found.count} 个")
        if (shown := len(found.elements)) < found.count:
            heading += say(context, f", of which the first {shown}", f"，列出前 {shown} 个")
    lines = [f"- {_match(context, match)}" for match in found.elements]
    rows: list[list[Any]] = [
        [m.id, _term(context, m.type), m.description, m.node, ", ".join(m.pipe_ids or [])]
        for m in found.elements[:MAX_TABLE_ROWS]
    ]
    headings = columns(context, "Id|Type|Description|Node|Pipes", "编号|类型|说明|节点|管段")
    if found.elements[0].distance_m is not None:
        headings.append(Column(label=say(context, "Distance", "距离"), unit="m"))
        rows = [[*row, match.distance_m] for row, match in zip(rows, found.elements, strict=False)]
    table = Table(title=say(context, "Search", "查找结果"), columns=headings, rows=rows)
    return Result("\n".join([heading, *shortened(context, lines)]), found.model_dump(), (table,))


def _match(context: ServerContext, match: Match) -> str:
    facts = [match.description]
    if match.node:
        facts.append(f"{_term(context, 'node')} {match.node}")
    if match.pipe_ids:
        facts.append(f"{say(context, 'on', '管段')} {listed(match.pipe_ids, MAX_IDS_SHOWN)}")
    if match.distance_m is not None:
        facts.append(say(context, f"{match.distance_m:g} m away", f"相距 {match.distance_m:g} m"))
    elif (apart := match.distance) is not None:
        facts.append(say(context, f"{apart:g} map units away", f"相距 {apart:g} 个图面单位"))
    text = say(context, "; ", "；").join(filter(None, facts))
    return say(context, ": ", "：").join(filter(None, [_named(context, match), text]))


async def model_settings(context: ServerContext, request: Empty) -> Result:
    found = await context.server(MODEL_SETTINGS, request)
    options = ", ".join(
        f"{name.replace('_', ' ')} {f'{value:g}' if isinstance(value, float) else value}"
        for name, value in found.options.items()
        if value is not None
    )
    curves = [
        f"{curve.id} ({', '.join([curve.kind, *curve.used_by[:MAX_IDS_SHOWN]])}): "
        + listed([f"{x:g} → {y:g}" for x, y in curve.points], 4)
        + (f" ({curve.x_unit} → {curve.y_unit})" if curve.x_unit else "")
        for curve in found.curves
    ]
    patterns = [
        f"{one.id}: {len(one.multipliers)} × {one.step_h:g} h, {one.min:g}–{one.max:g}, "
        f"{say(context, 'mean', '平均')} {one.mean:g}"
        for one in found.patterns
    ]
    lines = [say(context, f"Options: {options}.", f"选项：{options}。")]
    for english, chinese, entries in (
        ("Controls", "简单控制", found.controls),
        ("Rules", "规则控制", found.rules),
        ("Curves", "曲线", curves),
        ("Patterns", "时间模式", patterns),
    ):
        heading = say(context, f"{english}: {len(entries)}", f"{chinese}：{len(entries)} 条")
        lines += ["", heading, *shortened(context, [f"- {entry}" for entry in entries])]
    return Result("\n".join(lines), found.model_dump())


def _named(context: ServerContext, one: Element | Match) -> str:
    kind = _term(context, one.type)
    return say(context, f"{one.id} ({kind})", f"{one.id}（{kind}）")


def _term(context: ServerContext, word: str) -> str:
    english = word.replace("shutoff", "shut-off").replace("_", " ")
    return say(context, english, _CHINESE.get(word) or _CHINESE.get(word[:-1], english))
