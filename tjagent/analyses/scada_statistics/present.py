import operator
from collections.abc import Iterator, Sequence

from tjagent.analyses.presenters import presents
from tjagent.analyses.scada_statistics.contract import (
    SCADA_STATISTICS,
    Statistics,
    StatisticsRequest,
    StatisticsRow,
)
from tjagent.presenting import tables
from tjagent.presenting.readings import (
    charts_of,
    described,
    field_name,
    less_filling,
    reading_shown,
    reading_unit,
)
from tjagent.presenting.result import Desk, Result
from tjagent.presenting.wording import Audience, band, counted, minute, say, shortened, shown, span
from tjagent.protocol.envelopes import (
    Chart,
)
from tjagent.protocol.server.scada import Quantity, shown_as


@presents(SCADA_STATISTICS)
def present(context: Desk, request: StatisticsRequest, found: Statistics) -> Result:
    title = f"{field_name(context, found.field)}{say(context, ', ', '，')}"
    title += span(context, found.start, found.end)
    if found.time_of_day:
        title += say(context, f", daily at {found.time_of_day}", f"，每日 {found.time_of_day}")
    subject = say(context, "Net inflow of {}", "{} 净流入") if request.zone else "{}"
    title += less_filling(context, found.net_of_tanks)
    lines = [
        f"- {' '.join(filter(None, [subject.format(row.device_id), row.day]))}: "
        + say(context, "; ", "；").join(_told(context, request, row))
        for row in [*filter(None, [found.together]), *found.rows]
    ]
    told = [title + say(context, ":", "："), *_ranked(context, found.rows)]
    told += shortened(context, lines)
    has_any = any(row.count for row in found.rows)
    summary = "\n".join([*told, *found.warnings] if has_any else [*found.warnings, *told])
    table = tables.table(
        context,
        title,
        [
            ("Device", "设备"),
            ("From", "起始"),
            ("Readings", "读数个数"),
            ("Unit", "单位"),
            ("Min", "最小"),
            ("At", "时间"),
            ("Mean", "平均"),
            ("Max", "最大"),
            ("At", "时间"),
        ],
        [
            [
                row.device_id,
                row.day or row.first_time,
                row.count,
                reading_unit(context, row.quantity, row.unit),
                reading_shown(context, row.min, row.quantity, row.unit),
                row.min_time,
                reading_shown(context, row.mean, row.quantity, row.unit),
                reading_shown(context, row.max, row.quantity, row.unit),
                row.max_time,
            ]
            for row in found.rows
        ],
    )
    charts = _daily_charts(context, found.rows) if request.per == "day" else ()
    return Result(summary, envelopes=(*charts, table))


def _ranked(context: Audience, rows: Sequence[StatisticsRow]) -> Iterator[str]:
    """Among several devices or days, which a reader would otherwise have to compare."""
    rows = [row for row in rows if row.count]
    if len(rows) < 3 or len({(row.quantity, row.unit) for row in rows}) > 1:
        return
    unit = shown_as(rows[0].quantity, rows[0].unit)
    for field, pick, words, own_unit in (
        ("min", min, ("Lowest", "最低"), unit),
        ("max", max, ("Highest", "最高"), unit),
        ("volume_m3", max, ("Most water", "水量最大"), "m3"),
        ("volume_m3", min, ("Least water", "水量最小"), "m3"),
    ):
        if known := [row for row in rows if getattr(row, field) is not None]:
            row = pick(known, key=operator.attrgetter(field))
            when = minute(getattr(row, f"{field}_time", row.day))
            amount = shown(context, getattr(row, field), own_unit)
            yield say(context, "{}: {}, {}", "{}：{}，{}").format(
                say(context, *words), row.device_id, amount
            ) + (when and say(context, f" ({when})", f"（{when}）"))


def _told(context: Audience, request: StatisticsRequest, row: StatisticsRow) -> Iterator[str]:
    unit = shown_as(row.quantity, row.unit)
    if row.in_band_h is not None:
        bounds = band(
            context, request.above, request.below, row.unit, lambda n: shown(context, n, unit)
        )
        time, count = shown(context, row.in_band_h, "h"), row.in_band_count
        yield say(
            context,
            f"{bounds} for {time} ({count} readings)",
            f"{bounds} 共 {time}（{count} 个读数）",
        )
    if row.running_h is not None:
        time, starts = shown(context, row.running_h, "h"), row.start_count or 0
        yield say(
            context,
            f"ran for {time}, with {counted(starts, 'start')}",
            f"运行 {time}，启动 {starts} 次",
        )
    else:
        yield described(context, row, row.quantity, row.unit)
    if row.volume_m3 is not None:
        volume, time = shown(context, row.volume_m3, "m3"), shown(context, row.covered_h or 0, "h")
        yield say(
            context, f"volume {volume} in {time} of readings", f"{time} 读数的水量合计 {volume}"
        )
    if row.change is not None and row.quantity == "level":
        change = shown(context, row.change, unit)
        yield say(context, f"change from first to last {change}", f"首末变化 {change}")


def _daily_charts(context: Audience, rows: Sequence[StatisticsRow]) -> tuple[Chart, ...]:
    lines: dict[tuple[str, Quantity, str], dict[str, float | None]] = {}
    for row in rows:
        lines.setdefault((row.device_id, row.quantity, row.unit), {})[row.day or ""] = row.mean
    return charts_of(context, say(context, "Daily mean", "日均值"), lines)
