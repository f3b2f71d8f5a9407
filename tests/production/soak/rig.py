"""What is broken: one service on SQLite and a small disk, or two replicas on PostgreSQL."""

import ctypes
import os
import re
import subprocess
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import attrs
import trio

from tests.support.postgres import running_postgres
from tests.support.processes import descendants
from tests.support.stack import running_stack, separate_server, tiny_project

LEASE_SECONDS = 3
DISK_MEGABYTES = 256
_CLONE_NEWNS, _PR_SET_CHILD_SUBREAPER = 0x20000, 36


def adopt_orphans():
    """Whatever a killed process leaves behind then stays below this one, where it is found."""
    assert ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == 0


def keep_mounts_private():
    """Whether this process may now mount what nobody else sees. Call it before any thread."""
    if ctypes.CDLL(None).unshare(_CLONE_NEWNS):
        return False
    return subprocess.run(["mount", "--make-rprivate", "/"]).returncode == 0


@contextmanager
def small_disk(folder):
    size = f"size={DISK_MEGABYTES}m,mode=711"
    subprocess.run(["mount", "-t", "tmpfs", "-o", size, "soak", folder], check=True)
    try:
        yield folder
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


@attrs.define(eq=False)
class Seat:
    """A place for one service, which is started again after each death."""

    _arguments: tuple
    _settings: dict
    stack: object = None
    _life: ExitStack = attrs.Factory(ExitStack)

    @property
    def pid(self):
        return self.stack.process.pid

    async def start(self):
        starting = running_stack(*self._arguments, **self._settings)
        self.stack = await trio.to_thread.run_sync(self._life.enter_context, starting)

    def stop(self):
        self._life.close()


@attrs.frozen
class Rig:
    folder: Path
    seats: list
    disk: Path | None = None
    postgres: object = None

    @property
    def data_dir(self):
        return (self.disk or self.folder) / "data"

    def processes(self, mark):
        """Those of ours with that in their command line."""
        return [pid for pid, command in descendants(os.getpid()).items() if mark in command]

    def orphans(self):
        """Living processes whose service is gone."""
        left = descendants(os.getpid())
        running = [seat.pid for seat in self.seats if seat.stack.process.poll() is None]
        for parent in [*running, *self.processes("tjagent server")]:
            for pid in [parent, *descendants(parent)]:
                left.pop(pid, None)
        for pid in [pid for pid, command in left.items() if not command]:
            with suppress(ChildProcessError):
                os.waitpid(pid, os.WNOHANG)
        is_postgres = re.compile(r"\S*postgres[: ]").match
        return {pid: line for pid, line in left.items() if line and not is_postgres(line)}


@contextmanager
def single(folder, model, may_mount):
    with ExitStack() as stack:
        (place := folder / "disk").mkdir()
        disk = stack.enter_context(small_disk(place)) if may_mount else None
        home = disk or folder
        settings = {"AGENT_DATA_DIR": home / "data", "CONVERSATION_WORKSPACE_ROOT": home / "work"}
        seat = Seat((folder, model, [tiny_project(folder)]), settings)
        stack.callback(seat.stop)
        yield Rig(folder, [seat], disk=disk)


@contextmanager
def replicas(folder, model, may_mount):
    with ExitStack() as stack:
        postgres = stack.enter_context(running_postgres())
        server_url = stack.enter_context(separate_server(folder, [tiny_project(folder)]))
        settings = {
            "AGENT_DATABASE_URL": postgres.new_database(),
            "AGENT_LEASE_SECONDS": LEASE_SECONDS,
            "TJWATER_API_BASE_URL": server_url,
        }
        seats = [Seat((folder, model), settings) for _ in range(2)]
        for seat in seats:
            stack.callback(seat.stop)
        yield Rig(folder, seats, postgres=postgres)
