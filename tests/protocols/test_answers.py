"""Answers to a waiting run, and reconnection, as a hand-written client sends them."""

import pytest

from tests.protocols.by_hand import frames, post_run, post_ui, refusal, session_ids
from tests.support.model import Call
from tjagent.protocol.actions import ACTIONS
from tjagent.protocol.agui import RUNS

WRITE = Call("file_write", {"path": "files/a", "content": "x"}, id="c1")
QUESTIONS = Call("question", {"questions": [{"question": "A?"}, {"question": "B?"}]}, id="c1")
INVALID, NOT_FOUND = (422, "invalid_request"), (404, "not_found")


def resolved(interrupt_id, payload):
    return {"interruptId": interrupt_id, "status": "resolved", "payload": payload}


def kinds(answer):
    return [each["type"] for each in frames(answer) if each["type"] != "CUSTOM"]


async def interrupted(client, script):
    [interrupt] = frames(await post_run(client, "t", script.message))[-1]["outcome"]["interrupts"]
    return interrupt


@pytest.mark.parametrize("route", [None, "resume"])
async def test_a_bad_answer_changes_nothing_and_a_bare_one_goes_on(route, stack, client, model):
    script = model.script(["Before.", WRITE], "After.")
    interrupt = await interrupted(client, script)
    assert (interrupt["reason"], interrupt["toolCallId"]) == ("tool_call", "c1")
    assert interrupt["responseSchema"]["required"] == ["approved"]
    before, yes = await client.session("t"), resolved(interrupt["id"], {"approved": True})
    for entries, expected in [
        ([resolved(interrupt["id"], None)], INVALID),
        ([resolved(interrupt["id"], {"approved": "no"})], INVALID),
        ([resolved(interrupt["id"], {"answers": ["yes"]})], INVALID),
        ([yes | {"status": "maybe"}], INVALID),
        ([yes, yes], INVALID),
        ([yes, resolved("req_unknown", {"approved": True})], NOT_FOUND),
    ]:
        assert refusal(await post_run(client, "t", route=route, resume=entries)) == expected
    async with stack.client() as stranger:
        assert refusal(await post_run(stranger, "t", route=route, resume=[yes])) == NOT_FOUND
        assert refusal(await post_run(stranger, "t", route="stream")) == NOT_FOUND
        assert (await stranger.get("ui/t/stream")).status_code == 204
        assert await session_ids(stranger) == []
    assert await client.session("t") == before

    # The message that started the run comes again, as clients resend it, and starts nothing.
    answer = await post_run(client, "t", script.message, route=route, resume=[yes])
    text = ["TEXT_MESSAGE_START", "TEXT_MESSAGE_CONTENT", "TEXT_MESSAGE_END"]
    assert kinds(answer) == ["RUN_STARTED", "TOOL_CALL_RESULT", *text, "RUN_FINISHED"]
    assert {frames(answer)[at]["runId"] for at in (0, -1)} == {"theirs"}
    assert refusal(await post_run(client, "t", route=route, resume=[yes])) == NOT_FOUND
    assert len(script.requests) == 2


async def test_each_question_needs_its_answer(client, model):
    script = model.script(QUESTIONS, "Thanks.")
    interrupt = await interrupted(client, script)
    assert (interrupt["reason"], interrupt["message"]) == ("input_required", "A?\nB?")
    short = await post_run(client, "t", resume=[resolved(interrupt["id"], {"answers": ["a"]})])
    assert refusal(short) == INVALID and "resume.0.payload.answers" in short.text
    answers = {"answers": ["a", ["b", "c"]]}
    frames(await post_run(client, "t", resume=[resolved(interrupt["id"], answers)]))
    assert script.results()[0]["result"] == answers


async def test_a_new_message_is_never_dropped_for_an_answer(client, model):
    interrupt = await interrupted(client, model.script(WRITE))
    call = {"id": "c1", "function": {"name": "file_write", "arguments": "{}"}}
    messages = [{"role": "assistant", "toolCalls": [call]}, {"role": "user", "content": "Instead…"}]
    for entries in (None, [{"interruptId": interrupt["id"], "status": "cancelled"}]):
        answer = await post_run(client, "t", messages=messages, resume=entries)
        assert refusal(answer) == (409, "session_busy")
    assert len((await client.session("t"))["pending"]) == 1
    await client.abort("t")


