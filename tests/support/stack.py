"""The real service, on the real OpenCode, with the scripted model; and a client for it."""

import itertools
import json
import os
import re
import subprocess
import sys
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path

import attrs
import httpx

from tests.support.model import API_KEY, ScriptedModel
from tests.support.server import small_project
from tjagent.runtime.http import Lines
from tjagent.server.accounts import open_accounts
from tjagent.service import open_service
from tjagent.settings import Settings

CHAT = "/api/v1/agent/chat/"
BROWSER = ["frontend-action@1", "agent-ui@1"]
_users = itertools.count()


@attrs.frozen
class Event:
    id: int
    event: str
    data: dict

    def __getitem__(self, field):
        return self.data[field]


class Events(list):
    def of(self, kind):
        return [event for event in self if event.event == kind]

    @property
    def kinds(self):
        return [event.event for event in self]

    @property
    def text(self):
        return "".join(event["content"] for event in self.of("token"))

    @property
    def outputs(self):
        return [event["toolAgentOutput"] for event in self.of("tool_result")]

    @property
    def session_id(self):
        return self[0]["session_id"]

    @property
    def ending(self):
        """`done`, or the error's code. Checks that the run has that one end, and nothing after."""
        assert [e for e in self if e.event in ("done", "error")] == self[-1:], self.kinds
        return self[-1].data.get("code", "done")


class Stream:
    """An open SSE answer. `events` holds all that was read so far."""

    def __init__(self, response):
        self.response = response
        self.events = Events()
        self._chunks = response.aiter_bytes()
        self._lines, self._unread, self._frame = Lines(), [], {}

    async def next(self):
        """None at the end."""
        while True:
            while self._unread:
                name, _, value = self._unread.pop(0).decode().partition(": ")
                self._frame[name] = value
                if name == "data":
                    self.events.append(
                        Event(int(self._frame["id"]), self._frame["event"], json.loads(value))
                    )
                    return self.events[-1]
            if (chunk := await anext(self._chunks, None)) is None:
                return None
            self._unread += self._lines.feed(chunk)

    async def until(self, kind):
        while event := await self.next():
            if event.event == kind:
                return event
        raise AssertionError(f"no {kind} in {self.events}")

    async def rest(self):
        while await self.next():
            pass
        return self.events


class Client(httpx.AsyncClient):
    """Relative paths are under the chat API; `self.root + path` reaches the others."""

    def __init__(self, url, headers):
        limits = httpx.Limits(max_connections=None, max_keepalive_connections=20)
        super().__init__(
            base_url=url + CHAT,
            headers=headers,
            timeout=120,
            trust_env=False,
            verify=False,
            limits=limits,
        )
        self.root = url

    @asynccontextmanager
    async def events(self, method, path, **options):
        async with self.stream(method, path, **options) as response:
            assert response.status_code == 200, await response.aread()
            stream = Stream(response)
            try:
                yield stream
            finally:
                await stream._chunks.aclose()

    def start(self, message, **fields):
        return self.events("POST", "stream", json={"message": message, **fields})

    def attach(self, session_id, after=None):
        headers = {} if after is None else {"Last-Event-ID": str(after)}
        return self.events("GET", f"session/{session_id}/stream", headers=headers)

    async def chat(self, message, **fields):
        async with self.start(message, **fields) as stream:
            return await stream.rest()

    async def ok(self, method, path, **body):
        response = await self.request(method, path, json=body or None)
        assert response.status_code == 200, response.text
        return response.json()

    async def new_session(self, **fields):
        return (await self.ok("POST", "session", **fields))["session_id"]

    async def session(self, session_id):
        return await self.ok("GET", f"session/{session_id}")

    async def abort(self, session_id):
        return await self.ok("POST", "abort", session_id=session_id)

    async def permit(self, request, reply="once", **fields):
        path = f"permission/{request['request_id']}/reply"
        return await self.ok("POST", path, session_id=request["session_id"], reply=reply, **fields)


