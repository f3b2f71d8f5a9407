"""Solves a network with the bare toolkit, apart from the engine that the tools use. All in SI."""

import os
import re
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import attrs
from epanet import toolkit as en

UNITS = {
    **dict.fromkeys(("pressure", "level", "head", "elevation", "length", "headloss"), "m"),
    **dict.fromkeys(("demand", "flow"), "L/s"),
    **dict.fromkeys(("age", "running"), "h"),
    "velocity": "m/s",
    "unit_headloss": "m/km",
    "diameter": "mm",
    "roughness": "",
    "energy": "kWh",
    "volume": "m3",
}
_OF_NODES = {
    **dict.fromkeys(("pressure", "level"), en.PRESSURE),
    "head": en.HEAD,
    "demand": en.DEMAND,
    "age": en.QUALITY,
    "elevation": en.ELEVATION,
}
_OF_LINKS = {
    **dict.fromkeys(("flow", "volume"), en.FLOW),
    **dict.fromkeys(("headloss", "unit_headloss"), en.HEADLOSS),
    "velocity": en.VELOCITY,
    "diameter": en.DIAMETER,
    "length": en.LENGTH,
    "roughness": en.ROUGHNESS,
    "energy": en.ENERGY,
    "running": en.STATUS,
}
FIXED = ("elevation", "length", "diameter", "roughness")
_PER_HOUR = {"energy": 1, "running": 1, "volume": 3.6}  # What a rate gives over a step.
_NODE_GROUPS = {en.JUNCTION: "junctions", en.RESERVOIR: "reservoirs", en.TANK: "tanks"}
_LINK_GROUPS = {en.PIPE: "pipes", en.CVPIPE: "pipes", en.PUMP: "pumps"}


@attrs.frozen(kw_only=True)
class Change:
    """To the element `id`. Only a closure and an extra demand can be timed."""

    id: str = ""
    closed: bool = False
    diameter: float | None = None
    roughness: float | None = None
    setting: float | None = None  # Of a valve, or a pump's speed.
    level: float | None = None  # A tank's at the start, or a reservoir's head.
    extra_demand: float | None = None
    demand_factor: float | None = None  # Of a junction, a tag, or with no id of all.
    from_hour: float = 0
    to_hour: float = float("inf")


@attrs.frozen
class Layout:
    groups: dict[str, list[str]]  # By type, by tag, and `demand_junctions`.
    ends: dict[str, list[str]]


@attrs.frozen
class Value:
    value: float
    id: str
    hour: float
    is_reported: bool


@contextmanager
def _opened(inp: Path) -> Iterator[Any]:
    project = en.createproject()
    try:
        with warnings.catch_warnings(action="ignore"):  # The toolkit's say only "WARNING".
            en.open(project, str(inp), os.devnull, "")
            en.setflowunits(project, en.LPS)
            en.setoption(project, en.PRESS_UNITS, en.METERS)
            yield project
    finally:
        en.deleteproject(project)


def layout_of(inp: Path) -> Layout:
    with _opened(inp) as project:
        layout = _layout(project)
    # The toolkit's binding cannot read a tag.
    for id, tag in re.findall(r"^NODE (\S+) (\S+)$", inp.read_text("utf-8"), re.MULTILINE):
        layout.groups[tag].append(id)
    return layout


def _layout(project: Any) -> Layout:
    layout = Layout(defaultdict(list), {})
    for index in range(1, en.getcount(project, en.NODECOUNT) + 1):
        demands = range(1, en.getnumdemands(project, index) + 1)
        draws = sum(en.getbasedemand(project, index, each) for each in demands) > 0
        for group in [_NODE_GROUPS[en.getnodetype(project, index)], *["demand_junctions"] * draws]:
            layout.groups[group].append(en.getnodeid(project, index))
    for index in range(1, en.getcount(project, en.LINKCOUNT) + 1):
        id = en.getlinkid(project, index)
        layout.groups[_LINK_GROUPS.get(en.getlinktype(project, index), "valves")].append(id)
        layout.ends[id] = [en.getnodeid(project, end) for end in en.getlinknodes(project, index)]
    return layout


