"""The tool bridge: a listener of its own, for our plugin in OpenCode and nobody else."""

import hmac

from quart import Response, request
from quart_trio import QuartTrio

from tjagent.opencode.runtime import Runtime
from tjagent.opencode.translate import CallKey
from tjagent.protocol.base import Json, Wire
from tjagent.protocol.errors import Refusal
from tjagent.serving import json_response, new_app, read_body


class StepRequest(Wire):
    session: str
    loaded: list[str]


class CallRequest(Wire):
    session: str
    step: str
    id: str
    tool: str
    input: Json


def bridge_app(runtime: Runtime) -> QuartTrio:
    app = new_app(__name__)
    expected = f"Bearer {runtime.setup.internal_token}".encode()

    @app.before_request
    async def demand_token() -> None:
        if not hmac.compare_digest(request.headers.get("Authorization", "").encode(), expected):
            raise Refusal(401, "unauthenticated", "The bridge needs AGENT_INTERNAL_TOKEN.")

    @app.post("/step")
    async def step() -> Response:
        body = await read_body(StepRequest)
        return json_response(await runtime.turn_of(body.session).next_step(body.loaded))

    @app.post("/call")
    async def call() -> Response:
        body = await read_body(CallRequest)
        turn = runtime.turn_of(body.session)
        return json_response(
            {"content": await turn.call(CallKey(body.step, body.id), body.tool, body.input)}
        )

    return app
