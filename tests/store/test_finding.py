"""Sessions are found by their text, and shared ones within their project, on both databases."""

import attrs
import pytest

from tests.store.test_log import ANN, STOP, begun
from tjagent.protocol.errors import Refusal


async def test_every_word_must_be_there_and_none_is_a_pattern(store):
    for text in ("Pump PU_1 at 50% 压力偏低", 'The "PUx1" pump\\valve'):
        await (await begun(store, text))[1].close(STOP)

    counts = {
        "pump": 2,
        "PUMP 压力": 1,
        "pu_1": 1,
        "%": 1,
        '"pux1"': 1,
        "p\\v": 1,
        "u5": 0,
        "\0": 0,
    }
    found = {text: len(await store.sessions.page(ANN, None, 9, text=text)) for text in counts}
    assert found == counts


async def test_a_shared_session_is_seen_only_in_its_project(store):
    session, _ = await store.sessions.create(ANN), await store.sessions.create(ANN)
    await store.sessions.update(session, share_id="link")
    colleague = attrs.evolve(ANN, user_id="bob")

    assert (await store.sessions.shared(colleague, "link")).serial == session.serial
    assert len(await store.sessions.page(colleague, None, 9, shared=True)) == 1
    for change in ({"realm": "local"}, {"project_id": "city"}):
        stranger = attrs.evolve(colleague, **change)
        assert await store.sessions.page(stranger, None, 9, shared=True) == []
        with pytest.raises(Refusal, match="No such conversation"):
            await store.sessions.shared(stranger, "link")
