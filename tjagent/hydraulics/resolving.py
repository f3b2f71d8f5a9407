"""Checks a request's changes against the model, and restates them in a Scenario's plain form."""

import math
import statistics
from collections.abc import Callable, Sequence
from typing import Any

import attrs

from tjagent.hydraulics.changes import demand_nodes, is_timed, with_new_pipes
from tjagent.hydraulics.clock import Clock
from tjagent.hydraulics.network import Network, Point
from tjagent.hydraulics.notes import Notes, some_of
from tjagent.hydraulics.rules import governed_links
from tjagent.hydraulics.segments import Spans, ValveLayer
from tjagent.hydraulics.toolkit import setting_unit
from tjagent.protocol.errors import Invalid, Refusal, chinese_of
from tjagent.protocol.server import scenarios as kinds
from tjagent.protocol.server.scenarios import Change
from tjagent.protocol.spoken import rise_or_fall
from tjagent.protocol.times import clock_hours
from tjagent.protocol.units import parse_quantity

_STEEPEST_EXPONENT = 20


@attrs.frozen(kw_only=True)
class Resolver:
    network: Network
    clock: Clock
    notes: Notes
    valves: Callable[[], ValveLayer]
    distance_m: Callable[[Point, Point], float | None]

    def resolve(self, changes: Sequence[Change], earlier: Sequence[Change] = ()) -> list[Change]:
        """`earlier`, which are resolved, and then these. Raises Refusal."""
        resolved = list(earlier)
        network = with_new_pipes(self.network, earlier)
        # New pipes come first, so that any other change may name them.
        for number, change in sorted(enumerate(changes), key=lambda c: c[1].type != "add_pipe"):
            try:
                plain = self._resolve(network, self.with_numbers(change))
            except Refusal as refusal:
                where = f"changes.{number} ({change.type})"
                raise Invalid(
                    f"{where}: {refusal.english}", f"{where}：{refusal.chinese}", refusal.code
                ) from None
            network = with_new_pipes(network, plain)
            resolved += plain
        return resolved

    def with_numbers(self, change: Change) -> Change:
        """For its times, and for a step such as "down 5 m" from what the model has."""
        first, last = self.clock.period(change.from_hour, change.to_hour, self.notes)
        if last is not None and round((last - (first or 0)) * 3600) <= 0:
            raise Invalid(
                "to_hour must be after from_hour. Leave it out for a lasting change.",
                "to_hour 须晚于 from_hour。持续的改动可不填 to_hour。",
            )
        network = self.network
        hours = {"from_hour": first or None, "to_hour": last}
        if isinstance(change, kinds.Leak) and (
            change.id in network.node_at or change.id in network.link_at
        ):
            change = change.model_copy(update={"on": self._leak_place(network, change)})
        return change.model_copy(update=hours | _after_a_step(network, change))

    def _resolve(self, network: Network, change: Change) -> list[Change]:
        update: dict[str, Any] = {}
        match change:
            case kinds.SetStatus():
                update = self._place_of(network, change.id)
            case kinds.Isolate():
                return self._closures(change)
            case kinds.AddPipe():
                update = self._new_pipe(network, change)
            case kinds.SetDiameter():
                if network.links[network.link(change.id)].kind == "pump":
                    network.link(change.id, "pipe")
            case kinds.SetRoughness() if change.id != "pipes":
                network.link(change.id, "pipe")
            case kinds.ScaleDemand(id="all" | "demand_junctions") if (
                change.id not in network.node_at
            ):
                update = {"id": "junctions"}
            case kinds.ScaleDemand() if change.id != "junctions":
                self._warn_of_no_demand(network, change.id)
            case kinds.AddDemand():
                network.node(change.id, "junction")
            case kinds.Leak():
                update = {"on": self._leak_place(network, change)}
            case kinds.PumpSpeed():
                network.link(change.id, "pump")
            case kinds.PumpCurve():
                network.link(change.id, "pump")
                update = {"points": _pump_curve(change)}
            case kinds.ValveSetting():
                network.link(change.id, "valve")
                update = {"setting": _setting(network, change.id, change.setting)}
            case kinds.TankLevel():
                _check_level(network, change)
            case kinds.SourceHead():
                network.node(change.id, "reservoir")
            case kinds.QualitySource():
                network.node(change.id)
            case kinds.SetDecay() if is_timed(change):
                raise Invalid(
                    "A decay rate holds for the whole run: leave its hours out.",
                    "衰减系数适用于整个模拟时段，请勿填写起止时刻。",
                )
            case kinds.Rule():
                self._note_rivals(network, change)
                update = {
                    "conditions": [self._condition(network, c) for c in change.conditions],
                    "actions": [_action(network, action) for action in change.actions],
                    "else_actions": [_action(network, action) for action in change.else_actions],
                }
        return [change.model_copy(update=update)]

    def _place_of(self, network: Network, name: str) -> dict[str, Any]:
        """A shut-off valve stands for its place on a link, which parts that link's customers."""
        if name not in network.link_at and (valve := self.valves().with_id(name)):
            link = network.links[valve.link].id
            self.notes.assume(f"Valve {name} is on {link}.", f"阀门 {name} 位于 {link}。")
            return {"id": link, "spans": [(self.valves().place(valve),) * 2]}
        return {"id": network.links[network.link(name)].id}

    def _closures(self, change: kinds.Isolate) -> list[Change]:
        layer = self.valves()
        if not layer.valves:
            raise Invalid(
                "The project has no shut-off valves: it needs a valves.csv. "
                "Use close_link to close this pipe alone.",
                "项目没有关断阀，需要 valves.csv。若只关闭该管段，请用 close_link。",
                "needs_valve_file",
            )
        segment = layer.around(change.id, change.failed_valves)
        names = some_of([valve.id for valve in segment.valves], 20)
        self.notes.assume(
            f"To isolate {change.id}, these valves are shut: {names or 'none'}.",
            f"为隔离 {change.id}，关闭阀门：{names or '无'}。",
        )
        return closures(self.network, segment.spans, change.from_hour, change.to_hour)

    def _new_pipe(self, network: Network, pipe: kinds.AddPipe) -> dict[str, Any]:
        if pipe.id in network.link_at:
            raise Invalid(
                f"There is a link {pipe.id} already. Give the new pipe a new id.",
                f"已有管段 {pipe.id}。请为新管段另取编号。",
            )
        if pipe.from_node == pipe.to_node:
            raise Invalid("from_node and to_node must differ.", "from_node 和 to_node 不能相同。")
        start, end = (network.nodes[network.node(n)].xy for n in (pipe.from_node, pipe.to_node))
        length, roughness = pipe.length_m, pipe.roughness
        if length is None:
            if not (length := start and end and self.distance_m(start, end)):
                raise Invalid(
                    "Give length_m: the map has no scale to measure it by.",
                    "请给出 length_m：地图没有比例，无法量算长度。",
                )
            self.notes.assume(
                f"{pipe.id} is {length:.0f} m long, the straight distance on the map.",
                f"{pipe.id} 的长度取图上直线距离 {length:.0f} m。",
            )
        if roughness is None:
            if not (known := [link.roughness for link in network.links if link.kind == "pipe"]):
                raise Invalid(
                    "Give roughness: the model has no pipe to take it from.",
                    "请给出 roughness：模型中没有可参照的管段。",
                )
            roughness = statistics.median(known)
            self.notes.assume(
                f"{pipe.id} has the median pipe's roughness, {roughness:.4g}.",
                f"{pipe.id} 的粗糙系数取全网中位数 {roughness:.4g}。",
            )
        return {"length_m": length, "roughness": roughness}

    def _warn_of_no_demand(self, network: Network, name: str) -> None:
        if not network.base_demands[demand_nodes(network, name)].any():
            self.notes.warn(
                f"{name} has no demand to scale. add_demand gives it some.",
                f"{name} 没有用水量，缩放不起作用。可用 add_demand 增加用水量。",
            )

    def _leak_place(self, network: Network, leak: kinds.Leak) -> str:
        node = network.node_at.get(leak.id)
        is_junction = node is not None and network.nodes[node].kind == "junction"
        if leak.on == "pipe" or (not leak.on and not is_junction and leak.id in network.link_at):
            link = network.links[network.link(leak.id)]
            if all(network.nodes[end].kind != "junction" for end in (link.start, link.end)):
                raise Invalid(
                    f"A leak needs a junction, and {leak.id} has none at either end.",
                    f"漏点须位于节点上，而 {leak.id} 两端都不是节点。",
                )
            return "pipe"
        network.node(leak.id, "junction")
        if not leak.on and leak.id in network.link_at:
            self.notes.warn(
                f'The leak is at junction {leak.id}. For the pipe of that id, add "on": "pipe".',
                f'漏点位于节点 {leak.id}。若指同编号的管段，请加上 "on": "pipe"。',
            )
        return "junction"

    def _note_rivals(self, network: Network, rule: kinds.Rule) -> None:
        acted_on = {action.id for action in (*rule.actions, *rule.else_actions)}
        controlled = network.link_ids(control.link for control in network.controls)
        if names := some_of(sorted(acted_on.intersection(controlled) - governed_links([rule]))):
            self.notes.assume(
                f"The model's controls also act on {names}, unless rules both open and close it.",
                f"模型原有的控制仍作用于 {names}，除非规则同时给出其开启和关闭。",
            )

    def _condition(self, network: Network, condition: kinds.Condition) -> kinds.Condition:
        def number(bound: float | str) -> float:
            if condition.metric == "time":
                return self.clock.hour(bound, self.notes)
            if condition.metric != "clock":
                return _quantity(bound, "m", condition.metric)
            try:
                hours = parse_quantity(bound, "h")
            except ValueError:
                try:
                    hours = clock_hours(str(bound))
                except ValueError:
                    hours = -1
            if not 0 <= hours <= 24:
                raise Invalid(
                    f'{bound!r} is not a clock time such as "22:00".',
                    f'{bound!r} 不是钟点，应形如 "22:00"。',
                )
            return hours

        if condition.metric in ("level", "pressure"):
            network.node(str(condition.id), "tank" if condition.metric == "level" else None)
        bounds = {name: getattr(condition, name) for name in ("above", "below")}
        return condition.model_copy(
            update={name: number(bound) for name, bound in bounds.items() if bound is not None}
        )


