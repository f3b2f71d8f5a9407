"""How the analyses' summaries put numbers, hours and lists, in the user's language and units."""

import re
from collections.abc import Callable, Sequence
from typing import Any, Final

from tjagent.protocol import units
from tjagent.protocol.base import Json
from tjagent.protocol.envelopes import MAX_TABLE_ROWS, Cell, Column, Table
from tjagent.tools.context import ServerContext, say

# A column's English and Chinese labels, and the tools' unit of its numbers if it has any.
Heading = tuple[str, str] | tuple[str, str, str]

METRIC_NAMES: Final = {
    "pressure": ("pressure", "压力"),
    "head": ("head", "水头"),
    "demand": ("demand", "用水量"),
    "level": ("level", "液位"),
    "quality": ("concentration", "浓度"),
    "unmet_demand": ("unmet demand", "缺水量"),
    "leakage": ("leakage", "漏损量"),
    "elevation": ("elevation", "高程"),
    "base_demand": ("base demand", "基本用水量"),
    "flow": ("flow", "流量"),
    "velocity": ("velocity", "流速"),
    "headloss": ("head loss", "水头损失"),
    "unit_headloss": ("unit head loss", "单位水头损失"),
    "status": ("status", "状态"),
    "energy": ("energy", "能耗"),
    "diameter": ("diameter", "管径"),
    "length": ("length", "长度"),
    "roughness": ("roughness", "粗糙系数"),
}
_QUALITY_NAMES: Final = {"h": ("water age", "水龄"), "%": ("traced share", "水源占比")}


def metric_name(context: ServerContext, metric: str, unit: str) -> str:
    return say(context, *_QUALITY_NAMES.get(unit, METRIC_NAMES[metric]))


def unit_of(metric: str, unit: str) -> str:
    """What `shown` takes for a metric in the tools' unit."""
    return units.PRESSURE if metric == "pressure" else unit if unit in units.UNITS else ""


def shown(context: ServerContext, value: float, unit: str) -> str:
    return units.show(value, unit, context.project.display_units)


def displayed(context: ServerContext, value: float, unit: str) -> float:
    return units.displayed(value, unit, context.project.display_units)[0]


def symbol(context: ServerContext, unit: str) -> str | None:
    return units.displayed(0, unit, context.project.display_units)[1] or None


def at_hour(context: ServerContext, hour: float | None) -> str:
    if hour is None:
        return ""
    return say(context, f" at hour {round(hour, 2):g}", f"（第 {round(hour, 2):g} 小时）")


def during(context: ServerContext, first: float | None, last: float | None) -> str:
    if first is None or last is None:
        return ""
    start, end = f"{round(first, 2):g}", f"{round(last, 2):g}"
    return say(context, f" from hour {start} to hour {end}", f"（第 {start} 至 {end} 小时）")


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def listed(names: Sequence[str], most: int = 10) -> str:
    return ", ".join(names[:most]) + (", …" if len(names) > most else "")


def paragraphs(*lines: str) -> str:
    return "\n".join(line for line in lines if line)


def table(
    context: ServerContext,
    title: tuple[str, str],
    headings: Sequence[Heading],
    rows: Sequence[Sequence[Cell]],
) -> Table:
    columns, cells = _columns(context, headings), _cells(context, headings, rows[:MAX_TABLE_ROWS])
    return Table(title=say(context, *title), columns=columns, rows=cells)


def sheet(
    context: ServerContext, headings: Sequence[Heading], rows: Sequence[Sequence[Cell]]
) -> list[list[Cell]]:
    """Every row, under a header that names the units."""
    labels = (f"{c.label} ({c.unit})" if c.unit else c.label for c in _columns(context, headings))
    return [list(labels), *_cells(context, headings, rows)]


def _columns(context: ServerContext, headings: Sequence[Heading]) -> list[Column]:
    return [
        Column(label=say(context, english, chinese), unit=symbol(context, *unit) if unit else None)
        for english, chinese, *unit in headings
    ]


def _cells(
    context: ServerContext, headings: Sequence[Heading], rows: Sequence[Sequence[Cell]]
) -> list[list[Cell]]:
    return [
        [
            displayed(context, value, *unit) if unit and isinstance(value, float) else value
            for value, (_, _, *unit) in zip(row, headings, strict=True)
        ]
        for row in rows
    ]


def split_ids(ids: Any) -> Any:
    """A command gives a list of ids as one text."""
    return re.findall(r"[^,，、\s]+", ids) if isinstance(ids, str) else ids


def splitting(field: str) -> Callable[[Json], Json]:
    return lambda given: {k: split_ids(v) if k == field else v for k, v in given.items()}
