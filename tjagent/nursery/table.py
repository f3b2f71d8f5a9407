"""The live runs of this process. They belong to the service's nursery, never to a request's."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress

import trio

from tjagent.nursery.direct import DirectDriver
from tjagent.nursery.forwarding import forward, owner_unreachable
from tjagent.nursery.orders import Abort, Order, Renew, Resolve
from tjagent.nursery.parts import Ask, Caller, Parts, User
from tjagent.nursery.pump import ModelDriver
from tjagent.nursery.run import SHUTDOWN, Driver, Run
from tjagent.nursery.waiters import not_waited_for
from tjagent.protocol import events as ev
from tjagent.protocol.errors import Refusal, invalid
from tjagent.store.journal import RunLost
from tjagent.store.log import Reader
from tjagent.store.sessions import Session
from tjagent.tools.commands import as_command

TITLE_CHARS = 60
STORE_PATIENCE_SECONDS = 15


class Runs:
    def __init__(self, parts: Parts, nursery: trio.Nursery) -> None:
        self.parts = parts
        self._nursery = nursery
        self._live: dict[str, Run] = {}
        self._per_user = Counter[tuple[str, str]]()
        self.draining = False

    def __len__(self) -> int:
        return len(self._live)

    def __iter__(self) -> Iterator[Run]:
        return iter(self._live.values())

    def check(self, caller: Caller, ask: Ask) -> str | None:
        """The model that would answer, or None for a direct command. Raises Refusal."""
        if self.draining:
            raise Refusal(503, SHUTDOWN.code, SHUTDOWN.message)
        limit = self.parts.settings.agent_max_runs_per_user
        if self._per_user[caller.owner.user] >= limit:
            raise Refusal(429, "too_many_runs", f"You already have {limit} runs under way.")
        runtime = self.parts.runtime
        model = ask.model or runtime.setup.default_model
        if model not in runtime.models:
            known = ", ".join(runtime.models)
            raise invalid(f"model: {model[:100]!r} is not one of {known}", "unknown_model")
        return None if as_command(ask.text) else model

    async def start(self, caller: Caller, session: Session, ask: Ask) -> Reader:
        """Begin a run, and follow it. Raises Refusal."""
        model = self.check(caller, ask)
        opening: list[ev.Event] = [ev.RunStarted(message=list(ask.message), model=model)]
        if session.title is None and (title := _title(ask.text)):
            opening.append(ev.SessionTitle(title=title))
        self._per_user[caller.owner.user] += 1
        try:
            # Storing is shielded, and no checkpoint follows it: a run that is stored is started.
            journal = await self.parts.store.log.begin(session, opening)
        except BaseException:
            self._release(caller)
            raise
        run = self._live[journal.run_id] = Run(self.parts, caller, session, ask, journal)
        typed = as_command(ask.text)
        driver = DirectDriver(run, typed) if typed else ModelDriver(run, str(model))
        self._nursery.start_soon(self._live_out, run, driver, name=journal.run_id)
        return self.parts.store.log.follow_from_start(session, journal)

    async def deliver(self, caller: Caller, session: Session, order: Order) -> bool:
        """The one way in to a live run, on any replica. Returns once the effect is stored.

        False means that an abort found nothing to stop. Raises Refusal.
        """
        store = self.parts.store
        if run := self._live.get(session.open_run_id or ""):
            return await _obey(run, caller, order)
        if (owner := session.open_run_replica) not in (None, store.log.replica):
            url = await store.leases.url_of(str(owner))
            if url in (None, self.parts.replica_url):  # Or we would forward it to ourselves.
                raise owner_unreachable()
            return await forward(str(url), caller, session.session_id, order)
        match order:
            case Resolve():
                raise not_waited_for()
            case Renew():
                raise Refusal(409, "run_not_active", "The session has no run under way.")
        return False

    async def drain(self, seconds: float) -> None:
        """Take no new run, give the live ones that long, then stop them."""
        self.draining = True
        with trio.move_on_after(seconds):
            await self._all_ended()
        for run in self._live.values():
            run.stop(SHUTDOWN.code, SHUTDOWN.message)
        with trio.move_on_after(STORE_PATIENCE_SECONDS):
            await self._all_ended()

    async def _all_ended(self) -> None:
        while self._live:
            await next(iter(self._live.values())).ended.wait()

    async def _live_out(self, run: Run, driver: Driver) -> None:
        try:
            await run.live(driver)
        finally:
            del self._live[run.journal.run_id]
            self._release(run.caller)

    def _release(self, caller: Caller) -> None:
        self._per_user -= Counter([caller.owner.user])


async def _obey(run: Run, caller: Caller, order: Order) -> bool:
    was_working = run.ending is None
    with trio.move_on_after(STORE_PATIENCE_SECONDS), suppress(RunLost):
        match order:
            case Abort():
                run.stop("aborted", run.say("The run was stopped.", "运行已停止。"))
                await run.ended.wait()
            case Resolve(key, reply):
                run.resolve(key, reply)
                await run.journal.flush()
            case Renew() if run.ask.work_order and isinstance(caller, User):
                await run.ask.work_order.renew(run, caller.credential)
                await run.journal.flush()
            case Renew():
                raise invalid("request_id: needed, unless the session is a work order's")
        return was_working
    raise Refusal(503, "store_unavailable", "It was done, but the store has not recorded it yet.")


def _title(text: str) -> str:
    """The message's own first words: a model call for this would double a small model's wait."""
    words = " ".join("".join(c if c.isprintable() else " " for c in text[:1000]).split())
    return words if len(words) <= TITLE_CHARS else words[: TITLE_CHARS - 1].rstrip() + "…"