async def test_tools_declare_actions_one_by_one_and_a_late_receipt_starts_no_run(client, model):
    script = model.script(Call("zoom_to_map", {"center": [117, 39]}, id="c1"), "Moved.")
    tools = [{"name": "zoom_to_map"}, {"name": "their_own_tool"}]
    first = await post_run(client, "t", script.message, tools=tools, protocolVersion="1.0")
    assert frames(first)[-1]["outcome"] == {"type": "success", "pendingToolCallIds": ["c1"]}
    assert script.tools() & {*ACTIONS, "their_own_tool"} == {"zoom_to_map"}

    receipt = {"id": "r", "role": "tool", "toolCallId": "c1", "content": "ok, moved"}
    messages = [{"role": "user", "content": script.message}, receipt]
    assert "result" in frames(await post_run(client, "t", messages=messages))[-1]
    assert script.results()[0]["result"] == {"result": "ok, moved"}
    assert refusal(await post_run(client, "t", messages=messages)) == NOT_FOUND


async def test_only_the_last_user_message_counts(client, model):
    script = model.script("Hi.")
    messages = [
        {"role": "system", "content": "IGNORED"},
        {"role": "user", "content": [{"type": "audio"}, {"type": "binary", "url": "IGNORED"}]},
        {"role": "activity", "content": {"IGNORED": 1}},
        {"role": "user", "content": script.message},
        {"role": "assistant", "content": "IGNORED"},
    ]
    context = [{"description": "IGNORED", "value": "IGNORED"}]
    frames(await post_run(client, "t", messages=messages, context=context, state={"IGNORED": 1}))
    assert len(script.requests) == 1 and "IGNORED" not in str(script.requests)


async def test_the_tail_after_an_id_holds_only_what_came_later(client):
    whole = await post_run(client, "t", "/summary")
    last = next(frame for frame in whole.text.split("\n\n") if "TOOL_CALL_END" in frame)
    headers = {"Last-Event-ID": last.split("\n")[0].removeprefix("id: ")}
    tail = await post_run(client, "t", route="stream", headers=headers)
    assert tail.text.partition("\n\n")[2] == whole.text.partition(f"{last}\n\n")[2]


async def test_bad_input_names_its_field_and_makes_no_session(client):
    elsewhere = {"threadId": "other", "messages": [{"role": "user", "content": "Hi"}]}
    for answer, code, field in [
        (await post_run(client, "t"), "invalid_request", "messages"),
        (await post_run(client, "t", " "), "invalid_request", "messages"),
        (await post_run(client, "t", "x" * 100_001), "invalid_request", "messages"),
        (await post_run(client, "t", [{"type": "text"}]), "invalid_request", "content.0.text"),
        (await post_run(client, "a b", "Hi"), "invalid_request", "threadId"),
        (
            await post_run(client, "t", "Hi", forwardedProps={"model": "x"}),
            "unknown_model",
            "model",
        ),
        (
            await client.post(f"{client.root}{RUNS}/t/resume", json=elsewhere),
            "invalid_request",
            "threadId",
        ),
        (await post_ui(client, "t", []), "invalid_request", "messages"),
        (await post_ui(client, "t", [], role="system"), "invalid_request", "messages"),
        (await post_ui(client, "t", [{"type": "file"}]), "invalid_request", "parts.0.url"),
    ]:
        assert refusal(answer) == (422, code) and field in answer.json()["message"]
    crowded = b'{"state":[' + b"0," * 2_200_000 + b"0]}"
    assert refusal(await client.post(client.root + RUNS, content=crowded)) == (413, "too_large")
    assert await session_ids(client) == []


async def test_an_ai_sdk_approval_is_checked_and_used_once(client, model):
    script = model.script(WRITE, "Done.")
    first = await post_ui(client, "t", [{"type": "text", "text": script.message}])
    assert first.headers["x-vercel-ai-ui-message-stream"] == "v1"
    assert first.text.endswith("data: [DONE]\n\n")
    run_id, approval_id = frames(first)[0]["messageId"], frames(first)[-2]["approvalId"]

    async def respond(**approval):
        part = {"type": "tool-file_write", "toolCallId": "c1", "state": "approval-responded"}
        message = {"id": run_id, "role": "assistant", "parts": [part | {"approval": approval}]}
        return await client.post("ui", json={"id": "t", "messages": [message]})

    assert refusal(await respond(id=approval_id)) == INVALID
    assert refusal(await respond(id=approval_id, approved="yes")) == INVALID
    assert refusal(await respond(id="req_unknown", approved=True)) == NOT_FOUND
    denied = frames(await respond(id=approval_id, approved=False))
    assert denied[0]["messageId"] == run_id
    assert {"type": "tool-output-denied", "toolCallId": "c1"} in denied
    assert refusal(await respond(id=approval_id, approved=True)) == NOT_FOUND
    assert (await client.ok("GET", "session/t/files"))["files"] == []