def closures(
    network: Network,
    spans: Spans,
    from_hour: float | str | None = None,
    to_hour: float | str | None = None,
) -> list[Change]:
    return [
        kinds.SetStatus(
            type="close_link",
            id=network.links[link].id,
            spans=list(spans[link]),
            from_hour=from_hour,
            to_hour=to_hour,
        )
        for link in sorted(spans)
    ]


def closes_or_leaks(change: Change) -> bool:
    if isinstance(change, kinds.Rule):
        actions = (*change.actions, *change.else_actions)
        return any(action.status == "closed" or action.setting == 0 for action in actions)
    stops_pump = isinstance(change, kinds.PumpSpeed) and change.speed == 0
    return stops_pump or change.type in ("close_link", "leak")


def _quantity(value: float | str, unit: str, field: str) -> float:
    try:
        return parse_quantity(value, unit)
    except ValueError as error:
        raise Invalid(f"{field}: {error}.", f"{field}：{chinese_of(error)}。") from None


def _after_a_step(network: Network, change: Change) -> dict[str, float | str]:
    if isinstance(change, kinds.SourceHead) and (step := rise_or_fall(str(change.head_m))):
        was = network.nodes[network.node(change.id, "reservoir")].elevation_m
        return {"head_m": was + step[0] * _quantity(step[1], "m", "head_m")}
    if isinstance(change, kinds.ValveSetting) and (step := rise_or_fall(str(change.setting))):
        valve = network.links[network.link(change.id, "valve")]
        setting = valve.setting + step[0] * _setting(network, change.id, step[1])
        return {"setting": f"{setting:.6g} {setting_unit(valve.type)}".strip()}
    return {}


