"""Finds the processes of a command, by a mark in their command lines."""

import os
import secrets
import select
from contextlib import suppress
from pathlib import Path


def new_sleep():
    """A long `sleep` that no other process runs."""
    return f"sleep 600.{secrets.randbelow(10**12)}"


def running(sleep):
    found = []
    for file in Path("/proc").glob("[0-9]*/cmdline"):
        with suppress(OSError):
            if sleep.split()[1].encode() in file.read_bytes():
                found.append(int(file.parent.name))
    return found


def parent_of(pid):
    return int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[1])


def wait_for_end(pids):
    for pid in pids:
        with suppress(ProcessLookupError), os.fdopen(os.pidfd_open(pid)) as process:
            assert select.select([process], [], [], 60)[0], f"process {pid} is still running"
