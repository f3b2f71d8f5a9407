"""How the analyses' summaries put numbers, hours and lists, in the user's language and units."""

from collections.abc import Sequence
from typing import Final

from tjagent.protocol import units
from tjagent.protocol.envelopes import MAX_TABLE_ROWS, Cell, Column, Table
from tjagent.tools.context import ServerContext, say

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


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def listed(names: Sequence[str], most: int = 10) -> str:
    return ", ".join(names[:most]) + (", …" if len(names) > most else "")


def paragraphs(*lines: str) -> str:
    return "\n".join(line for line in lines if line)


def table(
    context: ServerContext,
    title: tuple[str, str],
    columns: Sequence[tuple[str, str] | tuple[str, str, str]],
    rows: Sequence[Sequence[Cell]],
) -> Table:
    """A column is its English and Chinese labels, and the tools' unit of its numbers if any."""
    column_units = [column[2] if len(column) == 3 else None for column in columns]

    def cell(value: Cell, unit: str | None) -> Cell:
        is_measure = unit is not None and isinstance(value, float)
        return displayed(context, float(value or 0), unit or "") if is_measure else value

    return Table(
        title=say(context, *title),
        columns=[
            Column(label=say(context, *column[:2]), unit=symbol(context, unit) if unit else None)
            for column, unit in zip(columns, column_units, strict=True)
        ],
        rows=[list(map(cell, row, column_units)) for row in rows[:MAX_TABLE_ROWS]],
    )
