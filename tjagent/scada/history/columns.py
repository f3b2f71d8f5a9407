"""One device's readings in force, as arrays that follow the history.

They are mapped from a file of the cache, which has room at its end and is never changed: what is
new is written into this process's own copy of the last pages. Only when that room is used up, or
an old reading changes, is a new file written. So a new reading costs the same however many came
before it, and processes need not take turns to read.
"""

import contextlib
import fcntl
import mmap
import os
import struct
from pathlib import Path

import attrs
import numpy as np
import sqlalchemy as sa

from tjagent.scada.history.ledger import Ledger, Tally
from tjagent.scada.history.rows import ALWAYS, fetch, fetch_ends, in_force
from tjagent.scada.history.schema import batches
from tjagent.scada.readings import Floats, Ints

LEAST_ROOM = 4096
OUTLINED = 32
# The count of readings, the batch that they are as of, and when that arrived. The last tells the
# file of another history, or of one that has since been restored from a backup.
_HEADER = struct.Struct("=qqd")


@attrs.define(eq=False)
class Columns:
    _ledger: Ledger
    _file: Path
    edition: int = 0
    _count: int = 0
    _mapped: int = 0  # How many came with the file.
    _outlined: tuple[int, Ints] | None = None
    _times: Ints = attrs.Factory(lambda: np.empty(0, np.int64))
    _values: Floats = attrs.Factory(lambda: np.empty(0))

    @property
    def times(self) -> Ints:
        return self._times[: self._count]

    @property
    def values(self) -> Floats:
        return self._values[: self._count]

    def outline(self, device: Tally) -> Ints:
        """Its first time and its last few, at least. With no file yet, all would take long."""
        if self._outlined and self._outlined[0] == device.edition:
            return self._outlined[1]
        if not (self.edition or self._file.exists()):
            with self._ledger.sql.reading() as connection:
                head, tail = map(in_force, fetch_ends(connection, device.number, 4 * OUTLINED))
            if len(head) and len(tail) >= OUTLINED and head["time"][0] < tail["time"][0]:
                self._outlined = device.edition, np.append(head["time"][0], tail["time"])
                return self._outlined[1]
        self.catch_up(device)
        return self.times

    def catch_up(self, device: Tally) -> None:
        if device.edition <= self.edition:
            return
        with self._ledger.sql.reading() as connection:
            if not self.edition:
                self._load(connection)
            if device.edition <= self.edition:
                return
            since = self._changed_since(connection, device)
            new = in_force(fetch(connection, device.number, since, ALWAYS[1]))
            kept = int(np.searchsorted(self.times, since))
            count = kept + len(new)
            if count <= len(self._times) and self._mapped - kept <= LEAST_ROOM:
                self._times[kept:count], self._values[kept:count] = new["time"], new["value"]
                self._count, self.edition = count, device.edition
                return
            header = _HEADER.pack(count, device.edition, _arrival(connection, device.edition))
        self._renew(header, kept, new)

    def _changed_since(self, connection: sa.Connection, device: Tally) -> int:
        if not self._count:
            return ALWAYS[0]
        after_the_last = int(self.times[-1]) + 1
        if device.reworked <= self.edition:
            return after_the_last
        # With `+ 0` the database goes by the batch's number, not through all of the project's.
        later = batches.c.number > self.edition, batches.c.project + 0 == self._ledger.project
        first: int = connection.scalar(sa.select(sa.func.min(batches.c.first)).where(*later)) or 0
        return min(first, after_the_last)

    def _load(self, connection: sa.Connection) -> None:
        with contextlib.suppress(FileNotFoundError), self._file.open("rb") as file:
            _, edition, arrived = _HEADER.unpack(file.read(_HEADER.size))
            if arrived == _arrival(connection, edition):
                self._take(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY))

    def _renew(self, header: bytes, kept: int, new: np.ndarray) -> None:
        count = kept + len(new)
        room = bytes(8 * (min(LEAST_ROOM, count + 16) + count // 64))
        times, values = new["time"].tobytes(), new["value"].tobytes()
        parts = header, self._times[:kept].data, times, room, self._values[:kept].data, values, room
        if count < LEAST_ROOM:  # So few are fetched as fast as a file is opened.
            self._take(bytearray().join(parts))
            return
        self._file.parent.mkdir(parents=True, exist_ok=True)
        with self._file.with_name("lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            with (unfinished := self._file.with_name("unfinished")).open("w+b") as file:
                file.writelines(parts)
                file.flush()
                os.fsync(file.fileno())
                self._take(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY))
            unfinished.rename(self._file)

    def _take(self, buffer: mmap.mmap | bytearray) -> None:
        self._count, self.edition, _ = _HEADER.unpack_from(buffer)
        size, self._mapped = (len(buffer) - _HEADER.size) // 16, self._count
        self._times = np.frombuffer(buffer, np.int64, size, _HEADER.size)
        self._values = np.frombuffer(buffer, np.float64, size, _HEADER.size + 8 * size)


def _arrival(connection: sa.Connection, batch: int) -> float:
    arrived: float = connection.scalar(sa.select(batches.c.arrived).filter_by(number=batch)) or 0
    return arrived
