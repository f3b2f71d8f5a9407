from tjagent.analyses.locate_burst.contract import LOCATE_BURST, BurstLocation, BurstRequest
from tjagent.analyses.presenters import draws, presents
from tjagent.presenting import tables
from tjagent.presenting.layers import by_id, captioned
from tjagent.presenting.result import Desk, Result
from tjagent.presenting.wording import listed, minute, say
from tjagent.protocol import units
from tjagent.protocol.envelopes import Cell
from tjagent.protocol.layers import Drawing, Layer
from tjagent.protocol.server.project import DisplayUnits
from tjagent.protocol.units import show


@presents(LOCATE_BURST)
def present(context: Desk, request: BurstRequest, found: BurstLocation) -> Result:
    time, area = minute(found.time), found.search_area
    flow = units.show(found.estimated_flow_lps, "L/s", context.project.display_units)
    best, *others = (candidate.id for candidate in found.candidates)
    if street := found.candidates[0].street:
        best += say(context, f" in {street}", f"（{street}）")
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
    rows: list[list[Cell]] = [[candidate.id, candidate.score] for candidate in found.candidates]
    table = tables.table(
        context, ("Candidate pipes", "候选管段"), [("Pipe", "管段"), ("Score", "得分")], rows
    )
    return Result("\n".join([summary, *found.warnings]), envelopes=(table,))


@draws(LOCATE_BURST)
def draw(display: DisplayUnits, request: BurstRequest, found: BurstLocation) -> Drawing:
    best, *others = (candidate.id for candidate in found.candidates)
    changes = {
        sensor.device_id: "+" * (sensor.change > 0) + show(sensor.change, sensor.unit, display)
        for sensor in found.sensors
    }
    area = found.search_area.pipe_ids
    layers = [
        Layer(style="area", colour="warning", label=("Search area", "排查范围"), links=area),
        Layer(
            style="pin",
            colour="pump",
            label=("Sensors that moved", "读数变化的监测点"),
            sensors=list(changes),
            captions=captioned(changes.items()),
            framed=False,
        ),
        Layer(
            style="line", colour="warning", label=("Other candidates", "其他候选管段"), links=others
        ),
        Layer(
            style="line",
            colour="critical",
            label=("Likeliest pipe", "最可能的管段"),
            links=[best],
            captions=by_id([best]),
        ),
    ]
    if not found.significant:
        notice = (
            "The readings show no clear burst, so no pipe is marked.",
            "读数未显示明显的爆管，因此未标出管段。",
        )
        return Drawing(
            title=("No clear burst", "未见明显爆管"), layers=layers[1:2], notices=[notice]
        )
    return Drawing(title=("Burst location", "爆管定位"), layers=layers)
