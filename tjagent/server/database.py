"""The Server's database. Commands such as `tjagent user` open it beside a running Server."""

import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import TypeVar

import attrs
import sqlalchemy as sa
import trio

from tjagent.protocol.errors import StartupError
from tjagent.runtime.sql import Sql, connected, make_folder_of, note_as_on_postgres
from tjagent.server.schema import SCHEMA

FILE = Path("server", "server.db")
T = TypeVar("T")
Work = Callable[[sa.Connection], T]


@attrs.frozen
class Database:
    """`reading` and `writing` block; `read` and `write` do the same in a thread.

    Each raises Refusal (503) while the database is unreachable, full or failing.
    """

    sql: Sql
    # SQLite's own wait for its lock polls, which is slow and unfair.
    _turn: threading.Lock = attrs.field(factory=threading.Lock, init=False)

    def reading(self) -> AbstractContextManager[sa.Connection]:
        return self.sql.reading()

    @contextmanager
    def writing(self) -> Iterator[sa.Connection]:
        """A transaction that no other writer, in any process, can overtake."""
        with self._turn, self.sql.writing(alone=True) as connection:
            yield connection

    async def read(self, work: Work[T]) -> T:
        return await trio.to_thread.run_sync(_within, self.reading(), work)

    async def write(self, work: Work[T]) -> T:
        return await trio.to_thread.run_sync(_within, self.writing(), work)


def _within(transaction: AbstractContextManager[sa.Connection], work: Work[T]) -> T:
    with transaction as connection:
        return work(connection)


def connect(data_dir: Path, url: str | None) -> AbstractContextManager[Sql]:
    return connected(SCHEMA, data_dir / FILE, url, "TJWATER_DATABASE_URL")


@contextmanager
def open_database(data_dir: Path, url: str | None = None) -> Iterator[Database]:
    """PostgreSQL at the URL, else SQLite in the data folder; migrated. Raises StartupError."""
    make_folder_of(FILE, data_dir)
    with connect(data_dir, url) as sql:
        if url and sql.path.exists():
            raise StartupError(
                f"TJWATER_DATABASE_URL is set, but the users, tasks and analyses are in {sql.path}."
                " Run `tjagent move-to-postgres`, or unset it."
            )
        sql.upgrade()
        if url:
            note_as_on_postgres(sql.path)
        yield Database(sql)
