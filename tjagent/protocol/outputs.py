"""The structured ends of a reply and of a tool call."""

from collections.abc import Collection
from typing import Literal

from pydantic import ConfigDict, Field

from tjagent.protocol.base import Json, Wire
from tjagent.protocol.envelopes import AGENT_UI, Envelope


class Fault(Wire):
    code: str
    message: str


class Basis(Wire):
    """What a call really ran. It derives from the call and its result, never from the model."""

    text: str = Field(description="The scenario, elements and time, in the run's language")
    changes: list[Json] | None = Field(
        None, description="Empty for the model as it is; null if the model was not solved"
    )
    variants: list[Json] = Field([], description="A sweep's changes, each solved on top of those")


class ToolAgentOutput(Wire):
    """A tool call's result, as the model saw it."""

    tool_name: str
    tool_call_id: str
    tool_call_args: Json
    status: Literal["success", "failure"]
    result_summary: str = Field(min_length=1)
    result: Json | None = Field(None, description="Abridged where `result_ref` is set")
    result_ref: str | None = Field(None, description="The whole result, as `files/<name>.json`")
    result_sha256: str | None = Field(None, description="Of that file, as the call saved it")
    row_count: int | None = Field(None, description="The longest list in the whole result")
    files: list[str] = Field([], description="Downloads that the call made, as `files/<name>`")
    file_sha256: dict[str, str] = Field({}, description="Of each file that it made, by path")
    basis: Basis | None = None
    error: Fault | None = None


class Evidence(Wire):
    """A figure or element id in an answer, and the tool call that backs it, if any."""

    text: str
    call_id: str | None = None
    start: int = Field(description="Where `text` begins in the answer, in code points")


Unchecked = Literal["text", "thinking", "files"]


class Verdict(Wire):
    """How far all that a model showed in one turn can be trusted. By default, not at all."""

    all_backed: bool = Field(False, description="There are claims, and the two lists are empty")
    claims: int = 0
    unverified: list[str] = Field([], description="Each claim that no result backs")
    unchecked: list[Unchecked] = Field(["text"], description="What the check did not read")


class WorkerAgentOutputLite(Wire):
    model_config = ConfigDict(extra="forbid")

    answer: str
    evidence: list[Evidence] = []


class WorkerAgentOutputRich(WorkerAgentOutputLite):
    ui_hints: list[Envelope] = []


WorkerAgentOutput = WorkerAgentOutputLite | WorkerAgentOutputRich


def resolve_worker_output_model(capabilities: Collection[str]) -> type[WorkerAgentOutputLite]:
    return WorkerAgentOutputRich if AGENT_UI in capabilities else WorkerAgentOutputLite
