"""The store's tables, as the newest migration leaves them."""

import json
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from tjagent.runtime.migrations import Schema
from tjagent.runtime.sql import Serial


class JsonText(sa.TypeDecorator[Any]):
    """Any value as ASCII JSON. Users' text goes here, since PostgreSQL's text refuses NUL."""

    impl = sa.Text
    cache_ok = True

    def process_bind_param(self, value: Any, dialect: sa.Dialect) -> str:
        return json.dumps(value, separators=(",", ":"))

    def process_result_value(self, value: str | None, dialect: sa.Dialect) -> Any:
        return None if value is None else json.loads(value)


metadata = sa.MetaData()
SCHEMA = Schema(metadata, Path(__file__).with_name("migrations"), "alembic_version")


def _required(name: str, kind: Any = sa.Text) -> sa.Column[Any]:
    return sa.Column(name, kind, nullable=False)


def _session_key(**options: Any) -> sa.Column[int]:
    parent = sa.ForeignKey("sessions.serial", ondelete="CASCADE")
    return sa.Column("session", sa.BigInteger, parent, nullable=False, **options)


sessions = sa.Table(
    "sessions",
    metadata,
    sa.Column("serial", Serial, primary_key=True),
    _required("realm"),
    _required("user_id"),
    _required("project_id"),
    _required("session_id"),
    _required("title", JsonText),
    sa.Column("parent_session_id", sa.Text),
    sa.Column("workspace", sa.Text),
    _required("todos", JsonText),
    _required("granted_tools", JsonText),
    _required("created_ms", sa.BigInteger),
    _required("updated_ms", sa.BigInteger),
    sa.Column("share_id", sa.Text),  # Null unless its project may read it.
    sa.Index("sessions_by_share", "realm", "project_id", "share_id"),
    sa.Index("sessions_by_id", "realm", "user_id", "project_id", "session_id", unique=True),
    sa.Index("sessions_by_age", "realm", "user_id", "project_id", "updated_ms", "serial"),
    sqlite_autoincrement=True,  # Caches are keyed by the serial, so none may come back.
)

runs = sa.Table(
    "runs",
    metadata,
    _session_key(primary_key=True),
    sa.Column("first_event", sa.BigInteger, primary_key=True),
    _required("run_id"),
    _required("replica"),
    sa.Column("last_event", sa.BigInteger),  # Null while the run is open.
    sa.Index(
        "one_open_run",
        "session",
        unique=True,
        sqlite_where=sa.text("last_event IS NULL"),
        postgresql_where=sa.text("last_event IS NULL"),
    ),
)

leases = sa.Table(
    "leases",
    metadata,
    sa.Column("replica", sa.Text, primary_key=True),
    _required("url"),
    _required("expires", sa.DateTime(timezone=True)),
)

events = sa.Table(
    "events",
    metadata,
    _session_key(primary_key=True),
    sa.Column("id", sa.BigInteger, primary_key=True),
    _required("run_id"),
    _required("kind"),
    _required("body"),
)

messages = sa.Table(
    "messages",
    metadata,
    _session_key(primary_key=True),
    sa.Column("event", sa.BigInteger, primary_key=True),  # The one that completed it.
    _required("role"),
    _required("content", JsonText),
    _required("metadata", JsonText),
)

audit = sa.Table(  # No foreign key: it outlives its sessions.
    "audit",
    metadata,
    sa.Column("id", Serial, primary_key=True),
    _required("time_ms", sa.BigInteger),
    *map(_required, ("realm", "user_id", "project_id", "session_id", "run_id", "action")),
    _required("details", JsonText),
    sqlite_autoincrement=True,
)

images = sa.Table(
    "images",
    metadata,
    sa.Column("id", Serial, primary_key=True),
    # Null from the session's deletion until the image's own.
    sa.Column("session", sa.BigInteger, sa.ForeignKey("sessions.serial", ondelete="SET NULL")),
    _required("mime_type"),
    _required("bucket"),
    _required("path"),
    sa.Index("images_by_session", "session"),
    sa.Index("images_by_path", "path"),
    sqlite_autoincrement=True,
)

memories = sa.Table(
    "memories",
    metadata,
    sa.Column("id", Serial, primary_key=True),
    _required("realm"),
    _required("user_id"),
    _required("project_id"),  # Empty for what follows the user to every project.
    _required("content", JsonText),
    sa.Index("memories_by_owner", "realm", "user_id", "project_id"),
    sqlite_autoincrement=True,
)

skills = sa.Table(
    "skills",
    metadata,
    sa.Column("realm", sa.Text, primary_key=True),
    sa.Column("project_id", sa.Text, primary_key=True),
    sa.Column("name", sa.Text, primary_key=True),
    _required("description", JsonText),
    _required("instructions", JsonText),
    _required("scripts", JsonText),
)
