"""`find_bottlenecks`, `trace_service_areas`, `check_fire_flow` and `export_network`."""

from tjagent.protocol.envelopes import Metric, Metrics
from tjagent.protocol.server.analyses import (
    CHECK_FIRE_FLOW,
    FIND_BOTTLENECKS,
    TRACE_SERVICE_AREAS,
    Bottleneck,
    BottleneckRequest,
    FireFlowRequest,
    ServiceAreaRequest,
)
from tjagent.protocol.server.results import EXPORT_NETWORK, ExportRequest
from tjagent.protocol.units import PRESSURE
from tjagent.tools import wording
from tjagent.tools.context import ServerContext, say
from tjagent.tools.definition import Command, Result, Tool
from tjagent.tools.wording import at_hour, counted, listed, paragraphs, shown

LISTED_PIPES = 5
LISTED_SOURCES = 10
LISTED_NODES = 10


async def find_bottlenecks(context: ServerContext, request: BottleneckRequest) -> Result:
    request = request.model_copy(update={"language": context.language})
    found = await context.server(FIND_BOTTLENECKS, request)
    when, over = at_hour(context, found.hour), found.over_limit_count
    if not found.rows:
        nothing = say(context, f"No pipe carries water{when}.", f"没有通水的管段{when}。")
        return Result(paragraphs(nothing, *found.warnings), found.model_dump())
    top, steepest = found.rows[0].id, shown(context, found.rows[0].unit_headloss_m_per_km, "m/km")
    loss = shown(context, found.headloss_limit_m_per_km, "m/km")
    speed = shown(context, found.velocity_limit_mps, "m/s")
    heading = say(
        context,
        f"Highest unit head loss{when}: {top}, {steepest}. "
        f"Over the limit of {loss} or {speed}: {counted(over, 'pipe')}.",
        f"单位水头损失最大的管段{when}：{top}，{steepest}。"
        f"共 {over} 条管段超过 {loss} 或 {speed}。",
    )
    lines = [_bottleneck(context, row) for row in found.rows[:LISTED_PIPES]]
    best = max(found.rows, key=lambda row: row.pressure_gain_m)
    if best not in found.rows[:LISTED_PIPES]:
        lines.append(_bottleneck(context, best))
    table = wording.table(
        context,
        ("Bottlenecks", "瓶颈管段"),
        [
            ("Pipe", "管段"),
            ("Unit head loss", "单位水头损失", "m/km"),
            ("Head loss", "水头损失", "m"),
            ("Velocity", "流速", "m/s"),
            ("Flow", "流量", "L/s"),
            ("Length", "长度", "m"),
            ("Diameter", "管径", "mm"),
            ("Roughness", "粗糙系数", ""),
            ("Upsized to", "放大至", "mm"),
            ("Pressure gain", "压力提升", PRESSURE),
            ("At", "受益节点"),
        ],
        [list(row.model_dump().values()) for row in found.rows],
    )
    return Result(paragraphs(heading, *lines, *found.warnings), found.model_dump(), (table,))


def _bottleneck(context: ServerContext, row: Bottleneck) -> str:
    figures = [
        shown(context, row.unit_headloss_m_per_km, "m/km"),
        say(context, "{} in all", "共损失 {}").format(shown(context, row.headloss_m, "m")),
        shown(context, row.velocity_mps, "m/s"),
        shown(context, abs(row.flow_lps), "L/s"),
    ]
    size, gain = shown(context, row.upsized_diameter_mm, "mm"), row.pressure_gain_m
    upsized = say(context, f"upsizing to {size} gains no pressure", f"放大至 {size} 不能提高压力")
    if row.gain_node:
        upsized = say(
            context, "upsizing to {0} gains {1} at {2}", "放大至 {0} 可使 {2} 升压 {1}"
        ).format(size, shown(context, gain, PRESSURE), row.gain_node)
    return say(
        context,
        f"- {row.id}: {', '.join(figures)}; {upsized}.",
        f"- {row.id}：{'，'.join(figures)}；{upsized}。",
    )


