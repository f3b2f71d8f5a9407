"""Users who talk all the time, come back after any cut, and write down each event that they see."""

import random
import re
from collections import Counter, defaultdict, deque
from contextlib import asynccontextmanager, suppress

import attrs
import httpx
import trio

from tests.production.soak.rig import Rig
from tests.support.model import Call, Pause, text_of
from tests.support.stack import Client, Stream

PATIENCE_SECONDS = 180
RUNS_A_SESSION = 5
TEXT = ["水", "water ", "flows. "] * 8
LONG_TEXT = "still water " * 20_000
COMMAND_MARK = "sleep 0.4321"
MESSAGES = ["[talk]", "[talk]", "[solve]", "[shell]", "[abort]", "/summary"]


class Broken(AssertionError):
    """A promise that did not hold."""


@attrs.frozen
class Replies:
    """The model's side. Each breakage spoils one of the next replies."""

    breakages: deque = attrs.Factory(deque)

    def __call__(self, body):
        said = [(m["role"], text_of(m)) for m in body["messages"]]
        marks = [
            (i, re.search(r"\[(\w+)\]", text))
            for i, (role, text) in enumerate(said)
            if role == "user"
        ]
        position, mark = [(i, found[1]) for i, found in marks if found][-1]
        is_fresh = all(role != "tool" for role, _ in said[position:])
        with suppress(IndexError):
            return self.breakages.popleft()
        match mark:
            case "solve" if is_fresh:
                return Call("simulate_scenario")
            case "shell" if is_fresh:
                return Call("shell", {"command": f"{COMMAND_MARK} | cat; date >files/now"})
            case "long":
                return ["Wait. ", Pause(0.5), LONG_TEXT]
            case "probe":
                return "Well."
        return [action for piece in TEXT for action in (piece, Pause(0.03))]


@attrs.define
class Load:
    rig: Rig
    token: str
    chance: random.Random
    seen: dict = attrs.Factory(lambda: defaultdict(dict))  # By session, then by event id.
    endings: Counter = attrs.Factory(Counter)
    in_flight: int = 0
    stopping: bool = False

    def client(self, seat=None):
        """Of any replica: nothing here is sticky."""
        url = (seat or self.chance.choice(self.rig.seats)).stack.url
        client = Client(url, {"Authorization": f"Bearer {self.token}", "X-Project-Id": "tiny"})
        client.event_hooks["response"].append(_refuse_500)
        return client

    async def be_a_user(self):
        while not self.stopping:
            session_id = await self.new_session()
            for _ in range(RUNS_A_SESSION):
                if not self.stopping:
                    await self.converse(session_id, self.chance.choice(MESSAGES))
                    await trio.sleep(self.chance.random() / 2)

    async def new_session(self):
        async with within_patience("no session can be made"):
            while True:
                if answer := await self._post("session"):
                    self.seen[answer["session_id"]] = {}
                    return answer["session_id"]
                await trio.sleep(0.2)

    async def converse(self, session_id, message, seat=None):
        """Send until it is taken, then follow to the run's end, and return how it ended."""
        seen = self.seen[session_id]
        before = max(seen, default=0)
        async with within_patience(f"session {session_id} is stuck after {message}"):
            attempt = 0
            while True:
                with suppress(httpx.TransportError):
                    async with self.client(seat) as client:
                        if attempt:  # A message whose answer was lost may have been taken.
                            after = {"Last-Event-ID": str(max(seen, default=0))}
                            await self._read(
                                client,
                                message,
                                "GET",
                                f"session/{session_id}/stream",
                                headers=after,
                            )
                        if max(seen, default=0) == before:
                            body = {"message": message, "session_id": session_id}
                            await self._read(client, message, "POST", "stream", json=body)
                last = seen.get(max(seen, default=0))
                if last and last.id > before and last.event in ("done", "error"):
                    self.endings[ending := last.data.get("code", "done")] += 1
                    return ending
                attempt += 1
                await trio.sleep(0.2)

    async def _read(self, client, message, method, path, **options):
        async with client.stream(method, path, **options) as response:
            if response.status_code in (409, 503):
                return
            if response.status_code != 200:
                raise Broken(f"{method} {path}: {response.status_code} {await response.aread()}")
            self.in_flight += 1
            stream = Stream(response)
            try:
                while event := await stream.next():
                    self._note(event)
                    await self._react(event, message)
            finally:
                self.in_flight -= 1
                await stream._chunks.aclose()

    def _note(self, event):
        seen = self.seen[event["session_id"]]
        if event.id != max(seen, default=0) + 1:
            raise Broken(f"{event} came after event {max(seen, default=0)}")
        seen[event.id] = event

    async def _react(self, event, message):
        session = {"session_id": event["session_id"]}
        if event.event == "permission_request":
            path = f"permission/{event['request_id']}/reply"
            while await self._post(path, reply="once", **session) is None:  # noqa: ASYNC110
                await trio.sleep(0.2)
        elif event.event == "token" and message == "[abort]":
            await self._post("abort", **session)

    async def _post(self, path, **body):
        """None if it is worth another try."""
        with suppress(httpx.TransportError):
            async with self.client() as client:
                response = await client.post(path, json=body)
            if response.status_code != 503:
                return response.json()
        return None


async def _refuse_500(response):
    if response.status_code == 500:
        raise Broken(f"{response.request.url.path} answered 500: {await response.aread()}")


@asynccontextmanager
async def within_patience(fault):
    with trio.move_on_after(PATIENCE_SECONDS) as scope:
        yield
    if scope.cancelled_caught:
        raise Broken(f"{fault} ({PATIENCE_SECONDS} s)")


async def until(holds, fault):
    """Polls: processes that are not our children have no event to wait on."""
    async with within_patience(fault):
        while not holds():  # noqa: ASYNC110
            await trio.sleep(0.05)
