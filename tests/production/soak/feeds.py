"""Three real sources stream readings to one service, while each of the four is killed in turn."""

import itertools
import os
import signal
import sys
import time
from contextlib import ExitStack, suppress

import trio

from tests.production.soak.load import Broken, until
from tests.production.soak.rig import Rig, Seat
from tests.scada.projects import write_project
from tests.support.plant import Historian, Mosquitto, OpcUaServer
from tests.support.postgres import running_postgres
from tjagent.scada.history.home import Home, find
from tjagent.scada.history.schema import Quality

DEVICES = "id,element,quantity,unit\nP_J2,J2,pressure,m\nM,J1,pressure,m\nS,J1,pressure,m\n"
FAULTS = ["kill_broker", "kill_opcua", "kill_historian", "kill_service", "kill_children"]


async def soak(folder, model, schedule, chance):
    with ExitStack() as stack:
        historian = Historian(stack.enter_context(running_postgres()))
        historian.send([])
        sources = {
            "kill_opcua": ("P_J2", stack.enter_context(OpcUaServer(folder))),
            "kill_broker": ("M", stack.enter_context(Mosquitto(folder))),
            "kill_historian": ("S", historian),
        }
        feeds = "".join(f"[feeds.{id_}]\n{each.settings}" for id_, each in sources.values())
        project = write_project(folder / "town", {}, devices=DEVICES, settings=feeds)
        seat = Seat((folder, model, [project]), {"TJWATER_FEED_URL": historian.postgres.url()})
        stack.callback(seat.stop)
        await seat.start()
        await _break_in_turn(Rig(folder, [seat]), sources, schedule, chance)


async def _break_in_turn(rig, sources, schedule, chance):
    [seat], sent, times = rig.seats, [], itertools.count(int(time.time()) - 86400)

    def send():
        sent.extend(new := [next(times) for _ in range(30)])
        for id_, source in sources.values():
            source.send([(id_, each, each % 50) for each in new])

    def stored():
        with Home(rig.data_dir, is_visited=True).opened() as sql:
            ledger = find(sql, "town", None)
            rows = {id_: ledger.all_of(tally) for id_, tally in ledger.tallies().items()}
            return [[r.time for r in own if r.quality == Quality.GOOD] for own in rows.values()]

    async def all_are_connected():
        async with seat.stack.client() as client:
            feeds = (await client.get(f"{seat.stack.url}/health")).json()["feeds"]
        return [feed["connected"] for feed in feeds] == [True] * len(sources)

    with trio.fail_after(120):  # A broker holds nothing for a session that has yet to begin.
        while not await all_are_connected():  # noqa: ASYNC110
            await trio.sleep(0.2)
    for number, fault in enumerate(schedule, 1):
        began = trio.current_time()
        send()
        await trio.sleep(chance.random() / 4)
        if fault == "kill_service":
            seat.stack.process.kill()
            seat.stop()
            send()
            await seat.start()
        elif fault == "kill_children":
            for pid in [*rig.processes("server.feeds.child"), *rig.processes("server.worker")]:
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
        else:
            sources[fault][1].kill()
            sources[fault][1].start()
        send()
        await until(lambda: sum(map(len, stored())) >= 3 * len(sent), "readings were lost")
        if stored() != [sent] * 3:
            raise Broken(f"readings were doubled after {fault}")
        seconds = trio.current_time() - began
        print(f"{number:4} {fault}: well after {seconds:.1f} s", file=sys.stderr)
    print(f"{len(schedule)} faults: each of {3 * len(sent)} readings was stored once")
