"""A conversation in our own terms, and the same as messages that OpenCode takes."""

import base64
import time
from collections.abc import Sequence

import attrs

from tjagent.opencode.client import new_id
from tjagent.opencode.config import AGENT
from tjagent.protocol.base import Json

# OpenCode puts a message's pictures after its text. The plugin moves each back to its mark.
PICTURE_MARK = "\ufdd0"  # A noncharacter, which Unicode sets aside for a program's own use.


@attrs.frozen
class Picture:
    mime_type: str
    content: bytes = attrs.field(repr=False)


@attrs.frozen
class Asked:
    parts: Sequence[str | Picture]


@attrs.frozen
class Said:
    text: str


@attrs.frozen
class Called:
    call_id: str
    tool: str
    arguments: Json
    result: str


@attrs.frozen
class Summary:
    text: str


Entry = Asked | Said | Called | Summary


def as_prompt(asked: Asked) -> Json:
    files = [{"uri": f"data:{p.mime_type};base64,{_encoded(p)}"} for p in _pictures(asked)]
    return {"text": _text(asked), "files": files}


def as_messages(history: Sequence[Entry], model: Json) -> list[Json]:
    """For an import. The ids are new, since OpenCode refuses any that it has seen."""
    moment = time.time_ns() // 1_000_000 - len(history)
    messages: list[Json] = []
    for created, entry in enumerate(history, moment):
        times = {"created": created, "completed": created}
        match entry:
            case Asked():
                files = [
                    {"data": _encoded(p), "mime": p.mime_type, "source": {"type": "inline"}}
                    for p in _pictures(entry)
                ]
                body: Json = {"type": "user", "text": _text(entry), "files": files}
            case Summary(text):
                body = {
                    "type": "compaction",
                    "status": "completed",
                    "reason": "auto",
                    "summary": text,
                }
            case Said(text):
                body = _step(model, {"type": "text", "text": text}, "stop")
            case Called():
                state = {"status": "completed", "input": entry.arguments}
                part = {"type": "tool", "id": entry.call_id, "name": entry.tool, "time": times}
                part["state"] = state | {"content": [{"type": "text", "text": entry.result}]}
                body = _step(model, part, "tool-calls")
                if messages and messages[-1].get("finish") == "stop":
                    # Some providers refuse two assistant messages in a row.
                    body["content"] = messages.pop()["content"] + body["content"]
        messages.append({"id": new_id("msg"), "time": times, **body})
    return messages


def as_examples(history: Sequence[Entry]) -> list[Json]:
    """For the plugin to put before a step's messages, which never stores them."""
    messages: list[Json] = []

    def add(role: str, **part: object) -> None:
        messages.append({"role": role, "content": [part]})

    for entry in history:
        match entry:
            case Asked():
                add("user", type="text", text=_text(entry))
            case Said(text):
                add("assistant", type="text", text=text)
            case Called(call_id, tool, arguments, result):
                add("assistant", type="tool-call", id=call_id, name=tool, input=arguments)
                value = {"type": "text", "value": result}
                add("tool", type="tool-result", id=call_id, name=tool, result=value)
    return messages


def _step(model: Json, part: Json, finish: str) -> Json:
    return {
        "type": "assistant",
        "agent": AGENT,
        "model": model,
        "content": [part],
        "finish": finish,
    }


def _text(asked: Asked) -> str:
    if not _pictures(asked):
        return "\n".join(map(str, asked.parts))
    pieces = (
        PICTURE_MARK if isinstance(part, Picture) else part.replace(PICTURE_MARK, "")
        for part in asked.parts
    )
    return "\n".join(pieces)


def _pictures(asked: Asked) -> list[Picture]:
    return [part for part in asked.parts if isinstance(part, Picture)]


def _encoded(picture: Picture) -> str:
    return base64.b64encode(picture.content).decode()
