"""Finding the processes that a test started, and waiting for their end."""

import os
import select
from collections import defaultdict
from contextlib import suppress
from pathlib import Path


def descendants(pid):
    """{pid: command line} of everything below a process."""
    children = defaultdict(dict)
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(FileNotFoundError, ProcessLookupError):
            parent = int((folder / "stat").read_bytes().rpartition(b")")[2].split()[1])
            command = (folder / "cmdline").read_text(errors="replace").replace("\0", " ")
            children[parent][int(folder.name)] = command
    found, parents = {}, [pid]
    while parents:
        below = children[parents.pop()]
        found |= below
        parents += below
    return found


def opencode_below(pid):
    [found] = [child for child, command in descendants(pid).items() if " serve --stdio" in command]
    return found


def has_ended(pid, seconds=60):
    try:
        handle = os.pidfd_open(pid)
    except ProcessLookupError:
        return True
    try:
        return bool(select.select([handle], [], [], seconds)[0])
    finally:
        os.close(handle)
