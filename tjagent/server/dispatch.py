"""Turns an HTTP request into a verified, validated call of its operation's handler."""

import functools
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing, suppress
from typing import Any

import attrs
import trio
from quart import Response, request
from quart_trio import QuartTrio
from werkzeug.datastructures import Headers

from tjagent.contract import server_contract
from tjagent.protocol.base import Language
from tjagent.protocol.endpoint import EVENT_STREAM
from tjagent.protocol.errors import Forbidden, Refusal, Unauthenticated, Unavailable
from tjagent.protocol.server.operation import PROGRESS_MEDIA_TYPE, Operation
from tjagent.runtime.routing import add_route, read_request
from tjagent.runtime.serving import (
    asked_language,
    header_text,
    json_response,
    new_app,
)
from tjagent.server.call import Call, Route, Server
from tjagent.server.routes import all_routes
from tjagent.server.schema import users
from tjagent.server.streams import streamed, with_progress


def build_app(server: Server) -> QuartTrio:
    app = new_app(__name__)
    for route in all_routes().values():
        add_route(app, route.operation, functools.partial(_answer, server, route))
    contract = functools.cache(server_contract)

    @app.get("/openapi.json")
    async def openapi() -> Response:
        return json_response(contract())

    @app.get("/health")
    async def health() -> Response:
        await server.accounts.database.read(lambda sql: sql.execute(users.select().limit(1)).all())
        feeds = [feed for own in (await server.feed_lags()).values() for feed in own]
        return json_response({"ok": True, "feeds": [feed.model_dump() for feed in feeds]})

    return app


async def _answer(server: Server, route: Route, /, **path_values: str) -> Response:
    operation = route.operation
    verify = functools.partial(_verified_call, server, operation, request.headers, asked_language())
    call = await verify()
    if not route.available(server.settings):
        setting = str(route.needs).upper()
        raise Unavailable(
            f"{operation.name} needs {setting} on the Server.",
            f"{operation.name} 需要在 Server 上设置 {setting}。",
            "not_configured",
        )
    arguments = await read_request(operation, path_values)
    if operation.streams:
        feed = await route.handler(call, arguments)
        return streamed(lambda: _while_allowed(feed, call, verify), EVENT_STREAM)
    if operation.access == "project" and PROGRESS_MEDIA_TYPE in request.headers.get("Accept", ""):
        return with_progress(
            lambda report: route.handler(attrs.evolve(call, progress=report), arguments),
            asked_language(),
        )
    response = json_response(await route.handler(call, arguments))
    response.headers["Cache-Control"] = "no-store"
    return response


async def _while_allowed(
    feed: AsyncGenerator[bytes, None], call: Call, verify: Callable[[], Awaitable[Call]]
) -> AsyncGenerator[bytes, None]:
    """Ends the feed once its token has expired, been revoked or lost a scope."""
    async with aclosing(feed):
        with suppress(Refusal):
            async for text in feed:
                if not (await verify()).scopes >= call.scopes:
                    return
                yield text


async def _verified_call(
    server: Server, operation: Operation[Any, Any], headers: Headers, language: Language
) -> Call:
    if operation.access == "open":
        return Call(server)
    scheme, _, token = headers.get("Authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not token.strip():
        raise Unauthenticated(
            "Send `Authorization: Bearer <token>`.",
            "请发送 `Authorization: Bearer <token>`。",
            "missing_token",
        )
    project_id = header_text(headers.get("X-Project-Id", ""))
    bearer = await trio.to_thread.run_sync(server.accounts.verify, token.strip(), project_id)
    if operation.access == "user":
        return Call(server, bearer)
    if not project_id:
        raise Unauthenticated(
            "Send the project's id as `X-Project-Id`.",
            "请用 `X-Project-Id` 发送项目编号。",
            "missing_project",
        )
    if project_id not in server.projects or not bearer.may_use(project_id):
        yours = ", ".join(filter(bearer.may_use, server.projects)) or "none"
        raise Forbidden(
            f"No right to the project {project_id[:200]!r}. Your projects: {yours}.",
            f"你无权使用项目 {project_id[:200]!r}。你的项目：{yours}。",
            "forbidden_project",
        )
    call = Call(server, bearer, server.projects[project_id].used_by(bearer.user_id, language))
    if operation.scope:
        call.require(operation.scope)
    return call
