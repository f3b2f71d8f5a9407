"""Between instants, which are Unix times, and what the clock on the wall showed at them."""

import bisect
import functools
from datetime import datetime, timedelta, tzinfo
from typing import Self

import attrs
import numpy as np

from tjagent.scada.readings import DAY, Flags, Ints

_WEEKS = range(0, 231 * 365 * DAY, 7 * DAY)  # Until after the last year that is read.


@attrs.frozen(eq=False)
class WallClock:
    _changes: Ints  # The instants at which it was put forward or back.
    _offsets: Ints  # Before each change, and after the last.

    @classmethod
    @functools.cache
    def of(cls, zone: tzinfo) -> Self:
        def offset(instant: int) -> int:
            return (datetime.fromtimestamp(instant, zone).utcoffset() or timedelta()) // _SECOND

        weekly = np.array([offset(instant) for instant in _WEEKS])
        changes = []
        for at in np.flatnonzero(np.diff(weekly)):
            week, before = range(_WEEKS[at], _WEEKS[at + 1]), int(weekly[at])
            into = bisect.bisect(week, False, key=lambda each: offset(each) != before)
            changes.append(week.start + into)
        return cls(np.array(changes, np.int64), np.array([weekly[0], *map(offset, changes)]))

    def shows(self, instants: Ints) -> Ints:
        shown: Ints = instants + self._offsets[np.searchsorted(self._changes, instants, "right")]
        return shown

    def shows_at(self, instant: int) -> int:
        return int(instant + self._offsets[np.searchsorted(self._changes, instant, "right")])

    def span(self, first: int, last: int) -> tuple[int, int]:
        """From when it first showed the one to when it last showed the other."""
        early, late = self._passes(np.array([first, last]))
        return int(early[0]), int(late[1])

    def shows_twice(self, times: Ints) -> Flags:
        early, late = self._passes(times)
        return early < late

    def is_shown_again(self, instants: Ints) -> Flags:
        return self._passes(self.shows(instants))[1] > instants

    def instants(self, times: Ints) -> Ints:
        """Of one device's times as they were written. Their order tells a repeated hour apart."""
        if len(times) > 1 and times[0] > times[-1] and np.median(np.diff(times)) < 0:
            return self.instants(times[::-1])[::-1]
        instants, late = self._passes(times)
        twice = np.flatnonzero(instants < late)
        for night in np.unique(nights := np.searchsorted(self._changes, instants[twice])):
            rows = twice[nights == night]
            _, firsts, which, counts = np.unique(times[rows], True, True, True)
            has_gone_back = np.maximum.accumulate(np.diff(times[rows], prepend=0) <= 0)
            is_repeat = firsts[which] != np.arange(len(rows))
            is_second = np.where(counts[which] > 1, is_repeat, has_gone_back)
            # An export that begins within that hour, and runs on from it, began in its second pass.
            is_second |= rows[0] == 0 and rows[-1] < len(times) - 1 and not has_gone_back[-1]
            instants[rows[is_second]] = late[rows[is_second]]
        return instants

    def _passes(self, times: Ints) -> tuple[Ints, Ints]:
        """As Python's `fold` of 0 and of 1."""
        sides = self._offsets[:-1], self._offsets[1:]
        early, late = (
            times - self._offsets[np.searchsorted(self._changes + pick(*sides), times, "right")]
            for pick in (np.maximum, np.minimum)
        )
        return early, late


_SECOND = timedelta(seconds=1)