def _setting(network: Network, name: str, given: float | str) -> float:
    link = network.links[network.link(name)]
    if link.kind == "pipe" or link.type == "GPV":
        raise Invalid(
            f"{name} has no setting: it can only be open or closed.",
            f"{name} 没有设定值，只能开启或关闭。",
        )
    setting = _quantity(given, setting_unit(link.type), "setting")
    if link.type == "PCV" and str(given).endswith("%"):
        setting *= 100  # Its setting is the percentage itself.
    if not 0 <= setting <= 1e12:
        raise Invalid(f"The setting of {name} must be 0 or more.", f"{name} 的设定值不能小于 0。")
    return setting


def _action(network: Network, action: kinds.Action) -> kinds.Action:
    if network.links[network.link(action.id)].type == "CV":
        raise Invalid(
            f"{action.id} has a check valve, which no rule can switch. Use close_link.",
            f"{action.id} 带有止回阀，规则无法启闭它。请用 close_link。",
        )
    if action.setting is None:
        return action
    return action.model_copy(update={"setting": _setting(network, action.id, action.setting)})


def _pump_curve(change: kinds.PumpCurve) -> list[tuple[float, float]]:
    points = sorted(change.points)
    flows, heads = zip(*points, strict=True)
    falls = len(set(flows)) == len(flows) and list(heads) == sorted(set(heads), reverse=True)
    if not falls or min(*flows, *heads) < 0 or not (flows[-1] and heads[0]):
        raise Invalid(
            "points are [flow L/s, head m] pairs, whose head falls as the flow rises.",
            "points 为 [流量 L/s, 扬程 m] 数对，扬程须随流量增大而降低。",
        )
    if len(points) == 3 and flows[0] == 0:  # EPANET fits a power law to these.
        fall = (heads[0] - heads[2]) / (heads[0] - heads[1])
        if math.log(fall, flows[2] / flows[1]) > _STEEPEST_EXPONENT:
            raise Invalid(
                "No smooth curve passes through these three points. Give a fourth.",
                "没有平滑曲线能通过这三个点。请再给出一个点。",
            )
    return points


def _check_level(network: Network, change: kinds.TankLevel) -> None:
    tank = network.nodes[network.node(change.id, "tank")].tank
    assert tank is not None
    if not tank.min_level_m - 0.005 <= change.level_m <= tank.max_level_m + 0.005:
        raise Invalid(
            f"The level of {change.id} lies between {tank.min_level_m:.2f} m and "
            f"{tank.max_level_m:.2f} m above its floor.",
            f"{change.id} 的液位须在池底以上 "
            f"{tank.min_level_m:.2f} m 至 {tank.max_level_m:.2f} m 之间。"
            "",
        )
