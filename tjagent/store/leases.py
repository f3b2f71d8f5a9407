"""Which replicas are alive, and where. Leases go by PostgreSQL's clock, the only one they share."""

from datetime import timedelta

import attrs
import sqlalchemy as sa

from tjagent.store.database import Database
from tjagent.store.tables import leases

ALIVE = sa.select(leases.c.replica).where(leases.c.expires > sa.func.now())


@attrs.frozen
class Leases:
    _database: Database

    async def renew(self, replica: str, url: str, seconds: float) -> None:
        expires = sa.func.now() + timedelta(seconds=seconds)
        extend = leases.update().filter_by(replica=replica).values(expires=expires)
        take = leases.insert().values(replica=replica, url=url, expires=expires)
        await self._database.write(
            lambda db: db.execute(extend).rowcount or db.execute(take).rowcount
        )

    async def release(self, replica: str) -> None:
        """Along with that one go the leases that ran out long ago."""
        stale = leases.c.expires < sa.func.now() - timedelta(days=1)
        drop = leases.delete().where((leases.c.replica == replica) | stale)
        await self._database.write(lambda db: db.execute(drop).rowcount)

    async def url_of(self, replica: str) -> str | None:
        query = sa.select(leases.c.url).where(leases.c.replica == replica)
        url: str | None = await self._database.read(lambda db: db.scalar(query))
        return url
