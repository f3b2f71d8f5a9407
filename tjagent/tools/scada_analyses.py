"""`detect_anomalies` and `locate_burst`."""

from tjagent.protocol import units
from tjagent.protocol.envelopes import MAX_TABLE_ROWS, Table
from tjagent.protocol.server.scada import (
    DETECT_ANOMALIES,
    KIND_NAMES,
    LOCATE_BURST,
    AnomalyRequest,
    BurstRequest,
)
from tjagent.tools.context import ServerContext, say
from tjagent.tools.definition import Command, Result, Tool
from tjagent.tools.scada_sources import columns, listed, minute, regroup_times, shortened, span

_TEXT = {"type": "string"}


async def detect_anomalies(context: ServerContext, request: AnomalyRequest) -> Result:
    request = request.model_copy(update={"language": context.language})
    found = await context.server(DETECT_ANOMALIES, request)
    period = span(context, found.start, found.end)
    if not found.events:
        heading = say(context, f"No anomaly found, {period}.", f"{period} 未发现异常。")
        return Result("\n".join([heading, *found.warnings]), found.model_dump())

    noun = "anomaly" if found.count == 1 else "anomalies"
    heading = say(
        context, f"{found.count} {noun}, {period}:", f"{period} 发现 {found.count} 起异常："
    )
    rows = [
        (
            say(context, *KIND_NAMES[event.kind]),
            span(context, event.start, event.end),
            listed(event.device_ids, 5),
            event.reason,
        )
        for event in sorted(found.events, key=lambda event: list(KIND_NAMES).index(event.kind))
    ]
    lines = [say(context, "- {}, {} ({}). {}", "- {}，{}（{}）。{}").format(*row) for row in rows]
    table = Table(
        title=say(context, "Anomalies", "异常事件"),
        columns=columns(context, "Kind|When|Devices|Reason", "类型|时间|设备|依据"),
        rows=[list(row) for row in rows[:MAX_TABLE_ROWS]],
    )
    summary = "\n".join([heading, *shortened(context, lines), *found.warnings])
    return Result(summary, found.model_dump(), (table,))


async def locate_burst(context: ServerContext, request: BurstRequest) -> Result:
    request = request.model_copy(update={"language": context.language})
    found = await context.server(LOCATE_BURST, request)
    time, area = minute(found.time), found.search_area
    flow = units.show(found.estimated_flow_lps, "L/s", context.project.display_units)
    best, *others = (candidate.id for candidate in found.candidates)
    following = listed(others[:4], 4) or "-"
    summary = say(
        context,
        f"A burst of about {flow} at {time} is most likely at or near pipe {best} (next: "
        f"{following}). Search {area.pipe_count} pipes, {area.pipe_length_m:.0f} m in all, "
        f"within {area.radius_m:.0f} m of it.",
        f"{time} 约 {flow} 的爆管最可能位于管段 {best} 或其附近（其次：{following}）。"
        f"建议排查其周围 {area.radius_m:.0f} m 内的 {area.pipe_count} 条管段，"
        f"总长 {area.pipe_length_m:.0f} m。",
    )
    if not found.significant:
        summary = say(
            context,
            f"The readings show no clear burst at {time}. The nearest fit is pipe {best}.",
            f"{time} 的读数未显示明显爆管。最接近的是管段 {best}。",
        )
    table = Table(
        title=say(context, "Candidate pipes", "候选管段"),
        columns=columns(context, "Pipe|Score", "管段|得分"),
        rows=[[candidate.id, candidate.score] for candidate in found.candidates],
    )
    return Result("\n".join([summary, *found.warnings]), found.model_dump(), (table,))


DETECT_ANOMALIES_TOOL = Tool(
    name="detect_anomalies",
    title=("Looking for anomalies", "检测异常"),
    description="Find bursts, leaks and sensor faults in SCADA. Default: the last week.",
    arguments=AnomalyRequest,
    run=detect_anomalies,
    operations=(DETECT_ANOMALIES,),
    evidence=True,
    schema={
        "type": "object",
        "properties": {
            "start": _TEXT,
            "end": _TEXT,
            "device_ids": {"type": "array", "items": _TEXT},
        },
    },
    commands=(
        Command(
            "anomalies",
            (
                "Bursts and sensor faults (default: the last week)",
                "爆管与传感器故障（默认最近一周）",
            ),
            ("start", "end"),
            rewrite=regroup_times,
        ),
    ),
)
LOCATE_BURST_TOOL = Tool(
    name="locate_burst",
    title=("Locating the burst", "定位爆管"),
    description="Rank the pipes that may have burst at a date and time.",
    arguments=BurstRequest,
    run=locate_burst,
    operations=(LOCATE_BURST,),
    evidence=True,
    schema={"type": "object", "properties": {"time": _TEXT}},
    commands=(
        Command(
            "burst",
            ("Where a burst is (default: the last week's)", "定位爆管（默认最近一周内的）"),
            ("time",),
        ),
    ),
)
