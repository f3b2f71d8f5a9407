"""A zone's net inflow against its habit: night flows that rise, and the step of a burst."""

from collections.abc import Iterator

import attrs
import numpy as np

from tjagent.hydraulics.anomalies.events import Event
from tjagent.hydraulics.anomalies.grid import Grid, strongest_stretch
from tjagent.hydraulics.anomalies.zones import Zone
from tjagent.hydraulics.readings import DAY, HOUR, Flags, Floats, in_time_of_day, runs_of
from tjagent.protocol.server.scada import EventKind

RECENT = 28 * DAY
MIN_NIGHTS = 3
NIGHT_SIGMAS = 4
# A smaller rise is not worth a search, however steady the nights have been.
MIN_RISE_SHARE = 0.05
MIN_RISE_LPS = 0.3
BURST_SPAN = 2 * HOUR
BURST_MARGIN = 2


@attrs.frozen(eq=False)
class _Balance:
    grid: Grid
    zone: Zone
    usual: Floats
    extra: Floats  # The net inflow less the usual.

    def event(self, kind: EventKind, rows: slice, among: Flags | None = None) -> Event:
        known = ~np.isnan(self.extra[rows]) & (True if among is None else among[rows])
        start, end = self.grid.period(rows)
        expected = float(self.usual[rows][known].mean())
        return Event(
            kind=kind,
            check="inflow",
            start=start,
            end=end,
            device_ids=tuple(id_ for _, id_ in self.zone.meters + self.zone.tanks),
            zone=self.zone.name,
            value=expected + float(self.extra[rows][known].mean()),
            expected=expected,
        )


def check_inflow(grid: Grid, zone: Zone) -> Iterator[Event]:
    inflow = _net_inflow(grid, zone)
    known = grid.learning & ~np.isnan(inflow)
    if known.sum() < grid.rows_in(MIN_NIGHTS * DAY - 2 * HOUR):
        return
    # Leakage and the seasons move on, so look back no farther than the window lies ahead.
    last = grid.times[known][-1]
    known &= grid.times > last - max(RECENT, grid.times[-1] - last)
    usual = grid.habit(inflow, known)
    balance = _Balance(grid, zone, usual, inflow - usual)

    at_night = in_time_of_day(grid.times, *zone.night)
    seeds = []
    for rows, sudden_rise in _raised_nights(balance, at_night, known):
        yield balance.event("night_flow_rise", rows, at_night)
        if sudden_rise:
            seeds.append((rows, sudden_rise))

    kept_up = grid.sustained(balance.extra, BURST_SPAN)
    limit = max(
        BURST_MARGIN * float(grid.daily_peak(np.abs(kept_up), known, 0.7)),
        2 * MIN_RISE_SHARE * float(np.abs(inflow[known]).mean()),
        MIN_RISE_LPS,
    )
    for rows in grid.stretches(grid.judged & (kept_up > limit), BURST_SPAN):
        # A pump that switches between two samples upsets a balance with a tank for a moment.
        if rows.stop - rows.start >= grid.rows_in(HOUR, 4 if zone.tanks else 2):
            seeds.append((rows, float(np.median(kept_up[rows]))))

    bursting = np.zeros(len(inflow), bool)
    for rows, rise in seeds:
        if not bursting[rows].any():
            # Clipped, so that one wild reading does not move an edge.
            gain = np.where(grid.judged, (balance.extra - rise / 2).clip(-rise, rise), -np.inf)
            bursting[strongest_stretch(gain, rows)] = True
    for rows in grid.stretches(bursting, BURST_SPAN):
        if _begins_at_once(balance, rows):
            yield balance.event("burst", rows)


def _net_inflow(grid: Grid, zone: Zone) -> Floats:
    inflow = np.sum([sign * grid.column(id_) for sign, id_ in zone.meters], axis=0)
    stored = np.zeros(len(inflow))
    for area_m2, id_ in zone.tanks:
        rise = grid.change(grid.column(id_))
        stored += (rise + np.append(rise[1:], np.nan)) / 2 * area_m2 * 1000 / grid.step
    known = grid.learning & ~np.isnan(inflow + stored)
    if zone.tanks and known.sum() > grid.rows_in(2 * DAY):
        # A model's tank is seldom the true size, and the error would follow the pumps.
        hours = grid.times[known] % DAY // HOUR
        filling = (
            inflow[known] - (np.bincount(hours, inflow[known]) / np.bincount(hours).clip(1))[hours]
        )
        implied = filling @ stored[known]
        stored *= np.clip(filling @ filling / implied, 0.5, 2) if implied > 0 else 1
    return np.asarray(inflow - stored)


def _raised_nights(
    balance: _Balance, at_night: Flags, known: Flags
) -> Iterator[tuple[slice, float | None]]:
    """Each run of raised nights, with its rise if that came from one night to the next."""
    grid = balance.grid
    nights = grid.stretches(at_night & ~np.isnan(balance.extra), 6 * HOUR)
    rises = np.array([np.nanmean(balance.extra[night]) for night in nights])
    learnt = np.array([known[night.stop - 1] for night in nights], bool)
    if learnt.sum() < MIN_NIGHTS:
        return
    spread = 1.4826 * np.median(np.abs(rises[learnt] - np.median(rises[learnt])))
    limit = max(
        NIGHT_SIGMAS * spread * (1 + 4 / learnt.sum()),
        MIN_RISE_SHARE * abs(np.nanmean(balance.usual[at_night])),
        MIN_RISE_LPS,
    )
    for first, stop in runs_of(rises > limit / 2):
        # It takes two nights over the limit, or one far over it.
        if np.sum(rises[first:stop] > limit) + np.sum(rises[first:stop] > 2 * limit) < 2:
            continue
        rise = float(np.median(rises[first:stop][:3]))
        first += int(np.argmax(rises[first:stop] > min(limit, rise)))
        is_sudden = first and rises[first] - rises[first - 1] > 0.6 * max(rise, limit)
        if judged := [night for night in nights[first:stop] if grid.judged[night.start]]:
            yield slice(judged[0].start, judged[-1].stop), rise if is_sudden else None


def _begins_at_once(balance: _Balance, rows: slice) -> bool:
    """Otherwise it is a leak that grows, or the season."""
    span = balance.grid.rows_in(DAY)
    before = balance.extra[max(0, rows.start - span) : rows.start]
    after = balance.extra[rows][:span]
    if np.isnan(before).all() or np.isnan(after).all():
        return not np.isnan(after).all()
    return not balance.grid.judged[rows.start - 1] or bool(
        np.nanmedian(before) < 0.5 * np.nanmedian(after)
    )
