"""A session's stored messages as the history that a model is to read."""

from collections.abc import Awaitable, Callable, Sequence

from tjagent.nursery.results import text_for_model
from tjagent.opencode.history import Asked, Called, Entry, Said, Summary
from tjagent.protocol.events import Part
from tjagent.store.transcript import StoredMessage


async def history_of(
    messages: Sequence[StoredMessage], asked: Callable[[list[Part]], Awaitable[Asked]], tiny: bool
) -> list[Entry]:
    history: list[Entry | list[Part]] = []
    run_start = 0
    for message in messages:
        match message.role:
            case "user":
                run_start = len(history)
                history.append(message.parts())
            case "assistant" if message.content:
                history.append(Said(message.content))
            case "tool":
                output = message.tool_output()
                call = (output.tool_call_id, output.tool_name, output.tool_call_args)
                history.append(Called(*call, text_for_model(output, tiny)))
            case "summary":  # It may not cover the run in which it was made, so that is kept.
                history, run_start = [Summary(message.content), *history[run_start:]], 1
    # Last, so that no image is read that a summary has replaced.
    return [await asked(entry) if isinstance(entry, list) else entry for entry in history]
