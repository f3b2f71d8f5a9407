"""The store: the event log, sessions, memory and skills. It is the truth; all else is a cache."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

import attrs
import sqlalchemy as sa

from tjagent.protocol.errors import Refusal
from tjagent.store.database import Database, open_database
from tjagent.store.leases import Leases
from tjagent.store.log import EventLog
from tjagent.store.sessions import Sessions


@attrs.frozen
class Store:
    database: Database
    sessions: Sessions
    log: EventLog
    leases: Leases

    async def is_usable(self) -> bool:
        try:
            return bool(await self.database.read(lambda db: db.scalar(sa.select(1))))
        except Refusal:
            return False


@asynccontextmanager
async def open_store(
    database_url: str | None, data_dir: Path, replica: str = ""
) -> AsyncIterator[Store]:
    async with open_database(database_url, data_dir) as database:
        yield Store(database, Sessions(database), EventLog(database, replica), Leases(database))