async def trace_service_areas(context: ServerContext, request: ServiceAreaRequest) -> Result:
    request = request.model_copy(update={"language": context.language})
    found = await context.server(TRACE_SERVICE_AREAS, request)
    when, total, mixed = (
        at_hour(context, found.hour),
        found.demand_junctions,
        found.mixed_junction_count,
    )
    sources = sorted(found.sources, key=lambda source: -source.junction_count)
    areas = [f"{source.id}, {source.junction_count}" for source in sources[:LISTED_SOURCES]]
    lines = [
        say(
            context,
            f"Of {counted(total, 'demand junction')}{when}, those that get over half their water "
            f"from one source: {'; '.join(areas)}. With no such source: {mixed}.",
            f"{total} 个用水节点中{when}，各水源供水过半的节点数：{'；'.join(areas)}。"
            f"其余 {mixed} 个节点没有过半的水源。",
        )
    ]
    if request.nodes and len(found.nodes) <= LISTED_NODES:
        lines[:0] = [
            say(context, "The water at {}{}: {}.", "{} 的水源构成{}：{}。").format(
                node.id, when, _shares(context, node.shares)
            )
            for node in found.nodes
        ]
    table = wording.table(
        context,
        ("Service areas", "供水范围"),
        [
            ("Source", "水源"),
            ("Junctions over half", "供水过半的节点"),
            ("Supplies", "供水量", "L/s"),
        ],
        [[source.id, source.junction_count, source.demand_lps] for source in sources],
    )
    return Result(paragraphs(*lines, *found.warnings), found.model_dump(), (table,))


def _shares(context: ServerContext, shares: dict[str, float]) -> str:
    largest = sorted(shares.items(), key=lambda item: -item[1])
    texts = [
        say(context, "{1} from {0}", "{0} 占 {1}").format(source, shown(context, share, "%"))
        for source, share in largest
    ]
    return listed(texts, LISTED_SOURCES)


async def check_fire_flow(context: ServerContext, request: FireFlowRequest) -> Result:
    request = request.model_copy(update={"language": context.language})
    found = await context.server(CHECK_FIRE_FLOW, request)
    figures = {
        ("Static pressure", "静压"): (found.static_pressure_m, PRESSURE),
        ("Residual pressure", "剩余压力"): (found.residual_pressure_m, PRESSURE),
        ("Minimum pressure", "最低压力要求"): (found.min_pressure_m, PRESSURE),
        ("Available flow", "可用流量"): (found.available_flow_lps, "L/s"),
    }
    static, residual, least, available = (shown(context, *figure) for figure in figures.values())
    node, flow, when = (
        found.node_id,
        shown(context, found.flow_lps, "L/s"),
        at_hour(context, found.hour),
    )
    verdict = say(context, *(("meets", "满足") if found.passes else ("fails", "不满足")))
    lines = [
        say(
            context,
            f"Drawing {flow} at {node}{when} leaves {residual}, from {static}: it {verdict} the "
            f"minimum of {least}. At that minimum, {available} is available.",
            f"在 {node} 取水 {flow}{when}，压力由 {static} 降至 {residual}，"
            f"{verdict}不低于 {least} 的要求。该压力下的可用流量为 {available}。",
        )
    ]
    if worst := found.worst_node:
        now, before = (
            shown(context, p, PRESSURE) for p in (worst.pressure_m, worst.static_pressure_m)
        )
        lines.append(
            say(
                context,
                f"The worst other junction is {worst.id}, with {now} (was {before}).",
                f"其余最不利点为 {worst.id}，压力 {now}（原为 {before}）。",
            )
        )
    if low := found.low_pressure_nodes:
        shared = shown(context, found.network_available_flow_lps, "L/s")
        lines.append(
            say(
                context,
                f"It takes {counted(len(low), 'other junction')} under the minimum "
                f"({listed(low)}); up to {shared} would take none.",
                f"另有 {len(low)} 个节点被拉至最低压力以下（{listed(low)}）；"
                f"取水不超过 {shared} 时可避免。",
            )
        )
    metrics = Metrics(
        title=say(context, f"Fire flow at {node}", f"{node} 消防流量校核"),
        items=[
            Metric(
                label=say(context, *label),
                value=wording.displayed(context, value, unit),
                unit=wording.symbol(context, unit),
            )
            for label, (value, unit) in figures.items()
        ],
    )
    return Result(paragraphs(*lines, *found.warnings), found.model_dump(), (metrics,))


