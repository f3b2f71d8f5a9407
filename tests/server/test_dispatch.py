"""The dispatcher, with a handler that the test steers."""

import types

import pytest
import trio
from pydantic import Field

from tests.support.server import running_server, small_project
from tjagent.analyses.project_card.contract import PROJECT_CARD
from tjagent.contract import operations
from tjagent.protocol.base import Arguments, Empty, Wire
from tjagent.protocol.errors import Conflict, Refusal
from tjagent.protocol.server.operation import Operation
from tjagent.protocol.server.tasks import CREATE_TASK
from tjagent.protocol.statuses import refusal_with
from tjagent.server.admission import Asker
from tjagent.server.call import handles
from tjagent.server.pool import Pool
from tjagent.server.routes import all_routes


class Question(Arguments):
    name: str
    ids: list[str] | None = None
    limit: int = Field(1, ge=1)


class Echo(Wire):
    question: Question


PROBE = Operation(
    name="probe", method="GET", path="/probe/{name}", summary="", request=Question, response=Echo
)


@pytest.fixture
async def probe(tmp_path, monkeypatch):
    state = types.SimpleNamespace(work=None)

    @handles(PROBE)
    async def handler(call, request):
        if state.work:
            await state.work(call)
        return Echo(question=request)

    monkeypatch.setitem(operations(), PROBE.name, PROBE)
    monkeypatch.setitem(all_routes(), PROBE.name, handler)
    async with running_server(tmp_path, [small_project(tmp_path)]) as state.server:
        yield state


async def test_the_path_and_the_query_fill_the_request(probe):
    for ids in (None, ["节点一"], ["a,b", "c"]):
        question = Question(name="管 1", ids=ids, limit=3)
        assert (await probe.server.request(PROBE, question)).question == question


async def test_bad_requests_get_an_error_that_names_the_cause_and_the_trace(probe):
    async with probe.server.http() as http:
        for method, path, body, status, cause in [
            ("GET", "/probe/x?limit=0", None, 422, "limit"),
            ("GET", "/probe/x?limt=1", None, 422, "limt"),
            ("POST", "/probe/x", None, 405, "method"),
            ("POST", CREATE_TASK.path, b"{", 400, "not valid JSON"),
            ("POST", CREATE_TASK.path, b"[]", 422, "JSON object"),
            ("POST", CREATE_TASK.path, b"[" * 100 + b"]" * 100, 422, "nested"),
        ]:
            response = await http.request(method, path, content=body, headers={"X-Trace-Id": "t1"})
            assert (response.status_code, response.json()["trace_id"]) == (status, "t1")
            assert cause in response.json()["message"]


async def test_progress_arrives_while_the_handler_works_and_a_refusal_keeps_its_status(probe):
    heard = trio.Event()

    async def work(call):
        call.progress("Halfway")
        await heard.wait()
        async with trio.open_nursery():
            raise refusal_with(409, "busy", "Not now.")

    probe.work = work
    with pytest.raises(Refusal) as raised:
        await probe.server.request(PROBE, {"name": "x"}, on_progress=lambda text: heard.set())
    assert (type(raised.value), raised.value.code, str(raised.value)) == (
        Conflict,
        "busy",
        "Not now.",
    )


async def test_a_job_counts_against_its_own_user_and_is_told_of_in_their_language(
    probe, monkeypatch
):
    askers = []

    async def run(pool, job, *arguments, asker, progress):
        askers.append(asker)

    monkeypatch.setattr(Pool, "run", run)
    probe.work = lambda call: call.project.solve(PROJECT_CARD, Empty(), None)
    for user, language in [("li", "zh-CN,zh;q=0.9"), ("ann", "fr")]:
        async with probe.server.http(user=user) as http:
            await http.get("/probe/x", headers={"Accept-Language": language})
    assert [asker for asker in askers if asker.user] == [
        Asker(user="li", project="small", language="zh"),
        Asker(user="ann", project="small", language="en"),
    ]


async def test_a_flood_of_progress_does_not_lose_the_result(probe):
    async def work(call):
        for step in range(1000):
            call.progress(f"Step {step}")

    probe.work = work
    assert (await probe.server.request(PROBE, {"name": "x"})).question.name == "x"


@pytest.mark.parametrize("progress", [None, lambda text: None], ids=["json", "lines"])
async def test_a_client_that_leaves_cancels_the_handler(probe, progress):
    started, cancelled = trio.Event(), trio.Event()

    async def work(call):
        started.set()
        try:
            await trio.sleep_forever()
        finally:
            cancelled.set()

    async def ask():
        await probe.server.request(PROBE, {"name": "x"}, on_progress=progress)

    probe.work = work
    async with trio.open_nursery() as nursery:
        nursery.start_soon(ask)
        await started.wait()
        nursery.cancel_scope.cancel()
    await cancelled.wait()


async def test_it_serves_its_health_and_a_valid_openapi_document_of_every_operation(probe):
    import schemathesis

    async with probe.server.http() as http:
        assert (await http.get("/health")).json() == {"ok": True, "feeds": []}
        contract = (await http.get("/openapi.json")).json()
    schemathesis.openapi.from_dict(contract).validate()
    described = {row["operationId"]: row for p in contract["paths"].values() for row in p.values()}
    assert described.keys() == operations().keys()
    claim = described["claim_run"]
    assert [parameter["name"] for parameter in claim["parameters"]] == ["task_id", "run_id"]
    body = claim["requestBody"]["content"]["application/json"]["schema"]
    assert body["required"] == ["execution_request_id", "session_id"]
    assert claim["security"] == [{"token": ["tasks.execute"], "project": []}]
