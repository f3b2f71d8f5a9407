import json
import subprocess
from datetime import UTC, datetime, timedelta

import pytest

from tests.support.model import Call
from tests.support.stack import environment, tjagent
from tjagent.protocol import events as ev
from tjagent.store import audit, open_store
from tjagent.store.sessions import Owner


def print_trail(data_dir, *flags):
    command = tjagent("audit", "--data-dir", data_dir, *flags)
    return subprocess.run(command, env=environment(), capture_output=True, text=True)


async def test_the_trail_says_who_did_what_and_outlives_the_session(stack, model):
    began = datetime.now(UTC) - timedelta(seconds=1)
    hidden = "echo 水 # \x1b[2K\x9b\u202e"
    script = model.script(
        Call("shell", {"command": hidden + "\nexit 3"}),
        Call("shell", {"command": "rm -r files"}),
        Call("question", {"questions": [{"question": "Which?"}]}),
        Call("shell", {"command": "true"}),
    )
    async with stack.client("李审计") as client, stack.client() as other:
        async with client.start(script.message) as stream:
            await client.permit(await stream.until("permission_request"), "always")
            await client.permit(await stream.until("permission_request"), "reject")
            question = await stream.until("question_request")
            session_id = question["session_id"]
            path = f"question/{question['request_id']}/reply"
            await client.ok("POST", path, session_id=session_id, reject=True)
            await stream.until("permission_request")
            await client.abort(session_id)
        command = await client.chat("/summary", session_id=session_id)
        await other.chat("/help")
        await client.ok("DELETE", f"session/{session_id}")

    printed = print_trail(stack.data_dir, "--user", "李审计").stdout
    records = [json.loads(line) for line in printed.splitlines()]
    assert [(r["action"], r.get("outcome") or r["detail"]) for r in records] == [
        ("approval_asked", hidden + "\nexit 3"),
        ("approval_resolved", "once"),
        ("approved_call_ended", "command_failed"),
        ("approval_asked", "rm -r files"),
        ("approval_resolved", "reject"),
        ("approval_asked", "true"),
        ("approval_resolved", "cancelled"),
        ("command_given", "/summary"),
        ("command_ended", "done"),
    ]
    whose = {(r["user_id"], r["project_id"], r["session_id"]) for r in records}
    assert whose == {("李审计", stack.project_id, session_id)}
    assert records[-1]["run_id"] == command[0]["run_id"]
    assert all(began < datetime.fromisoformat(r["time"]) < datetime.now(UTC) for r in records)
    assert "水" in printed and printed.replace("\n", "").isprintable()


def test_a_folder_without_a_store_is_not_taken_for_an_empty_trail(tmp_path):
    refused = print_trail(tmp_path)
    assert refused.returncode == 1 and "There is no store in" in refused.stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("kind", ["sqlite", "postgresql"])
async def test_a_crash_closes_the_record_of_an_approved_command(
    kind, tmp_path, request, monkeypatch
):
    monkeypatch.setattr(audit, "PAGE_RECORDS", 2)
    url = request.getfixturevalue("postgres").new_database() if kind == "postgresql" else None
    owner = Owner("server", "ann", "east")
    asked = ev.PermissionRequest(
        request_id="r", call_id="c", tool="shell", title="Run?", detail="sleep 9\0",
        detail_format="command", always_allowed=False,
    )  # fmt: skip
    async with open_store(url, tmp_path, "crashed") as store:
        session = await store.sessions.create(owner)
        await store.log.begin(
            session,
            [
                ev.RunStarted(message=[ev.TextPart(text="Go")], model="m"),
                ev.ToolCall(call_id="c", tool="shell", params={}),
                asked,
                ev.resolution(asked, "once"),
            ],
        )
    async with open_store(url, tmp_path, "next") as store:
        await store.log.recover()
        await store.sessions.create(owner, parent_id=session.session_id)  # Copies no record.

        async def trail(*since, **equal):
            found = audit.read_trail(store.database, *since, **equal)
            return [record.get("outcome") or record["detail"] async for record in found]

        assert await trail(project_id="east") == ["sleep 9\0", "once", "service_lost"]
        assert await trail(project_id="west") == []
        assert await trail(datetime.now(UTC) + timedelta(minutes=1)) == []
