"""What must hold after the faults."""

import itertools
import json

import trio

from tests.production.soak.load import COMMAND_MARK, Broken, until, within_patience


async def serves_again(load):
    """Each service takes a turn to its end."""
    for seat in load.rig.seats:
        session_id = await load.new_session()
        async with within_patience("the service did not recover"):
            while await load.converse(session_id, "[probe]", seat) != "done":  # noqa: ASYNC110
                await trio.sleep(0.2)


async def no_orphans(rig):
    try:
        await until(lambda: not rig.orphans(), "processes outlived their service")
    except Broken as broken:
        raise Broken(f"{broken}: {rig.orphans()}") from None


def no_commands(rig):
    if left := rig.processes(COMMAND_MARK):
        raise Broken(f"commands outlived their runs: {left}")


async def check_session(load, session_id, *, delete=False):
    """Its log is just what the client saw, each run has one end, and it takes a new message."""
    seen = load.seen[session_id]
    async with load.client() as client:
        async with client.attach(session_id, after=0) as stream:
            stored = await stream.rest()
        if stored != list(seen.values()):
            raise Broken(f"session {session_id} holds {stored}, but its client saw {seen}")
        for run_id, events in itertools.groupby(stored, lambda event: event["run_id"]):
            kinds = [event.event for event in events]
            if (
                kinds[0] != "run_started"
                or [k for k in kinds if k in ("done", "error")] != kinds[-1:]
            ):
                raise Broken(f"{run_id} has not one start and one end: {kinds}")
        detail = await client.session(session_id)
        asked = sum(message["role"] == "user" for message in detail["messages"])
        if (detail["status"], detail["pending"], asked) != (
            "idle",
            [],
            len(stored.of("run_started")),
        ):
            raise Broken(f"session {session_id} does not match its events: {detail}")
        if delete:
            await client.ok("DELETE", f"session/{session_id}")
            del load.seen[session_id]
        elif (
            stored.of("error")
            and (ending := (await client.chat("[probe]", session_id=session_id)).ending) != "done"
        ):
            raise Broken(f"session {session_id} does not go on: {ending}")


def log_is_clean(rig):
    """Each line is JSON, and no fault came out as an error that nobody expected."""
    for line in (rig.folder / "service.log").read_text().splitlines():
        if not line.startswith("{") or json.loads(line)["level"] == "error":
            raise Broken(f"the log holds: {line}")
