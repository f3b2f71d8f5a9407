"""Each of the four real clients, against the real service."""

import pytest
import trio

from tests.protocols.pictures import binary, encoded, image, picture, seen, text, upload
from tests.protocols.stock import AG_UI, AI_SDK
from tests.support.model import Call, Fail, Gate, Think, Trickle
from tests.support.stack import BROWSER

every_client = pytest.mark.parametrize("name", AG_UI + AI_SDK)
YES, NO = {"approved": True}, {"approved": False, "reason": "Not today."}
TODOS = {"todos": [{"content": "Look", "status": "pending"}]}
AWKWARD = "💧 水压 \u0085 \u2028 \x00 end"


def write(name):
    return Call("file_write", {"path": f"files/{name}", "content": "x"})


async def files_of(client, stock):
    listed = await client.ok("GET", f"session/{stock.session_id}/files")
    return sorted(file["path"] for file in listed["files"])


@every_client
async def test_plain_turns_keep_every_character_and_the_history(name, node, client, model):
    stock = await node.client(name, client)
    first = model.script([Think("Hm."), "Two ", Trickle(AWKWARD)])
    assert await stock.ask(first.message) == [("reasoning", "Hm."), f"Two {AWKWARD}"]
    assert (stock.ending, stock.worker_output["answer"]) == ("done", f"Two {AWKWARD}")

    second = model.script("Again.", text=AWKWARD)
    assert await stock.ask(second.message) == ["Again."]
    assert seen(second.requests[0]) == [first.message, second.message]
    stored = (await client.session(stock.session_id))["messages"]
    assert [m["content"] for m in stored][1:3] == [f"Two {AWKWARD}", second.message]


@every_client
async def test_text_tools_and_more_text_keep_their_order(name, node, client, model):
    stock = await node.client(name, client)
    script = model.script(
        ["Before.", Call("todowrite", TODOS)], ["Between.", Call("todoread", {"no": 1})], "After."
    )
    assert await stock.ask(script.message) == [
        "Before.", ("todowrite", "success"), "Between.", ("todoread", "failure"), "After.",
    ]  # fmt: skip
    assert stock.asides("todo_update") == [TODOS]
    assert "failed" in [step["status"] for step in stock.asides("progress")]


@every_client
async def test_an_approval_ends_the_response_but_not_the_run(name, node, client, model):
    stock = await node.client(name, client)
    script = model.script(["First.", write("a")], ["Second.", write("b")], "Done.")
    assert await stock.ask(script.message) == ["First.", ("file_write", None)]
    [approval] = stock.approvals
    assert (approval["tool"], approval["detail_format"]) == ("file_write", "diff")
    waiting = await client.session(stock.session_id)
    assert (waiting["status"], stock.ending) == ("running", "waiting")

    await stock.approve(YES)
    await stock.settled()
    await stock.approve(NO)
    assert await stock.settled() == [
        "First.", ("file_write", "success"), "Second.", ("file_write", "failure"), "Done.",
    ]  # fmt: skip
    assert "Not today." in script.results()[1]["summary"]
    assert await files_of(client, stock) == ["a"]
    stored = (await client.session(stock.session_id))["messages"]
    assert {message["metadata"]["run_id"] for message in stored} == {waiting["active_run_id"]}


@every_client
async def test_parallel_calls_are_each_asked_once(name, node, client, model):
    stock = await node.client(name, client)
    script = model.script([write("a"), Call("todoread"), write("b")], "Done.")
    reply, asked = await stock.ask(script.message), []
    while stock.ending == "waiting":  # The second request may come too late for the first response.
        asked += [approval["request_id"] for approval in stock.approvals]
        await stock.approve(*[YES for _ in stock.approvals])
        reply = await stock.settled()
    tools = ["file_write", "todoread", "file_write"]
    assert reply == [*((tool, "success") for tool in tools), "Done."]
    assert len(asked) == len(set(asked)) == 2


@every_client
async def test_questions_are_answered_or_declined(name, node, client, model):
    stock = await node.client(name, client)
    question = Call("question", {"questions": [{"question": "Which?", "options": ["P1", "P2"]}]})
    script = model.script(question, Call("question", {"questions": [{"question": "Why?"}]}), "Ok.")
    assert await stock.ask(script.message) == [("question", None)]
    assert stock.action == ("question", question.arguments)
    await stock.answer(["P2"])
    await stock.settled()
    await stock.answer(None)
    assert await stock.settled() == [("question", "success"), ("question", "failure"), "Ok."]
    answered, declined = script.results()
    assert (answered["result"], declined["error"]) == ({"answers": ["P2"]}, "question_rejected")


@every_client
async def test_a_frontend_action_is_the_clients_own_tool_call(name, node, client, model):
    stock = await node.client(name, client, capabilities=BROWSER)
    series = {"title": "T", "x": [1], "series": [{"name": "s", "values": [2]}]}
    script = model.script(
        Call("locate_features", {"ids": ["J1", "J2"]}), Call("show_chart", series), "Shown."
    )
    await stock.ask(script.message)
    assert stock.action == ("locate_features", {"ids": ["J1", "J2"]})
    await stock.confirm({"missing_ids": ["J2"]})
    await stock.settled()
    assert stock.action == (
        "show_chart",
        series | {"chart_type": "line"},
    )  # As the registry has it.
    await stock.confirm(error="No canvas.")
    assert (await stock.settled())[-1] == "Shown."
    located, drawn = script.results()
    assert located["result"] == {"missing_ids": ["J2"]}
    assert drawn["error"] == "action_failed" and "No canvas." in drawn["summary"]


