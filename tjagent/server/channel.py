"""A child process of the Server's own code, and the messages that pass between the two."""

import contextlib
import os
import pickle
import socket
import subprocess
import sys
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any

import trio

from tjagent.runtime.processes import child_process
from tjagent.server.worker import LENGTH

_INHERITED = (
    *("PATH", "HOME", "LANG", "LC_", "TZ", "TMPDIR", "XDG_", "PYTHON", "LD_", "PROJ_"),
    *("SSL_CERT_", "ODBC", "PGSSL"),
)


@contextlib.asynccontextmanager
async def child_running(module: str) -> AsyncIterator[tuple[trio.Process, trio.SocketStream]]:
    """In the service's own session, since Linux weighs priorities only within a session."""
    ours, theirs = socket.socketpair()
    main = f"from {module} import main; main()"
    with theirs, trio.socket.from_stdlib_socket(ours) as channel:
        async with child_process(
            [sys.executable, "-P", "-c", main, str(theirs.fileno())],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            pass_fds=[theirs.fileno()],
            env=_environment(),
        ) as process:
            theirs.close()
            yield process, trio.SocketStream(channel)


async def receive(channel: trio.SocketStream) -> tuple[str, Any]:
    """A message's kind and value. Raises BrokenResourceError if the child has gone."""
    (size,) = LENGTH.unpack(await _read(channel, LENGTH.size))
    kind, value = pickle.loads(await _read(channel, size))
    return kind, value


async def _read(channel: trio.SocketStream, size: int) -> bytearray:
    data = bytearray()
    while len(data) < size:
        if not (piece := await channel.receive_some(min(size - len(data), 1 << 20))):
            raise trio.BrokenResourceError
        data += piece
    return data


def _environment() -> dict[str, str]:
    """No keys or tokens, one thread for each child, and this very copy of the package."""
    kept = {name: value for name, value in os.environ.items() if name.startswith(_INHERITED)}
    paths = [str(Path(__file__).parents[2]), *filter(None, [kept.get("PYTHONPATH")])]
    return kept | {"OPENBLAS_NUM_THREADS": "1", "PYTHONPATH": os.pathsep.join(paths)}
