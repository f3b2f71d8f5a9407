"""Which OpenCode session reflects which of ours. Losing one only costs an import."""

import math
from contextlib import suppress

import attrs
import trio

from tjagent.opencode.client import Client, RuntimeLost
from tjagent.protocol.base import Json

MAX_SESSIONS = 256


@attrs.frozen
class Cached:
    session: str
    model: Json
    last_run_id: str


class SessionCache:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._idle: dict[int, Cached] = {}  # By our session's serial, least recently used first.
        self._discard, self._discarded = trio.open_memory_channel[str](math.inf)

    def take(self, serial: int, model: Json, last_run_id: str | None) -> str | None:
        """The OpenCode session that has seen all up to that run and no more, if there is one."""
        cached = self._idle.pop(serial, None)
        if cached and (cached.model, cached.last_run_id) != (model, last_run_id):
            self.discard(cached.session)
            return None
        return cached.session if cached else None

    def keep(self, serial: int, cached: Cached) -> None:
        self._idle[serial] = cached
        if len(self._idle) > MAX_SESSIONS:
            self.discard(self._idle.pop(next(iter(self._idle))).session)

    def discard(self, session: str) -> None:
        self._discard.send_nowait(session)

    async def forget(self, serial: int) -> None:
        if cached := self._idle.pop(serial, None):
            await self._delete(cached.session)

    async def delete_discarded(self) -> None:
        async for session in self._discarded:
            await self._delete(session)

    async def _delete(self, session: str) -> None:
        with suppress(RuntimeLost):  # It was never made, or the next start will clear it.
            await self._client.request("DELETE", f"/session/{session}")
