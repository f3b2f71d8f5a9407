"""The WebSocket's commands. Each has its route's body, a `type`, and an `id` that is echoed."""

from typing import Literal

from pydantic import Field

from tjagent.protocol.base import Wire
from tjagent.protocol.chat import Credentials, InSession

CommandId = str | int | None


class Frame(Wire):
    type: Literal["auth", "send", "attach", "abort", "reply", "credentials"]
    id: CommandId = None


class Auth(Wire):
    token: str | None = Field(None, description="Absent only in development mode")
    project_id: str = ""


class Attach(InSession):
    last_event_id: int | None = Field(None, ge=0, lt=10**18)


class ReplyTarget(Wire):
    request_id: str | None = None
    action_id: str | None = None


class NewToken(InSession, Credentials):
    token: str
