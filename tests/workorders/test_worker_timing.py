"""When the worker asks, tries again and renews, on Trio's mock clock."""

from collections import defaultdict

import attrs
import httpx
import trio

from tjagent.clients.worker import Worker
from tjagent.protocol.server.auth import AccessToken


@attrs.define
class FakeAgent:
    """Its `runs` are queued at 100 s, and each takes `run_seconds`."""

    runs: int = 1
    run_seconds: float = 10
    refusals: dict = attrs.Factory(dict)  # The statuses that a route first answers with.
    asked: dict = attrs.Factory(lambda: defaultdict(list))
    tokens: list = attrs.Factory(list)
    finished: set = attrs.Factory(set)

    async def answer(self, request):
        *_, parent, route = request.url.path.split("/")
        self.asked[route].append(trio.current_time())
        if statuses := self.refusals.get(route):
            return httpx.Response(statuses.pop(0))
        match route:
            case "events":
                return httpx.Response(200, content=self.events())
            case "execution-requests":
                names = map(str, range(self.runs if trio.current_time() >= 100 else 0))
                fields = ("task_id", "run_id", "execution_request_id")
                queued = [dict.fromkeys(fields, n) for n in names if n not in self.finished]
                return httpx.Response(200, json={"requests": queued})
            case "task-executions":
                run_id = httpx.Response(200, content=request.content).json()["run_id"]
                return httpx.Response(202, json={"session_id": run_id})
            case "stream":
                await trio.sleep(self.run_seconds)
                self.finished.add(parent)
            case "credentials":
                self.tokens.append(request.headers["Authorization"])
        return httpx.Response(200, json={})

    async def events(self):
        while True:
            await trio.sleep(10)
            yield b"data: {}\n\n" if trio.current_time() == 100 else b": alive\n\n"

    async def worked_for(self, seconds, runs_at_once=4):
        async def get_token():
            return AccessToken(access_token=f"of-{trio.current_time():.0f}", expires_in=900)

        transport = httpx.MockTransport(self.answer)
        async with httpx.AsyncClient(transport=transport, base_url="http://agent.invalid") as http:
            with trio.move_on_after(seconds):
                await Worker(http, get_token, trio.CapacityLimiter(runs_at_once)).work(["east"])
        return self.asked


async def test_an_event_wakes_a_worker_that_is_otherwise_quiet(autojump_clock):
    asked = await FakeAgent().worked_for(500)
    assert asked["task-executions"] == [100]
    assert set(asked["execution-requests"]) == {0, 100, 115}


async def test_without_the_servers_events_it_polls(autojump_clock):
    asked = await FakeAgent(refusals={"events": [404] * 100}).worked_for(200)
    assert asked["task-executions"] == [105]


async def test_an_agent_that_is_busy_or_away_is_soon_tried_again(autojump_clock):
    asked = await FakeAgent(refusals={"task-executions": [503, 429, 403]}).worked_for(200)
    assert asked["task-executions"] == [100, 102, 104, 119]


async def test_only_so_many_runs_go_at_once(autojump_clock):
    asked = await FakeAgent(runs=5).worked_for(200, runs_at_once=2)
    assert asked["task-executions"] == [100, 100, 110, 110, 120]


async def test_a_long_run_gets_each_new_token_halfway_through_the_last(autojump_clock):
    agent = FakeAgent(run_seconds=1000)
    assert (await agent.worked_for(2000))["credentials"] == [450, 900]
    assert agent.tokens == ["Bearer of-450", "Bearer of-900"]
