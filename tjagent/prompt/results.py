"""A tool's result as the model sees it. One that is too large is relayed as a file."""

import hashlib
from collections.abc import Awaitable, Callable
from typing import Any

import trio

from tjagent.presenting.result import Result
from tjagent.protocol.base import Json, Language
from tjagent.protocol.events import ToolCall
from tjagent.protocol.outputs import Basis, Fault, ToolAgentOutput
from tjagent.runtime.bulk import compact
from tjagent.tools import all_tools
from tjagent.tools.definition import AnyTool

# A Server tool's summary carries its gist. Other tools return text that was asked for whole.
MAX_SERVER_RESULT_CHARS = 8_000
MAX_OTHER_RESULT_CHARS = 24_000
_ABRIDGEMENTS = ((50, 4000), (20, 1000), (8, 500), (3, 200), (1, 100))  # (items, characters)


async def output_of(
    call: ToolCall,
    tool: AnyTool,
    result: Result,
    save: Callable[[str, bytes], Awaitable[str]],
) -> ToolAgentOutput:
    limit = MAX_SERVER_RESULT_CHARS if tool.operations else MAX_OTHER_RESULT_CHARS
    # Only a Server's result can be too large to write out on the Trio thread.
    if tool.operations:
        shown, whole, rows = await trio.to_thread.run_sync(_fitted, result.data, limit)
    else:
        shown, whole, rows = _fitted(result.data, limit)
    reference = digest = None
    if whole:
        reference = await save(f"{tool.name}.json", whole)
        digest = (await trio.to_thread.run_sync(hashlib.sha256, whole)).hexdigest()
    return ToolAgentOutput(
        tool_name=tool.name,
        tool_call_id=call.call_id,
        tool_call_args=call.params,
        status="failure" if result.error_code else "success",
        result_summary=result.summary,
        result=shown,
        result_ref=reference,
        result_sha256=digest,
        row_count=rows,
        basis=(result.basis or Basis(text="")) if tool.evidence else None,
        files=list(result.files),
        error=Fault(code=result.error_code, message=result.summary) if result.error_code else None,
    )


def _fitted(data: Json, limit: int) -> tuple[Json, bytes, int | None]:
    """What the model is shown. If that is abridged, also the whole, and its longest list."""
    if len(whole := compact(data)) <= limit:
        return data, b"", None
    shorter = (_abridge(data, *sizes) for sizes in _ABRIDGEMENTS)
    shown: Json = next((each for each in shorter if len(compact(each)) <= limit / 2), {})
    return shown, whole.encode(errors="replace"), _longest_list(data)


def text_for_model(output: ToolAgentOutput) -> str:
    """As JSON, so that text from a page, a file or a note arrives quoted, as data."""
    view: Json = {"error": output.error and output.error.code, "summary": output.result_summary}
    if output.result_ref:
        view |= {
            "note": "The result below is abridged. The whole is in the file result_ref.",
            "result_ref": output.result_ref,
            "row_count": output.row_count,
        }
    view |= {"result": output.result, "files": output.files}
    return compact({name: value for name, value in view.items() if value})


def as_an_answer(output: ToolAgentOutput, language: Language) -> str:
    """For the tiny model, which repeats it: the summary, and what was run."""
    title = all_tools()[output.tool_name].title[language == "zh"]
    understood = " · ".join(filter(None, [title, output.basis.text if output.basis else ""]))
    label = "我的理解：" if language == "zh" else "Understood as: "
    doubt = "\n我可能理解有误。" if language == "zh" else "\nI may have misunderstood."
    return f"{output.result_summary}\n\n{label}{understood}{doubt * bool(output.error)}"


def _abridge(value: Any, items: int, characters: int) -> Any:
    match value:
        case dict():
            fields = list(value.items())[: max(items, 30)]
            return {name: _abridge(field, items, characters) for name, field in fields}
        case list():
            return [_abridge(item, items, characters) for item in value[:items]]
        case str() if len(value) > characters:
            return value[:characters] + "…"
    return value


def _longest_list(value: Any) -> int:
    if isinstance(value, dict):
        return max(map(_longest_list, value.values()), default=0)
    if isinstance(value, list):
        return max([len(value), *map(_longest_list, value)])
    return 0
