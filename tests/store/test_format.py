"""Migrations, and what a store that is not ours to open is told."""

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from tjagent.protocol.errors import StartupError
from tjagent.store import open_store
from tjagent.store.tables import metadata


async def test_the_migrations_make_the_tables_that_the_code_uses(store):
    def differences(db):
        return compare_metadata(MigrationContext.configure(db), metadata)

    assert await store.database.read(differences) == []


async def test_a_newer_release_s_store_is_refused_and_left_alone(store, database_url, tmp_path):
    change = sa.text("UPDATE alembic_version SET version_num = '9999'")
    await store.database.write(lambda db: db.execute(change).rowcount)
    with pytest.raises(StartupError, match="format 9999"):
        async with open_store(database_url, tmp_path):
            pass
    version = sa.text("SELECT version_num FROM alembic_version")
    assert await store.database.read(lambda db: db.scalar(version)) == "9999"


async def test_a_file_that_is_no_database_is_named_and_left_alone(tmp_path):
    (tmp_path / "tjagent.db").write_bytes(content := b"minutes of a meeting\n" * 100)
    with pytest.raises(StartupError, match=r"tjagent\.db: file is not a database"):
        async with open_store(None, tmp_path):
            pass
    assert (tmp_path / "tjagent.db").read_bytes() == content


async def test_a_bad_database_url_is_named_without_its_password(postgres, tmp_path):
    absent = postgres.url("absent").replace("tjagent@", "tjagent:hunter2@")
    for url in (
        "mysql://tjagent:hunter2@127.0.0.1/x",
        "postgresql://a:hunter2@127.0.0.1:x",
        absent,
    ):
        with pytest.raises(StartupError, match="AGENT_DATABASE_URL") as raised:
            async with open_store(url, tmp_path):
                pass
        assert "hunter2" not in str(raised.value)
