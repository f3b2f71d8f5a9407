"""A conversation in the terminal. Answers and tool summaries go to stdout, the rest to stderr."""

import json
import os
import re
import shutil
import sys
from collections import deque
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote

import attrs
import click
import httpx
import trio

from tjagent.clients.connection import CHAT, Chat, Received, reaching
from tjagent.downloads import save_download
from tjagent.http import Lines
from tjagent.protocol.base import Json
from tjagent.protocol.errors import Refusal

# Control characters could redraw the screen, and so hide what is being approved.
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def plain(text: str) -> str:
    return _CONTROL.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


@attrs.frozen
class Keyboard:
    """Reads the descriptor itself: a thread left inside `input()` can crash Python's exit."""

    _lines: Lines = attrs.Factory(Lines)
    _typed: deque[bytes] = attrs.Factory(deque)

    async def ask(self, prompt: str) -> str | None:
        """None at the end of input."""
        click.echo(prompt, nl=False, err=True)
        while not self._typed:
            chunk = await trio.to_thread.run_sync(os.read, 0, 65536, abandon_on_cancel=True)
            self._typed.extend(self._lines.feed(chunk or b"\n"))
            if not chunk and not self._typed[0]:
                self._typed.clear()
                click.echo(err=True)
                return None
        return self._typed.popleft().decode(errors="replace").strip()


@attrs.define
class Screen:
    _direct: bool = False
    _mid_line: bool = False
    _has_status: bool = False

    def show(self, received: Received) -> None:
        data = received.data
        match received.event:
            case "run_started":
                self._direct = data["model"] is None
            case "progress" if data["status"] == "running" and data["phase"] != "waiting":
                self._status(plain(data["title"]))
            case "token":
                self._clear_status()
                click.echo(plain(data["content"]), nl=False)
                self._mid_line = not data["content"].endswith("\n")
            case "tool_result":
                output = data["toolAgentOutput"]
                if not self._direct:  # There the summary is the answer, and follows.
                    mark, colour = ("✗", "red") if output["error"] else ("✓", "cyan")
                    self.line(
                        f"{mark} {output['tool_name']}: {output['result_summary']}", fg=colour
                    )
            case "todo_update":
                for todo in data["todos"]:
                    tick = "x" if todo["status"] == "completed" else " "
                    self.line(f"[{tick}] {todo['content']}", err=True, dim=True)
            case "done":
                self.end_line()
                doubtful = dict.fromkeys(e["text"] for e in data["evidence"] if not e["call_id"])
                if doubtful:
                    self.line(
                        f"⚠ Unverified (no tool result backs it): {', '.join(doubtful)}",
                        fg="yellow",
                    )
            case "error":
                self.line(f"Error ({data['code']}): {data['message']}", err=True, fg="red")

    def line(self, text: str, **style: Any) -> None:
        self.end_line()
        click.secho(plain(text), **style)

    def end_line(self) -> None:
        self._clear_status()
        if self._mid_line:
            click.echo()
            self._mid_line = False

    def _status(self, title: str) -> None:
        self.end_line()
        self._has_status = sys.stderr.isatty()
        if self._has_status:  # Half the width, as a Chinese character takes two columns.
            title = title.partition("\n")[0][: shutil.get_terminal_size().columns // 2]
        click.secho(f"… {title}", nl=not self._has_status, err=True, dim=True)

    def _clear_status(self) -> None:
        if self._has_status:
            click.echo("\r\x1b[K", nl=False, err=True)
            self._has_status = False


@attrs.frozen
class Terminal:
    chat: Chat
    http: httpx.AsyncClient
    as_json: bool
    screen: Screen = attrs.Factory(Screen)
    keyboard: Keyboard = attrs.Factory(Keyboard)

    async def follow(self) -> bool:
        """Show the run to its end, asking what it asks. True if that end is `done`."""
        while True:
            received = await self.chat.receive()
            if self.as_json:
                click.echo(json.dumps(attrs.asdict(received)))
            else:
                self.screen.show(received)
            if not self.chat.running:
                return received.event == "done"
            with suppress(Refusal):  # It expired while they typed, as the next event will say.
                await self._respond(received)

    async def _respond(self, received: Received) -> None:
        data = received.data
        match received.event:
            case "permission_request":
                reply: Json = {"reply": await self._approval(data)}
            case "question_request":
                answers = [await self._answer(question) for question in data["questions"]]
                reply = {"answers": answers} if all(answers) else {"reject": True}
            case "credential_refresh_required":
                self.screen.line("AGENT_TOKEN has expired. Get a new one, and ask again.", err=True)
                await self.chat.command("abort")
                return
            case "tool_result":
                for path in data["toolAgentOutput"]["files"]:
                    await self._download(path)
                return
            case _:
                return
        await self.chat.command("reply", request_id=data["request_id"], **reply)

    async def _download(self, path: str) -> None:
        with reaching(str(self.http.base_url)):
            answer = await self.http.get(f"{CHAT}session/{self.chat.session_id}/{quote(path)}")
        if answer.is_success:
            saved = await save_download(Path(), path, answer.content)
            self.screen.line(f"Saved {saved}", err=True)

    async def _approval(self, request: Json) -> str:
        self.screen.line(request["title"], err=True, bold=True)
        self.screen.line(request["detail"], err=True)
        choices = "[y/N/a(lways)]" if request["always_allowed"] else "[y/N]"
        typed = (await self.keyboard.ask(f"Allow? {choices} ") or "").lower()
        return {"y": "once", "yes": "once", "a": "always", "always": "always"}.get(typed, "reject")

    async def _answer(self, question: Json) -> str | None:
        self.screen.line(question["question"], err=True, bold=True)
        options = {str(number): text for number, text in enumerate(question["options"], 1)}
        for number, text in options.items():
            self.screen.line(f"  {number}. {text}", err=True)
        typed = await self.keyboard.ask("Answer (empty to decline): ")
        return options.get(typed or "", typed)
