"""A scenario's changes in words, each with its period."""

from collections.abc import Sequence

import attrs
from pydantic import TypeAdapter

from tjagent.presenting.wording import Audience, during, say, shown
from tjagent.protocol.base import Json, Language, Text
from tjagent.protocol.server import scenarios as kinds
from tjagent.protocol.server.project import DisplayUnits, ProjectCard
from tjagent.protocol.server.scenarios import Change

LISTED_CHANGES = 12
_VARIED = {
    "close_link": ("the link that is closed", "关闭的管段"),
    "open_link": ("the link that is opened", "开启的管段"),
    "isolate": ("the pipe that is isolated", "隔离的管段"),
    "add_pipe": ("the new pipe", "新建管道"),
    "set_diameter": ("the diameter", "管径"),
    "set_roughness": ("the roughness", "粗糙系数"),
    "scale_demand": ("the factor of demand", "用水量倍数"),
    "add_demand": ("the added demand", "新增用水量"),
    "leak": ("the leak", "漏损"),
    "pump_speed": ("the speed", "转速比"),
    "valve_setting": ("the setting", "设定值"),
    "tank_level": ("the starting level", "初始液位"),
    "source_head": ("the head", "水头"),
    "quality_source": ("the concentration", "投加浓度"),
    "set_decay": ("the rate of decay", "衰减系数"),
}


def restated(context: Audience, changes: Sequence[Json]) -> str:
    """Their hours are numbers."""
    listed = TypeAdapter(list[Change]).validate_python(changes[:LISTED_CHANGES])
    texts = [say(context, *_what(context, change)) + _when(context, change) for change in listed]
    if more := len(changes) - len(listed):
        texts.append(say(context, f"and {more} more", f"另有 {more} 项"))
    return say(context, "; ", "；").join(texts)


def varied(context: Audience, change: Json) -> str:
    """Of a sweep, whose change lacks its number or its id."""
    what = say(context, *_VARIED.get(change["type"], (change["type"],) * 2))
    return say(context, "{}, {}", "{}，{}").format(what, change["id"]) if "id" in change else what


def _when(context: Audience, change: Change) -> str:
    first = f"{round(float(change.from_hour or 0), 2):g}"
    if change.type == "tank_level":
        return say(context, f" at hour {first}", f"（第 {first} 小时）")
    if change.to_hour is not None:
        return during(context, float(change.from_hour or 0), float(change.to_hour))
    if change.from_hour:
        return say(context, f" from hour {first} on", f"（自第 {first} 小时起）")
    return say(context, " for the whole run", "（全程）")


def _what(context: Audience, change: Change) -> tuple[str, str]:
    name = change.id
    match change:
        case kinds.SetStatus(type="close_link"):
            return f"{name} closed", f"关闭 {name}"
        case kinds.SetStatus():
            return f"{name} held open", f"保持 {name} 开启"
        case kinds.Isolate():
            return f"the segment of {name} isolated", f"隔离 {name} 所在管段"
        case kinds.AddPipe():
            size = shown(context, change.diameter_mm, "mm")
            start, end = change.from_node, change.to_node
            return (
                f"a new {size} pipe {name} between {start} and {end}",
                f"在 {start} 与 {end} 之间新建 {size} 管道 {name}",
            )
        case kinds.SetDiameter():
            return _set(name, "diameter", "管径", shown(context, change.diameter_mm, "mm"))
        case kinds.SetRoughness():
            name = say(context, "all pipes", "全部管道") if name == "pipes" else name
            return _set(name, "roughness", "粗糙系数", f"{change.roughness:g}")
        case kinds.ScaleDemand():
            if name in ("junctions", "demand_junctions", "all"):
                name = say(context, "all junctions", "全部节点")
            factor = f"{change.factor:g}"
            return f"demand at {name} multiplied by {factor}", f"{name} 的用水量乘以 {factor}"
        case kinds.AddDemand():
            flow = shown(context, change.flow_lps, "L/s")
            return f"{flow} of demand added at {name}", f"{name} 增加用水 {flow}"
        case kinds.Leak():
            size = f"{change.diameter_mm:g} mm " if change.diameter_mm else ""
            size = f"{shown(context, change.flow_lps, 'L/s')} " if change.flow_lps else size
            return f"a {size}leak at {name}", f"{name} 发生 {size}漏损"
        case kinds.PumpSpeed():
            return _set(name, "speed", "转速比", f"{change.speed:g}")
        case kinds.PumpCurve():
            return f"a new curve for {name}", f"更换 {name} 的水泵曲线"
        case kinds.ValveSetting():
            setting = change.setting if isinstance(change.setting, str) else f"{change.setting:g}"
            return _set(name, "setting", "设定值", setting)
        case kinds.TankLevel():
            return _set(name, "level", "液位", shown(context, change.level_m, "m"))
        case kinds.SourceHead():
            return _set(name, "head", "水头", shown(context, float(change.head_m), "m"))
        case kinds.QualitySource():
            dose = shown(context, change.concentration_mg_l, "mg/L")
            return f"a source of {dose} at {name}", f"在 {name} 投加至 {dose}"
        case kinds.SetDecay():
            rates = [
                say(context, *words).format(abs(rate))
                for rate, *words in (
                    (change.bulk_per_day, "bulk {:g}/day", "主体水 {:g}/天"),
                    (change.wall_m_per_day, "wall {:g} m/day", "管壁 {:g} m/天"),
                )
                if rate is not None
            ]
            return f"first-order decay ({', '.join(rates)})", f"一级衰减：{'，'.join(rates)}"
        case kinds.Rule():
            links = ", ".join(dict.fromkeys(a.id for a in (*change.actions, *change.else_actions)))
            return f"a new rule for {links}", f"为 {links} 新增控制规则"


def _set(name: str | None, english: str, chinese: str, value: str) -> tuple[str, str]:
    return f"the {english} of {name} set to {value}", f"{name} 的{chinese}设为 {value}"


def in_both_languages(display: DisplayUnits, changes: Sequence[Json]) -> list[Text]:
    card = ProjectCard(id="", name="", display_units=display)
    english, chinese = _Reader("en", card), _Reader("zh", card)
    return [(restated(english, [each]), restated(chinese, [each])) for each in changes]


@attrs.frozen
class _Reader:
    language: Language
    project: ProjectCard
