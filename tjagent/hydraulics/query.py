"""Answers a `query` from a run's results, so that nobody does arithmetic on a table."""

from typing import Any, Final, get_args

import attrs
import numpy as np

from tjagent.hydraulics.network import Network
from tjagent.hydraulics.notes import Notes
from tjagent.hydraulics.results import Results
from tjagent.hydraulics.toolkit import Floats, Positions
from tjagent.protocol.errors import invalid
from tjagent.protocol.server.scenarios import (
    DEFAULT_ROWS,
    LINK_GROUPS,
    NODE_GROUPS,
    STATIC_METRICS,
    LinkMetric,
    NodeMetric,
    Query,
    QueryAnswer,
    Row,
)
from tjagent.protocol.units import parse_quantity

DECIMALS = 4
RATES: Final = ("demand", "unmet_demand", "leakage", "flow")
_ACROSS = -1  # In place of a time or an element, for a value that is of them all.
_USUAL_GROUPS: Final = {
    "pressure": "demand_junctions",
    "quality": "demand_junctions",
    "level": "tanks",
    "energy": "pumps",
    "status": "pumps",
}


def is_of_links(metric: str) -> bool:
    return metric in get_args(LinkMetric)


def rounded(value: Any) -> float:
    return round(float(value), DECIMALS) + 0.0


def chosen_elements(network: Network, query: Query, notes: Notes) -> Positions:
    """Raises Refusal for an unknown id, or an element that the metric is not of."""
    metric = query.metric
    names = query.elements or [_usual_group(network, metric, notes)]
    found = [at for name in names for at in _named(network, name, metric)]
    if not found:
        raise invalid(f"The model has no {' or '.join(names)}.")
    return np.array(list(dict.fromkeys(found)), np.intp)


def _usual_group(network: Network, metric: str, notes: Notes) -> str:
    plain = "pipes" if is_of_links(metric) else "junctions"
    group = _USUAL_GROUPS.get(metric, plain)
    if not len(network.group(group)) and metric not in ("level", "energy"):
        return plain
    if group == "demand_junctions":
        notes.assume("Only junctions with demand are counted.", "仅统计有用水量的节点。")
    return group


def _named(network: Network, name: str, metric: str) -> list[int]:
    of_links = is_of_links(metric)
    own, other = (network.link_at, network.node_at)[:: 1 if of_links else -1]
    groups, other_groups = (LINK_GROUPS, NODE_GROUPS)[:: 1 if of_links else -1]
    only = {"level": "tanks", "energy": "pumps"}.get(metric)
    if name not in own:
        word = name.lower().replace(" ", "_").removesuffix("s") + "s"
        if word in ("alls", "links" if of_links else "nodes"):
            return network.group(only).tolist() if only else list(range(len(own)))
        if word in groups and only in (None, word):
            return network.group(word).tolist()  # type: ignore[no-any-return]
        if word in (*groups, *other_groups) or name in other:
            metrics = ", ".join(get_args(NodeMetric if of_links else LinkMetric))
            instead = f" Or choose one of its metrics: {metrics}." if word not in groups else ""
            raise invalid(
                f"{metric} is not a metric of {name}. Give as elements "
                f"{only or ', '.join(groups)}, or their ids{_neighbours(network, name)}.{instead}",
                "wrong_element",
            )
    if of_links:
        return [network.link(name, "pump" if only else None)]
    return [network.node(name, "tank" if only else None)]


def _neighbours(network: Network, name: str) -> str:
    if name in network.link_at:
        link = network.links[network.link_at[name]]
        return f" (its ends are {' and '.join(network.node_ids([link.start, link.end]))})"
    if name in network.node_at:
        links = network.link_ids(network.links_at(network.node_at[name]))
        return f" (its links are {', '.join(links) or 'none'})"
    return ""


@attrs.frozen
class _Table:
    """The candidate rows. The three arrays have one shape, and the last two may be views."""

    values: Floats
    times: Positions
    columns: Positions


