"""A device's readings, cleaned one block at a time when they are asked for.

So a question costs what its period holds, and the result does not depend on how the readings
arrived, or on the period that was asked about.
"""

import functools

import numpy as np

from tjagent.protocol.server.scada import CleaningRules
from tjagent.scada.readings import HOUR, Floats, Series, find_frozen, find_spikes

SPIKE, FROZEN = 1, 2
BLOCK = 2**15  # Readings.
MARGIN = 2**11  # Those on each side of a block that are looked at with it.
STRETCHES = 8  # Of a longer history, which together show what is normal.


def cleaned(series: Series, rows: slice, rules: CleaningRules) -> tuple[Floats, np.ndarray]:
    """Those rows' values, which are NaN where they are frozen, and their marks."""
    if rows.stop <= rows.start:
        return np.empty(0), np.empty(0, np.uint8)
    numbers = range(rows.start // BLOCK, (rows.stop - 1) // BLOCK + 1)
    values, marks = zip(*(_block(series, number, rules) for number in numbers), strict=True)
    within = slice(rows.start - numbers[0] * BLOCK, rows.stop - numbers[0] * BLOCK)
    return np.concatenate(values)[within], np.concatenate(marks)[within]


@functools.lru_cache(64)
def _block(series: Series, number: int, rules: CleaningRules) -> tuple[Floats, np.ndarray]:
    first = max(0, number * BLOCK - MARGIN)
    around, normal = series.select(slice(first, (number + 1) * BLOCK + MARGIN)), _normal(series)
    spikes, straightened = find_spikes(around, normal, rules.spike_factor)
    frozen = find_frozen(around, normal, rules.frozen_hours * HOUR)
    values = np.where(frozen, np.nan, np.where(spikes, straightened, around.values))
    own = slice(number * BLOCK - first, (number + 1) * BLOCK - first)
    return values[own], np.where(frozen, FROZEN, spikes * SPIKE).astype(np.uint8)[own]


def _normal(series: Series) -> Floats:
    if len(series) <= BLOCK:
        return series.values
    length = BLOCK // STRETCHES
    starts = np.linspace(0, len(series) - length, STRETCHES).astype(int)
    return np.concatenate([series.values[start : start + length] for start in starts])
