"""The expected answers, from the EPANET toolkit and a project's files. No tool's code is used."""

import csv
import statistics
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

from tjagent.clients.evaluation.scoring import Amount, Expected
from tjagent.clients.evaluation.solving import UNITS, Change, layout_of, solve
from tjagent.protocol.base import Json

_TO_TOOL_UNITS = {
    "m3/h": ("L/s", 1 / 3.6),
    "MPa": ("m", 1000 / 9.80665),
    "m": ("m", 1),
    "": ("", 1),
}
_TAKE: dict[str, Any] = {"min": min, "max": max, "mean": statistics.fmean, "sum": sum}
_ALWAYS = float("inf")
_READING_H = 0.25  # The sample town's interval.

Place = tuple[str, str]  # A node and a link may share an id.


class Truth:
    """Of one network. The keys of a question's `truth` are the arguments of a method here."""

    def __init__(self, project: Path) -> None:
        self._inp = next(project.glob("*.inp")) if project.is_dir() else project
        self._layout = layout_of(self._inp)

    def expected(self, truth: Json) -> Expected:
        match truth:
            case {"count": group}:
                return [Amount(len(self._layout.groups[group]))]
            case {"written": facts}:  # What the project's files, or its planted faults, state.
                return [fact if isinstance(fact, str) else Amount(*fact) for fact in facts]
            case {"sweep": {"vary": name, "values": values}, **rest}:
                given = rest.pop("given", {})
                return [self._simulated(**rest, given=given | {name: one})[-1] for one in values]
            case {"isolate": _}:
                return self._isolation(**truth)
            case {"device": _}:
                return self._measured(**truth)
        return self._simulated(**truth) if truth else []

    def _simulated(
        self,
        metric: str,
        of: str | list[str],
        hour: float | None = None,
        between: Sequence[float] = (0, _ALWAYS),
        take: str = "mean",
        below: float = _ALWAYS,
        above: float = -_ALWAYS,
        top: int = 0,
        given: Json | list[Json] | None = None,
        duration: float | None = None,
    ) -> Expected:
        """`of` is a group, a tag, an id, or ids that each have their own answer.

        A group's extreme comes with its element. A bound counts elements, and `top` names them.
        """
        if isinstance(of, list):
            asked = (hour, between, take, below, above, top, given, duration)
            return [self._simulated(metric, id, *asked)[-1] for id in of]
        changes = [Change(**one) for one in (given if isinstance(given, list) else [given or {}])]
        first, last = between if hour is None else (hour, hour)
        if metric != "age" and last < _ALWAYS:
            duration = last + 1
        is_group = of in self._layout.groups
        values = [
            (abs(one.value) if is_group and metric == "flow" else one.value, one.id)
            for one in solve(
                self._inp, metric, self._layout.groups.get(of, [of]), changes, duration
            )
            if first <= one.hour <= last and (take != "mean" or one.is_reported)
        ]
        if (below, above) != (_ALWAYS, -_ALWAYS):
            return [Amount(len({id for value, id in values if above < value < below}))]
        if top:
            return list(dict.fromkeys(id for _, id in sorted(values, reverse=take == "max")))[:top]
        amount = Amount(_TAKE[take](value for value, _ in values), UNITS[metric])
        return [_TAKE[take](values)[1], amount] if is_group and take in ("min", "max") else [amount]

    def _isolation(
        self,
        isolate: str,
        want: Literal["valves", "customers", "households"] = "valves",
        failed: Sequence[str] = (),
    ) -> Expected:
        """The valves around the pipe, or how many then have no path to a source."""
        groups, ends = self._layout.groups, self._layout.ends
        valves = {
            (("link", row["link"]), ("node", row["node"])): row["id"]
            for row in self._rows("valves.csv")
            if row["id"] not in failed
        }
        joints = {(("link", link), ("node", node)) for link in ends for node in ends[link]}
        segment = _reached({("link", isolate)}, joints - set(valves))
        if want == "valves":
            return [id for joint, id in valves.items() if len(segment & set(joint)) == 1]
        sources = {("node", id) for id in groups["reservoirs"] + groups["tanks"]}
        fed = _reached(sources, {joint for joint in joints if segment.isdisjoint(joint)})
        dry = [row for row in self._rows("customers.csv") if ("node", row["node"]) not in fed]
        return [Amount(len(dry) if want == "customers" else sum(int(row[want]) for row in dry))]

    def _measured(
        self,
        device: str,
        start: str,
        end: str,
        less: Sequence[str] = (),
        plus: Sequence[str] = (),
        take: str = "mean",
        clock: Sequence[str] = ("00:00", "24:00"),
        below: float = _ALWAYS,
        above: float = -_ALWAYS,
    ) -> Expected:
        """`start` and `end` are both included, and may be dates or times to the minute.

        `take` may also be `volume`, `change`, or `hours`: those between the bounds.
        """
        [logged_in] = [row["unit"] for row in self._rows("devices.csv") if row["id"] == device]
        unit, factor = _TO_TOOL_UNITS[logged_in]
        signs = dict.fromkeys([device, *plus], factor) | dict.fromkeys(less, -factor)
        readings = [
            sum(float(row[id]) * sign for id, sign in signs.items())
            for row in self._rows("scada/synthetic.csv")
            if all(row[id] for id in signs)
            and start <= row["time"][: len(end)] <= end
            and clock[0] <= row["time"][11:16] < clock[1]
        ]
        match take:
            case "volume":
                return [Amount(sum(readings) * _READING_H * 3.6, "m3")]
            case "change":
                return [Amount(readings[-1] - readings[0], unit)]
            case "hours":
                return [Amount(sum(above < one < below for one in readings) * _READING_H, "h")]
        return [Amount(_TAKE[take](readings), unit)]

    def _rows(self, name: str) -> list[dict[str, str]]:
        with (self._inp.parent / name).open(encoding="utf-8-sig", newline="") as file:
            return list(csv.DictReader(file))


def _reached(start: set[Place], joints: set[tuple[Place, Place]]) -> set[Place]:
    reached = set(start)
    while more := {p for joint in joints if reached.intersection(joint) for p in joint} - reached:
        reached |= more
    return reached
