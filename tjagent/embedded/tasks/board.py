"""Keeps the tasks. A change and its event are committed together, and only then announced."""

import json
import math
import sqlite3
import time
from collections.abc import Callable
from datetime import UTC, datetime
from typing import TypeVar

import attrs
import structlog
import trio

from tjagent.embedded.database import Database
from tjagent.embedded.tasks import lifecycle
from tjagent.protocol.errors import Refusal, not_found
from tjagent.protocol.server.tasks import (
    Change,
    Execution,
    NewTask,
    Task,
    TaskDetail,
    TaskEvent,
    TaskFilter,
    TaskKind,
    TaskPage,
)

MAX_QUEUED_TASKS = 1000
BATCH = 200
RETRY_SECONDS = 1

T = TypeVar("T")
Transition = Callable[[TaskDetail, datetime], TaskDetail]
log = structlog.get_logger()


def summary(task: TaskDetail) -> Task:
    return Task(**dict(task))


@attrs.define
class TaskBoard:
    _database: Database
    # Set at the next change. Take it before reading, and no change can slip by.
    changed: trio.Event = attrs.field(factory=trio.Event, init=False)

    async def create(
        self, project: str, new: NewTask, kind: TaskKind, user: str | None
    ) -> TaskDetail:
        key = new.key and f"{kind}:{new.key}"

        def insert(sql: sqlite3.Connection) -> TaskDetail:
            for task in _select(sql, "project = ? AND unique_key = ?", project, key):
                return task
            count = "SELECT count(*) FROM tasks WHERE status = 'queued' AND project = ?"
            if sql.execute(count, [project]).fetchone()[0] >= MAX_QUEUED_TASKS:
                message = f"{MAX_QUEUED_TASKS} tasks are queued already. Is a worker running?"
                raise Refusal(429, "too_many_tasks", message)
            task = lifecycle.create(new, kind, user, datetime.now(UTC))
            sql.execute(
                "INSERT INTO tasks (id, project, unique_key, status, body) VALUES (?, ?, ?, ?, ?)",
                [task.task_id, project, key, task.status, task.model_dump_json()],
            )
            _announce(sql, project, task, "created")
            return task

        return await self._write(insert)

    async def change(
        self, project: str, task_id: str, transition: Transition, change: Change | None
    ) -> tuple[TaskDetail, bool]:
        """The task afterwards, and whether it changed. With no `change` there is no event."""

        def update(sql: sqlite3.Connection) -> tuple[TaskDetail, bool]:
            before = _load(sql, project, task_id)
            after = transition(before, datetime.now(UTC))
            if after is not before:
                _save(sql, project, after, change)
            return after, after is not before

        return await self._write(update)

    async def get(self, project: str, task_id: str) -> TaskDetail:
        return await self._database.read(lambda sql: _load(sql, project, task_id))

    async def page(self, project: str, wanted: TaskFilter) -> TaskPage:
        def read(sql: sqlite3.Connection) -> TaskPage:
            rows = sql.execute(
                "SELECT number, body FROM tasks WHERE project = ? AND coalesce(status = ?, 1)"
                " AND coalesce(number < ?, 1) ORDER BY number DESC LIMIT ?",
                [project, wanted.status, wanted.cursor and int(wanted.cursor), wanted.limit + 1],
            ).fetchall()
            shown = rows[: wanted.limit]
            return TaskPage(
                tasks=[Task.model_validate_json(body) for _, body in shown],
                next_cursor=str(shown[-1][0]) if len(rows) > len(shown) else None,
                last_event_id=_last_event_id(sql, project),
            )

        return await self._database.read(read)

    async def executions(self, project: str, user: str) -> list[Execution]:
        def read(sql: sqlite3.Connection) -> list[TaskDetail]:
            running = _select(sql, "status = 'running' AND project = ?", project)
            queued = "status = 'queued' AND project = ? ORDER BY number LIMIT ?"
            held = [task for task in running if task.runs[-1].claimed_by == user]
            return held + _select(sql, queued, project, BATCH)

        return [
            Execution(task_id=t.task_id, **dict(t.runs[-1]))
            for t in await self._database.read(read)
        ]

    async def last_event_id(self, project: str) -> int:
        return await self._database.read(lambda sql: _last_event_id(sql, project))

    async def events_after(self, project: str, event_id: int) -> list[tuple[int, str]]:
        query = "SELECT id, body FROM task_events WHERE project = ? AND id > ? ORDER BY id LIMIT ?"
        return await self._database.read(
            lambda sql: sql.execute(query, [project, event_id, BATCH]).fetchall()
        )

    async def expire_leases(self) -> None:
        """Runs for ever."""

        def expire_due(sql: sqlite3.Connection) -> None:
            now = datetime.now(UTC)
            due = "SELECT project, id FROM tasks WHERE lease_end <= ?"
            for project, task_id in sql.execute(due, [now.timestamp()]).fetchall():
                _save(sql, project, lifecycle.expire(_load(sql, project, task_id), now), "expired")

        first = "SELECT min(lease_end) FROM tasks WHERE lease_end IS NOT NULL"
        while True:
            changed = self.changed
            try:
                (end,) = await self._database.read(lambda sql: sql.execute(first).fetchone())
                if (left := math.inf if end is None else end - time.time()) <= 0:
                    await self._write(expire_due)
                    continue
            except Refusal as refusal:
                log.warning("leases were not checked", cause=refusal.message)
                left = RETRY_SECONDS
            with trio.move_on_after(left):
                await changed.wait()

    async def _write(self, work: Callable[[sqlite3.Connection], T]) -> T:
        result = await self._database.write(work)
        self.changed.set()
        self.changed = trio.Event()
        return result


def _select(sql: sqlite3.Connection, condition: str, *values: object) -> list[TaskDetail]:
    rows = sql.execute(f"SELECT body FROM tasks WHERE {condition}", values)
    return [TaskDetail.model_validate_json(body) for (body,) in rows]


def _load(sql: sqlite3.Connection, project: str, task_id: str) -> TaskDetail:
    for task in _select(sql, "id = ? AND project = ?", task_id, project):
        return task
    raise not_found(f"The project has no task {task_id!r}.")


def _save(sql: sqlite3.Connection, project: str, task: TaskDetail, change: Change | None) -> None:
    end = lifecycle.lease_end(task)
    sql.execute(
        "UPDATE tasks SET status = ?, lease_end = ?, body = ? WHERE id = ?",
        [task.status, end and end.timestamp(), task.model_dump_json(), task.task_id],
    )
    if change:
        # A `complete` that leaves nothing to show is a failure, and the event must say so.
        failed = change == "completed" and task.status == "failed"
        _announce(sql, project, task, "failed" if failed else change)


def _announce(sql: sqlite3.Connection, project: str, task: TaskDetail, change: Change) -> None:
    event = TaskEvent(change=change, run_id=task.runs[-1].run_id, task=summary(task))
    body = json.dumps(event.model_dump(mode="json"))  # ASCII, which no SSE reader can split.
    sql.execute("INSERT INTO task_events (project, body) VALUES (?, ?)", [project, body])


def _last_event_id(sql: sqlite3.Connection, project: str) -> int:
    query = "SELECT coalesce(max(id), 0) FROM task_events WHERE project = ?"
    return int(sql.execute(query, [project]).fetchone()[0])
