"""The bodies and answers of the chat routes."""

from typing import Annotated, Literal, Self

from pydantic import Field, StringConstraints, ValidationInfo, field_validator, model_validator

from tjagent.protocol.base import Json, Language, SessionId, Wire
from tjagent.protocol.errors import BadValue
from tjagent.protocol.events import Todo
from tjagent.protocol.server.feeds import FeedLag

PREFIX = "/api/v1/agent/chat/"
MAX_MESSAGE_CHARS = 100_000

Title = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200)]


class Health(Wire):
    ok: bool
    runtime: Json
    sandbox: Json
    store: Json
    feeds: list[FeedLag] = Field([], description="A stale one does not make the service unready")


class ModelInfo(Wire):
    id: str
    label: str
    vision: bool
    notice: str | None = Field(None, description="Set when the model only serves to try tjagent")


class Models(Wire):
    models: list[ModelInfo]
    default_model: str


class Registry(Wire):
    protocol: str
    schemas: dict[str, Json]


class CommandInfo(Wire):
    name: str
    usage: str
    description: str
    tool: str


class Commands(Wire):
    commands: list[CommandInfo]
    tool_titles: dict[str, str] = Field({}, description="What people call each tool")


class NewSession(Wire):
    title: Title | None = None
    parent_session_id: SessionId | None = None


class Rename(Wire):
    title: Title | None = None
    shared: bool | None = Field(None, description="Whether everyone in the project may read it")

    @model_validator(mode="after")
    def _changes_something(self) -> Self:
        if self.title is None and self.shared is None:
            raise BadValue("give `title` or `shared`", "请给出 `title` 或 `shared`")
        return self


class SessionInfo(Wire):
    session_id: str
    title: str | None
    status: Literal["idle", "running"]
    parent_session_id: str | None
    created_at: str
    updated_at: str
    waiting: bool = Field(False, description="Its run waits for an approval or an answer")
    share_id: str | None = Field(None, description="Set while it is shared")
    user_id: str = Field("", description="Its author")


class SessionPage(Wire):
    sessions: list[SessionInfo]
    next_cursor: str | None


class PageRequest(Wire):
    cursor: str | None = Field(None, pattern=r"^\d{1,18}-\d{1,18}$")
    limit: int = Field(50, ge=1, le=200)
    text: str | None = Field(None, max_length=100, description="Words of its title or messages")


class Message(Wire):
    role: Literal["user", "assistant", "tool"]
    content: str
    metadata: Json = Field(
        description="Always `run_id`. A user's `parts`; a tool's `tool_agent_output`, `title`, "
        "`ui_envelopes` and `frontend_actions`; a reply's `worker_agent_output`, or its "
        "`error` if the run failed"
    )


class PendingRequest(Wire):
    event: str
    data: Json


class SessionDetail(SessionInfo):
    messages: list[Message]
    todos: list[Todo]
    pending: list[PendingRequest]
    active_run_id: str | None = Field(
        description="To follow it, drop its messages and read the session's stream from the start"
    )


class RunOptions(Wire):
    model: str | None = None
    approval_mode: Literal["request", "always"] = "request"
    capabilities: list[str] = Field([], max_length=32)
    language: Language | None = Field(None, description="Of summaries; default: the message's")


class Send(RunOptions):
    session_id: SessionId | None = None
    images: list[str] = Field([], max_length=100, description="Signed URLs from `attachments`")
    message: str = Field(max_length=MAX_MESSAGE_CHARS, description="May be empty beside images")

    @field_validator("message")
    @classmethod
    def _says_something(cls, message: str, others: ValidationInfo) -> str:
        if not (message.strip() or others.data.get("images")):
            raise BadValue("must not be empty", "不能为空")
        return message


class InSession(Wire):
    session_id: SessionId


class Aborted(Wire):
    aborted: bool = Field(description="false if nothing was running")


class Accepted(Wire):
    ok: Literal[True] = True


class Receipt(InSession):
    status: Literal["succeeded", "failed"]
    output: Json | None = None
    error: str | None = Field(None, max_length=2000)


class PermissionReply(InSession):
    reply: Literal["once", "always", "reject"]
    message: str | None = Field(None, max_length=2000)


Answer = Annotated[str, Field(max_length=10_000)]


class QuestionReply(InSession):
    answers: list[Answer | list[Answer]] | None = Field(None, description="One for each question")
    reject: bool = False

    @model_validator(mode="after")
    def _answers_or_rejects(self) -> Self:
        if self.reject == (self.answers is not None):
            raise BadValue(
                "give either `answers` or `reject: true`", "请给出 `answers` 或 `reject: true` 之一"
            )
        return self


class Credentials(Wire):
    request_id: str | None = Field(None, description="Absent only from a task worker")


class FileVersion(Wire):
    sha256: str | None = Field(
        None,
        pattern="^[0-9a-f]{64}$",
        description="The file as a turn showed it. Default: as it is",
    )


class FileInfo(Wire):
    path: str = Field(description="Below `files/`")
    size: int
    modified_at: str


class Files(Wire):
    files: list[FileInfo]
