"""Where the history lies, and which of its projects a folder is."""

import functools
import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

import attrs
import sqlalchemy as sa

from tjagent.project.files import HistoryPlace, ProjectFiles
from tjagent.protocol.errors import StartupError
from tjagent.runtime.sql import Sql, connected, make_folder_of, note_as_on_postgres
from tjagent.scada.history.ledger import Ledger
from tjagent.scada.history.schema import SCHEMA, projects

FILE = Path("history", "readings.db")
_NUMBERS: sa.Select[int] = sa.select(projects.c.number)


@attrs.frozen
class Home:
    """A service's history: on PostgreSQL at the URL, or else in its data folder."""

    data_dir: Path
    url: str | None = attrs.field(default=None, repr=False)
    is_visited: bool = False  # By a command, which may have another folder of the same name.

    @property
    def exists(self) -> bool:
        return bool(self.url) or os.path.exists(self.data_dir / FILE.parent)  # noqa: PTH110

    @contextmanager
    def opened(self) -> Iterator[Sql]:
        """Raises StartupError."""
        make_folder_of(FILE, self.data_dir)
        with connect(self.data_dir, self.url) as sql:
            if self.url and sql.path.exists() and self._has_served_from_its_file():
                raise StartupError(
                    f"TJWATER_DATABASE_URL is set, but the SCADA history is in {sql.path}. "
                    "Run `tjagent move-to-postgres`, or unset it."
                )
            sql.upgrade()
            if self.url and not self.is_visited:
                note_as_on_postgres(sql.path)
            yield sql

    def enrol(self, sql: Sql, project_id: str, path: Path) -> Ledger:
        """A service knows its project by the id, so the folder may move."""
        with sql.writing(alone=True) as connection:
            number = None if self.is_visited else _served(connection, project_id)
            number = number or _at(connection, project_id, path)
            fields = {"path": storable(path), "served": not self.is_visited}
            if number is None:
                added = projects.insert().values(id=project_id, **fields)
                number = connection.execute(added.returning(projects.c.number)).scalar_one()
            elif not self.is_visited:
                connection.execute(projects.update().filter_by(number=number).values(fields))
        return Ledger(sql, number)

    def place_of(self, ledger: Ledger) -> HistoryPlace:
        return HistoryPlace(self.data_dir.absolute(), self.url, ledger.project)

    def _has_served_from_its_file(self) -> bool:
        with connect(self.data_dir, None) as sql, sql.rebuilding() as connection:
            return bool(connection.scalar(_NUMBERS.filter_by(served=True)))


def connect(data_dir: Path, url: str | None) -> AbstractContextManager[Sql]:
    return connected(SCHEMA, data_dir / FILE, url, "TJWATER_DATABASE_URL")


def find(sql: Sql, project_id: str, path: Path | None) -> Ledger | None:
    """That of the folder or, with no path, the one that the service knows by the id."""
    with sql.reading() as connection:
        number = _at(connection, project_id, path) if path else _served(connection, project_id)
    return Ledger(sql, number) if number else None


def ledger_of(files: ProjectFiles) -> Ledger:
    """For a worker. A project that belongs to no service has a history in its cache."""
    if place := files.history:
        return Ledger(_kept_open(place.data_dir, place.url)[1], place.project)
    return _of_its_own(files.id, files.cache)


def storable(path: Path | str) -> str:
    """A file's name need not be valid text."""
    return os.fsencode(path).decode(errors="backslashreplace")


@functools.lru_cache(8)
def _of_its_own(project_id: str, cache: Path) -> Ledger:
    home = Home(cache)
    with home.opened() as sql:
        return home.enrol(sql, project_id, cache)


@functools.lru_cache(8)
def _kept_open(data_dir: Path, url: str | None) -> tuple[object, Sql]:
    connection = connect(data_dir, url)
    return connection, connection.__enter__()


def _served(connection: sa.Connection, project_id: str) -> int | None:
    return connection.scalar(_NUMBERS.filter_by(id=project_id, served=True))


def _at(connection: sa.Connection, project_id: str, path: Path) -> int | None:
    found = _NUMBERS.filter_by(id=project_id, path=storable(path))
    return connection.scalar(found.order_by(projects.c.served.desc()))
