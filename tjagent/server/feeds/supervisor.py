"""One project's feeds, each a task under one nursery."""

import functools
from typing import NoReturn

import attrs
import structlog
import trio

from tjagent.protocol.errors import Refusal
from tjagent.protocol.server.feeds import FeedState
from tjagent.runtime.daemons import daemons
from tjagent.runtime.periodic import repeat
from tjagent.scada.history.lag import lags
from tjagent.server import jobs
from tjagent.server.feeds.connection import connected
from tjagent.server.served_project import Project

POLL_SECONDS = 2
FIRST_RETRY_SECONDS, LAST_RETRY_SECONDS = 0.5, 30
TROUBLE_SHOWN_SECONDS = 3600
log = structlog.get_logger()


@attrs.define
class _Link:
    is_up: bool = False
    loss: str | None = None
    trouble: str | None = None
    troubled_at: float = 0


@attrs.frozen
class Supervisor:
    """Keeps a project's history up to date for as long as `run` does.

    A feed that fails is tried again, and takes nothing else down. A source is told that its
    readings have arrived only once they are on disk, and the history ignores a repeat, so any
    of this may be cancelled or killed at any moment. A change to the project's own files ends
    the connectors, and starts those that are then declared.
    """

    _project: Project
    _links: dict[str, _Link] = attrs.Factory(dict)

    async def run(self) -> None:
        async with trio.open_nursery() as nursery:
            nursery.start_soon(self._follow_files)
            await repeat(
                self._follow_connectors,
                pause=0,
                pause_after_failure=LAST_RETRY_SECONDS,
                failure="no feed is connected",
                project=self._project.id,
            )

    async def states(self) -> list[FeedState]:
        settings = (await self._project.files()).settings
        tallies = await trio.to_thread.run_sync(self._project.ledger.tallies)
        found = {name: {"name": name, "kind": feed.kind} for name, feed in settings.feeds.items()}
        found |= {f.name: dict(f) for f in lags(tallies.values(), settings) if f.kind != "removed"}
        return [FeedState.model_validate(f | self._of_link(name)) for name, f in found.items()]

    def _of_link(self, name: str) -> dict[str, object]:
        if (link := self._links.get(name)) is None:
            return {}
        is_recent = trio.current_time() < link.troubled_at + TROUBLE_SHOWN_SECONDS
        trouble = link.loss or (link.trouble if is_recent else None)
        return {"connected": link.is_up, "trouble": trouble}

    async def _follow_files(self) -> NoReturn:
        """An export is kept even if it is overwritten before anyone has asked about it."""
        imported = None

        async def import_if_changed() -> None:
            nonlocal imported
            await trio.sleep(POLL_SECONDS)
            files = await self._project.files()
            if files.has_exports and files.stamp != imported:
                await self._project.run(jobs.import_files)
                imported = files.stamp

        await repeat(
            import_if_changed,
            pause=0,
            pause_after_failure=LAST_RETRY_SECONDS,
            failure="SCADA files not imported",
            project=self._project.id,
        )

    async def _follow_connectors(self) -> None:
        files = await self._project.files()
        self._links.clear()
        async with daemons() as nursery:
            for name in files.settings.feeds:
                nursery.start_soon(self._keep_connected, name)
            while (await self._project.files()).map_version == files.map_version:  # noqa: ASYNC110
                await trio.sleep(POLL_SECONDS)

    async def _keep_connected(self, name: str) -> NoReturn:
        link, pause = self._links.setdefault(name, _Link()), FIRST_RETRY_SECONDS

        async def follow_until_lost() -> None:
            nonlocal pause
            began = trio.current_time()
            try:
                await self._follow(name, link)
            except Refusal as refusal:
                if link.loss != refusal.english:
                    log.warning(
                        "feed lost", project=self._project.id, feed=name, cause=str(refusal)
                    )
                link.loss = refusal.english
            finally:
                link.is_up = False
            has_lasted = trio.current_time() - began > LAST_RETRY_SECONDS
            pause = FIRST_RETRY_SECONDS if has_lasted else min(2 * pause, LAST_RETRY_SECONDS)
            await trio.sleep(pause)

        await repeat(
            follow_until_lost,
            pause=0,
            pause_after_failure=LAST_RETRY_SECONDS,
            failure="feed failed",
            feed=name,
        )

    async def _follow(self, name: str, link: _Link) -> NoReturn:
        async with connected(self._project, name, is_trial=False) as connection:
            while True:
                delivery = await connection.next()
                link.is_up, link.loss, troubles = True, None, [delivery.trouble]
                if delivery.readings:
                    job = functools.partial(jobs.receive_readings, name, "", delivery.readings)
                    troubles += (await self._project.run(job)).warnings
                if any(troubles):
                    link.trouble, link.troubled_at = " ".join(troubles).strip(), trio.current_time()
