"""The metrics, the log and the drain, on one service whose last act is to stop."""

import json
import signal

import httpx
import pytest
import trio
from prometheus_client.parser import text_string_to_metric_families

from tests.support.model import API_KEY, Call, Fail, Gate
from tests.support.processes import descendants, has_ended
from tests.support.stack import running_stack, tiny_project

INTERNAL_TOKEN = "the-internal-token-of-this-test"


@pytest.fixture(scope="module")
def watched(tmp_path_factory, model):
    folder = tmp_path_factory.mktemp("watched")
    settings = {
        "AGENT_METRICS_PORT": 0,
        "AGENT_LOG_LEVEL": "debug",
        "AGENT_INTERNAL_TOKEN": INTERNAL_TOKEN,
        "AGENT_DRAIN_SECONDS": 8,
    }
    with running_stack(folder, model, [tiny_project(folder)], **settings) as stack:
        yield stack


def logged(stack, event=None):
    lines = [json.loads(line) for line in stack.log.splitlines()]
    return [line for line in lines if event in (None, line["event"])]


def scrape(stack):
    [announced] = logged(stack, "serving metrics")
    assert announced["url"].startswith("http://127.0.0.1:")
    families = text_string_to_metric_families(httpx.get(announced["url"], trust_env=False).text)
    return {(s.name, *s.labels.values()): s.value for family in families for s in family.samples}


async def test_metrics_count_runs_calls_and_waits(watched, model):
    script = model.script(Call("todoread"), Call("shell", {"command": "true"}), "Done.")
    before = scrape(watched)
    async with watched.client() as client:
        async with client.start(script.message) as stream:
            request = await stream.until("permission_request")
            assert scrape(watched)["tjagent_live_runs",] == 1
            await client.permit(request, "reject")
            await stream.rest()
        await client.chat(model.script(Fail(401)).message)
    after = scrape(watched)
    for key, added in {
        ("tjagent_runs_total", "done"): 1,
        ("tjagent_runs_total", "model_error"): 1,
        ("tjagent_run_seconds_count",): 2,
        ("tjagent_first_token_seconds_count",): 1,
        ("tjagent_model_tokens_total", "input"): 30,
        ("tjagent_tool_calls_total", "success", "todoread"): 1,
        ("tjagent_tool_calls_total", "failure", "shell"): 1,
        ("tjagent_waits_total", "permission_request", "reject"): 1,
        ("tjagent_http_requests_total", "send_message", "200"): 2,
    }.items():
        assert after[key] - before.get(key, 0) == added, key
    assert after["tjagent_opencode_ready",] == 1
    assert (
        after["tjagent_store_commit_seconds_count",] > before["tjagent_store_commit_seconds_count",]
    )


async def test_no_label_takes_a_value_from_a_user_or_a_model(watched, model):
    async with watched.client("chosen-user") as client:
        events = await client.chat(model.script(Call("chosen_tool"), "Sorry.").message)
        await client.chat("/chosen")
        await client.get("session/chosen")
        await client.request("CHOSEN", f"{client.root}/chosen")
    labels = str(list(scrape(watched)))
    assert "chosen" not in labels.lower() and events.session_id not in labels
    assert "'tjagent_tool_calls_total', 'failure', 'other'" in labels


async def test_the_public_port_has_no_metrics(watched):
    async with watched.client() as client:
        assert (await client.get(f"{client.root}/metrics")).status_code == 404


async def test_the_log_ties_a_request_to_its_run_and_holds_nothing_private(watched, model):
    token = watched.token("ann")
    script = model.script(
        Call("simulate_scenario"), Fail(401, f"Bad key {API_KEY}"), text="private"
    )
    async with watched.client(token=token) as client:
        client.headers["X-Trace-Id"] = "trace-7"
        events = await client.chat(script.message)
        await client.get("sessions", params={"token": "private"})
        await client.get("sessions", headers={"Authorization": "Bearer private"})
    traced = [line for line in logged(watched) if line.get("trace_id") == "trace-7"]
    assert [
        (line["route"], line["status"], line.get("user")) for line in traced if "route" in line
    ] == [
        ("send_message", 200, "ann"),
        ("list_sessions", 200, "ann"),
        ("list_sessions", 401, None),
    ]
    [ended] = [line for line in traced if line["event"] == "run ended"]
    assert (ended["run_id"], ended["session_id"]) == (events[0]["run_id"], events.session_id)
    assert ended["outcome"] == "model_error"
    assert all({"timestamp", "level"} <= set(line) for line in logged(watched))
    for secret in (token, API_KEY, INTERNAL_TOKEN, watched.link.partition("=")[2], "private"):
        assert secret not in watched.log


async def test_sigterm_lets_runs_finish_for_a_time_then_ends_the_rest_cleanly(watched, model):
    gate = Gate()
    finishing = model.script(["Half, ", gate, "and whole."])
    endless = model.script(Call("shell", {"command": "sleep 600"}))
    async with (
        watched.client() as client,
        client.start(finishing.message) as first,
        client.start(endless.message) as second,
    ):
        await first.until("token")
        await client.permit(await second.until("permission_request"))
        while not any(c.startswith("sleep 600") for c in descendants(watched.process.pid).values()):  # noqa: ASYNC110
            await trio.sleep(0.05)
        children = descendants(watched.process.pid)
        watched.process.send_signal(signal.SIGTERM)
        while (await client.get(f"{client.root}/health")).status_code == 200:
            pass
        gate.open()
        refused = await client.post("stream", json={"message": "One more"})
        assert (refused.status_code, refused.json()["code"]) == (503, "shutdown")
        # httpx raises unless a response ends with its last chunk.
        assert ((await first.rest()).ending, first.events.text) == ("done", "Half, and whole.")
        assert (await second.rest()).ending == "shutdown"
    assert watched.process.wait(60) == 0
    assert all(has_ended(child) for child in children)
    assert not [line for line in logged(watched) if line["level"] == "error"]
