"""Turns a run's events into its stored messages. No I/O, and nothing else makes a message."""

from typing import Literal

import attrs

from tjagent.protocol import events as ev
from tjagent.protocol.base import Json
from tjagent.protocol.outputs import ToolAgentOutput


@attrs.frozen
class StoredMessage:
    role: Literal["user", "assistant", "tool", "summary"]
    content: str
    metadata: Json

    def tool_output(self) -> ToolAgentOutput:
        return ToolAgentOutput.model_validate(self.metadata["tool_agent_output"])

    def parts(self) -> list[ev.Part]:
        """A user's text and images, in their order."""
        return ev.RunStarted(message=self.metadata.get("parts", []), model=None).message

    def images(self) -> list[ev.ImagePart]:
        return [part for part in self.parts() if isinstance(part, ev.ImagePart)]


@attrs.define
class Transcript:
    _run_id: str
    _text: list[str] = attrs.Factory(list)
    _shown: dict[str, Json] = attrs.Factory(dict)  # What each open call has put on the screen.
    _thoughts: list[str] = attrs.Factory(list)
    _checks: list[Json] = attrs.Factory(list)

    @property
    def unfinished_text(self) -> str:
        """What was streamed since the last tool call."""
        return "".join(self._text)

    def feed(self, event: ev.Event) -> StoredMessage | None:
        """The message that this event completes, if any."""
        match event:
            case ev.Token():
                self._text.append(event.content)
            case ev.Reasoning():
                self._thoughts.append(event.content)
            case ev.Progress() if event.id in self._shown:
                self._shown[event.id].setdefault("title", event.title)
            case ev.UiEnvelope():
                envelope = event.envelope.model_dump(mode="json")
                self._shown[event.call_id]["ui_envelopes"].append(envelope)
            case ev.FrontendAction():
                action = {"name": event.name, "params": event.params}
                self._shown[event.call_id]["frontend_actions"].append(action)
            case ev.Checked():
                self._checks.append(event.model_dump(mode="json"))
            case ev.RunStarted():
                text = "\n".join(p.text for p in event.message if isinstance(p, ev.TextPart))
                return self._message("user", text, parts=[p.model_dump() for p in event.message])
            case ev.ToolCall():
                self._shown[event.call_id] = {"ui_envelopes": [], "frontend_actions": []}
                text, self._text = self.unfinished_text, []
                return self._message("assistant", text) if text else None
            case ev.ToolResult():
                return self._message(
                    "tool",
                    event.output.result_summary,
                    tool_agent_output=event.output.model_dump(mode="json"),
                    **self._shown.pop(event.call_id),
                )
            case ev.Compacted():
                return self._message("summary", event.summary)
            case ev.Done():
                whole = event.output.model_dump(mode="json")
                return self._last(event, event.output.answer, worker_agent_output=whole)
            case ev.Error():
                return self._last(event, self.unfinished_text, error=event.fault)
        return None

    def _last(self, ending: ev.Done | ev.Error, content: str, **more: object) -> StoredMessage:
        verdict = ending.verdict.model_dump(mode="json")
        more |= {"reasoning": "".join(self._thoughts)} if self._thoughts else {}
        return self._message("assistant", content, verdict=verdict, checks=self._checks, **more)

    def _message(
        self, role: Literal["user", "assistant", "tool", "summary"], content: str, **more: object
    ) -> StoredMessage:
        return StoredMessage(role, content, {"run_id": self._run_id, **more})
