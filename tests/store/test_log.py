"""The event log, on both databases."""

import attrs
import pytest
import sqlalchemy as sa
import trio

from tjagent.protocol import events as ev
from tjagent.protocol.errors import Refusal
from tjagent.protocol.notes import Skill
from tjagent.store import open_store
from tjagent.store.journal import TAIL_EVENTS, RunLost
from tjagent.store.notes import Notes
from tjagent.store.sessions import Owner

ANN = Owner("server", "ann", "town")
AWKWARD = "水😀\x00\u2028'; --"
STOP = ev.Error(code="aborted", message="Stopped.")


def opening(text="Hello"):
    return [ev.RunStarted(message=[ev.TextPart(text=text)], model=None)]


async def begun(store, text="Hello"):
    session = await store.sessions.create(ANN)
    return session, await store.log.begin(session, opening(text))


async def everything(reader):
    read = []
    while batch := await reader.next():
        read += batch
    return read


async def test_any_text_is_stored_unchanged(store):
    session, journal = await begun(store, AWKWARD)
    journal.emit(ev.SessionTitle(title=AWKWARD))
    journal.emit(ev.Token(content=AWKWARD))
    await journal.close(STOP)
    notes = Notes(store.database, ANN, [])
    await notes.remember("user", AWKWARD)
    await notes.save_skill(skill := Skill("one", AWKWARD, AWKWARD, {"a.py": AWKWARD}))

    stored = await store.sessions.conversation(ANN, session.session_id)
    assert [message.content for message in stored.messages] == [AWKWARD, AWKWARD]
    assert stored.session.title == AWKWARD
    assert [memory.content for memory in await notes.memories()] == [AWKWARD]
    assert await notes.skills() == [skill]


async def test_a_session_is_found_only_by_its_owner(store):
    session = await store.sessions.get_or_create(ANN, "chosen")
    for change in ({"realm": "local"}, {"user_id": "bob"}, {"project_id": "city"}):
        other = attrs.evolve(ANN, **change)
        with pytest.raises(Refusal, match="no such session"):
            await store.sessions.get(other, "chosen")
        assert (await store.sessions.get_or_create(other, "chosen")).serial != session.serial
    assert await store.sessions.page(ANN, None, 10) == [session]


async def test_of_runs_begun_at_once_by_two_replicas_one_is_opened(store, database_url, tmp_path):
    session, outcomes = await store.sessions.create(ANN), []

    async def begin(log):
        try:
            await log.begin(session, opening())
            outcomes.append("opened")
        except Refusal as refusal:
            outcomes.append(refusal.code)

    async with open_store(database_url, tmp_path, "second") as second:
        async with trio.open_nursery() as nursery:
            for log in [store.log, second.log if database_url else store.log] * 5:
                nursery.start_soon(begin, log)
    assert sorted(outcomes) == ["opened"] + ["session_busy"] * 9


async def test_a_reader_far_behind_the_run_gets_each_event_once(store):
    session, journal = await begun(store)
    reader = store.log.follow_from_start(session, journal)
    for number in range(TAIL_EVENTS * 5):
        journal.emit(ev.TodoUpdate(todos=[ev.Todo(content=str(number))]))
    await journal.flush()
    assert len(journal.tail.events) == TAIL_EVENTS
    await journal.close(STOP)
    assert [event.id for event in await everything(reader)] == list(range(1, TAIL_EVENTS * 5 + 3))


async def test_one_failing_change_does_not_fail_those_committed_with_it(store):
    failures = []

    async def fail():
        try:
            await store.database.write(lambda db: db.execute(sa.text("DELETE FROM sessions")) / 0)
        except TypeError as error:
            failures.append(error)

    async with trio.open_nursery() as nursery:
        for _ in range(5):
            nursery.start_soon(store.sessions.create, ANN)
            nursery.start_soon(fail)
    assert (len(failures), len(await store.sessions.page(ANN, None, 10))) == (5, 5)


async def test_a_recovered_run_leaves_nothing_open_and_its_old_owner_cannot_write(
    store, database_url, tmp_path
):
    session, journal = await begun(store)
    journal.emit(ev.ToolCall(call_id="c", tool="question", params={}))
    journal.emit(ev.QuestionRequest(request_id="r", call_id="c", questions=[]))
    await journal.flush()
    assert await store.log.recover() == 0  # It is still being written.

    async with open_store(database_url, tmp_path, "second") as second:
        assert [await second.log.recover(), await second.log.recover()] == [1, 0]
        await second.log.begin(session, opening("Next"))
    journal.emit(ev.Token(content="Too late."))
    with pytest.raises(RunLost):
        await journal.close(STOP)

    reader = await store.log.follow(session, 0)
    assert [event.kind for event in await reader.next()] == [
        "run_started", "tool_call", "question_request", "request_resolved", "tool_result", "error",
        "run_started",
    ]  # fmt: skip


async def test_a_run_is_left_alone_while_its_replica_s_lease_lasts(postgres, tmp_path):
    url = postgres.new_database()
    async with open_store(url, tmp_path, "one") as one, open_store(url, tmp_path, "two") as two:
        await one.leases.renew("one", "http://one", 600)
        _, journal = await begun(one)
        assert await two.log.recover() == 0
        assert await one.log.open_run_ids() == {journal.run_id}
        await one.leases.renew("one", "http://one", -1)
        assert await two.log.recover() == 1
        assert await one.log.open_run_ids() == set()


async def test_events_wait_for_a_database_that_is_restarted(postgres, tmp_path):
    async with open_store(postgres.new_database(), tmp_path, "one") as store:
        session, journal = await begun(store)
        reader = store.log.follow_from_start(session, journal)
        postgres.stop()
        try:
            assert not await store.is_usable()
            journal.emit(ev.Token(content="Kept."))
            async with trio.open_nursery() as nursery:
                nursery.start_soon(journal.close, STOP)
                await trio.to_thread.run_sync(postgres.start)
        finally:
            if not await store.is_usable():
                postgres.start()
        assert [e.kind for e in await everything(reader)] == ["run_started", "token", "error"]


async def test_a_branch_copies_finished_runs_and_outlives_its_parent(store):
    parent, journal = await begun(store, "First")
    await journal.close(STOP)
    unfinished = await store.log.begin(parent, opening("Second"))
    branch = await store.sessions.create(ANN, parent_id=parent.session_id)
    with pytest.raises(Refusal, match="under way"):
        await store.sessions.delete(ANN, parent.session_id)
    await unfinished.close(STOP)
    await store.sessions.delete(ANN, parent.session_id)

    assert [message.content for message in await store.sessions.messages(branch)] == ["First", ""]
    assert (await store.log.begin(branch, opening())).previous_run_id == journal.run_id
