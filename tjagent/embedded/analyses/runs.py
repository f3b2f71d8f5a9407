"""A project's analysis runs, in an SQLite file that the Server writes and its workers also read."""

import datetime as dt
import json
import secrets
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import attrs
import trio
from pydantic import BaseModel

from tjagent.protocol.errors import Refusal, not_found
from tjagent.protocol.server.analyses import AnalysisResult
from tjagent.protocol.server.results import AnalysisRun, AnalysisRuns, StoredAnalysis
from tjagent.protocol.server.scenarios import Scenario

FORMAT = 1
_SCHEMA = f"""
    BEGIN IMMEDIATE;
    CREATE TABLE IF NOT EXISTS runs (
        number INTEGER PRIMARY KEY, analysis_id TEXT NOT NULL UNIQUE, kind TEXT NOT NULL,
        created_at TEXT NOT NULL, user_id TEXT NOT NULL, request TEXT NOT NULL,
        scenario TEXT, model_digest TEXT, result TEXT NOT NULL
    );
    PRAGMA user_version = {FORMAT};
    COMMIT;
"""
_HEADING = "analysis_id, kind, created_at, user_id, request"


@attrs.frozen
class Recipe:
    """How to solve a run again. Its numbers are too many to store."""

    scenario: Scenario
    model_digest: str


@attrs.frozen
class Solved:
    """What a job returns in place of its bare result, so that its run can be asked more."""

    result: AnalysisResult
    recipe: Recipe


@attrs.frozen
class Runs:
    """All but `add` block on the disk."""

    folder: Path

    async def add(
        self, kind: str, request: BaseModel, outcome: AnalysisResult | Solved, user_id: str
    ) -> Any:
        """Store the run, and return its result with its `analysis_id`."""
        return await trio.to_thread.run_sync(self._add, kind, request, outcome, user_id)

    def _add(
        self, kind: str, request: BaseModel, outcome: AnalysisResult | Solved, user_id: str
    ) -> AnalysisResult:
        recipe = outcome.recipe if isinstance(outcome, Solved) else None
        result = outcome.result if isinstance(outcome, Solved) else outcome
        result = result.model_copy(update={"analysis_id": f"an_{secrets.token_hex(6)}"})
        row = (
            result.analysis_id,
            kind,
            dt.datetime.now(dt.UTC).isoformat(timespec="seconds"),
            user_id,
            request.model_dump_json(exclude_defaults=True, exclude={"language"}),
            recipe and recipe.scenario.model_dump_json(exclude_none=True),
            recipe and recipe.model_digest,
            result.model_dump_json(),
        )
        with self._connected() as sql, sql:
            sql.execute("INSERT INTO runs VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)", row)
        return result

    def page(self, limit: int, offset: int) -> AnalysisRuns:
        with self._connected() as sql:
            (count,) = sql.execute("SELECT count(*) FROM runs").fetchone()
            newest = f"SELECT {_HEADING} FROM runs ORDER BY number DESC LIMIT ? OFFSET ?"
            runs = [AnalysisRun(**_decoded(row)) for row in sql.execute(newest, (limit, offset))]
        following = offset + limit if offset + limit < count else None
        return AnalysisRuns(count=count, runs=runs, next_offset=following)

    def get(self, analysis_id: str) -> StoredAnalysis:
        """Raises Refusal."""
        return StoredAnalysis(**_decoded(self._row(analysis_id, f"{_HEADING}, result")))

    def recipe(self, analysis_id: str) -> tuple[str, Recipe | None]:
        """The run's kind, and its recipe if it solved the model over time. Raises Refusal."""
        kind, scenario, digest = self._row(analysis_id, "kind, scenario, model_digest")
        return kind, scenario and Recipe(Scenario.model_validate_json(scenario), digest)

    def _row(self, analysis_id: str, columns: str) -> sqlite3.Row:
        with self._connected() as sql:
            found = sql.execute(f"SELECT {columns} FROM runs WHERE analysis_id = ?", [analysis_id])
            row: sqlite3.Row | None = found.fetchone()
        if row is None:
            latest = ", ".join(f"{run.analysis_id} ({run.kind})" for run in self.page(3, 0).runs)
            hint = f"The latest are: {latest}." if latest else "None has been run yet."
            raise not_found(f"There is no analysis {analysis_id!r}. {hint}")
        return row

    @contextmanager
    def _connected(self) -> Iterator[sqlite3.Connection]:
        self.folder.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(self.folder / "analyses.sqlite", timeout=30)) as sql:
            sql.row_factory = sqlite3.Row
            (version,) = sql.execute("PRAGMA user_version").fetchone()
            if version > FORMAT:
                message = "The stored analyses were written by a newer tjagent. Upgrade this one."
                raise Refusal(503, "newer_format", message)
            if version < FORMAT:
                sql.executescript(_SCHEMA)
            yield sql


def _decoded(row: sqlite3.Row) -> dict[str, Any]:
    return {
        name: json.loads(value) if name in ("request", "result") else value
        for name, value in dict(row).items()
    }