async def export_network(context: ServerContext, request: ExportRequest) -> Result:
    request = request.model_copy(update={"language": context.language})
    found = await context.server(EXPORT_NETWORK, request)
    paths, columns = [], {}
    for file in found.files:
        is_table = file.name.endswith(".csv")
        # Excel takes a CSV file for UTF-8 only by its mark, and EPANET refuses one.
        content = file.content.encode("utf-8-sig" if is_table else "utf-8")
        paths.append(await context.save_file(file.name, content))
        if is_table:
            columns[paths[-1]] = file.content.partition("\n")[0].split(",")
    summary = say(
        context,
        f"Saved the model and its results: {', '.join(paths)}.",
        f"已保存模型及其结果：{'、'.join(paths)}。",
    )
    data = {"files": paths, "columns": columns, "warnings": found.warnings}
    return Result(paragraphs(summary, *found.warnings), data, files=tuple(paths))


_NUMBER = {"type": "number"}
_TEXT = {"type": "string"}

FIND_BOTTLENECKS_TOOL = Tool(
    name="find_bottlenecks",
    title=("Finding bottlenecks", "查找瓶颈管段"),
    description="The pipes that lose most head, and the gain from upsizing each.",
    arguments=BottleneckRequest,
    run=find_bottlenecks,
    operations=(FIND_BOTTLENECKS,),
    evidence=True,
    schema={"type": "object", "properties": {"hour": _NUMBER, "limit": _NUMBER}},
    commands=(
        Command(
            "bottlenecks",
            ("The pipes that lose most head (default: at the peak)", "瓶颈管段（默认用水高峰）"),
            ("hour", "limit"),
        ),
    ),
)
TRACE_SERVICE_AREAS_TOOL = Tool(
    name="trace_service_areas",
    title=("Tracing the sources", "追踪水源"),
    description="Each source's service area, and its share at nodes.",
    arguments=ServiceAreaRequest,
    run=trace_service_areas,
    operations=(TRACE_SERVICE_AREAS,),
    evidence=True,
    schema={
        "type": "object",
        "properties": {"hour": _NUMBER, "nodes": {"type": "array", "items": _TEXT}},
    },
    commands=(
        Command(
            "trace",
            ("Which source supplies where", "各水源的供水范围"),
            ("hour", "nodes"),
            rewrite=wording.splitting("nodes"),
        ),
    ),
)
CHECK_FIRE_FLOW_TOOL = Tool(
    name="check_fire_flow",
    title=("Checking the fire flow", "校核消防流量"),
    description="The pressure left at a hydrant flow, and the flow available.",
    arguments=FireFlowRequest,
    run=check_fire_flow,
    operations=(CHECK_FIRE_FLOW,),
    evidence=True,
    schema={
        "type": "object",
        "properties": {"node_id": _TEXT, "flow_lps": _NUMBER, "hour": _NUMBER},
        "required": ["node_id", "flow_lps"],
    },
    commands=(
        Command(
            "fire",
            ("A fire flow at a junction (default: at the peak)", "消防流量校核（默认用水高峰）"),
            ("node_id", "flow_lps", "hour"),
        ),
    ),
)
EXPORT_NETWORK_TOOL = Tool(
    name="export_network",
    title=("Exporting the model", "导出模型"),
    description="Save the model (.inp) and its results (.csv) as files.",
    arguments=ExportRequest,
    run=export_network,
    operations=(EXPORT_NETWORK,),
    schema={"type": "object", "properties": {"analysis_id": _TEXT}},
    commands=(
        Command(
            "export",
            ("The model and its results as files", "导出模型及计算结果"),
            ("analysis_id",),
        ),
    ),
)
