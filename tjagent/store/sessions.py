"""Sessions: private to their owner, who alone can find them unless they are shared."""

import json
import re
import secrets
import time
from collections.abc import Sequence
from typing import Any, Literal

import attrs
import sqlalchemy as sa

from tjagent.protocol.base import Json
from tjagent.protocol.errors import Conflict, NotFound, Refusal
from tjagent.protocol.events import (
    REQUESTS,
    LoggedEvent,
    PermissionRequest,
    QuestionRequest,
    RequestResolved,
    request_key,
)
from tjagent.store.database import Database
from tjagent.store.tables import events, images, messages, runs, sessions
from tjagent.store.transcript import StoredMessage


@attrs.frozen
class Owner:
    realm: Literal["server", "local"]
    user_id: str
    project_id: str

    @property
    def user(self) -> tuple[str, str]:
        """Whom the limits count against."""
        return self.realm, self.user_id


@attrs.frozen
class Session:
    serial: int  # Ours. The session id may be the client's choice, and is unique only per owner.
    session_id: str
    title: str | None
    parent_session_id: str | None
    workspace: str | None
    todos: list[Json]
    granted_tools: list[str]
    created_ms: int
    updated_ms: int
    user_id: str
    share_id: str | None
    open_run_id: str | None
    open_run_replica: str | None


@attrs.frozen
class Conversation:
    session: Session
    messages: list[StoredMessage]
    pending: list[LoggedEvent]  # Requests of the open run that still wait for a reply.


def now_ms() -> int:
    return time.time_ns() // 1_000_000


def busy() -> Refusal:
    return Conflict(
        "The session has a run under way. Wait for it, or abort it.",
        "该会话正在运行。请等待其结束，或将其停止。",
        "session_busy",
    )


def gone() -> Refusal:
    return NotFound("There is no such session.", "没有该会话。")


_OPEN_RUN = (runs.c.session == sessions.c.serial) & runs.c.last_event.is_(None)
_IN_PROJECT: sa.Select[*tuple[Any, ...]] = (
    sa.select(
        *(sessions.c[field.name] for field in attrs.fields(Session) if field.name in sessions.c),
        runs.c.run_id,
        runs.c.replica,
    )
    .select_from(sessions.outerjoin(runs, _OPEN_RUN))
    .where(*(sessions.c[name] == sa.bindparam(name) for name in ("realm", "project_id")))
)
_OWNED = _IN_PROJECT.where(sessions.c.user_id == sa.bindparam("user_id"))
_SHARED = _IN_PROJECT.where(sessions.c.share_id.is_not(None))
_BY_ID = _OWNED.where(sessions.c.session_id == sa.bindparam("session_id"))
_MESSAGES = (
    sa.select(messages.c.role, messages.c.content, messages.c.metadata)
    .where(messages.c.session == sa.bindparam("serial"))
    .order_by(messages.c.event)
    .offset(sa.bindparam("skip"))
)


@attrs.frozen
class Sessions:
    """A method that names a session raises Refusal (404) unless the owner has it."""

    _database: Database

    async def get(self, owner: Owner, session_id: str) -> Session:
        return await self._database.read(lambda db: _get(db, owner, session_id))

    async def create(
        self, owner: Owner, *, title: str | None = None, parent_id: str | None = None
    ) -> Session:
        """With a parent it is a branch, which starts with the parent's finished runs."""
        session_id = secrets.token_hex(12)

        def create(db: sa.Connection) -> Session:
            if parent_id is None:
                return _insert(db, owner, session_id, title=title)
            parent = _get(db, owner, parent_id)
            branch = _insert(db, owner, session_id, title=title or parent.title, parent=parent)
            _copy_finished_runs(db, parent.serial, branch.serial)
            return branch

        return await self._database.write(create)

    async def get_or_create(self, owner: Owner, session_id: str) -> Session:
        """For clients that choose their own ids."""

        def ensure(db: sa.Connection) -> Session:
            return _find(db, owner, session_id) or _insert(db, owner, session_id)

        try:
            return await self._database.write(ensure)
        except sa.exc.IntegrityError:  # Another replica made it in the same moment.
            return await self.get(owner, session_id)

    async def page(
        self,
        owner: Owner,
        before: tuple[int, int] | None,
        limit: int,
        *,
        text: str | None = None,
        shared: bool = False,
    ) -> list[Session]:
        """Most recently used first. `before` is an (updated_ms, serial) from the last page.

        With `shared` they are those that anyone has shared with the owner's project.
        """
        age = (sessions.c.updated_ms, sessions.c.serial)
        query = _SHARED if shared else _OWNED
        query = query.order_by(*(column.desc() for column in age)).limit(limit)
        for word in (text or "").split():
            said = sa.exists().where(messages.c.session == sessions.c.serial)
            said = said.where(_holds(messages.c.content, word))
            query = query.where(_holds(sessions.c.title, word) | said)
        if before:
            query = query.where(sa.tuple_(*age) < before)
        return await self._database.read(
            lambda db: [Session(*row) for row in db.execute(query, attrs.asdict(owner))]
        )

    async def waiting(self, listed: Sequence[Session]) -> set[int]:
        """The serials of those whose run waits for a person."""
        running = [session for session in listed if session.open_run_id]
        of_people = (PermissionRequest.kind, QuestionRequest.kind)

        def read(db: sa.Connection) -> set[int]:
            return {s.serial for s in running if any(e.kind in of_people for e in _pending(db, s))}

        return await self._database.read(read) if running else set()

    async def shared(self, reader: Owner, share_id: str) -> Session:
        query = _SHARED.where(sessions.c.share_id == share_id.replace("\0", " "))
        row = await self._database.read(lambda db: db.execute(query, attrs.asdict(reader)).first())
        if row is None:
            raise NotFound(
                "No such conversation is shared with this project. Ask its author to share it.",
                "本项目没有共享该会话。请联系其作者共享。",
            )
        return Session(*row)

    async def conversation(self, owner: Owner, session_id: str) -> Conversation:
        def read(db: sa.Connection) -> Conversation:
            session = _get(db, owner, session_id)
            return Conversation(session, _messages(db, session), _pending(db, session))

        return await self._database.read(read)

    async def messages(self, session: Session, skip: int = 0) -> list[StoredMessage]:
        return await self._database.read(lambda db: _messages(db, session, skip))

    async def update(self, session: Session, **values: Any) -> None:
        change = sessions.update().where(sessions.c.serial == session.serial)
        await self._database.write(lambda db: db.execute(change, values).rowcount)

    async def replace_workspace(self, session: Session, name: str) -> str:
        """Returns the name that holds: this one, unless another has just been given."""
        own = sessions.c.serial == session.serial
        unchanged = sessions.c.workspace.is_not_distinct_from(session.workspace)

        def replace(db: sa.Connection) -> str:
            db.execute(sessions.update().where(own, unchanged), {"workspace": name})
            if (held := db.scalar(sa.select(sessions.c.workspace).where(own))) is None:
                raise gone()
            return str(held)

        return await self._database.write(replace)

    async def delete(self, owner: Owner, session_id: str) -> Session:
        """Returns it as it last was. Raises Refusal (409) if it has an open run."""

        def delete(db: sa.Connection) -> Session:
            session = _get(db, owner, session_id)
            if session.open_run_id:
                raise busy()
            db.execute(sessions.delete().where(sessions.c.serial == session.serial))
            return session

        return await self._database.write(delete, erases=True)

    async def workspaces_in_use(self, since_ms: int) -> set[str]:
        """Of the sessions that are running, or were used since then."""
        recent = (sessions.c.updated_ms >= since_ms) | sa.exists().where(_OPEN_RUN)
        query = sa.select(sessions.c.workspace).where(recent, sessions.c.workspace.is_not(None))
        return await self._database.read(lambda db: set(db.scalars(query)))


