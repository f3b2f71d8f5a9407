"""The routes that make, list, open, rename, share and delete sessions."""

import json
import secrets
from datetime import UTC, datetime

import attrs

from tjagent.api.attachments import with_fresh_urls
from tjagent.api.routing import Call, route
from tjagent.nursery.orders import Abort
from tjagent.protocol import chat
from tjagent.protocol.base import Json
from tjagent.protocol.events import PermissionRequest, QuestionRequest
from tjagent.runtime.shielding import uninterrupted
from tjagent.sandbox import shown
from tjagent.store.sessions import Conversation, Session, busy

DELETING_SECONDS = 60


def _info(session: Session, *, waiting: bool = False) -> chat.SessionInfo:
    return chat.SessionInfo(
        session_id=session.session_id,
        title=session.title,
        status="running" if session.open_run_id else "idle",
        parent_session_id=session.parent_session_id,
        created_at=_time(session.created_ms),
        updated_at=_time(session.updated_ms),
        waiting=waiting,
        share_id=session.share_id,
        user_id=session.user_id,
    )


def _time(milliseconds: int) -> str:
    return datetime.fromtimestamp(milliseconds / 1000, UTC).isoformat(timespec="milliseconds")


@route("POST", "session", request=chat.NewSession, response=chat.SessionInfo)
async def create_session(call: Call, body: chat.NewSession) -> chat.SessionInfo:
    """Make a session. With a parent it is a branch."""
    services, owner, parent = call.services, call.caller.owner, body.parent_session_id
    session = await services.store.sessions.create(owner, title=body.title, parent_id=parent)
    if parent and (files := await services.workspaces.find((await call.session(parent)).workspace)):
        await shown.pass_on(files, await services.workspace_of(owner, session))
    return _info(session)


@route("GET", "sessions", request=chat.PageRequest, response=chat.SessionPage)
async def list_sessions(call: Call, query: chat.PageRequest) -> chat.SessionPage:
    """The caller's sessions, most recently used first."""
    return await _page(call, query, shared=False)


@route("GET", "shared", request=chat.PageRequest, response=chat.SessionPage)
async def list_shared(call: Call, query: chat.PageRequest) -> chat.SessionPage:
    """The sessions that are shared with the project, most recently used first."""
    call.require_data()
    return await _page(call, query, shared=True)


async def _page(call: Call, query: chat.PageRequest, *, shared: bool) -> chat.SessionPage:
    sessions, owner = call.services.store.sessions, call.caller.owner
    age, _, serial = (query.cursor or "").partition("-")
    before = (int(age), int(serial)) if query.cursor else None
    found = await sessions.page(owner, before, query.limit + 1, text=query.text, shared=shared)
    page = found[: query.limit]
    cursor = f"{page[-1].updated_ms}-{page[-1].serial}" if len(found) > len(page) else None
    waiting = set() if shared else await sessions.waiting(page)
    listed = [_info(session, waiting=session.serial in waiting) for session in page]
    return chat.SessionPage(sessions=listed, next_cursor=cursor)


@route("GET", "session/{session_id}", response=chat.SessionDetail)
async def open_session(call: Call, session_id: str) -> chat.SessionDetail:
    """A session with its messages, its to-dos and the requests that wait for a reply."""
    found = await call.services.store.sessions.conversation(call.caller.owner, session_id)
    return await _detail(call, found)


@route("GET", "shared/{share_id}", response=chat.SessionDetail)
async def open_shared(call: Call, share_id: str) -> chat.SessionDetail:
    """A shared session, to read."""
    session = await call.shared_session(share_id)
    messages = await call.services.store.sessions.messages(session)
    return await _detail(call, Conversation(session, messages, []))


async def _detail(call: Call, found: Conversation) -> chat.SessionDetail:
    session_id = found.session.session_id
    asks = any(
        each.kind in (PermissionRequest.kind, QuestionRequest.kind) for each in found.pending
    )
    return chat.SessionDetail(
        **_info(found.session, waiting=asks).model_dump(),
        messages=[
            chat.Message(**attrs.asdict(message, recurse=False))
            for message in await with_fresh_urls(call, found.messages)
            if message.role != "summary"
        ],
        todos=found.session.todos,
        pending=[
            chat.PendingRequest(event=event.kind, data=json.loads(event.data(session_id)))
            for event in found.pending
        ],
        active_run_id=found.session.open_run_id,
    )


@route("PATCH", "session/{session_id}", request=chat.Rename, response=chat.SessionInfo)
async def rename_session(call: Call, body: chat.Rename, session_id: str) -> chat.SessionInfo:
    """Rename a session, or begin or stop sharing it."""
    session = await call.session(session_id)
    changes: Json = {} if body.title is None else {"title": body.title}
    if body.shared is not None:
        changes["share_id"] = (session.share_id or secrets.token_hex(12)) if body.shared else None
    await call.services.store.sessions.update(session, **changes)
    return _info(attrs.evolve(session, **changes))


@route("DELETE", "session/{session_id}", response=chat.Accepted)
async def delete_session(call: Call, session_id: str) -> chat.Accepted:
    """Stop a session's run, and delete the session with its files."""
    await call.deliver(session_id, Abort())
    services = call.services
    # A client that leaves now must not orphan the files.
    async with uninterrupted(DELETING_SECONDS, "Deleting the session"):
        if (session := await call.session(session_id)).open_run_id:
            raise busy()
        # The files go first: should the service die here, the session is there to delete again.
        await services.workspaces.remove(session.workspace)
        services.pasts.forget(session)
        await services.runtime.forget(session.serial)
        session = await services.store.sessions.delete(call.caller.owner, session_id)
        await services.workspaces.remove(session.workspace)  # An upload may have just made another.
        await services.images.sweep()
    return chat.Accepted()
