"""The audit trail: approvals and commands, stored with their events and kept beyond the session."""

from collections.abc import AsyncGenerator, Sequence
from datetime import UTC, datetime
from typing import Literal

import attrs
import sqlalchemy as sa

from tjagent.protocol import events as ev
from tjagent.protocol.base import Json
from tjagent.store.database import Database
from tjagent.store.sessions import now_ms
from tjagent.store.tables import audit, sessions

PAGE_RECORDS = 500
Action = Literal[
    "approval_asked", "approval_resolved", "approved_call_ended", "command_given", "command_ended"
]


@attrs.frozen
class Record:
    run_id: str
    action: Action
    details: Json


@attrs.define
class Auditor:
    """Picks from one run's events, in order, those that belong in the trail. No I/O."""

    _run_id: str
    _asked: dict[str, ev.PermissionRequest] = attrs.Factory(dict)
    _approved_calls: set[str] = attrs.Factory(set)
    _command: str | None = None

    def feed(self, event: ev.Event) -> Record | None:
        match event:
            case ev.PermissionRequest():
                self._asked[event.request_id] = event
                return self._record("approval_asked", **_named(event), detail=event.detail)
            case ev.RequestResolved(request_id=str(key)) if key in self._asked:
                request = self._asked.pop(key)
                if event.outcome in ("once", "always"):
                    self._approved_calls.add(request.call_id)
                return self._record("approval_resolved", **_named(request), outcome=event.outcome)
            case ev.ToolResult(call_id=call_id, output=output) if call_id in self._approved_calls:
                return self._record(
                    "approved_call_ended",
                    tool=output.tool_name,
                    call_id=call_id,
                    outcome=output.error.code if output.error else "done",
                    detail=output.result_summary,
                )
            case ev.RunStarted(model=None, message=parts):
                self._command = "\n".join(p.text for p in parts if isinstance(p, ev.TextPart))
                return self._record("command_given", detail=self._command)
            case ev.Done() | ev.Error() if self._command is not None:
                return self._record("command_ended", outcome=getattr(event, "code", "done"))
        return None

    def _record(self, action: Action, **details: str) -> Record:
        return Record(self._run_id, action, dict(details))


def _named(request: ev.PermissionRequest) -> dict[str, str]:
    return {"tool": request.tool, "call_id": request.call_id}


_WHOSE = sa.select(
    sessions.c.realm, sessions.c.user_id, sessions.c.project_id, sessions.c.session_id
).where(sessions.c.serial == sa.bindparam("serial"))


def add_records(db: sa.Connection, serial: int, records: Sequence[Record]) -> None:
    """Only a session's owner can give its commands or answer its requests, so that is who."""
    if records:
        whose = db.execute(_WHOSE, {"serial": serial}).one()._asdict() | {"time_ms": now_ms()}
        db.execute(audit.insert(), [whose | attrs.asdict(record) for record in records])


async def read_trail(
    database: Database, since: datetime | None = None, **equal: str | None
) -> AsyncGenerator[Json, None]:
    """Oldest first. `equal` may name a user_id, a project_id and a session_id."""
    query = (
        sa.select(audit)
        .filter_by(**{name: value for name, value in equal.items() if value is not None})
        .where(audit.c.time_ms >= (int(since.timestamp() * 1000) if since else 0))
        .where(audit.c.id > sa.bindparam("after"))
        .order_by(audit.c.id)
        .limit(PAGE_RECORDS)
    )
    after = 0

    def next_page(db: sa.Connection) -> list[Json]:
        return [row._asdict() for row in db.execute(query, {"after": after})]

    while page := await database.read(next_page):
        for row in page:
            after, details = row.pop("id"), row.pop("details")
            time = datetime.fromtimestamp(row.pop("time_ms") / 1000, UTC)
            yield {"time": time.isoformat(timespec="milliseconds"), **row, **details}
