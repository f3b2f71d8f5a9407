"""A run's deadline, which stands still while the run waits for a person."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

import attrs
import trio


@attrs.define
class WorkClock:
    _seconds_left: float
    scope: trio.CancelScope = attrs.Factory(
        lambda self: trio.move_on_after(self._seconds_left), takes_self=True
    )
    _pauses: int = 0

    @contextmanager
    def paused(self) -> Iterator[None]:
        if self._pauses == 0:
            self._seconds_left = self.scope.relative_deadline
            self.scope.deadline = math.inf
        self._pauses += 1
        try:
            yield
        finally:
            self._pauses -= 1
            if self._pauses == 0:
                self.scope.relative_deadline = max(0, self._seconds_left)
