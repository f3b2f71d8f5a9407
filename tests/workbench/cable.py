"""A TCP relay between the browser and the service, which a test can unplug."""

import select
import socket
import threading
from contextlib import contextmanager, suppress
from socketserver import BaseRequestHandler, ThreadingTCPServer
from urllib.parse import urlsplit


class Cable(ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 64

    def __init__(self, service_url):
        super().__init__(("127.0.0.1", 0), _Wire)
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.far_end = ("127.0.0.1", urlsplit(service_url).port)
        self.plugged_in = True
        self.connections = set()

    def unplug(self):
        self.plugged_in = False
        for connection in list(self.connections):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def plug_in(self):
        self.plugged_in = True


class _Wire(BaseRequestHandler):
    def handle(self):
        self.server.connections.add(self.request)
        with suppress(OSError), socket.create_connection(self.server.far_end) as service:
            other_end = {self.request: service, service: self.request}
            while self.server.plugged_in:
                for end in select.select(list(other_end), [], [])[0]:
                    if not (data := end.recv(65536)):
                        return
                    other_end[end].sendall(data)

    def finish(self):
        self.server.connections.discard(self.request)


@contextmanager
def cable_to(service_url):
    with Cable(service_url) as cable:
        thread = threading.Thread(target=cable.serve_forever, args=[0.05])
        thread.start()
        try:
            yield cable
        finally:
            cable.shutdown()
            thread.join()