def solve(
    inp: Path, metric: str, ids: Sequence[str], changes: Sequence[Change], duration: float | None
) -> list[Value]:
    """At every step of the solver. Energy, volume and running time are those of the step."""
    with _opened(inp) as project:
        en.setqualtype(project, en.AGE if metric == "age" else en.NONE, "", "", "")
        if duration is not None:
            en.settimeparam(project, en.DURATION, round(duration * 3600))
        for change in changes:
            _prepare(project, change, layout_of(inp))
        read = _reader(project, metric, ids)
        if metric in FIXED:
            return [Value(value, id, 0, True) for id, value in read()]
        return list(_run(project, metric, read, changes))


def _reader(project: Any, metric: str, ids: Sequence[str]) -> Callable[[], list[tuple[str, float]]]:
    if metric in _OF_NODES:
        nodes = [(id, en.getnodeindex(project, id)) for id in ids]
        return lambda: [(id, en.getnodevalue(project, at, _OF_NODES[metric])) for id, at in nodes]
    links = [(id, en.getlinkindex(project, id)) for id in ids]

    def of(link: int) -> float:
        value: float = en.getlinkvalue(project, link, _OF_LINKS[metric])
        per_km = metric == "unit_headloss"
        return value * 1000 / en.getlinkvalue(project, link, en.LENGTH) if per_km else value

    return lambda: [(id, of(at)) for id, at in links]


def _prepare(project: Any, change: Change, layout: Layout) -> None:
    of_links = {
        en.DIAMETER: change.diameter,
        en.ROUGHNESS: change.roughness,
        en.INITSETTING: change.setting,
    }
    for code, value in of_links.items():
        if value is not None:
            en.setlinkvalue(project, en.getlinkindex(project, change.id), code, value)
    if change.level is not None:
        node = en.getnodeindex(project, change.id)
        is_tank = en.getnodetype(project, node) == en.TANK
        en.setnodevalue(project, node, en.TANKLEVEL if is_tank else en.ELEVATION, change.level)
    if change.demand_factor is not None:
        for id in layout.groups.get(change.id or "junctions", [change.id]):
            node = en.getnodeindex(project, id)
            for each in range(1, en.getnumdemands(project, node) + 1):
                base = en.getbasedemand(project, node, each)
                en.setbasedemand(project, node, each, base * change.demand_factor)
    if change.closed:
        en.setdemandmodel(project, en.PDA, 0, 20, 0.5)
    if change.extra_demand:
        en.addpattern(project, pattern := f"constant{en.getcount(project, en.PATCOUNT)}")
        en.adddemand(project, en.getnodeindex(project, change.id), 0, pattern, "")


def _switch(project: Any, change: Change, on: bool) -> None:
    if change.extra_demand:
        node = en.getnodeindex(project, change.id)
        flow = change.extra_demand * on / en.getoption(project, en.DEMANDMULT)
        en.setbasedemand(project, node, en.getnumdemands(project, node), flow)
    if change.closed:
        link = en.getlinkindex(project, change.id)
        for control in range(1, en.getcount(project, en.CONTROLCOUNT) + 1):
            if en.getcontrol(project, control)[1] == link:
                en.setcontrolenabled(project, control, not on)
        en.setlinkvalue(project, link, en.STATUS, not on)


def _run(
    project: Any,
    metric: str,
    read: Callable[[], list[tuple[str, float]]],
    changes: Sequence[Change],
) -> Iterator[Value]:
    report_step = en.gettimeparam(project, en.REPORTSTEP)
    active: set[Change] = set()
    en.openH(project)
    en.initH(project, 0)
    en.openQ(project)
    en.initQ(project, 0)
    now, step = 0, 1
    while step:
        due = {change for change in changes if change.from_hour <= now / 3600 < change.to_hour}
        for change in due ^ active:
            _switch(project, change, change in due)
        active = due
        en.runH(project)
        en.runQ(project)
        values, step = read(), en.nextH(project)
        scale = _PER_HOUR[metric] * step / 3600 if metric in _PER_HOUR else 1
        for id, value in values:
            yield Value(value * scale, id, now / 3600, now % report_step == 0)
        now += step
        while metric == "age" and step:  # Age has shorter steps of its own, and may peak at one.
            en.stepQ(project)
            if (reached := en.gettimeparam(project, en.QTIME)) >= now:
                break
            yield from (Value(value, id, reached / 3600, False) for id, value in read())
        else:
            en.nextQ(project)