@attrs.frozen
class Stack:
    url: str
    folder: Path
    model: ScriptedModel
    project_id: str
    process: subprocess.Popen | None = None  # Of a service that is a process of its own,
    link: str | None = None  # with the sign-in link that it printed.
    service: object = None  # Of one inside the test's process.
    server_database_url: str | None = None

    @property
    def data_dir(self):
        return self.folder / "data"

    @property
    def log(self):
        return (self.folder / "service.log").read_text()

    def token(self, user="operator", **options):
        """Options: seconds, scopes, projects."""
        with open_accounts(self.data_dir, self.server_database_url) as accounts:
            return accounts.mint_token(user, **{"seconds": 3600} | options)

    def client(self, user=None, *, token=None, project=None, **options):
        """By default a user whom no other test has, and so with no sessions or memory."""
        token = token or self.token(user or f"user-{next(_users)}", **options)
        return Client(
            self.url,
            {"Authorization": f"Bearer {token}", "X-Project-Id": project or self.project_id},
        )


def tiny_project(folder, name="tiny"):
    return small_project(folder, name)


def model_settings(model):
    return {
        "AGENT_MODEL": "scripted",
        "AGENT_MODEL_BASE_URL": model.url,
        "AGENT_MODEL_API_KEY": API_KEY,
        "AGENT_MODEL_TIMEOUT_SECONDS": "200",  # A Gate is silent for as long as a test needs.
        "AGENT_DRAIN_SECONDS": "0",
        "TJWATER_LIVE_SAMPLE": "false",
    }


def environment(**settings):
    """This process's environment, less the developer's own settings for the service."""
    kept = {
        name: value
        for name, value in os.environ.items()
        if name.lower() not in Settings.model_fields
    }
    return kept | {name: str(value) for name, value in settings.items()}


def tjagent(*arguments):
    return [sys.executable, "-m", "tjagent", *map(str, arguments)]


def _project_id(projects):
    return Path(projects[0]).stem if projects else "sample-town"


@contextmanager
def running_stack(folder, model, projects=(), *, command=None, **settings):
    """`tjagent serve` in that folder. Settings go by their names in the environment."""
    command = command or tjagent("serve", "--port", 0)
    with listening(command, folder, projects, model_settings(model) | settings) as (
        process,
        ready,
    ):
        url = settings.get("TJWATER_DATABASE_URL")
        yield Stack(ready[1], folder, model, _project_id(projects), process, ready[0], None, url)


@contextmanager
def separate_server(folder, projects=(), **settings):
    """The URL of a `tjagent server`, which shares its data folder with a stack in that folder."""
    with listening(tjagent("server", "--port", 0), folder, projects, settings) as (_, ready):
        yield ready[1]


@contextmanager
def listening(command, folder, projects, settings):
    flags = [flag for project in projects for flag in ("--project", project)]
    with (
        (folder / "service.log").open("a") as log,
        subprocess.Popen(
            [*command, *flags],
            cwd=folder,
            env=environment(**settings),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=log,
            text=True,
        ) as process,
    ):
        try:
            ready = re.search(r"(http://[^/\s]+)\S*", process.stdout.readline())
            assert ready, (folder / "service.log").read_text()
            yield process, ready
        finally:
            process.terminate()
            try:
                process.wait(60)
            finally:
                process.kill()


@asynccontextmanager
async def inner_stack(folder, model, projects=(), **settings):
    """The service inside the test's own Trio run, for a test that looks at its tasks."""
    places = {
        "AGENT_DATA_DIR": folder / "data",
        "CONVERSATION_WORKSPACE_ROOT": folder / ".agent-workspaces",
    }
    given = model_settings(model) | places | {"AGENT_PORT": 0} | settings
    async with open_service(
        Settings(**{n.lower(): v for n, v in given.items()}), projects
    ) as service:
        yield Stack(service.url, folder, model, _project_id(projects), service=service)
