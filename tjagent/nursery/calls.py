"""A tool call, from its announcement to its result. A tool's exception becomes that result."""

import json
import posixpath
import re
from collections.abc import Sequence
from typing import Any, cast

import structlog

from tjagent.nursery.context import CallContext
from tjagent.nursery.conversation import Conversation
from tjagent.presenting.wording import say
from tjagent.prompt.results import output_of
from tjagent.protocol import events as ev
from tjagent.protocol.envelopes import AGENT_UI, Envelope, Table
from tjagent.protocol.errors import Forbidden, Internal, NotFound, Refusal, RunFailed, first_leaf
from tjagent.protocol.limits import check_json
from tjagent.protocol.outputs import ToolAgentOutput
from tjagent.protocol.permissions import effect_of
from tjagent.sandbox import shown
from tjagent.tools.definition import AnyTool
from tjagent.tools.schemas import parse_arguments

_OUR_FAULT = Internal(
    "The tool failed; the service's log has the cause.", "工具出错，原因见服务日志。"
)
log = structlog.get_logger()


class RunningCall:
    """One tool call of a run. Making it announces it, which fixes its place among the events.

    It then gets exactly one result: from `execute`, from `fail`, or from the journal if the run
    ends first. Only cancellation and RunFailed pass through it.
    """

    def __init__(
        self, conversation: Conversation, wanted_id: str, tool: str, arguments: Any
    ) -> None:
        self._conversation = conversation
        self._run = conversation.run
        self._tool = self._run.tools.get(tool)
        self._event = ev.ToolCall(
            call_id=_unused_id(wanted_id, conversation),
            tool=tool,
            params=arguments if _is_storable(arguments) else {},
        )
        self._context = CallContext(conversation, self._event)
        self._title = say(self._context, *self._tool.title) if self._tool else tool
        conversation.emit(self._event)
        self._context.progress(self._title)

    async def execute(self) -> ToolAgentOutput:
        refusal: Refusal = _OUR_FAULT
        try:
            async with self._conversation.call_slots:
                return self._finish(await self._attempt())
        except* Refusal as refusals:
            refusal = cast(Refusal, first_leaf(refusals))
        except* RunFailed:
            raise
        except* Exception as faults:
            log.error("a tool failed", tool=self._event.tool, exc_info=faults)
        return self.fail(refusal)

    def fail(self, refusal: Refusal) -> ToolAgentOutput:
        message = refusal.said_in(self._run.ask.language)
        return self._finish(ev.failed_result(self._event, refusal.code, message).output)

    async def _attempt(self) -> ToolAgentOutput:
        if (tool := self._tool) is None:
            raise NotFound(
                f"{self._event.tool} is not available here.", f"此处不能使用 {self._event.tool}。"
            )
        arguments = parse_arguments(tool, self._event.params)
        await self._obey_rules(tool)
        result = await tool.run(self._context, arguments)
        output = await output_of(self._event, tool, result, self._context.save_file)
        output = await self._with_files_kept(output, result.envelopes)
        if AGENT_UI in self._run.ask.capabilities:
            for envelope in result.envelopes:
                self._conversation.emit(
                    ev.UiEnvelope(call_id=self._event.call_id, envelope=envelope)
                )
                self._conversation.envelopes.append(envelope)
        return output

    async def _with_files_kept(
        self, output: ToolAgentOutput, envelopes: Sequence[Envelope]
    ) -> ToolAgentOutput:
        tables = [each.whole.path for each in envelopes if isinstance(each, Table) and each.whole]
        paths = [*output.files, *filter(None, [output.result_ref]), *tables]
        digests = {path: await shown.keep(self._context.workspace, path) for path in paths}
        return output.model_copy(update={"file_sha256": {p: d for p, d in digests.items() if d}})

    async def _obey_rules(self, tool: AnyTool) -> None:
        run, params = self._run, self._event.params
        if "path" in params:
            resource = posixpath.normpath(str(params["path"]))
        else:
            resource = str(params.get("command", params.get("name", "")))
        effect = effect_of(run.services.rules, tool.name, resource)
        if effect == "deny" or (effect == "ask" and run.ask.work_order):
            english = "The operator's rules forbid this call."
            raise Forbidden(english, "管理员的规则禁止此调用。", "permission_denied")
        excused = run.ask.approval_mode == "always" or tool.name in self._conversation.granted_tools
        if effect == "ask" and not excused and not tool.asks_itself:
            detail = json.dumps(params, ensure_ascii=False, indent=2)
            await self._context.approve(self._title, detail, "json", always_allowed=True)

    def _finish(self, output: ToolAgentOutput) -> ToolAgentOutput:
        self._conversation.outputs.append(output)
        self._conversation.emit(ev.ToolResult(call_id=output.tool_call_id, output=output))
        self._conversation.emit(
            ev.Progress(
                id=output.tool_call_id,
                phase="tool",
                status="failed" if output.error else "completed",
                title=self._title,
                summary=None if output.error else output.result_summary,
                error=output.result_summary if output.error else None,
            )
        )
        return output


def _unused_id(wanted: str, conversation: Conversation) -> str:
    """Providers reuse ids. A branch or a replay needs each to name one call."""
    call_id = wanted = re.sub(r"[^\x21-\x7e]", "_", wanted[:200]) or "call"
    copy = 1
    while call_id in conversation.call_ids or call_id in conversation.past.call_ids:
        copy += 1
        call_id = f"{wanted}_{copy}"
    conversation.call_ids.add(call_id)
    return call_id


def _is_storable(arguments: Any) -> bool:
    try:
        check_json(arguments)
    except Refusal:
        return False
    return isinstance(arguments, dict)
