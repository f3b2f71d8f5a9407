"""Forks a keeper for each request on its standard input, and ends when that closes."""

import os
import signal
import socket
import traceback

from .keeper import adopt_orphans, keep
from .plan import Descriptors


def main() -> None:
    requests = socket.socket(fileno=os.dup(0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    adopt_orphans()  # Those of a keeper that was killed.
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # The kernel reaps them, and the keepers.
    while True:
        request, descriptors, _, _ = socket.recv_fds(requests, 1, len(Descriptors._fields))
        if not request:
            return
        if os.fork() == 0:
            try:
                requests.close()
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                keep(Descriptors(*descriptors))
            except Exception:
                traceback.print_exc()
            finally:
                os._exit(0)
        for descriptor in descriptors:
            os.close(descriptor)
