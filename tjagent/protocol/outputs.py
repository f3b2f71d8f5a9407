"""The structured ends of a reply and of a tool call."""

from collections.abc import Collection
from typing import Literal

from pydantic import ConfigDict, Field

from tjagent.protocol.base import Json, Wire
from tjagent.protocol.envelopes import AGENT_UI, Envelope


class Fault(Wire):
    code: str
    message: str


class ToolAgentOutput(Wire):
    """A tool call's result, as the model saw it."""

    tool_name: str
    tool_call_id: str
    tool_call_args: Json
    status: Literal["success", "failure"]
    result_summary: str = Field(min_length=1)
    result: Json | None = Field(None, description="Abridged where `result_ref` is set")
    result_ref: str | None = Field(None, description="The whole result, as `files/<name>.json`")
    row_count: int | None = Field(None, description="The longest list in the whole result")
    files: list[str] = Field([], description="Downloads that the call made, as `files/<name>`")
    error: Fault | None = None


class Evidence(Wire):
    """A figure or element id in an answer, and the tool call that backs it, if any."""

    text: str
    call_id: str | None = None
    start: int = Field(description="Where `text` begins in the answer, in code points")


class WorkerAgentOutputLite(Wire):
    model_config = ConfigDict(extra="forbid")

    answer: str
    evidence: list[Evidence] = []


class WorkerAgentOutputRich(WorkerAgentOutputLite):
    ui_hints: list[Envelope] = []


WorkerAgentOutput = WorkerAgentOutputLite | WorkerAgentOutputRich


def resolve_worker_output_model(capabilities: Collection[str]) -> type[WorkerAgentOutputLite]:
    return WorkerAgentOutputRich if AGENT_UI in capabilities else WorkerAgentOutputLite
