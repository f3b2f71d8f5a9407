"""SQLite or PostgreSQL, in threads, with writes committed in groups."""

from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

import attrs
import outcome
import sqlalchemy as sa
import trio

from tjagent import metrics
from tjagent.protocol.errors import Refusal, StartupError
from tjagent.store.migrations import upgrade

T = TypeVar("T")
Work = Callable[[sa.Connection], T]
READERS = 4


@attrs.define
class _Change:
    work: Work[Any]
    result: outcome.Outcome[Any] | None = None


@attrs.define
class Database:
    """Both methods raise Refusal (503) while the database cannot be used."""

    _engine: sa.Engine
    _readers: trio.CapacityLimiter = attrs.Factory(lambda: trio.CapacityLimiter(READERS))
    _writer: trio.CapacityLimiter = attrs.Factory(lambda: trio.CapacityLimiter(1))
    _waiting: list[_Change] = attrs.Factory(list)
    _commit_over: trio.Event | None = None

    @property
    def kind(self) -> str:
        return self._engine.dialect.name

    async def read(self, work: Work[T]) -> T:
        """Run queries on one snapshot."""
        return await trio.to_thread.run_sync(self._read, work, limiter=self._readers)

    async def write(self, work: Work[T]) -> T:
        """Make a change, wholly or not at all. It cannot be cancelled, and may be run twice.

        There is no writer task: a caller that finds no commit under way commits for all who wait.
        """
        change = _Change(work)
        self._waiting.append(change)
        with trio.CancelScope(shield=True):
            while change.result is None:
                if self._commit_over is not None:
                    await self._commit_over.wait()
                    continue
                group, self._waiting = self._waiting, []
                over = self._commit_over = trio.Event()
                try:
                    await trio.to_thread.run_sync(self._commit, group, limiter=self._writer)
                finally:
                    self._commit_over = None
                    over.set()
        assert change.result is not None
        value: T = change.result.unwrap()
        return value

    def _read(self, work: Work[T]) -> T:
        with _translated_errors(), self._engine.connect() as connection:
            if self.kind == "postgresql":
                connection.execution_options(isolation_level="REPEATABLE READ")
            return work(connection)

    def _commit(self, group: list[_Change]) -> None:
        try:
            with (
                metrics.COMMIT_SECONDS.time(),
                _translated_errors(),
                self._engine.begin() as connection,
            ):
                values = [change.work(connection) for change in group]
        except Exception as error:
            if len(group) == 1 or (isinstance(error, Refusal) and error.status == 503):
                for change in group:
                    change.result = outcome.Error(error)
            else:  # One change's fault must not fail the others.
                for change in group:
                    self._commit([change])
        else:
            for change, value in zip(group, values, strict=True):
                change.result = outcome.Value(value)


@contextmanager
def _translated_errors() -> Iterator[None]:
    try:
        yield
    except (sa.exc.OperationalError, sa.exc.InterfaceError) as error:
        metrics.STORE_ERRORS.inc()
        cause = str(error.orig).partition("\n")[0]
        raise Refusal(503, "store_unavailable", f"The store cannot be used: {cause}") from None


@asynccontextmanager
async def open_database(url: str | None, data_dir: Path) -> AsyncIterator[Database]:
    """PostgreSQL at the URL, else SQLite in the data folder; migrated. Raises StartupError."""
    engine = _postgres(url) if url else _sqlite(data_dir / "tjagent.db")
    try:
        database = Database(engine)
        try:
            await database.write(upgrade)
        except (Refusal, sa.exc.DBAPIError) as error:
            place = "AGENT_DATABASE_URL" if url else engine.url.database
            raise StartupError(f"{place}: {getattr(error, 'orig', error)}") from None
        yield database
    finally:
        engine.dispose()


def _sqlite(path: Path) -> sa.Engine:
    url = sa.URL.create("sqlite", database=str(path))
    engine = sa.create_engine(url, pool_size=READERS + 1, hide_parameters=True)

    @sa.event.listens_for(engine, "connect")
    def configure(connection: Any, _: object) -> None:
        connection.isolation_level = None  # Python's own BEGIN covers neither reads nor DDL.
        for pragma in ("journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON"):
            connection.execute(f"PRAGMA {pragma}")

    @sa.event.listens_for(engine, "begin")
    def begin(connection: sa.Connection) -> None:
        connection.exec_driver_sql("BEGIN")

    return engine


def _postgres(url: str) -> sa.Engine:
    address = None
    with suppress(ValueError, sa.exc.ArgumentError):
        address = sa.make_url(url)
    if address is None or address.get_backend_name() not in ("postgresql", "postgres"):
        raise StartupError("AGENT_DATABASE_URL must be like postgresql://user@host:5432/database")
    return sa.create_engine(
        address.set(drivername="postgresql+psycopg"),
        pool_size=READERS + 1,
        pool_pre_ping=True,
        hide_parameters=True,
        # A thread cannot be cancelled, so the database must end what takes too long.
        connect_args={"connect_timeout": 5, "options": "-c statement_timeout=30000"},
    )