@attrs.frozen
class Reading:
    """A query, tied to the elements and the period that it asks about."""

    query: Query
    elements: Positions
    first_s: int
    last_s: int

    def answer(
        self, results: Results, base: Results | None = None, most: int = DEFAULT_ROWS
    ) -> QueryAnswer:
        query, unit = self.query, results.unit(self.query.metric)
        values = self._values(results)
        if not len(values):  # The solver stopped before the period.
            return QueryAnswer(metric=query.metric, unit=unit, count=0, rows=[])
        table = _reduce(values, query.aggregate, self._per)
        flat = table.values.ravel().round(DECIMALS)
        matches = np.flatnonzero(_within(flat, query, unit))
        listed = _first(flat, matches, self._order, query.limit or most)
        ends = matches[[flat[matches].argmin(), flat[matches].argmax()] if len(matches) else []]
        rows = self._rows(results, base, values, table, np.append(listed, ends).astype(np.intp))
        highest, lowest = (rows.pop(), rows.pop()) if len(matches) else (None, None)
        columns = np.zeros(len(self.elements) + 1, bool)  # The last stands for _ACROSS.
        columns[table.columns.flat[matches]] = True
        reached_s = min(self.last_s, int(results.seconds.max(initial=0)))
        lasts = reached_s > self.first_s
        return QueryAnswer(
            metric=query.metric,
            unit=unit,
            count=len(matches),
            element_count=len(self.elements) if columns[_ACROSS] else int(columns.sum()),
            from_hour=rounded(self.first_s / 3600) if lasts else None,
            to_hour=rounded(reached_s / 3600) if lasts else None,
            rows=rows,
            lowest=lowest if len(matches) > 1 else None,
            highest=highest if len(matches) > 1 else None,
        )

    @property
    def _per(self) -> str:
        query = self.query
        ranks = (query.limit or 1) > 1 or query.below is not None or query.above is not None
        return query.per or ("element" if ranks else "all")

    @property
    def _order(self) -> str | None:
        """A series over time stays in its order unless it is cut short."""
        query = self.query
        one_each = query.hour is not None or query.metric in STATIC_METRICS
        one_each |= query.aggregate is not None and self._per == "element"
        if query.order or not (one_each or query.limit):
            return query.order
        if query.aggregate in ("min", "max"):
            return "asc" if query.aggregate == "min" else "desc"
        return "asc" if query.below is not None else "desc" if query.above is not None else None

    def _window(self, results: Results) -> slice:
        window = results.window(self.first_s, self.last_s)
        if self.query.metric == "energy" and window.stop - window.start > 1:
            return slice(window.start + 1, window.stop)  # The first is of the time before.
        return window

    def _values(self, results: Results) -> Floats:
        """[time, element]. The base run lacks the pipes that a scenario adds."""
        metric = self.query.metric
        known = self.elements < len(results.network.links) if is_of_links(metric) else None
        if known is None or known.all():
            return results.values(metric, self._window(results), self.elements)
        some = results.values(metric, self._window(results), self.elements[known])
        values = np.zeros((len(some), len(known)), some.dtype)
        values[:, known] = some
        return values

    def _rows(
        self, results: Results, base: Results | None, values: Floats, table: _Table, at: Positions
    ) -> list[Row]:
        metric, network, window = self.query.metric, results.network, self._window(results)
        static, of_links = metric in STATIC_METRICS, is_of_links(metric)
        times, columns = table.times.flat[at], table.columns.flat[at]
        elements = self.elements[columns]
        ids = network.link_ids(elements) if of_links else network.node_ids(elements)
        hours = results.hours[window]
        before = self._base_values(base, values.shape, times, columns) if base else None
        volumes = self._volumes(results, values)
        dry = None if static or of_links else results.cut_off[window]
        rows = []
        for n, (time, column, value) in enumerate(
            zip(times.tolist(), columns.tolist(), table.values.flat[at].tolist(), strict=True)
        ):
            fields: dict[str, Any] = {}
            if dry is not None and column != _ACROSS:
                when = slice(None) if time == _ACROSS else time
                fields["cut_off"] = bool(dry[when, elements[n]].all()) or None
            if volumes is not None:
                fields["volume_m3"] = rounded(volumes[column] if column >= 0 else volumes.sum())
            if before is not None:
                fields |= {"base_value": rounded(before[n]), "change": rounded(value - before[n])}
            rows.append(
                Row(
                    id=None if column == _ACROSS else ids[n],
                    hour=None if static or time == _ACROSS else rounded(hours[time]),
                    value=rounded(value),
                    **fields,
                )
            )
        return rows

    def _base_values(
        self, base: Results, shape: tuple[int, ...], times: Positions, columns: Positions
    ) -> Floats | None:
        """A row that names an element is compared with that same element."""
        values, aggregate, per = self._values(base), self.query.aggregate, self._per
        if values.shape != shape:  # One of the runs stopped early.
            return None
        if aggregate is None or (aggregate in ("min", "max") and per == "time"):
            return values[times, columns]
        if per == "element" or aggregate in ("min", "max"):
            return _reduce(values, aggregate, "element").values[columns]
        return _reduce(values, aggregate, per).values[times]

    def _volumes(self, results: Results, values: Floats) -> Floats | None:
        """Each rate holds until the next report time, as it does in the solver."""
        summed = self.query.aggregate == "sum" and self._per != "time" and len(values) > 1
        if not summed or self.query.metric not in RATES:
            return None
        volumes: Floats = np.diff(results.seconds[self._window(results)]) @ values[:-1] / 1000
        return volumes


def _reduce(values: Floats, aggregate: str | None, per: str) -> _Table:
    time_count, column_count = values.shape
    times, columns = np.arange(time_count), np.arange(column_count)
    if aggregate is None:
        return _Table(values.T, *np.broadcast_arrays(times, columns[:, np.newaxis]))
    axis = {"element": 0, "time": 1, "all": None}[per]
    if aggregate in ("min", "max"):
        at = np.atleast_1d(values.argmin(axis) if aggregate == "min" else values.argmax(axis))
        if axis is None:
            times, columns = np.divmod(at, column_count)
        else:
            times, columns = (at, columns) if axis == 0 else (times, at)
        return _Table(values[times, columns], times, columns)
    reduced = np.atleast_1d(getattr(np, aggregate)(values, axis=axis, dtype=np.float64))
    if axis != 1:
        times = np.full(len(reduced), _ACROSS if time_count > 1 else 0)
    if axis != 0:
        columns = np.full(len(reduced), _ACROSS if column_count > 1 else 0)
    return _Table(reduced, times, columns)


def _within(values: Floats, query: Query, unit: str) -> Any:
    keep = np.ones(len(values), bool)
    for name, compare in (("below", np.less), ("above", np.greater)):
        if (bound := getattr(query, name)) is not None:
            try:
                keep &= compare(values, parse_quantity(bound, unit))
            except ValueError as error:
                raise invalid(f"query.{name}: {error}.") from None
    return keep


def _first(values: Floats, matches: Positions, order: str | None, limit: int) -> Positions:
    if order is None:
        return matches[:limit]
    keys = values[matches] if order == "asc" else -values[matches]
    if len(keys) > limit:  # Sorting millions of samples for ten rows would take seconds.
        near = keys <= np.partition(keys, limit - 1)[limit - 1]
        matches, keys = matches[near], keys[near]
    return matches[np.argsort(keys, kind="stable")[:limit]]
