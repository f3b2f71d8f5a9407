"""A loopback relay in front of a real peer, through which a test can refuse, hold or cut."""

from contextlib import asynccontextmanager, suppress
from urllib.parse import urlsplit

import attrs
import trio


@attrs.define
class Relay:
    """`intercept(request_bytes)` may return a status to answer with; it may also wait."""

    target: str
    url: str = ""
    intercept: object = None
    _connections: dict = attrs.Factory(dict)

    def cut(self, request_start):
        for scope, request in list(self._connections.items()):
            if request.startswith(request_start):
                scope.cancel()

    async def _serve(self, near):
        with trio.CancelScope() as scope, suppress(OSError):
            async with await trio.open_tcp_stream("127.0.0.1", urlsplit(self.target).port) as far:
                async with trio.open_nursery() as nursery:
                    nursery.start_soon(self._copy, far, near, scope, False)
                    await self._copy(near, far, scope, True)
        self._connections.pop(scope, None)

    async def _copy(self, source, sink, scope, is_request):
        with suppress(trio.BrokenResourceError):
            async for data in source:
                if is_request and data.startswith((b"GET /", b"POST /")):
                    self._connections[scope] = data
                    if self.intercept and (status := await self.intercept(data)):
                        answer = b"HTTP/1.1 %d No\r\nContent-Length: 0\r\nConnection: close\r\n\r\n"
                        await source.send_all(answer % status)
                        async for _ in source:  # Closing on unread data would reset the connection.
                            pass
                        break
                await sink.send_all(data)
        scope.cancel()


@asynccontextmanager
async def relay_to(url):
    relay = Relay(url)
    async with trio.open_nursery() as nursery:
        listeners = await trio.open_tcp_listeners(0, host="127.0.0.1")
        relay.url = f"http://127.0.0.1:{listeners[0].socket.getsockname()[1]}"
        nursery.start_soon(trio.serve_listeners, relay._serve, listeners)
        yield relay
        nursery.cancel_scope.cancel()
