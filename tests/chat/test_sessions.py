"""Sessions: listed, renamed, branched, compacted and deleted."""

from tests.support.model import SUMMARY, Call, Gate, Spend, text_of


def said(request):
    return [text_of(message) for message in request["messages"][1:]]


async def test_sessions_are_listed_newest_first_in_pages(client):
    made = [await client.new_session(title=f"第{number}\x00") for number in range(5)]
    await client.chat("/help", session_id=made[1])
    listed, query = [], "limit=2"
    while query:
        page = await client.ok("GET", f"sessions?{query}")
        listed += page["sessions"]
        query = page["next_cursor"] and f"limit=2&cursor={page['next_cursor']}"
    assert [entry["session_id"] for entry in listed] == [made[i] for i in (1, 4, 3, 2, 0)]
    assert listed[0]["title"] == "第1\x00"
    assert (await client.get("sessions?cursor=nonsense")).status_code == 422


async def test_the_first_message_names_a_session_and_a_rename_lasts(client, model):
    events = await client.chat(
        model.script("Yes.", text="Why is\nthe pressure " + "so " * 40).message
    )
    [title] = events.of("session_title")
    assert title["title"].startswith("Why is the pressure so") and len(title["title"]) <= 60

    await client.ok("PATCH", f"session/{events.session_id}", title="Low pressure")
    assert (await client.chat("/help", session_id=events.session_id)).of("session_title") == []
    assert (await client.session(events.session_id))["title"] == "Low pressure"


async def test_a_branch_has_the_finished_runs_and_then_goes_its_own_way(client, model):
    todo = Call("todowrite", {"todos": [{"content": "Look"}]})
    first, gate = model.script(todo, "First."), Gate()
    parent = (await client.chat(first.message)).session_id
    async with client.start(model.script([gate, "Second."]).message, session_id=parent) as stream:
        await gate.reached()
        branch = await client.new_session(parent_session_id=parent)
        gate.open()
        await stream.rest()
    await client.ok("DELETE", f"session/{parent}")

    script = model.script("Branched.")
    assert (await client.chat(script.message, session_id=branch)).ending == "done"
    asked, _, result, answer, now = said(script.requests[0])
    assert (asked, answer, now) == (first.message, "First.", script.message)
    assert result == first.requests[1]["messages"][-1]["content"]
    stored = await client.session(branch)
    assert (stored["parent_session_id"], stored["todos"][0]["content"]) == (parent, "Look")


async def test_deleting_a_session_stops_its_run_and_removes_its_files(client, stack, model):
    def folders():
        return set((stack.folder / ".agent-workspaces").glob("conversation-*"))

    before, gate = folders(), Gate()
    async with client.start(model.script([gate]).message) as stream:
        await gate.reached()
        session_id = (await stream.next())["session_id"]
        assert len(folders() - before) == 1
        await client.ok("DELETE", f"session/{session_id}")
        assert (await stream.rest()).ending == "aborted"
    assert folders() == before
    assert (await client.get(f"session/{session_id}")).status_code == 404


async def test_a_long_conversation_is_compacted_and_the_summary_outlives_opencodes_copy(
    client, model
):
    old = model.script(["Long ago.", Spend(31_000)])
    session_id = (await client.chat(old.message)).session_id
    recent = model.script("Lately.")
    events = await client.chat(recent.message, session_id=session_id)
    assert (events.text, events.of("compacted")[0]["summary"]) == ("Lately.", SUMMARY)

    branch = await client.new_session(parent_session_id=session_id)
    script = model.script("Now.")
    await client.chat(script.message, session_id=branch)
    history = " ".join(said(script.requests[0]))
    assert SUMMARY in history and "Lately." in history and "Long ago." not in history
    assert len((await client.session(session_id))["messages"]) == 4
