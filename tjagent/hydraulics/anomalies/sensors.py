"""Faults of one sensor, as events: gaps, frozen runs and spikes."""

import numpy as np

from tjagent.hydraulics.anomalies.events import Event
from tjagent.hydraulics.readings import (
    DAY,
    HOUR,
    Flags,
    Floats,
    Gap,
    Series,
    find_frozen,
    find_gaps,
    find_spikes,
    habitual_high,
    runs_of,
)
from tjagent.protocol.server.scada import CleaningRules

# A device that had been silent for longer before the window is out of use, and no news.
MAX_SILENCE = 7 * DAY
MIN_HABITUAL_SPIKES = 4


def sound_part(
    series: Series, learn_until: int, start: int, rules: CleaningRules
) -> tuple[Series, list[Event]]:
    """The readings that are neither frozen nor spikes, and the events of the others."""
    normal = series.values[series.times < learn_until]
    frozen = np.zeros(len(series), bool)
    for rows in (series.times < start, series.times >= start):  # Each may be rounded differently.
        frozen[rows] = find_frozen(series.select(rows), normal, rules.frozen_hours * HOUR)
    spikes, level = find_spikes(series, normal, rules.spike_factor)
    spikes &= ~frozen
    news = spikes & (
        np.abs(series.values - level) > _everyday_leap(series, spikes, level, learn_until)
    )
    events = [
        Event(
            kind="frozen" if flags is frozen else "spike",
            check="own",
            start=int(series.times[first]),
            end=int(series.times[stop - 1]),
            device_ids=(series.id,),
            value=float(series.values[first]),
            expected=None if flags is frozen else float(level[first]),
        )
        for flags in (frozen, news)
        for first, stop in runs_of(flags & (series.times >= start))
    ]
    return series.select(~(frozen | spikes)), events


def _everyday_leap(series: Series, spikes: Flags, level: Floats, learn_until: int) -> float:
    """A surge that comes every week, as when a tank's valve shuts, is part of normal operation."""
    learnt = series.times < learn_until
    leaps = np.abs(series.values - level)[spikes & learnt]
    weeks = learnt.sum() * series.step / (7 * DAY)
    is_habit = len(runs_of(spikes & learnt)) >= max(MIN_HABITUAL_SPIKES, weeks)
    return 2 * float(np.median(leaps)) if is_habit else 0


def unusual_gaps(series: Series, learn_until: int, start: int, end: int) -> list[Gap]:
    """Longer than this device's everyday drop-outs. Other devices have readings up to `end`."""
    if not len(series) or series.times[-1] < start - MAX_SILENCE:
        return []
    # The reading that would come after `end` closes a silence that is still going on.
    last, step = int(series.times[-1]), series.select(slice(-100, None)).step
    overdue = end - last >= 2 * step
    times = np.append(series.times, end + step - (end - last) % step) if overdue else series.times
    gaps = find_gaps(times)
    learnt = np.array([gap.end - gap.start for gap in gaps if gap.end < learn_until])
    everyday = habitual_high(learnt, 0.02) + 1 if len(learnt) > 10 else 0
    return [
        Gap(due[0], due[-1], gap.step)
        for gap in gaps
        if gap.end - gap.start >= 2 * everyday
        and gap.start >= start - MAX_SILENCE
        and (due := gap.within(start, end))
    ]