def _holds(column: sa.Column[Any], word: str) -> sa.ColumnElement[bool]:
    """The column is ASCII JSON, in which a match must not begin inside an escape."""
    stored, spelt = sa.func.lower(sa.cast(column, sa.Text)), json.dumps(word)[1:-1].lower()
    outside = r"(?<!\\)(?<!\\u)(?<!\\u.)(?<!\\u..)(?<!\\u...)"
    holds = stored.contains(spelt, autoescape=True) & stored.regexp_match(
        outside + re.escape(spelt)
    )
    return holds & (stored != "null")


def _find(db: sa.Connection, owner: Owner, session_id: str) -> Session | None:
    row = db.execute(_BY_ID, attrs.asdict(owner) | {"session_id": session_id}).first()
    return Session(*row) if row else None


def _get(db: sa.Connection, owner: Owner, session_id: str) -> Session:
    if not session_id.isprintable() or (session := _find(db, owner, session_id)) is None:
        raise gone()
    return session


def _insert(
    db: sa.Connection,
    owner: Owner,
    session_id: str,
    *,
    title: str | None = None,
    parent: Session | None = None,
) -> Session:
    values: Json = {
        "session_id": session_id,
        "title": title,
        "parent_session_id": parent and parent.session_id,
        "workspace": None,
        "todos": parent.todos if parent else [],
        "granted_tools": [],
        "created_ms": now_ms(),
        "updated_ms": now_ms(),
        "user_id": owner.user_id,
        "share_id": None,
    }
    added = db.execute(sessions.insert().returning(sessions.c.serial), attrs.asdict(owner) | values)
    return Session(added.scalar_one(), **values, open_run_id=None, open_run_replica=None)


def _copy_finished_runs(db: sa.Connection, source: int, target: int) -> None:
    end = db.scalar(sa.select(sa.func.max(runs.c.last_event)).where(runs.c.session == source)) or 0
    for position in (runs.c.first_event, events.c.id, messages.c.event):
        table = position.table
        rest = [column for column in table.c if column.name != "session"]
        rows = sa.select(sa.literal(target), *rest).where(
            table.c.session == source, position <= end
        )
        db.execute(table.insert().from_select([table.c.session, *rest], rows))
    rest = [images.c.mime_type, images.c.bucket, images.c.path]
    rows = sa.select(sa.literal(target), *rest).where(images.c.session == source)
    db.execute(images.insert().from_select([images.c.session, *rest], rows))


def _messages(db: sa.Connection, session: Session, skip: int = 0) -> list[StoredMessage]:
    rows = db.execute(_MESSAGES, {"serial": session.serial, "skip": skip})
    return [StoredMessage(*row) for row in rows]


def _pending(db: sa.Connection, session: Session) -> list[LoggedEvent]:
    if session.open_run_id is None:
        return []
    start = sa.select(sa.func.max(runs.c.first_event)).where(runs.c.session == session.serial)
    query = (
        sa.select(events.c.id, events.c.run_id, events.c.kind, events.c.body)
        .where(events.c.session == session.serial, events.c.id >= start.scalar_subquery())
        .where(events.c.kind.in_([*REQUESTS, RequestResolved.kind]))
        .order_by(events.c.id)
    )
    return unanswered([LoggedEvent(*row) for row in db.execute(query)])


def unanswered(logged: list[LoggedEvent]) -> list[LoggedEvent]:
    waiting: dict[str, LoggedEvent] = {}
    for entry in logged:
        if entry.kind in REQUESTS:
            waiting[request_key(entry.parse())] = entry
        elif entry.kind == RequestResolved.kind:
            waiting.pop(request_key(entry.parse()), None)
    return list(waiting.values())
