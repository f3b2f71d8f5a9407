"""The encoders on logs written by hand, for the orders of events that a real run rarely shows."""

import json
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tjagent.api.agui_events import AgUi, last_seen
from tjagent.api.aisdk_chunks import AiSdk
from tjagent.api.narration import Place
from tjagent.protocol import events as ev
from tjagent.protocol.agui import RunAgentInput


def call(id, tool="shell", **params):
    return ev.ToolCall(call_id=id, tool=tool, params=params)


def result(id):
    return ev.failed_result(call(id), "failed", "It failed.")


def asks(id):
    details = {"title": "Run", "detail": "ls", "detail_format": "command", "always_allowed": False}
    return ev.PermissionRequest(request_id=f"r{id}", call_id=id, tool="shell", **details)


def acts(id):
    return ev.FrontendAction(action_id=f"r{id}", call_id=id, name="locate_features", params=IDS)


def log_of(*events):
    started = ev.RunStarted(message=[], model="m")
    return [
        ev.LoggedEvent.of(e, id=at, run_id="run_1") for at, e in enumerate([started, *events], 1)
    ]


def agui(place, *messages):
    return AgUi(RunAgentInput(thread_id="t", messages=messages), "run_1", place)


def ai_sdk(place):
    return AiSdk("run_1", place)


def told(encoder, *batches):
    lines = "".join(encoder.encode(batch) for batch in batches).split("\n")
    return [json.loads(line[6:]) for line in lines if line.startswith("data: {")]


IDS = {"ids": ["J1"]}
ENDED = log_of(
    ev.Reasoning(content="Hm"), ev.Token(content="One "), ev.Token(content="💧"),
    call("a"), call("b", "locate_features", result_ref="files/r.json"), asks("a"), acts("b"),
    ev.Token(content="late"), ev.resolution(acts("b"), "succeeded"), result("b"),
    ev.resolution(asks("a"), "expired"), result("a"), ev.Token(content="Two "),
    ev.Token(content="three"), ev.Error(code="timeout", message="Too long."),
)  # fmt: skip
both = pytest.mark.parametrize("encoder", [agui, ai_sdk])


@both
@given(st.sets(st.integers(1, len(ENDED) - 1)))
def test_a_replay_is_the_same_however_the_log_is_paged(encoder, cuts):
    edges, place = [0, *sorted(cuts), len(ENDED)], Place(head=len(ENDED))
    pages = [ENDED[start:end] for start, end in pairwise(edges)]
    whole = told(encoder(place), ENDED)
    assert told(encoder(place), *pages) == whole
    assert whole[-1]["type"] in ("RUN_ERROR", "error") and "approval" not in str(whole)


@both
def test_a_response_waits_for_calls_at_work_and_then_asks_for_all(encoder):
    log = log_of(call("a"), call("b"), call("c"), asks("a"), asks("b"), result("c"))
    narrator = encoder(Place())
    assert "ra" not in json.dumps(told(narrator, log[:-1])).split('"') and not narrator.finished
    words = json.dumps(told(narrator, log[-1:])).split('"')
    assert {"ra", "rb"} <= set(words) and narrator.finished


@both
def test_an_action_is_shown_once_with_its_data_and_not_its_reference(encoder):
    log = log_of(call("b", "locate_features", result_ref="files/r.json"), acts("b"))
    text = str(told(encoder(Place()), log))
    assert text.count("J1") == 1 and "result_ref" not in text


def test_an_ag_ui_action_goes_before_an_approval_and_before_slow_calls():
    log = log_of(call("a"), call("b", "locate_features"), call("slow"), asks("a"), acts("b"))
    assert told(agui(Place()), log)[-1]["outcome"] == {"type": "success"}


@both
def test_a_stream_whose_session_is_deleted_ends_in_an_error(encoder):
    narrator = encoder(Place())
    assert told(narrator, ENDED[:3], [])[-1]["type"] in ("RUN_ERROR", "error")


def held_after(frames):
    """The messages that a stock AG-UI client holds after these events."""
    messages, calls = {}, {}
    for frame in frames:
        if "messageId" in frame:
            message = messages.setdefault(frame["messageId"], {"role": "assistant", "content": ""})
            message["content"] += frame.get("delta", "")
            message |= {"id": frame["messageId"], "toolCallId": frame.get("toolCallId")}
        elif "toolCallId" in frame:
            calls[frame["toolCallId"]] = calls.get(frame["toolCallId"], "") + frame.get("delta", "")
    tool_calls = [{"id": id, "function": {"arguments": text}} for id, text in calls.items()]
    return [*messages.values(), {"role": "assistant", "toolCalls": tool_calls}]


def test_an_ag_ui_client_cut_off_after_any_frame_gets_exactly_the_rest():
    whole = told(agui(Place(head=len(ENDED))), ENDED)
    for cut in range(len(whole)):
        held = held_after(whole[:cut])
        seen = last_seen(RunAgentInput(thread_id="t", messages=held), ENDED)
        rest = told(agui(Place(seen, len(ENDED)), *held), ENDED)
        assert held_after(whole[:cut] + rest) == held_after(whole), cut
