"""Brings a store up to this release's format. A released file under versions/ never changes."""

from pathlib import Path

import sqlalchemy as sa

from tjagent.protocol.errors import StartupError

HERE = Path(__file__).parent
_POSTGRES_LOCK = 0x746A6167


def upgrade(connection: sa.Connection) -> None:
    """Runs in the caller's transaction, so a failure leaves the store as it was."""
    if connection.dialect.name == "postgresql":
        connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_POSTGRES_LOCK)))
    known = sorted(path.name[:4] for path in HERE.glob("versions/[0-9]*.py"))
    found = None
    if sa.inspect(connection).has_table("alembic_version"):
        found = connection.scalar(sa.text("SELECT version_num FROM alembic_version"))
    if found == known[-1]:
        return
    if found is not None and found not in known:
        raise StartupError(f"The store has format {found}, of a newer tjagent. Upgrade tjagent.")

    # Imported late: it costs a fifth of a second, and most starts have nothing to migrate.
    from alembic import command, config

    settings = config.Config(attributes={"connection": connection})
    settings.set_main_option("script_location", str(HERE).replace("%", "%%"))
    command.upgrade(settings, "head")
