"""The SCADA history with 500 tags at one minute. It takes about 12 GB of temporary disk."""

import sqlite3
import statistics
import tempfile
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import sqlalchemy as sa
import trio

from benchmarks.scada import verdict
from tjagent.analyses.project_card.contract import PROJECT_CARD
from tjagent.analyses.scada_devices.contract import SCADA_DEVICES
from tjagent.analyses.scada_history.contract import SCADA_HISTORY
from tjagent.project.snapshot import take_snapshot
from tjagent.protocol.server.feeds import PUSH_READINGS
from tjagent.runtime.listening import listen
from tjagent.scada.history.appending import Import
from tjagent.scada.history.home import Home
from tjagent.scada.history.rows import READING
from tjagent.scada.history.schema import readings
from tjagent.scada.store import open_store
from tjagent.server.server import open_server
from tjagent.settings import Settings
from tjagent.tjwater import Credential, open_client

TAGS = [f"P{number}" for number in range(500)]
BACKLOG_DAYS = 10
MINUTES = 40
END = int(time.time()) // 86400 * 86400 - 86400


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        _backlog(Path(scratch))
        trio.run(_live, Path(scratch))


def _project(folder: Path) -> Path:
    (folder / "scada").mkdir(parents=True)
    (folder / "project.toml").write_text('time_zone = "UTC"')
    (folder / "model.inp").write_text(
        "[JUNCTIONS]\nJ1 10 5\n[RESERVOIRS]\nR1 60\n[PIPES]\nP1 R1 J1 500 200 120\n[END]\n"
    )
    devices = "".join(f"{tag},J1,pressure,m\n" for tag in TAGS)
    (folder / "devices.csv").write_text(f"id,element,quantity,unit\n{devices}")
    return folder


def _backlog(scratch: Path) -> None:
    """Against SQLite's own: ready numbers in the key's order, in one transaction, with no log."""
    times = END - 60 * np.arange(BACKLOG_DAYS * 1440)[::-1]
    values = np.random.default_rng(0).normal(40, 2, (len(times), len(TAGS))).round(2)
    folder = _project(scratch / "backlog")
    header, table = ",".join(["time", *TAGS]), np.column_stack([times, values])
    np.savetxt(folder / "scada" / "log.csv", table, "%.10g", ",", header=header, comments="")
    (cache := scratch / "cache").mkdir()
    began = time.perf_counter()
    assert len(open_store(take_snapshot("backlog", folder, cache)).whole("P0")) == len(times)
    ours = time.perf_counter() - began

    with closing(sqlite3.connect(scratch / "bulk.db")) as bare:
        bare.execute("PRAGMA journal_mode = OFF")
        bare.execute(str(sa.schema.CreateTable(readings).compile(sa.create_engine("sqlite://"))))
        began = time.perf_counter()
        with bare:
            for at, column in enumerate(values.T):
                rows = zip(times.tolist(), column.tolist(), strict=True)
                bare.executemany(f"INSERT INTO {readings.name} VALUES ({at}, ?, 1, ?, 0)", rows)
        bulk = time.perf_counter() - began
    text = f"{values.size:,} values from CSV in {ours:.1f} s, x{bulk / ours:.2f} of the bulk speed"
    verdict(f"{text}, at least x0.33", bulk / ours >= 1 / 3)


def _filled(scratch: Path, days: int) -> Path:
    folder, home = _project(scratch / f"days{days}"), Home(scratch / "data")
    rows, random = np.zeros(days * 1440, READING), np.random.default_rng(days)
    rows["time"] = END - 60 * np.arange(len(rows))[::-1]
    with home.opened() as sql:
        entry = Import(home.enrol(sql, folder.name, folder), "api", "benchmark", END)
        for tag in TAGS:
            rows["value"] = random.normal(40, 2, len(rows)).round(2)
            entry.add({tag: rows})
    return folder


async def _live(scratch: Path) -> None:
    """Over HTTP, with the two histories in turn. Each has a database and a Server of its own."""
    small, large = (_filled(scratch / str(days), days) for days in (30, 300))
    async with (
        open_server(Settings(), [small], small.parent / "data", listen("127.0.0.1", 0)) as one,
        open_server(Settings(), [large], large.parent / "data", listen("127.0.0.1", 0)) as other,
        open_client(one.url) as first,
        open_client(other.url) as second,
    ):
        sides = [
            (client, Credential(server.accounts.mint_token(seconds=7200), server.project_ids[0]))
            for client, server in ((first, one), (second, other))
        ]

        async def timed(side: int, operation, **fields):  # type: ignore[no-untyped-def]
            client, credential = sides[side]
            began = time.perf_counter()
            answer = await client.call(
                operation, operation.request(**fields), credential, lambda text: None
            )
            return time.perf_counter() - began, answer

        for side in (0, 1):
            seconds = (await timed(side, PROJECT_CARD))[0]
            listing = (await timed(side, SCADA_DEVICES))[0]
            print(
                f"  {(30, 300)[side]} days with no cache: the project's card in {seconds:.1f} s, "
                f"and every tag in {listing:.0f} s",
                flush=True,
            )
        minute, day = ([], []), ([], [])
        for n, side in np.ndindex(MINUTES, 2):
            rows = [{"device_id": tag, "time": END + 60 * (n + 1), "value": n} for tag in TAGS]
            pushing, _ = await timed(side, PUSH_READINGS, readings=rows)
            asking, listed = await timed(side, SCADA_DEVICES)
            assert {device.last_value for device in listed.devices} == {n}
            minute[side].append(pushing + asking)
            day[side].append((await timed(side, SCADA_HISTORY, device_ids=["P0"]))[0])

    for name, seconds in (("a new minute, stored and listed", minute), ("a day of one tag", day)):
        short, long = map(statistics.median, seconds)
        text = f"  {name}: {long * 1000:.0f} ms on 300 days, x{long / short:.2f} of that on 30"
        verdict(f"{text}, at most x1.2", long / short <= 1.2)
    verdict(f"  the slowest minute took {max(minute[1]):.2f} s, at most 2", max(minute[1]) <= 2)


if __name__ == "__main__":
    main()
