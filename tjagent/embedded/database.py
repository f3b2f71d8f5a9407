"""The Server's SQLite file. Commands such as `tjagent user` open it beside a running Server."""

import sqlite3
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from pathlib import Path
from typing import TypeVar

import attrs
import trio

from tjagent.protocol.errors import Refusal, StartupError

T = TypeVar("T")

# Entry N takes the file from version N to N + 1. A released entry never changes. The `body`
# columns hold wire models as JSON, so a change that they would not survive needs an entry too.
MIGRATIONS = (
    """
    CREATE TABLE users (name TEXT PRIMARY KEY, generation INTEGER NOT NULL DEFAULT 0);
    CREATE TABLE access (
        user TEXT NOT NULL REFERENCES users, project TEXT NOT NULL, allowed INTEGER NOT NULL,
        PRIMARY KEY (user, project)
    );
    CREATE TABLE secrets (
        digest TEXT PRIMARY KEY, kind TEXT NOT NULL, user TEXT NOT NULL REFERENCES users,
        expires REAL
    );
    CREATE TABLE tasks (
        number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, project TEXT NOT NULL,
        unique_key TEXT, status TEXT NOT NULL, lease_end REAL, body TEXT NOT NULL,
        UNIQUE (project, unique_key)
    );
    CREATE INDEX tasks_by_project ON tasks (project, number);
    CREATE INDEX tasks_by_status ON tasks (status, project);
    CREATE INDEX tasks_by_lease ON tasks (lease_end) WHERE lease_end IS NOT NULL;
    CREATE TABLE task_events (
        id INTEGER PRIMARY KEY AUTOINCREMENT, project TEXT NOT NULL, body TEXT NOT NULL
    );
    CREATE INDEX task_events_by_project ON task_events (project, id);
    CREATE TABLE scada_seen (project TEXT PRIMARY KEY, body TEXT NOT NULL)
    """,
)


@attrs.frozen
class Database:
    """`reading` and `writing` block on the disk; `read` and `write` do the same in a thread.

    Each raises Refusal (503) while the disk is full or failing.
    """

    _connection: sqlite3.Connection
    _lock: threading.Lock = attrs.field(factory=threading.Lock, init=False)

    def reading(self) -> AbstractContextManager[sqlite3.Connection]:
        return self._transaction("BEGIN")

    def writing(self) -> AbstractContextManager[sqlite3.Connection]:
        """A transaction that no other writer, in any process, can overtake."""
        return self._transaction("BEGIN IMMEDIATE")

    async def read(self, work: Callable[[sqlite3.Connection], T]) -> T:
        return await trio.to_thread.run_sync(_within, self.reading(), work)

    async def write(self, work: Callable[[sqlite3.Connection], T]) -> T:
        return await trio.to_thread.run_sync(_within, self.writing(), work)

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[sqlite3.Connection]:
        try:
            with self._lock, self._connection:
                self._connection.execute(begin)
                yield self._connection
        except sqlite3.OperationalError as error:
            message = f"The Server cannot use its database: {error}."
            raise Refusal(503, "store_unavailable", message) from None


def _within(
    transaction: AbstractContextManager[sqlite3.Connection], work: Callable[[sqlite3.Connection], T]
) -> T:
    with transaction as sql:
        return work(sql)


@contextmanager
def open_database(path: Path) -> Iterator[Database]:
    """Create or upgrade the file. Raises StartupError."""
    try:
        for folder in (path.parent.parent, path.parent):  # The data folder too is private.
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        connection = sqlite3.connect(path, 30, isolation_level=None, check_same_thread=False)
        connection.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON"
        )
    except (OSError, sqlite3.Error) as error:
        raise StartupError(f"Cannot open the Server's database {path}: {error}") from None
    with closing(connection):
        database = Database(connection)
        try:
            with database.writing():
                _migrate(connection, path)
        except (Refusal, sqlite3.Error) as error:
            raise StartupError(f"Cannot upgrade {path}, which is left as it was. {error}") from None
        yield database


def _migrate(connection: sqlite3.Connection, path: Path) -> None:
    (version,) = connection.execute("PRAGMA user_version").fetchone()
    if version > len(MIGRATIONS):
        raise StartupError(f"{path} was written by a newer tjagent. Upgrade this one.")
    for number, migration in enumerate(MIGRATIONS[version:], version + 1):
        for statement in migration.split(";"):  # `executescript` would end the transaction.
            connection.execute(statement)
        connection.execute(f"PRAGMA user_version = {number}")
