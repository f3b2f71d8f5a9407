"""What a run has opened and not closed, so that any ending, a crash's too, leaves nothing open."""

import attrs

from tjagent.protocol import events as ev


@attrs.define
class LooseEnds:
    _requests: dict[str, ev.Event] = attrs.Factory(dict)
    _calls: dict[str, ev.ToolCall] = attrs.Factory(dict)
    _steps: dict[str, ev.Progress] = attrs.Factory(dict)

    def feed(self, event: ev.Event) -> None:
        match event:
            case ev.ToolCall():
                self._calls[event.call_id] = event
            case ev.ToolResult():
                self._calls.pop(event.call_id, None)
            case ev.Progress(status="running"):
                self._steps[event.id] = event
            case ev.Progress():
                self._steps.pop(event.id, None)
            case ev.RequestResolved():
                self._requests.pop(ev.request_key(event), None)
            case _ if event.kind in ev.REQUESTS:
                self._requests[ev.request_key(event)] = event

    def closing_events(self, ending: ev.Done | ev.Error) -> list[ev.Event]:
        code, message = (
            (ending.code, ending.message)
            if isinstance(ending, ev.Error)
            else ("cancelled", "The run ended first.")
        )
        cut = {"status": "failed", "error": message}
        return [
            *(ev.resolution(request, "cancelled") for request in self._requests.values()),
            *(ev.failed_result(call, code, message) for call in self._calls.values()),
            *(step.model_copy(update=cut) for step in self._steps.values()),
        ]
