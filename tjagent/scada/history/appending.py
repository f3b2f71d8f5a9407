"""Adds to the history whatever a source has not said before."""

import itertools
from collections.abc import Iterator, Mapping

import attrs
import numpy as np
import sqlalchemy as sa

from tjagent.scada.history.ledger import Ledger, Tally
from tjagent.scada.history.rows import READING, fetch, in_force, last_of_each
from tjagent.scada.history.schema import Quality, devices, readings

# A transaction of this many keeps other writers waiting for under a second.
BATCH_READINGS = 200_000
_ROWS_OF_A_STATEMENT = 100
_UPDATE = devices.update().where(devices.c.number == sa.bindparam("own"))


@attrs.define
class Import:
    """One delivery of one source. Each reading is on disk when `add` returns.

    Doing it again changes nothing, so one that was cut off is simply repeated.
    """

    _ledger: Ledger
    _feed: str
    _name: str
    _arrival: int
    number: int | None = None  # None until it has brought something new.
    added: int = 0
    clashes: dict[str, list[int]] = attrs.Factory(dict)  # The times at which it changed a value.

    def add(self, given: Mapping[str, np.ndarray]) -> None:
        """Each device's READINGs. Of those that share a time, the last stands."""
        batch, size = dict[str, np.ndarray](), 0
        for id_, piece in self._pieces(given):
            if size + len(piece) > BATCH_READINGS:
                self._commit(batch)
                batch, size = {}, 0
            batch[id_], size = piece, size + len(piece)
        if batch:
            self._commit(batch)

    def misread(self, id_: str, first: int, last: int, right: np.ndarray) -> np.ndarray:
        """READINGs that take back what the source said in that period, but for the `right` ones."""
        with self._ledger.sql.writing(alone=True) as connection:
            source = self._ledger.source_in(connection, self._feed, self._name)
            device = self._ledger.tallies_in(connection).get(id_)
            rows = fetch(connection, device.number if device else 0, first, last)
        said = last_of_each(rows[rows["source"] == source])
        wrong: np.ndarray = said[~np.isin(said["time"], right["time"])]
        wrong = wrong[["time", "value", "quality"]].astype(READING)
        wrong["quality"] = Quality.MISREAD
        return wrong

    def _pieces(self, given: Mapping[str, np.ndarray]) -> Iterator[tuple[str, np.ndarray]]:
        for id_, rows in given.items():
            # A flagged repeat does not undo a good reading that came with it.
            rows = rows[np.lexsort((rows["quality"] == Quality.GOOD, rows["time"]))]
            if len(single := last_of_each(rows)) < len(rows):
                self._note_clashes(id_, rows[rows["quality"] == Quality.GOOD], single)
            for start in range(0, len(single), BATCH_READINGS):
                yield id_, single[start : start + BATCH_READINGS]

    def _commit(self, batch: Mapping[str, np.ndarray]) -> None:
        ledger = self._ledger
        with ledger.sql.writing(alone=True) as connection:
            source = ledger.source_in(connection, self._feed, self._name)
            tallies = ledger.tallies_in(connection)
            if unknown := [{"project": ledger.project, "id": i} for i in batch if i not in tallies]:
                connection.execute(devices.insert(), unknown)
                tallies = ledger.tallies_in(connection)
            new = {
                tallies[id_]: unsaid
                for id_, rows in batch.items()
                if len(unsaid := self._unsaid(connection, id_, tallies[id_], source, rows))
            }
            if not new:
                return
            rows = np.concatenate(list(new.values()))
            edition = ledger.add_batch(
                connection,
                self.number,
                source=source,
                first=int(rows["time"].min()),
                last=int(rows["time"].max()),
                readings=len(rows),
                set_aside=int(np.count_nonzero(rows["quality"])),
            )
            owners = np.repeat([tally.number for tally in new], [*map(len, new.values())])
            _insert(connection, owners, rows, edition)
            connection.execute(_UPDATE, [self._tallied(*each, edition) for each in new.items()])
        self.number, self.added = self.number or edition, self.added + len(rows)

    def _unsaid(
        self, connection: sa.Connection, id_: str, device: Tally, source: int, rows: np.ndarray
    ) -> np.ndarray:
        stored = fetch(connection, device.number, int(rows["time"][0]), int(rows["time"][-1]))
        if not len(stored):
            return rows
        if len(said := last_of_each(stored[stored["source"] == source])):
            said = said[np.searchsorted(said["time"], rows["time"]).clip(max=len(said) - 1)]
            # A row that was dated ahead does not come true when its day arrives.
            is_alike = (said["quality"] == rows["quality"]) | (
                said["quality"] == Quality.FROM_THE_FUTURE
            )
            is_same = (said["time"] == rows["time"]) & (said["value"] == rows["value"])
            rows = rows[~(is_same & is_alike)]
        self._note_clashes(id_, in_force(stored), rows[rows["quality"] == Quality.GOOD])
        return rows

    def _note_clashes(self, id_: str, earlier: np.ndarray, later: np.ndarray) -> None:
        if len(later):
            later = later[np.searchsorted(later["time"], earlier["time"]).clip(max=len(later) - 1)]
            differs = (later["time"] == earlier["time"]) & ~np.isclose(
                later["value"], earlier["value"]
            )
            if differs.any():
                self.clashes.setdefault(id_, []).extend(earlier["time"][differs].tolist())

    def _tallied(self, tally: Tally, rows: np.ndarray, edition: int) -> dict[str, object]:
        before, good = tally.newest, rows["time"][rows["quality"] == Quality.GOOD]
        if before is not None and rows["time"][0] <= before:
            tally = attrs.evolve(tally, reworked=edition)
        if len(good) and (before is None or good[-1] > before):
            newest = int(good[-1])
            stride = 0 if before is None else newest - before
            changes = {"newest": newest, "feed": self._feed, "arrived": self._arrival}
            tally = attrs.evolve(tally, stride=stride, **changes)  # type: ignore[arg-type]
        fields = attrs.asdict(tally) | {"edition": edition}
        return {"own": fields.pop("number"), **fields}


def _insert(connection: sa.Connection, owners: np.ndarray, rows: np.ndarray, batch: int) -> None:
    """Each database's quickest way, which is several times as quick as a statement for each row."""
    columns = [each.tolist() for each in (owners, rows["time"], rows["value"], rows["quality"])]
    into = f"INSERT INTO {readings.name} (device, time, value, quality, batch)"
    if connection.dialect.name == "postgresql":
        arrays = "unnest(%b::int[], %b::bigint[], %b::float8[], %b::smallint[])"
        connection.exec_driver_sql(f"{into} SELECT *, {batch} FROM {arrays}", tuple(columns))
        return
    cells = itertools.chain.from_iterable(zip(*columns, strict=True))
    whole, rest = divmod(len(rows), _ROWS_OF_A_STATEMENT)
    for count, size in ((whole, _ROWS_OF_A_STATEMENT), (bool(rest), rest)):
        if statements := [tuple(itertools.islice(cells, 4 * size)) for _ in range(count)]:
            values = ", ".join([f"(?, ?, ?, ?, {batch})"] * size)
            connection.exec_driver_sql(f"{into} VALUES {values}", statements)
