"""Stored analyses, in either database."""

import json
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from tjagent.analyses.declaration import AnalysisResult
from tjagent.analyses.element_search.contract import SearchRequest
from tjagent.project.stored import Solved
from tjagent.protocol.errors import Refusal
from tjagent.protocol.server.results import RunsRequest
from tjagent.server.archive import Archive, absorb_files, new_analysis_id, prune
from tjagent.server.database import open_database
from tjagent.server.schema import analyses


@pytest.fixture(params=["sqlite", "postgresql"])
def database(request, tmp_path):
    on_postgres = request.param == "postgresql"
    url = request.getfixturevalue("postgres").new_database() if on_postgres else None
    with open_database(tmp_path, url) as database:
        yield database


def archive_of(database, project="town"):
    return Archive(database, project, "ann", ["network.view"])


async def add(archive, text, **state):
    analysis_id = new_analysis_id()
    result = AnalysisResult(analysis_id=analysis_id, method=text)
    solved = Solved(result.model_dump_json().encode(), json.dumps(state))
    request = SearchRequest(text=text[:20])
    await archive.add(analysis_id, "find", request, solved, model_digest="abc", from_scada=False)
    return analysis_id


def file_of_version_1(data_dir, *ids):
    path = data_dir / "projects" / "town" / "analyses.sqlite"
    path.parent.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(path)) as file, file:
        file.execute(
            """CREATE TABLE runs (
                number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, heading TEXT NOT NULL,
                model_digest TEXT NOT NULL, state TEXT NOT NULL, result TEXT NOT NULL
            )"""
        )
        file.execute("PRAGMA user_version = 1")
        for name in ids:
            heading = {"analysis_id": name, "kind": "find", "user_id": "ann", "request": {"a": 1}}
            heading["created_at"] = "2020-03-01T08:00:00+00:00"
            row = name, json.dumps(heading), "abc", '{"step": 1}', '{"method": "旧"}'
            file.execute("INSERT INTO runs VALUES (NULL, ?, ?, ?, ?, ?)", row)
    return path


async def test_analyses_are_stored_whole_and_listed_newest_first(database):
    archive = archive_of(database)
    ids = [await add(archive, text, step=step) for step, text in enumerate("一二三")]
    elsewhere = await add(archive_of(database, "city"), "四")
    page = await archive.page(RunsRequest(limit=2))
    assert ([run.analysis_id for run in page.runs], page.next_offset) == (ids[:0:-1], 2)
    run = await archive.get(ids[1])
    assert (run.stored.request, run.state, run.model_digest) == ({"text": "二"}, {"step": 1}, "abc")
    assert (run.stored.result["analysis_id"], run.stored.result["method"]) == (ids[1], "二")
    assert (await archive.get("latest")).stored.analysis_id == ids[2]
    for unknown in ("an_0", "an_\0", elsewhere):
        with pytest.raises(Refusal, match=f"The newest are: {ids[2]}"):
            await archive.get(unknown)


async def test_a_file_of_version_1_is_taken_in_whole_and_once(database, tmp_path):
    for _ in range(2):  # As after a crash between the commit and the file's removal.
        path = file_of_version_1(tmp_path, "an_b", "an_a")
        absorb_files(database, tmp_path)
        assert not path.exists()
    archive = archive_of(database)
    assert [run.analysis_id for run in (await archive.page(RunsRequest())).runs] == ["an_a", "an_b"]
    run = await archive.get("an_b")
    assert (run.state, run.model_digest) == ({"step": 1}, "abc")
    assert run.stored.model_dump() == {
        "analysis_id": "an_b",
        "kind": "find",
        "created_at": "2020-03-01T08:00:00+00:00",
        "user_id": "ann",
        "request": {"a": 1},
        "result": {"method": "旧"},
        "model_version": "abc",
    }


def test_a_damaged_file_of_analyses_is_left_alone(database, tmp_path):
    (path := file_of_version_1(tmp_path)).write_bytes(content := b"Not SQLite. " * 100)
    absorb_files(database, tmp_path)
    assert path.read_bytes() == content


def test_a_worker_starts_without_the_database_library():
    modules = "tjagent.server.worker, tjagent.server.jobs, tjagent.analyses.map_values.solve"
    check = f"import sys, {modules}; sys.exit('sqlalchemy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0


async def test_old_results_are_pruned_but_not_those_of_version_1(database, tmp_path):
    file_of_version_1(tmp_path, "an_first")
    absorb_files(database, tmp_path)
    archive = archive_of(database)
    old, new = await add(archive, "old", step=1), await add(archive, "new")
    with database.writing() as sql:
        sql.execute(analyses.update().filter_by(id=old).values(created_at="2021-01-01T00:00:00"))
    await prune(database, days=90)
    with pytest.raises(Refusal, match="removed for its age"):
        (await archive.get(old)).stored  # noqa: B018
    assert (await archive.get(old)).state == {"step": 1}
    kept = [(await archive.get(name)).stored.result["method"] for name in ("an_first", new)]
    assert kept == ["旧", "new"]
