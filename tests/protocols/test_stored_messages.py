"""Stored messages are a function of the event log, and hold only valid outputs."""

import json
import sqlite3
from contextlib import closing

import attrs
import pytest
from pydantic import ValidationError

from tests.protocols.pictures import upload
from tests.support.model import Call, Fail, Gate, Think
from tests.support.stack import BROWSER
from tjagent.protocol import events as ev
from tjagent.protocol import outputs
from tjagent.store.journal import Draft
from tjagent.store.transcript import Transcript

ANSWER = {"answer": "A.", "evidence": []}
TOOL_OUTPUT = {
    "tool_name": "shell", "tool_call_id": "c", "tool_call_args": {}, "status": "success",
    "result_summary": "Ran.",
}  # fmt: skip


async def test_a_sessions_messages_are_rebuilt_from_its_event_log_alone(stack, client, model):
    session_id, gate = await client.new_session(), Gate()
    options = {"session_id": session_id, "capabilities": BROWSER}
    script = model.script(
        [Think("Hm."), "Look \x00\u2028.", Call("todoread"), Call("todowrite", "{broken")],
        Call("locate_features", {"ids": ["J1"]}),
        "There.",
    )
    async with client.start(
        script.message, images=[await upload(client, session_id)], **options
    ) as run:
        action = await run.until("frontend_action")
        path = f"frontend-actions/{action['action_id']}/result"
        await client.ok("POST", path, session_id=session_id, status="succeeded")
        await run.rest()
    await client.chat("/summary", **options)
    await client.chat(model.script(Fail(400)).message, **options)
    async with client.start(model.script(["Half", gate]).message, **options) as run:
        await run.until("token")
        await client.abort(session_id)

    rebuilt, transcripts = [], {}
    with closing(sqlite3.connect(stack.data_dir / "tjagent.db")) as database:

        def rows(columns, table, order):
            query = f"SELECT {columns} FROM {table} JOIN sessions ON session = serial"
            return database.execute(f"{query} WHERE session_id = ? ORDER BY {order}", [session_id])

        for row in rows("id, run_id, kind, body", "events", "id"):
            logged = ev.LoggedEvent(*row)
            transcript = transcripts.setdefault(logged.run_id, Transcript(logged.run_id))
            if message := transcript.feed(logged.parse()):
                rebuilt.append(json.loads(json.dumps(attrs.astuple(message))))
        stored = rows("role, content, metadata", "messages", "event").fetchall()
    assert rebuilt == [[role, *map(json.loads, texts)] for role, *texts in stored]
    assert [role for role, _, _ in rebuilt] == [
        "user", "assistant", "tool", "tool", "tool", "assistant", "user", "tool", "assistant",
        "user", "assistant", "user", "assistant",
    ]  # fmt: skip
    for _, content, metadata in rebuilt:
        if output := metadata.get("worker_agent_output"):
            assert content == outputs.WorkerAgentOutputRich(**output).answer
        if output := metadata.get("tool_agent_output"):
            assert content == outputs.ToolAgentOutput(**output).result_summary


def done(output):
    return ev.Done(**ANSWER, output=output, usage=ev.Usage(), duration_ms=1)


def tool_result(output):
    return ev.ToolResult(call_id="c", output=output)


@pytest.mark.parametrize(
    ("event", "good", "fault"),
    [
        (done, ANSWER, {"answer": None}),
        (done, ANSWER, {"mood": "calm"}),
        (done, ANSWER, {"ui_hints": [{"kind": "html", "html": "<b>"}]}),
        (tool_result, TOOL_OUTPUT, {"result_summary": ""}),
        (tool_result, TOOL_OUTPUT, {"status": "fine"}),
        (tool_result, TOOL_OUTPUT, {"result": "text"}),
    ],
)
def test_an_invalid_output_cannot_become_an_event(event, good, fault):
    draft = Draft("run_1", 0)
    draft.add(ev.ToolCall(call_id="c", tool="shell", params={}))
    with pytest.raises(ValidationError):
        draft.add(event(good | fault))
    draft.add(event(good))
    assert [entry.message.content for entry in draft.take() if entry.message] in (["A."], ["Ran."])


def test_only_a_client_of_agent_ui_gets_hints():
    hints = {"ui_hints": [{"kind": "metrics", "title": "T", "items": [{"label": "p", "value": 1}]}]}
    rich = outputs.resolve_worker_output_model(["agent-ui@1"])(**ANSWER, **hints)
    assert done(rich).model_dump()["workerAgentOutput"]["ui_hints"][0]["title"] == "T"
    with pytest.raises(ValidationError):
        outputs.resolve_worker_output_model(["frontend-action@1"])(**ANSWER, **hints)
