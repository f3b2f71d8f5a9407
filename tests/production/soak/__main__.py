import random
import shutil
import sys
import tempfile
from collections import Counter, deque
from contextlib import contextmanager
from pathlib import Path

import click
import trio

from tests.production.soak import checks, feeds, rig
from tests.production.soak.faults import faults_for
from tests.production.soak.load import Broken, Load, Replies, until
from tests.support.model import scripted_model
from tjagent.protocol.errors import first_leaf
from tjagent.server.accounts import open_accounts

RIGS = {"single": rig.single, "replicas": rig.replicas, "feeds": None}


@click.command(context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.option("--faults", type=click.IntRange(1), default=270, help="Shared among the rigs.")
@click.option("--users", type=click.IntRange(1, 64), default=4, help="Who talk at once.")
@click.option("--seed", default=1, help="Fixes the faults' order, though not their timing.")
@click.option("--rig", "names", type=click.Choice(RIGS), multiple=True, help="Default: all.")
@click.option("--only", metavar="FAULT", multiple=True, help="Such as kill_opencode.")
def main(faults, users, seed, names, only):
    """Break one service on SQLite, then two replicas on PostgreSQL, while users talk to them.

    Then break a service and its sources of SCADA readings, while those stream.
    """
    rig.adopt_orphans()
    if not (may_mount := rig.keep_mounts_private()):
        click.echo("No disk is filled: mounting a small one needs root with CAP_SYS_ADMIN.")
    for name in (names := names or list(RIGS)):
        folder = Path(tempfile.mkdtemp(prefix="tjagent-soak-"))
        folder.chmod(0o711)
        click.echo(f"{name}: the log is {folder / 'service.log'}, and is kept if a check fails")
        count = -(-faults // len(names))
        if name == "feeds":
            schedule = _schedule([f for f in feeds.FAULTS if not only or f in only], count, seed)
            with _plainly(), scripted_model() as model:
                trio.run(feeds.soak, folder, model, schedule, random.Random(seed))
                checks.log_is_clean(rig.Rig(folder, []))
            shutil.rmtree(folder)
            continue
        with _plainly(), scripted_model() as model, RIGS[name](folder, model, may_mount) as target:
            model.fallback, model.requests = Replies(), deque(maxlen=0)
            kinds = [kind for kind in faults_for(target) if not only or kind.__name__ in only]
            if not kinds:
                raise click.UsageError(f"The rig {name} has no such fault.")
            trio.run(soak, target, model, _schedule(kinds, count, seed), users, seed)
        with _plainly():
            trio.run(checks.no_orphans, target)
            checks.log_is_clean(target)
        shutil.rmtree(folder)
    click.echo("No event was lost, each run had one end, no process was left, no session stuck.")


@contextmanager
def _plainly():
    try:
        yield
    except (Broken, ExceptionGroup) as error:
        if isinstance(cause := first_leaf(error), Broken):
            raise click.ClickException(str(cause)) from None
        raise


def _schedule(kinds, count, seed):
    """Every kind once before any twice."""
    chance = random.Random(seed)
    return [kind for _ in range(count) for kind in chance.sample(kinds, len(kinds))][:count]


async def soak(target, model, schedule, users, seed):
    async with trio.open_nursery() as nursery:
        for seat in target.seats:
            nursery.start_soon(seat.start)
    with open_accounts(target.data_dir) as accounts:
        load = Load(target, accounts.mint_token(seconds=7 * 86400), random.Random(seed))
    async with trio.open_nursery() as nursery:
        for _ in range(users):
            nursery.start_soon(load.be_a_user)
        for number, fault in enumerate(schedule, 1):
            await trio.sleep(load.chance.random() / 2)
            await until(lambda: load.in_flight, "no run is under way")
            began = trio.current_time()
            await fault(load, model)
            await checks.serves_again(load)
            seconds = trio.current_time() - began
            print(f"{number:4} {fault.__name__}: well after {seconds:.1f} s", file=sys.stderr)
        load.stopping = True
    checks.no_commands(target)
    runs = load.endings.total()
    for session_id in list(load.seen):
        await checks.check_session(load, session_id)
    events = sum(map(len, load.seen.values()))
    print(f"{len(schedule)} faults: {_counts(Counter(fault.__name__ for fault in schedule))}")
    print(f"{len(load.seen)} sessions, {events} events, {runs} runs: {_counts(load.endings)}")


def _counts(counter):
    return ", ".join(f"{count} {name}" for name, count in counter.most_common())


main(prog_name="scripts/soak")
