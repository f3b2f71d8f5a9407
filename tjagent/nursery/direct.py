"""Drives a run by a direct command: one Server tool, and no model."""

from typing import TYPE_CHECKING

import trio

from tjagent.nursery.calls import Call
from tjagent.protocol import events as ev
from tjagent.tools.commands import Typed, help_text, interpret

if TYPE_CHECKING:
    from tjagent.nursery.run import Run


class DirectDriver:
    def __init__(self, run: "Run", typed: Typed) -> None:
        self._run = run
        self._typed = typed

    async def drive(self, nursery: trio.Nursery) -> tuple[str, ev.Usage]:
        run = self._run
        await run.gather()
        if self._typed.name == "help":
            answer = help_text(run.tools.values(), run.ask.language)
        else:
            tool, arguments, usage = interpret(self._typed, run.tools.values())
            output = await Call(run, "command", tool.name, arguments).execute()
            if output.error:
                hint = f" Usage: {usage}" if output.error.code == "invalid_arguments" else ""
                await run.fail(output.error.code, output.error.message + hint)
            answer = output.result_summary
        run.emit(ev.Token(content=answer))
        return answer, ev.Usage()

    async def close(self, ending: ev.Done | ev.Error) -> None:
        """OpenCode took no part. Its session is now behind, so the next turn imports a new one."""