@every_client
async def test_a_dropped_client_reconnects_and_doubles_nothing(name, node, client, model):
    stock, gate = await node.client(name, client), Gate()
    deltas = [f"{number} " for number in range(100)]
    script = model.script(
        [Think("Hm."), "Before.", Call("todoread")], [*deltas[:30], gate, *deltas[30:]]
    )
    await stock.send(script.message)
    await stock.sees("28 29")
    await stock.drop()
    newcomer = await node.client(name, client, stock.session_id)
    await newcomer.reconnect()
    await newcomer.sees("Before.")
    await stock.reconnect()
    await stock.do("connected")
    gate.open()
    whole = [("reasoning", "Hm."), "Before.", ("todoread", "success"), "".join(deltas)]
    assert await stock.settled() == await newcomer.settled() == whole
    assert stock.ending == newcomer.ending == "done" and len(script.requests) == 2


@every_client
async def test_a_client_that_joins_later_sees_the_approval(name, node, client, model):
    script = model.script(write("a"), "Done.")
    async with client.start(script.message) as stream:
        request = await stream.until("permission_request")
    stock = await node.client(name, client, request["session_id"])
    await stock.reconnect()
    await stock.settled()
    assert [approval["request_id"] for approval in stock.approvals] == [request["request_id"]]
    await stock.approve(YES)
    assert await stock.settled() == [("file_write", "success"), "Done."]


@every_client
async def test_an_abort_ends_the_response_and_frees_the_thread(name, node, client, model):
    stock, gate = await node.client(name, client), Gate()
    await stock.send(model.script(["Half", gate]).message)
    await stock.sees("Half")
    assert await client.abort(stock.session_id) == {"aborted": True}
    assert (await stock.settled(), stock.ending) == (["Half"], "aborted")
    await gate.hung_up()
    assert await stock.ask(model.script("Next.").message) == ["Next."]


@every_client
async def test_a_failure_is_the_clients_error(name, node, client, model):
    stock = await node.client(name, client)
    await stock.send(model.script(Fail(400, "No such luck")).message)
    await stock.settled("No such luck" if name in AI_SDK else None)
    assert stock.ending == "model_error"


@pytest.mark.parametrize("name", AG_UI)
async def test_failure_abort_and_completion_race_to_one_end(name, node, client, model):
    for last_step, pause in [("Done.", 0), ("Done.", 0.1), (Fail(400), 0.02), (Fail(400), 0.1)]:
        stock, gate = await node.client(name, client), Gate()
        await stock.send(model.script(["Half", gate, Call("todoread")], last_step).message)
        await gate.reached()
        gate.open()
        await trio.sleep(pause)  # Only to vary the winner: any of them passes.
        await client.abort(stock.session_id)
        await stock.settled()
        stored = (await client.session(stock.session_id))["messages"][-1]["metadata"]
        assert stock.ending == stored.get("error", {"code": "done"})["code"]


@pytest.mark.parametrize("name", AG_UI)
async def test_an_interrupt_whose_run_is_over_can_only_be_cancelled(name, node, client, model):
    stock = await node.client(name, client)
    await stock.ask(model.script(write("a")).message)
    stale = [{"interruptId": stock.interrupts[0]["id"], "status": "cancelled"}]
    await client.abort(stock.session_id)
    await stock.approve(YES)
    await stock.settled("404")
    await stock.run(resume=stale)
    assert (await stock.settled(), stock.ending) == ([("file_write", "failure")], "aborted")
    # After RUN_ERROR, a client still insists on answering its interrupts.
    assert await stock.ask(model.script("Next.").message, resume=stale) == ["Next."]
    assert await files_of(client, stock) == []


@pytest.mark.parametrize("name", AG_UI)
@pytest.mark.parametrize("route", [None, "resume"])
async def test_a_picture_reaches_the_model_in_every_form(name, route, node, client, model):
    stock = await node.client(name, client)
    url, data = await upload(client, stock.session_id, "red"), encoded(picture("blue"))
    script = model.script("Seen.")
    content = [binary(url=url), text(script.message), binary(data=data)]
    assert await stock.ask(content, route=route) == ["Seen."]
    await stock.ask([image("data", data), text("And these?"), image("url", url)], route=route)
    first, second = ["red", script.message, "blue"], ["blue", "And these?", "red"]
    assert [seen(request) for request in script.requests] == [first, first + second]

    reloaded = await node.client(name, client, stock.session_id)
    await reloaded.reconnect()
    assert await reloaded.settled() == ["Seen."]
    assert [message["role"] for message in reloaded.messages] == ["user", "assistant"] * 2
    first = reloaded.messages[0]["content"][0]
    fresh = first["url"] if name == "ag-ui-0" else first["source"]["value"]
    assert (await client.get(fresh)).content == picture("red")


@pytest.mark.parametrize("name", AI_SDK)
async def test_file_parts_reach_the_model(name, node, client, model):
    stock = await node.client(name, client)
    urls = [
        await upload(client, stock.session_id),
        f"data:image/png;base64,{encoded(picture('blue'))}",
    ]
    script = model.script("Seen.")
    files = [{"type": "file", "mediaType": "image/png", "url": url} for url in urls]
    assert await stock.ask([*files, text(script.message)]) == ["Seen."]
    await stock.ask("And now?")
    assert seen(script.requests[1]) == ["red", "blue", script.message, "And now?"]


@pytest.mark.parametrize("name", AI_SDK)
async def test_resuming_a_new_or_idle_chat_is_harmless(name, node, client, model):
    stock = await node.client(name, client)
    await stock.reconnect()
    assert await stock.settled() == []
    await stock.ask(model.script("Hello.").message)
    await stock.reconnect()
    assert await stock.settled() == ["Hello."]
