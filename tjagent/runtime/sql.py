"""Connections to SQLite or PostgreSQL, which behave alike and whose every wait has an end."""

import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import attrs
import sqlalchemy as sa

from tjagent.protocol.errors import Refusal, StartupError, Unavailable
from tjagent.runtime.migrations import Schema

# A thread cannot be cancelled, so the database or the kernel must end what takes too long.
STATEMENT_SECONDS = 30
_TCP_DEFAULTS = {
    "connect_timeout": "5",
    "keepalives_idle": "10",
    "keepalives_interval": "5",
    "keepalives_count": "4",
    "tcp_user_timeout": "30000",
}
# For the transaction alone, since a pooler refuses start-up options and shares its sessions.
# A limit that the URL or the role sets is kept.
_LIMITS = "SELECT " + ", ".join(
    f"CASE current_setting('{name}') WHEN '0' THEN set_config('{name}', '{seconds}s', true) END"
    for name, seconds in [
        ("statement_timeout", STATEMENT_SECONDS),
        ("idle_in_transaction_session_timeout", 2 * STATEMENT_SECONDS),
    ]
)
_SQLITE_PRAGMAS = ("journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON", "secure_delete=ON")

Serial = sa.BigInteger().with_variant(sa.Integer, "sqlite")


@attrs.frozen
class Sql:
    """One schema's database. Every method blocks, and may be called from any thread.

    A transaction raises Refusal (503) while the database is unreachable, full or failing.
    """

    engine: sa.Engine
    schema: Schema
    path: Path  # Of its file, if it is on SQLite.
    place: str  # How to name it to an operator: its path, or the setting that holds its URL.

    @property
    def is_postgres(self) -> bool:
        return self.engine.dialect.name == "postgresql"

    @contextmanager
    def reading(self) -> Iterator[sa.Connection]:
        """Queries on one snapshot."""
        with _translated_errors(), self.engine.connect() as connection:
            if self.is_postgres:
                connection.execution_options(isolation_level="REPEATABLE READ")
            connection.exec_driver_sql(_LIMITS if self.is_postgres else "BEGIN")
            yield connection

    @contextmanager
    def writing(self, *, alone: bool = False) -> Iterator[sa.Connection]:
        """A change, made wholly or not at all.

        Writers that are `alone` take turns, across processes, as all do in SQLite.
        """
        with _translated_errors(), self.engine.begin() as connection:
            connection.exec_driver_sql(_LIMITS if self.is_postgres else "BEGIN IMMEDIATE")
            if alone and self.is_postgres:
                key = zlib.crc32(self.schema.version_table.encode())
                connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({key})")
            yield connection

    @contextmanager
    def rebuilding(self) -> Iterator[sa.Connection]:
        """As `writing` alone, for as long as it takes, with the tables in this release's format.

        Raises StartupError, and then nothing has changed.
        """
        try:
            with self.writing(alone=True) as connection:
                if self.is_postgres:
                    connection.exec_driver_sql("SET LOCAL statement_timeout = 0")
                    connection.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = 0")
                try:
                    self.schema.upgrade(connection)
                except StartupError as error:
                    raise StartupError(f"{self.place}: {error}") from None
                yield connection
        except (Refusal, sa.exc.DBAPIError) as error:
            raise StartupError(f"{self.place}: {getattr(error, 'orig', error)}") from None

    def erase_deleted(self, rewrite_up_to_bytes: float) -> bool:
        """Clear deleted rows out of SQLite's files, and say whether none of them can be left.

        SQLite zeroes a deleted row, and emptying the log removes its old pages. But a row that
        was once moved between pages leaves a stray copy, which only rewriting the file removes.
        PostgreSQL's files are out of a client's reach.
        """
        if self.is_postgres:
            return True
        with _translated_errors(), self.engine.connect() as connection:
            run = connection.exec_driver_sql
            size = run("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size")
            rewrites: bool = size.scalar_one() <= rewrite_up_to_bytes
            run("PRAGMA busy_timeout = 2000")  # A long reader, such as a backup, is not waited for.
            try:
                if rewrites:
                    run("VACUUM")
            finally:
                log_is_busy = run("PRAGMA wal_checkpoint(TRUNCATE)").scalar_one()
                run(f"PRAGMA busy_timeout = {STATEMENT_SECONDS * 1000}")
        return rewrites and not log_is_busy

    def upgrade(self) -> None:
        """Raises StartupError."""
        with self.rebuilding():
            pass


@contextmanager
def connected(schema: Schema, path: Path, url: str | None, setting: str) -> Iterator[Sql]:
    """PostgreSQL at the URL, which that setting gave, else SQLite at the path; not yet upgraded.

    Raises StartupError.
    """
    if not url and not path.exists() and _note_of(path).exists():
        raise StartupError(
            f"This store is on PostgreSQL, so set {setting}. "
            f"To begin an empty one on SQLite instead, delete {_note_of(path)}."
        )
    engine = _postgres(url, setting) if url else _sqlite(path)
    try:
        yield Sql(engine, schema, path, setting if url else str(path))
    finally:
        engine.dispose()


def make_folder_of(file: Path, data_dir: Path) -> None:
    """For that file of the data folder, and closed to others. Raises StartupError."""
    try:
        for folder in (data_dir, data_dir / file.parent):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise StartupError(f"Cannot use the data folder {data_dir}: {error.strerror}.") from None


def note_as_on_postgres(path: Path) -> None:
    """From now on, a command that was not given the URL fails, and makes no empty file there."""
    _note_of(path).touch(mode=0o600)


def _note_of(path: Path) -> Path:
    return path.with_suffix(".on-postgres")


@contextmanager
def _translated_errors() -> Iterator[None]:
    try:
        yield
    except (sa.exc.OperationalError, sa.exc.InterfaceError, sa.exc.TimeoutError) as error:
        cause = str(getattr(error, "orig", "every connection is busy")).partition("\n")[0]
        raise Unavailable(
            f"The store cannot be used: {cause}", f"数据库不可用：{cause}", "store_unavailable"
        ) from None


def _sqlite(path: Path) -> sa.Engine:
    try:
        if not path.exists():  # Closing a file drops this process's locks on it, SQLite's too.
            os.close(os.open(path, os.O_CREAT, 0o600))  # Its log will take the same mode.
    except OSError as error:
        raise StartupError(f"Cannot create {path}: {error.strerror}.") from None
    engine = sa.create_engine(
        sa.URL.create("sqlite", database=str(path)),
        hide_parameters=True,
        # Python's own BEGIN covers neither reads nor DDL.
        connect_args={"timeout": STATEMENT_SECONDS, "isolation_level": None},
    )

    @sa.event.listens_for(engine, "connect")
    def configure(connection: Any, _: object) -> None:
        for pragma in _SQLITE_PRAGMAS:
            connection.execute(f"PRAGMA {pragma}")

    return engine


def _postgres(url: str, setting: str) -> sa.Engine:
    address = None
    with suppress(ValueError, sa.exc.ArgumentError):
        address = sa.make_url(url)
    if address is None or address.get_backend_name() not in ("postgresql", "postgres"):
        raise StartupError(f"{setting} must be like postgresql://user@host:5432/database")
    return sa.create_engine(
        address.set(drivername="postgresql+psycopg", query={**_TCP_DEFAULTS, **address.query}),
        pool_pre_ping=True,
        hide_parameters=True,
        connect_args={"prepare_threshold": None},  # A pooler's next session would not know them.
    )
