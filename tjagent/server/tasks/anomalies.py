"""Raises one task for each anomaly in SCADA data that arrives after the watch began."""

from datetime import UTC, datetime, timedelta

import attrs
import sqlalchemy as sa
import trio

from tjagent.analyses.detect_anomalies.contract import (
    DETECT_ANOMALIES,
    AnomalyEvent,
    AnomalyRequest,
)
from tjagent.analyses.scada_devices.contract import SCADA_DEVICES, DevicesRequest
from tjagent.protocol.base import Language, Wire
from tjagent.protocol.server.scada import KIND_NAMES
from tjagent.protocol.server.tasks import EventContext, NewTask
from tjagent.runtime.periodic import repeat
from tjagent.server.database import Database
from tjagent.server.schema import scada_seen
from tjagent.server.served_project import Project
from tjagent.server.tasks.board import TaskBoard

POLL_SECONDS = 2
RETRY_SECONDS = 60
LEAST_REST_SECONDS = 30  # Between looks at readings that stream in.
# Rows may come a few at a time, and an event shows only over several: look back beyond them.
OVERLAP = timedelta(days=1)
LONGEST_WINDOW = timedelta(days=364)
# A loss of water that is not mended shows again each night, and is still the one event.
SAME_LOSS_WITHIN = timedelta(hours=36)
# A burst may hide in the day's peak for a while. After longer, it is taken for a new one.
SAME_BURST_WITHIN = timedelta(hours=6)

_WORDS = {
    "en": (
        "{kind} at {devices}, {start}",
        "Investigate this anomaly. If water is being lost, locate the burst, and report the area "
        "to search, the valves to shut and who would lose supply. If a sensor is at fault, report "
        "which, and why you think so.",
    ),
    "zh": (
        "{devices} {kind}，{start}",
        "排查此异常。如为漏损或爆管，请定位，并报告排查范围、需关闭的阀门及停水用户；"
        "如为仪表故障，请说明是哪台仪表及判断依据。",
    ),
}


class Seen(Wire):
    """How far a project's data has been examined, and the recent events that have a task."""

    since: datetime  # What was there before the watch began raises nothing.
    until: datetime
    events: list[AnomalyEvent] = []


@attrs.frozen
class AnomalyWatch:
    _database: Database
    _board: TaskBoard
    _project: Project
    _language: Language

    async def run(self) -> None:
        """Runs for ever. A file that is still being written is left until it has settled."""
        examined = previous = edition = None
        rested_at = 0.0

        async def examine_if_changed() -> None:
            nonlocal examined, previous, edition, rested_at
            stamp, began = (await self._project.files()).stamp, trio.current_time()
            newest = await trio.to_thread.run_sync(self._project.ledger.edition)
            has_more = newest != edition and began >= rested_at
            if (stamp != examined or has_more) and previous in (None, stamp):
                await self.examine()
                examined, edition, now = stamp, newest, trio.current_time()
                rested_at = now + max(LEAST_REST_SECONDS, 10 * (now - began))
            previous = stamp

        await repeat(
            examine_if_changed,
            pause=POLL_SECONDS,
            pause_after_failure=RETRY_SECONDS,
            failure="SCADA not examined",
            project=self._project.id,
        )

    async def examine(self) -> None:
        data = await self._project.ask(SCADA_DEVICES, DevicesRequest())
        if data.end is None:
            return
        end, seen = _time(data.end), await self._load()
        # A watch that began in the future would never speak. No time zone is a day ahead.
        if seen is None or seen.since.replace(tzinfo=UTC) > datetime.now(UTC) + OVERLAP:
            await self._save(Seen(since=end, until=end))
            return
        if end <= seen.since:
            return
        start = max(min(seen.until, end) - OVERLAP, end - LONGEST_WINDOW)
        window = AnomalyRequest(start=str(start), end=str(end), language=self._language)
        found = await self._project.ask(DETECT_ANOMALIES, window)
        known = [e for e in seen.events if _time(e.end) >= start - SAME_LOSS_WITHIN]
        for event in sorted(found.events, key=lambda event: event.start):
            if _time(event.end) <= seen.since:
                continue
            at = next((i for i, earlier in enumerate(known) if _goes_on(earlier, event)), None)
            if at is None:
                await self._board.create(self._project.id, self._task(event), "anomaly", None)
                known.append(event)
            else:
                known[at] = known[at].model_copy(update={"end": max(known[at].end, event.end)})
        await self._save(Seen(since=seen.since, until=end, events=known))

    def _task(self, event: AnomalyEvent) -> NewTask:
        title, instruction = _WORDS[self._language]
        kind = KIND_NAMES[event.kind][self._language == "zh"]
        where = event.zone or ", ".join(event.device_ids[:3])[:120]
        return NewTask(
            title=title.format(kind=kind, devices=where, start=event.start[:16]),
            instruction=instruction,
            language=self._language,
            context=EventContext(
                kind=event.kind,
                start=_time(event.start),
                end=_time(event.end),
                device_ids=event.device_ids[:1000],
                reason=event.reason[:2000],
            ),
            # Should the Server die before it has saved what it saw, this task is not raised twice.
            key=f"{event.kind} {event.start} {min(event.device_ids, default='')}"[:128],
        )

    async def _load(self) -> Seen | None:
        query = sa.select(scada_seen.c.body).filter_by(project=self._project.id)
        body = await self._database.read(lambda sql: sql.scalar(query))
        return Seen.model_validate_json(body) if body else None

    async def _save(self, seen: Seen) -> None:
        def replace(sql: sa.Connection) -> None:
            project = self._project.id
            sql.execute(scada_seen.delete().filter_by(project=project))
            sql.execute(scada_seen.insert().values(project=project, body=seen.model_dump_json()))

        await self._database.write(replace)


def _goes_on(earlier: AnomalyEvent, event: AnomalyEvent) -> bool:
    """An event's kind may change as rows come: a frozen sensor first just contradicts the rest."""
    if earlier.severity != event.severity or set(earlier.device_ids).isdisjoint(event.device_ids):
        return False
    slack = timedelta()
    if event.severity == "critical":
        slack = SAME_BURST_WITHIN if event.kind == "burst" else SAME_LOSS_WITHIN
    elif earlier.kind != event.kind and earlier.device_ids[0] != event.device_ids[0]:
        return False
    return (
        _time(event.start) <= _time(earlier.end) + slack
        and _time(earlier.start) <= _time(event.end) + slack
    )


def _time(text: str) -> datetime:
    return datetime.fromisoformat(text).replace(tzinfo=None)
