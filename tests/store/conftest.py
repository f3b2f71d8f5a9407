import pytest

from tjagent.store import open_store


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request):
    if request.param == "postgresql":
        return request.getfixturevalue("postgres").new_database()
    return None


@pytest.fixture
async def store(database_url, tmp_path):
    async with open_store(database_url, tmp_path, "first") as store:
        yield store
