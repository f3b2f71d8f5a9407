"""A project's stored analyses: one SQLite file, which the service and its workers both open."""

import contextlib
import json
import secrets
import sqlite3
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import attrs
from pydantic import BaseModel

from tjagent.protocol.base import Json
from tjagent.protocol.errors import Refusal, not_found
from tjagent.protocol.server.results import AnalysisRun, AnalysisRuns, RunsRequest, StoredAnalysis

LATEST = "latest"
# Entry N takes the file from version N to N + 1. A released entry never changes.
MIGRATIONS = (
    """CREATE TABLE runs (
        number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, heading TEXT NOT NULL,
        model_digest TEXT NOT NULL, state TEXT NOT NULL, result TEXT NOT NULL
    )""",
)


@attrs.frozen
class Kept:
    """What an analysis returns when more than its result must be stored, such as its scenario."""

    result: BaseModel
    state: Json = attrs.Factory(dict)


@attrs.frozen
class Run:
    stored: StoredAnalysis
    state: Json
    model_digest: str  # Of the .inp file that it ran on.


@attrs.frozen
class Runs:
    """Every method blocks on the disk."""

    path: Path

    def add(
        self, kind: str, request: BaseModel, kept: Kept, *, user_id: str, model_digest: str
    ) -> Any:
        """The result, with its new `analysis_id`."""
        heading = AnalysisRun(
            analysis_id=f"an_{secrets.token_hex(5)}",
            kind=kind,
            created_at=datetime.now(UTC).isoformat(timespec="seconds"),
            user_id=user_id,
            request=request.model_dump(mode="json", exclude_unset=True),
        )
        result = kept.result.model_copy(update={"analysis_id": heading.analysis_id})
        texts = heading.model_dump_json(), model_digest, json.dumps(kept.state)
        with self._connected() as sql:
            row = heading.analysis_id, *texts, result.model_dump_json()
            sql.execute("INSERT INTO runs VALUES (NULL, ?, ?, ?, ?, ?)", row)
        return result

    def get(self, analysis_id: str) -> Run:
        """Raises Refusal."""
        which = "ORDER BY number DESC LIMIT 1" if analysis_id == LATEST else "WHERE id = :id"
        with self._connected() as sql:
            query = f"SELECT heading, result, state, model_digest FROM runs {which}"
            row = sql.execute(query, {"id": analysis_id}).fetchone()
        if row is None:
            newest = ", ".join(run.analysis_id for run in self.page(RunsRequest(limit=5)).runs)
            hint = f"The newest are: {newest}." if newest else "None has been run yet."
            raise not_found(f"There is no analysis {analysis_id!r}. {hint}")
        stored = StoredAnalysis(**json.loads(row[0]), result=json.loads(row[1]))
        return Run(stored, json.loads(row[2]), row[3])

    def page(self, request: RunsRequest) -> AnalysisRuns:
        with self._connected() as sql:
            (count,) = sql.execute("SELECT count(*) FROM runs").fetchone()
            query = "SELECT heading FROM runs ORDER BY number DESC LIMIT ? OFFSET ?"
            rows = sql.execute(query, [request.limit, request.offset]).fetchall()
        following = request.offset + request.limit
        return AnalysisRuns(
            count=count,
            runs=[AnalysisRun.model_validate_json(heading) for (heading,) in rows],
            next_offset=following if following < count else None,
        )

    @contextlib.contextmanager
    def _connected(self) -> Iterator[sqlite3.Connection]:
        try:
            with contextlib.closing(sqlite3.connect(self.path, 30, isolation_level=None)) as sql:
                if _version(sql) != len(MIGRATIONS):
                    self._migrate(sql)
                yield sql
        except sqlite3.DatabaseError as error:
            text = f"The stored analyses in {self.path.name} cannot be used: {error}."
            raise Refusal(503, "storage_failed", text) from None

    def _migrate(self, sql: sqlite3.Connection) -> None:
        with sql:
            sql.execute("BEGIN IMMEDIATE")
            if (version := _version(sql)) > len(MIGRATIONS):
                raise sqlite3.DatabaseError("a newer tjagent wrote them")
            for migration in MIGRATIONS[version:]:
                sql.execute(migration)
            sql.execute(f"PRAGMA user_version = {len(MIGRATIONS)}")


def _version(sql: sqlite3.Connection) -> int:
    return int(sql.execute("PRAGMA user_version").fetchone()[0])
