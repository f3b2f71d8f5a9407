"""Checks each device against all the others, and against its own habit at that time of day.

A departure is an alarm when it lasts, and is well beyond what all but the rarest normal days show.
"""

import attrs
import numpy as np
from scipy import ndimage

from tjagent.hydraulics.anomalies.events import Event
from tjagent.hydraulics.anomalies.gaussian import Gaussian, fit_gaussian
from tjagent.hydraulics.anomalies.grid import Grid
from tjagent.hydraulics.readings import DAY, HOUR, Flags, Floats, resolution
from tjagent.protocol.server.scada import EventKind

# The shortest time that tells of an event, and one long enough to bring out a faint one.
SPANS = (3 * HOUR, 12 * HOUR)
BRIDGE = 6 * HOUR
MARGIN = 1.5
# An alarm reaches back and on for as long as the departure stays above this share of its limit.
HOLD = 0.8
MIN_ALARM_ROWS = 3
FOLDS = 4
MIN_ROWS_PER_COLUMN = 3
DAILY_HARMONICS = 3
# Differences that no instrument resolves, in the served units.
NOISE_FLOOR = {"pressure": 0.02, "head": 0.02, "level": 0.02, "flow": 0.1}
FLOW_ERROR = 0.01  # Of a meter's highest flows.


@attrs.frozen(eq=False)
class _Columns:
    """Those that are judged come first, and then those that only help to explain them."""

    values: Floats
    noise: Floats
    owners: list[int]  # The grid's column behind each judged one.

    def fit(self, rows: Flags) -> Gaussian:
        return fit_gaussian(self.values[rows], self.noise)


@attrs.frozen(eq=False)
class _Limits:
    grid: Grid
    by_span: list[Floats]

    def excess(self, departures: Floats) -> Floats:
        """Above 1 where a column is in alarm."""
        sizes = (self.grid.sustained(np.abs(departures), span) for span in SPANS)
        return np.asarray(np.maximum(*map(np.divide, sizes, self.by_span)))


def check_relations(grid: Grid) -> list[Event] | None:
    """None if there is too little to learn from."""
    columns = _columns(grid)
    judged = len(columns.owners)
    usable = grid.learning & (np.isnan(columns.values[:, :judged]).sum(axis=1) <= judged / 2)
    too_few = MIN_ROWS_PER_COLUMN * len(columns.noise)
    if not judged or usable.sum() < max(too_few, grid.rows_in(2 * DAY)):
        return None

    # The history may hold events of its own: leave out what is far beyond its ordinary days.
    normal = usable
    learnt = _held_out_departures(columns, normal, usable)
    for _ in range(2):
        ordinary = usable & ~_outlying(grid, learnt, usable)
        if ordinary.sum() < usable.sum() / 2 or np.array_equal(ordinary, normal):
            break
        normal = ordinary
        learnt = _held_out_departures(columns, normal, usable)

    model = columns.fit(normal)
    departures = np.full_like(learnt, np.nan)
    departures[grid.judged] = model.departures(columns.values[grid.judged])[:, :judged]
    usual = grid.habit(columns.values[:, :judged], normal)
    unusual = columns.values[:, :judged] - usual
    # A pump that switches by level keeps no hours.
    unusual[:, np.mean(columns.values[normal, :judged] == 0, axis=0) > 0.02] = np.nan
    judge = _Judge(
        columns,
        model,
        _limits(grid, learnt, normal, columns.noise[:judged]),
        departures,
        # A habit is learnt from the very days that test it, and shifts with the weather.
        _limits(grid, 1.5 * unusual, normal, 5 * columns.noise[:judged]),
        unusual,
    )
    return judge.events()


def _columns(grid: Grid) -> _Columns:
    judged, helping, owners = [], [], []
    start = grid.times[grid.judged][0]
    for at, device in enumerate(grid.devices):
        values = grid.values[:, at]
        is_known = np.sum(~np.isnan(values[grid.learning])) > 0.3 * grid.learning.sum()
        if not is_known or np.isnan(values[grid.judged]).all():
            continue
        latest = device.values[device.times >= start]
        rounding = resolution(latest) if len(np.unique(latest)) > 10 else 0
        noise = max(NOISE_FLOOR.get(device.quantity, 1e-3), rounding)
        if device.quantity == "flow":
            noise = max(
                noise, FLOW_ERROR * float(np.nanquantile(np.abs(values[grid.learning]), 0.999))
            )
        if device.quantity == "status":
            helping.append((values, 1e-3))
        elif device.quantity != "demand":  # One customer's use follows no one else's.
            judged.append((values, noise))
            owners.append(at)
            if device.quantity == "level":  # Its rise answers to the flows.
                judged.append((grid.change(values), noise))
                owners.append(at)
    angle = 2 * np.pi * grid.times / DAY
    for harmonic in range(1, DAILY_HARMONICS + 1):
        helping += [(np.sin(harmonic * angle), 1e-3), (np.cos(harmonic * angle), 1e-3)]
    stacked, noises = zip(*judged, *helping, strict=True)
    return _Columns(np.column_stack(stacked), np.array(noises), owners)


