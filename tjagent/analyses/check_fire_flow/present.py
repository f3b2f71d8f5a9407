from tjagent.analyses.check_fire_flow.contract import (
    CHECK_FIRE_FLOW,
    FIRE_HOURS,
    FireFlow,
    FireFlowRequest,
)
from tjagent.analyses.presenters import draws, presents
from tjagent.presenting import wording
from tjagent.presenting.changes import in_both_languages
from tjagent.presenting.layers import captioned, supply_layers
from tjagent.presenting.result import Desk, Result
from tjagent.presenting.wording import at_hour, counted, listed, paragraphs, say, shown
from tjagent.protocol.base import Text
from tjagent.protocol.envelopes import Metric, Metrics
from tjagent.protocol.layers import Colour, Drawing, Layer
from tjagent.protocol.server.project import DisplayUnits
from tjagent.protocol.units import PRESSURE, show


@presents(CHECK_FIRE_FLOW)
def present(context: Desk, request: FireFlowRequest, found: FireFlow) -> Result:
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
    if request.flow_lps is None:
        lines[0] = say(
            context,
            f"{available} is available at {node}{when} with {least} left, from {static}.",
            f"{node} 在保持 {least} 时的可用流量为 {available}{when}，静压 {static}。",
        )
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
    return Result(paragraphs(*lines, *found.warnings), envelopes=(metrics,))


@draws(CHECK_FIRE_FLOW)
def draw(display: DisplayUnits, request: FireFlowRequest, found: FireFlow) -> Drawing:
    def pin(colour: Colour, label: Text, node: str, metres: float) -> Layer:
        captions = captioned([(node, show(metres, PRESSURE, display))])
        return Layer(
            style="pin",
            colour=colour,
            label=label,
            nodes=[node],
            captions=captions,
            of_its_time=True,
        )

    node, residual = found.node_id, found.residual_pressure_m
    layers = supply_layers(found.low_pressure_nodes)
    if worst := found.worst_node:
        label = ("Worst other node", "其余最不利点")
        layers.append(pin("warning", label, worst.id, worst.pressure_m))
    if found.passes:
        layers.append(pin("normal", ("Hydrant: passes", "消火栓：满足"), node, residual))
    else:
        layers.append(pin("critical", ("Hydrant: fails", "消火栓：不满足"), node, residual))
    hours = {"from_hour": found.hour, "to_hour": found.hour + FIRE_HOURS}
    fire = {"type": "add_demand", "id": node, "flow_lps": found.flow_lps, **hours}
    return Drawing(
        title=(f"Fire flow at {node}", f"{node} 消防流量校核"),
        layers=layers,
        scenario_id=found.analysis_id,
        changes=in_both_languages(display, [fire]),
        hour=found.hour,
    )
