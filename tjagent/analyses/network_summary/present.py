from tjagent.analyses.network_summary.contract import NETWORK_SUMMARY, NetworkSummary
from tjagent.analyses.presenters import presents
from tjagent.presenting.elements import MAX_IDS_SHOWN, term
from tjagent.presenting.result import Desk, Result
from tjagent.presenting.wording import (
    Audience,
    displayed,
    listed,
    say,
    shortened,
    shown,
    span,
    symbol,
)
from tjagent.protocol import units
from tjagent.protocol.base import Empty
from tjagent.protocol.envelopes import Metric, Metrics


@presents(NETWORK_SUMMARY)
def present(context: Desk, request: Empty, found: NetworkSummary) -> Result:
    counts = found.counts.model_dump()
    items = [Metric(label=term(context, kind), value=count) for kind, count in counts.items()]
    length, unit = displayed(context, found.pipe_length_m / 1000, "km"), symbol(context, "km")
    items.append(Metric(label=say(context, "pipe length", "管长"), value=length, unit=unit))
    summary = "\n".join([*_summary_lines(context, found), *shortened(context, found.warnings)])
    return Result(summary, envelopes=(Metrics(title=found.name, items=items),))


def _summary_lines(context: Audience, found: NetworkSummary) -> list[str]:
    name = found.name + (say(context, " (synthetic)", "（合成数据）") if found.synthetic else "")
    counts = say(context, ", ", "，").join(
        say(context, f"{n} {kind[:-1] if n == 1 else kind}", f"{term(context, kind)} {n} 个")
        for kind, n in found.counts.model_dump().items()
    )
    length, hours = shown(context, found.pipe_length_m / 1000, "km"), f"{found.duration_h:g}"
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
    counted = ("shutoff_valves", "customers", "households", "critical_customers")
    facts += [(kind, str(count)) for kind in counted if (count := getattr(found, kind))]
    lines += [f"- {term(context, kind)}{say(context, ': ', '：')}{text}" for kind, text in facts]
    if not (found.scada_start and found.scada_end):
        return [*lines, say(context, "- no SCADA readings", "- 无 SCADA 数据")]
    period, count = span(context, found.scada_start, found.scada_end), found.scada_devices
    scada = f"- SCADA: {count} devices, {period}", f"- SCADA：{count} 个设备，{period}"
    return [*lines, say(context, *scada)]