def _held_out_departures(columns: _Columns, normal: Flags, rows: Flags) -> Floats:
    """Each part of the history by a model of the rest, as new readings will be."""
    departures = np.full_like(columns.values, np.nan)
    for fold in np.array_split(np.flatnonzero(rows), FOLDS):
        others = normal.copy()
        others[fold] = False
        departures[fold] = columns.fit(others).departures(columns.values[fold])
    return departures[:, : len(columns.owners)]


def _outlying(grid: Grid, departures: Floats, rows: Flags) -> Flags:
    size = grid.sustained(np.abs(departures), SPANS[-1])
    beyond = size > 3 * grid.daily_peak(size, rows, 0.6) + min(NOISE_FLOOR.values())
    return np.asarray(ndimage.maximum_filter1d(beyond.any(axis=1), grid.rows_in(DAY, 3)))


def _limits(grid: Grid, departures: Floats, normal: Flags, floor: Floats) -> _Limits:
    # A few days cannot have shown how far normal goes.
    margin = MARGIN * (1 + 3 / (normal.sum() * grid.step / DAY))
    sizes = (grid.sustained(np.abs(departures), span) for span in SPANS)
    return _Limits(grid, [(margin * grid.daily_peak(s, normal, 0.98)).clip(floor) for s in sizes])


@attrs.frozen(eq=False)
class _Judge:
    """Turns departures into events, and says which device is at fault and how."""

    columns: _Columns
    model: Gaussian
    limits: _Limits
    departures: Floats  # From what the others imply.
    habit_limits: _Limits
    unusual: Floats  # From the device's own habit.

    def events(self) -> list[Event]:
        grid = self.limits.grid
        related = self.limits.excess(self.departures)
        habitual = self.habit_limits.excess(self.unusual)
        worst = np.maximum(related, habitual).max(axis=1) * grid.judged
        held = ndimage.binary_propagation(worst > 1, mask=worst > HOLD)
        return [
            self._describe(rows, related[rows], habitual[rows])
            for rows in grid.stretches(held, BRIDGE)
            if np.sum(worst[rows] > 1) >= max(MIN_ALARM_ROWS, grid.rows_in(HOUR))
        ]

    def _describe(self, rows: slice, related: Floats, habitual: Floats) -> Event:
        grid, owners = self.limits.grid, self.columns.owners
        by_others = bool((related > 1).any())
        excess, departures = (related, self.departures) if by_others else (habitual, self.unusual)
        strength = excess.mean(axis=0)
        ranked = [at for at in np.argsort(-strength) if (excess[:, at] > 1).any()]
        alone = len(ranked) == 1
        if by_others and (culprit := self._sole_culprit(rows, ranked[:3])) is not None:
            ranked, alone = [culprit], True
        departure = departures[rows, ranked[0]]
        sizes = np.nan_to_num(np.abs(departure)) * (excess[:, ranked[0]] > HOLD)
        telling = np.argsort(sizes)[-1 - np.count_nonzero(sizes) // 4]  # High, but no outlier.
        value = grid.values[rows, owners[ranked[0]]][telling]
        start, end = grid.period(rows)
        return Event(
            kind=self._kind(rows, ranked, departure, alone=alone),
            check="relation" if by_others else "habit",
            start=start,
            end=end,
            device_ids=tuple(dict.fromkeys(grid.devices[owners[at]].id for at in ranked)),
            value=float(value),
            expected=float(value - departure[telling]),
        )

    def _sole_culprit(self, rows: slice, suspects: list[int]) -> int | None:
        """The column of the one device without which the others agree, if there is one."""
        owners = np.array(self.columns.owners)
        left = []
        for suspect in suspects:
            values = self.columns.values[rows].copy()
            values[:, np.flatnonzero(owners == owners[suspect])] = np.nan
            departures = self.model.departures(values)[:, : len(owners)]
            left.append(float(self.limits.excess(departures).max(axis=1).mean()))
        return suspects[int(np.argmin(left))] if min(left) < HOLD else None

    def _kind(self, rows: slice, ranked: list[int], departure: Floats, *, alone: bool) -> EventKind:
        grid = self.limits.grid
        early, _, late = (
            np.nansum(part) / max(1, len(part)) for part in np.array_split(departure, 3)
        )
        lasts = len(departure) * grid.step >= SPANS[-1]
        if alone:
            return "drift" if lasts and early * late > 0 and late / early > 1.4 else "contradiction"
        # Water that leaves the network pulls down the pressure all around it.
        falls = (
            grid.devices[self.columns.owners[at]].quantity in ("pressure", "head")
            and np.nansum(self.unusual[rows, at]) < 0
            for at in ranked[:3]
        )
        return "burst" if early < 0 and all(falls) else "contradiction"
