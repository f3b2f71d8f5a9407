import os

import pytest

from tests.project.towns import MODEL, town
from tests.support.server import running_server
from tjagent.analyses.network_geojson.contract import NETWORK_GEOJSON
from tjagent.analyses.network_summary.contract import NETWORK_SUMMARY
from tjagent.analyses.project_card.contract import PROJECT_CARD
from tjagent.project.snapshot import take_snapshot
from tjagent.protocol.errors import Refusal, StartupError
from tjagent.server import pool
from tjagent.server.catalog import open_catalog


@pytest.mark.parametrize(
    ("files", "given", "message"),
    [
        ({}, ["gone.inp"], "There is no project at .*gone.inp"),
        ({"town/notes.txt": b""}, ["town"], "The folder has no .inp file"),
        ({"town/a.inp": b"", "town/B.INP": b""}, ["town"], "several models: B.INP, a.inp"),
        ({"a/x.inp": b"", "b/x.inp": b""}, ["a/x.inp", "b/x.inp"], "both have the id 'x'"),
        ({"town/a.inp": b"", "town/project.toml": b"=1"}, ["town"], "project.toml:1: "),
        ({"saved.net": bytes(range(256)) * 9}, ["saved.net"], "not an EPANET model.*Export"),
        (
            {"x.inp": MODEL.replace("P3 J1 007", "P3 J1 J9").encode()},
            ["x.inp"],
            "x.inp:10: Undefined node J9",
        ),
    ],
)
async def test_a_project_that_cannot_load_stops_the_start(tmp_path, files, given, message):
    for name, data in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(data)
    with pytest.raises(StartupError, match=message):
        async with open_catalog([tmp_path / name for name in given], tmp_path / "data"):
            pass


async def test_a_warm_start_waits_for_no_job(tmp_path, monkeypatch):
    folder = town(tmp_path).folder
    async with open_catalog([folder], tmp_path / "data"):
        pass
    monkeypatch.delattr(pool.Pool, "run")
    async with open_catalog([folder], tmp_path / "data") as catalog:
        assert list(catalog.projects) == ["town"]


async def test_new_changed_and_broken_files_take_effect_without_a_restart(tmp_path):
    folder = town(tmp_path).folder.rename(tmp_path / "小镇")
    model = folder / "model.inp"
    async with running_server(tmp_path, [folder]) as server:
        first = await server.request(NETWORK_SUMMARY)
        assert (first.name, first.pipe_length_m, first.shutoff_valves) == ("小镇", 2700, 0)

        # A copy that keeps its size and time, as a restored backup may.
        stat = model.stat()
        model.write_text(MODEL.replace("1500", "1600"), "utf-8")
        os.utime(model, ns=(stat.st_atime_ns, stat.st_mtime_ns))
        (folder / "valves.csv").write_text("link,node\nP1,J1\n")
        (folder / "project.toml").write_text('name = "Renamed"\ncrs = 4548')
        second = await server.request(NETWORK_SUMMARY)
        assert (second.pipe_length_m, second.shutoff_valves) == (2800, 1)
        assert (await server.request(PROJECT_CARD)).name == "Renamed"
        assert (await server.request(NETWORK_GEOJSON)).geographic

        model.write_text(MODEL[:40], "utf-8")
        with pytest.raises(Refusal, match=r"model\.inp: It is not an EPANET model"):
            await server.request(NETWORK_SUMMARY)
        model.write_text(MODEL, "utf-8")
        assert (await server.request(NETWORK_SUMMARY)).pipe_length_m == 2700


def test_only_a_projects_own_files_count_as_a_change(tmp_path):
    first = town(tmp_path)
    (first.folder / "service.log").write_text("started")
    assert take_snapshot("town", first.folder, first.cache) == first
    (first.folder / "SCADA").mkdir()
    (first.folder / "SCADA" / "today.csv").write_text("time")
    later = take_snapshot("town", first.folder, first.cache)
    assert (later == first, later.stamp == first.stamp) == (True, False)  # The model's caches hold.


def test_a_model_that_changes_under_a_job_is_never_kept_as_the_earlier_one(tmp_path):
    earlier = town(tmp_path)
    town(tmp_path, MODEL.replace("1500", "1600"))
    with pytest.raises(Refusal, match="being written to"):
        _ = earlier.model
