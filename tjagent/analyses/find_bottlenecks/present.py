from tjagent.analyses.find_bottlenecks.contract import (
    FIND_BOTTLENECKS,
    Bottleneck,
    BottleneckRequest,
    Bottlenecks,
)
from tjagent.analyses.presenters import draws, presents
from tjagent.presenting import tables
from tjagent.presenting.layers import captioned
from tjagent.presenting.result import Desk, Result
from tjagent.presenting.wording import Audience, at_hour, counted, paragraphs, say, shown
from tjagent.protocol.base import Text
from tjagent.protocol.layers import Colour, Drawing, Layer
from tjagent.protocol.server.project import DisplayUnits
from tjagent.protocol.units import PRESSURE, show

LISTED_PIPES = 5


@presents(FIND_BOTTLENECKS)
def present(context: Desk, request: BottleneckRequest, found: Bottlenecks) -> Result:
    when, over = at_hour(context, found.hour), found.over_limit_count
    if not found.rows:
        nothing = say(context, f"No pipe carries water{when}.", f"没有通水的管段{when}。")
        return Result(paragraphs(nothing, *found.warnings))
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
    table = tables.table(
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
    return Result(paragraphs(heading, *lines, *found.warnings), envelopes=(table,))


def _bottleneck(context: Audience, row: Bottleneck) -> str:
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


@draws(FIND_BOTTLENECKS)
def draw(display: DisplayUnits, request: BottleneckRequest, found: Bottlenecks) -> Drawing:
    limit = found.headloss_limit_m_per_km
    losses = {row.id: row.unit_headloss_m_per_km for row in found.rows}
    captions = captioned((id, show(loss, "m/km", display)) for id, loss in losses.items())

    def pipes(colour: Colour, label: Text, *, over: bool) -> Layer:
        ids = [id for id, loss in losses.items() if (loss > limit) == over]
        return Layer(
            style="line", colour=colour, label=label, links=ids, captions=captions, of_its_time=True
        )

    layers = [
        pipes("warning", ("Within the limit", "未超限"), over=False),
        pipes("critical", (f"Over {limit:g} m/km", f"超过 {limit:g} m/km"), over=True),
    ]
    return Drawing(title=("Bottlenecks", "瓶颈管段"), layers=layers, hour=found.hour)
