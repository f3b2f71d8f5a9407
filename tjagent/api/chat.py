"""The routes that start a run, follow it, stop it and answer it."""

from quart import Response, request

from tjagent.api import sse
from tjagent.api.routing import Call, route
from tjagent.api.starting import start
from tjagent.nursery.credentials import User
from tjagent.nursery.orders import Abort, Renew, Resolve
from tjagent.nursery.waiters import Reply
from tjagent.protocol import chat
from tjagent.protocol.errors import Invalid, Unauthenticated
from tjagent.protocol.images import SentImage
from tjagent.store.log import Reader


async def start_run(call: Call, body: chat.Send) -> Reader:
    images = [SentImage(f"images.{at}", url) for at, url in enumerate(body.images)]
    texts = [body.message] if body.message.strip() else []
    return await start(call, body.session_id, [*texts, *images], body)


async def attach(call: Call, session_id: str, after: int | None) -> Reader:
    sse.check_room(call)
    return await call.services.store.log.follow(await call.session(session_id), after)


@route("POST", "stream", request=chat.Send, media_type=sse.MEDIA_TYPE)
async def send_message(call: Call, body: chat.Send) -> Response:
    """Start a run, and stream its events. The run outlives the connection."""
    return sse.stream_response(call, await start_run(call, body))


@route("GET", "session/{session_id}/stream", media_type=sse.MEDIA_TYPE)
async def follow_session(call: Call, session_id: str) -> Response:
    """The latest run from its start, or all after `Last-Event-ID`; then live to the run's end."""
    return sse.stream_response(call, await attach(call, session_id, last_event_id()))


def last_event_id() -> int | None:
    last = request.headers.get("Last-Event-ID", "").strip()
    if last and not (last.isascii() and last.isdigit() and len(last) < 19):
        raise Invalid(
            "Last-Event-ID: must be the number of an event", "Last-Event-ID：须为事件的编号"
        )
    return int(last) if last else None


@route("POST", "abort", request=chat.InSession, response=chat.Aborted)
async def abort(call: Call, body: chat.InSession) -> chat.Aborted:
    """Stop a session's run. Answers once its children are gone; harmless when idle."""
    return chat.Aborted(aborted=await call.deliver(body.session_id, Abort()))


async def resolve(call: Call, session_id: str, key: str, reply: Reply) -> chat.Accepted:
    await call.deliver(session_id, Resolve(key, reply))
    return chat.Accepted()


@route("POST", "frontend-actions/{action_id}/result", request=chat.Receipt, response=chat.Accepted)
async def post_receipt(call: Call, body: chat.Receipt, action_id: str) -> chat.Accepted:
    """The browser's receipt for a frontend action."""
    return await resolve(call, body.session_id, action_id, body)


@route(
    "POST", "permission/{request_id}/reply", request=chat.PermissionReply, response=chat.Accepted
)
async def reply_permission(
    call: Call, body: chat.PermissionReply, request_id: str
) -> chat.Accepted:
    """Approve or reject what a run asks to do."""
    return await resolve(call, body.session_id, request_id, body)


@route("POST", "question/{request_id}/reply", request=chat.QuestionReply, response=chat.Accepted)
async def reply_question(call: Call, body: chat.QuestionReply, request_id: str) -> chat.Accepted:
    """Answer or decline a run's questions."""
    return await resolve(call, body.session_id, request_id, body)


@route("POST", "session/{session_id}/credentials", request=chat.Credentials, response=chat.Accepted)
async def renew_credentials(call: Call, body: chat.Credentials, session_id: str) -> chat.Accepted:
    """Give a run the token that this request carries."""
    session = await call.session(session_id)  # Finding it shows the same user and project.
    if not isinstance(call.caller, User):
        raise Unauthenticated(
            "Send the new token in the Authorization header.",
            "请在 Authorization 请求头中发送新令牌。",
        )
    order = (
        Resolve(body.request_id, call.caller.credential)
        if body.request_id
        else Renew(call.caller.credential)
    )
    await call.api.runs.deliver(call.caller, session, order)
    return chat.Accepted()
