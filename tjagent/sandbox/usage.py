"""What a process group uses in all. The kernel's own limits count by process or by user."""

import contextlib
import os
import resource
from pathlib import Path

import attrs


@attrs.frozen
class Usage:
    threads: int
    memory_bytes: int


def usage_of(group: int) -> Usage:
    threads = pages = 0
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):  # It has just ended.
            if os.getpgid(int(process.name)) == group:
                # The fields are numbered from 1 in proc(5), and the name is the second.
                fields = (process / "stat").read_bytes().rpartition(b")")[2].split()
                threads += int(fields[20 - 3])
                pages += int(fields[24 - 3])
    return Usage(threads, pages * resource.getpagesize())


def threads_on_machine() -> int:
    return int(Path("/proc/loadavg").read_text().split()[3].partition("/")[2])
