"""Two services on one PostgreSQL, one data folder and one Server."""

import signal
from contextlib import ExitStack

import pytest

from tests.protocols.by_hand import frames, post_run
from tests.protocols.pictures import binary, seen, text, upload
from tests.support.model import Call, Gate, text_of
from tests.support.processes import descendants, has_ended
from tests.support.stack import BROWSER, running_stack, separate_server, tiny_project

SUMMARY = Call("query_project_data", {"source": "network_summary"})


@pytest.fixture(scope="module")
def replica(tmp_path_factory, model, postgres):
    """Starts one more replica."""
    folder = tmp_path_factory.mktemp("replicas")
    with ExitStack() as stack:
        settings = {
            "TJWATER_API_BASE_URL": stack.enter_context(
                separate_server(folder, [tiny_project(folder)])
            ),
            "AGENT_DATABASE_URL": postgres.new_database(),
            "AGENT_MODEL_VISION": "true",
        }
        yield lambda **more: stack.enter_context(running_stack(folder, model, **settings | more))


@pytest.fixture(scope="module")
def pair(replica):
    return replica(), replica()


def clients(*stacks):
    token = stacks[0].token("ann")
    return [stack.client(token=token, project="tiny") for stack in stacks]


async def test_any_replica_serves_a_run_s_stream_and_takes_its_replies(pair, model):
    script = model.script(
        Call("question", {"questions": [{"question": "Which?"}]}),
        Call("file_write", {"path": "files/note.txt", "content": "Shared."}),
        Call("locate_features", {"ids": ["J1"]}),
        "Done.",
    )
    one, two = clients(*pair)
    async with one, two, one.start(script.message, capabilities=BROWSER) as original:
        session_id = (await original.next())["session_id"]
        async with two.attach(session_id) as copy:
            path = f"question/{(await copy.until('question_request'))['request_id']}/reply"
            wrong = await two.post(path, json={"session_id": session_id, "answers": []})
            assert (wrong.status_code, wrong.json()["code"]) == (422, "invalid_request")
            busy = await two.post("stream", json={"session_id": session_id, "message": "Also"})
            assert busy.status_code == 409
            await two.ok("POST", path, session_id=session_id, answers=["This"])
            await two.permit(await copy.until("permission_request"))
            path = f"frontend-actions/{(await copy.until('frontend_action'))['action_id']}/result"
            await two.ok("POST", path, session_id=session_id, status="succeeded")
            assert await copy.rest() == await original.rest()
        assert [output["status"] for output in copy.events.outputs] == ["success"] * 3
        assert (await two.get(f"session/{session_id}/files/note.txt")).text == "Shared."


async def test_images_and_interrupts_pass_between_replicas(pair, model):
    script = model.script(Call("file_write", {"path": "files/a", "content": "x"}), "Done.")
    one, two = clients(*pair)
    async with one, two:
        two.headers["Host"] = one.base_url.netloc.decode()  # As behind one load balancer.
        url = await upload(one, "photo")
        paused = frames(await post_run(two, "photo", [binary(url=url), text(script.message)]))
        [interrupt] = paused[-1]["outcome"]["interrupts"]
        yes = {"interruptId": interrupt["id"], "status": "resolved", "payload": {"approved": True}}
        assert "result" in frames(await post_run(one, "photo", resume=[yes]))[-1]
        branch = await one.new_session(parent_session_id="photo")
        await two.ok("DELETE", "session/photo")
        await one.chat("And now?", session_id=branch)
        assert seen(script.requests[-1]) == ["red", script.message, "And now?"]
        await two.ok("DELETE", f"session/{branch}")
        assert (await one.get(url)).status_code == 404


async def test_turns_alternate_between_replicas_with_the_whole_history(pair, model):
    one, two = clients(*pair)
    async with one, two:
        session_id, said = await one.new_session(), []
        for number, client in enumerate([one, two, one, two]):
            script = model.script(f"Reply {number}.")
            await client.chat(script.message, session_id=session_id)
            said.append(script.message)
            assert [text_of(message) for message in script.requests[0]["messages"][1:]] == said
            said.append(f"Reply {number}.")


async def test_another_replica_aborts_a_run_and_deletes_a_running_session(pair, model):
    one, two = clients(*pair)
    async with one, two:
        session_id = await two.new_session()
        async with one.start(model.script(gate := Gate()).message, session_id=session_id) as stream:
            await gate.reached()
            assert await two.abort(session_id) == {"aborted": True}
            assert (await two.session(session_id))["status"] == "idle"
            assert (await stream.rest()).ending == "aborted"
        async with one.start(model.script(gate := Gate()).message, session_id=session_id) as stream:
            await gate.reached()
            await two.ok("DELETE", f"session/{session_id}")
            await gate.hung_up()


async def test_a_dead_owner_s_run_ends_and_its_session_goes_on(pair, replica, model):
    doomed = replica(AGENT_LEASE_SECONDS=6)
    one, two = clients(doomed, pair[1])
    async with one, two:
        async with one.start(model.script(SUMMARY, ["Half a ", Gate()]).message) as stream:
            session_id = (await stream.until("token"))["session_id"]
            children = descendants(doomed.process.pid)
            doomed.process.kill()
        assert all(map(has_ended, children))
        async with two.attach(session_id) as copy:
            whole = await copy.rest()
        assert (whole[: len(stream.events)], whole.ending) == (stream.events, "service_lost")

        script = model.script("Again.")
        assert (await two.chat(script.message, session_id=session_id)).ending == "done"
        assert text_of(script.requests[0]["messages"][-2]) == "Half a "


async def test_an_owner_that_was_taken_for_dead_stops_its_run_and_writes_no_more(
    pair, replica, model
):
    frozen = replica(AGENT_LEASE_SECONDS=6)
    one, two = clients(frozen, pair[1])
    gate = Gate()
    async with one, two, one.start(model.script(["Half a ", gate]).message) as stream:
        session_id = (await stream.until("token"))["session_id"]
        frozen.process.send_signal(signal.SIGSTOP)
        try:
            async with two.attach(session_id) as copy:
                await copy.rest()
        finally:
            frozen.process.send_signal(signal.SIGCONT)
        await gate.hung_up()
        assert await stream.rest() == copy.events
        assert copy.events.ending == "service_lost"
        assert (await one.chat("/summary", session_id=session_id)).ending == "done"
