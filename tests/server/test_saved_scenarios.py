"""Whose a saved scenario is, and where it is seen."""

import pytest

from tests.server.test_identity import server, tjagent  # noqa: F401
from tjagent.analyses.simulate_scenario.contract import SIMULATE
from tjagent.protocol.errors import Refusal
from tjagent.protocol.server.saved import DELETE_SCENARIO, LIST_SCENARIOS, SAVE_SCENARIO

# ruff: noqa: F811
CLOSE = {"changes": [{"type": "close_link", "id": "P2"}]}


async def save(server, user, name, scenario=CLOSE, scenario_id="one"):
    run = await server.request(SIMULATE, scenario)
    fields = {"scenario_id": scenario_id, "name": name, "analysis_id": run.analysis_id}
    return await server.request(SAVE_SCENARIO, fields, user=user)


async def names(server, **who):
    return [each.name for each in (await server.request(LIST_SCENARIOS, **who)).scenarios]


async def test_only_its_author_or_an_admin_replaces_or_deletes_it(server):
    for user, role in {"ann": "operator", "bo": "operator", "cy": "viewer", "di": "admin"}.items():
        tjagent(server, "user", "link", user, "--role", role)
    await save(server, "ann", "Draft")
    await save(server, "ann", "夜间关阀")
    assert await names(server, user="cy") == ["夜间关阀"]
    assert await names(server, project="西城") == []

    for user, cause in {"bo": "is ann's", "cy": r"analysis\.run"}.items():
        with pytest.raises(Refusal, match=cause):
            await save(server, user, "Mine")
        with pytest.raises(Refusal, match=cause):
            await server.request(DELETE_SCENARIO, {"scenario_id": "one"}, user=user)
    for _ in range(2):
        await server.request(DELETE_SCENARIO, {"scenario_id": "one"}, user="di")
    assert await names(server) == []


async def test_a_refused_save_keeps_what_it_would_have_replaced(server):
    await save(server, "ann", "First")
    await save(server, "ann", "Second", scenario_id="two")
    with pytest.raises(Refusal, match="already"):
        await save(server, "ann", "Second")
    with pytest.raises(Refusal, match="has changes"):
        await save(server, "ann", "Nothing", scenario={})
    assert set(await names(server)) == {"First", "Second"}
