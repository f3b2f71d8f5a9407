"""The step that the readings take at each time: their mean after it, less their mean before."""

import warnings
from collections.abc import Sequence

import attrs
import numpy as np

from tjagent.hydraulics.readings import DAY, HOUR, Flags, Floats, Ints, Series

SIDE = 2 * HOUR
HISTORY = 21 * DAY
MIN_HABIT_DAYS = 3
SHORTEST_STEP = 60


@attrs.frozen(eq=False)
class Steps:
    """A row for each time, and a column for each sensor. NaN where a side has no reading."""

    times: Ints
    sizes: Floats  # Less the usual step at that time of day, where earlier days show it.
    certainty: Floats  # 1 where both sides have all their readings.
    earlier: Flags  # The rows that end before the burst can have begun.
    side_s: int


def measure_steps(sensors: Sequence[Series], first: int, last: int) -> Steps:
    """For every time from `first` to `last` at which a burst may have begun, and the weeks before."""
    recent = [sensor.between(first - HISTORY, last + DAY) for sensor in sensors]
    step = max(SHORTEST_STEP, int(np.median([sensor.step for sensor in recent])))
    side = max(2, SIDE // step)
    anchor = int(max(recent, key=len).times[-1])
    rows = np.arange((first - HISTORY - anchor) // step, (last - anchor) // step + side + 1)
    times = anchor + step * rows
    values = np.column_stack([sensor.at(times) for sensor in recent])

    def sums_up_to(column_values: Floats | Flags) -> Floats:
        return np.cumsum(np.pad(column_values, ((1, 0), (0, 0))), axis=0, dtype=float)

    sums, counts = sums_up_to(np.nan_to_num(values)), sums_up_to(~np.isnan(values))
    at = np.arange(len(times))
    back, on = (at - side).clip(min=0), (at + side).clip(max=len(times))
    before, after = counts[at] - counts[back], counts[on] - counts[at]
    earlier = times + side * step <= first
    with warnings.catch_warnings(action="ignore"):  # A side, or a time of day, may be empty.
        sizes = (sums[on] - sums[at]) / after - (sums[at] - sums[back]) / before
        certainty = np.nan_to_num(2 * before * after / (before + after) / side)
        whole = earlier & (np.median(certainty, axis=1) > 0.7)
        if whole.sum() * step >= MIN_HABIT_DAYS * DAY:
            slots = times % DAY // step
            for slot in np.unique(slots):
                usual = np.nanmean(sizes[whole & (slots == slot)], axis=0)
                sizes[slots == slot] -= np.nan_to_num(usual)
    has_sample = ~np.isnan(values).all(axis=1)
    return Steps(times, sizes, np.median(certainty, axis=1) * has_sample, whole, side * step)
