"""Any order of send, abort, disconnect, re-attach and reply keeps the stream's promises."""

import json

import httpx
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from tests.support.model import Call
from tests.support.stack import CHAT

STOPS = ("question_request", "done", "error")
ENDS = STOPS[1:]


def frames(response):
    frame = {}
    for line in response.iter_lines():
        name, _, value = line.partition(": ")
        frame[name] = value
        if name == "data":
            yield int(frame["id"]), frame["event"], json.loads(value)


def test_each_event_comes_once_and_each_run_ends_once(stack, model):
    headers = {
        "Authorization": f"Bearer {stack.token('machine')}",
        "X-Project-Id": stack.project_id,
    }
    http = httpx.Client(base_url=stack.url + CHAT, headers=headers, trust_env=False, timeout=90)

    class Conversation(RuleBasedStateMachine):
        """Every run stops at one question, so the model knows whether one is open."""

        def __init__(self):
            super().__init__()
            self.session = {"session_id": http.post("session").json()["session_id"]}
            self.path = f"session/{self.session['session_id']}"
            self.seen, self.endings = [], []
            self.running, self.response, self.reader = False, None, None

        def connect(self, method, path, **options):
            response = http.send(http.build_request(method, path, **options), stream=True)
            assert response.status_code == 200
            self.response, self.reader = response, frames(response)

        def read_to_a_stop(self):
            for frame in self.reader:
                self.seen.append(frame)
                if frame[1] in STOPS:
                    return
            self.disconnect()

        def ends_seen(self):
            return [data.get("code", "done") for _, kind, data in self.seen if kind in ENDS]

        def catch_up(self):
            """To the open question, or to the last run's end."""
            while len(self.ends_seen()) < len(self.endings) or (
                self.running and self.seen[-1][1] != "question_request"
            ):
                if self.reader is None:
                    self.attach()
                self.read_to_a_stop()

        @rule()
        def send(self):
            ask = Call("question", {"questions": [{"question": "Go on?"}]})
            body = {"message": model.script(["a", "b", ask], ["c", "d"]).message, **self.session}
            if self.running:
                assert http.post("stream", json=body).status_code == 409
                return
            self.catch_up()
            self.disconnect()
            self.connect("POST", "stream", json=body)
            self.seen.append(next(self.reader))
            self.running = True

        @rule()
        def abort(self):
            assert http.post("abort", json=self.session).json() == {"aborted": self.running}
            self.endings += ["aborted"] * self.running
            self.running = False

        @rule()
        def disconnect(self):
            if self.response:
                self.reader.close()
                self.response.close()
            self.response = self.reader = None

        @rule()
        def attach(self):
            self.disconnect()
            last = str(self.seen[-1][0] if self.seen else 0)
            self.connect("GET", f"{self.path}/stream", headers={"Last-Event-ID": last})

        @precondition(lambda self: self.running or self.endings)
        @rule(read_the_end=st.booleans())
        def reply(self, read_the_end):
            self.catch_up()
            asked = [data["request_id"] for _, kind, data in self.seen if kind == STOPS[0]]
            body = {"answers": ["yes"], **self.session}
            answer = http.post(f"question/{(asked or ['none'])[-1]}/reply", json=body)
            assert answer.status_code == (200 if self.running else 404)
            if self.running:
                self.running = False
                self.endings.append("done")
                if read_the_end:
                    self.catch_up()
                else:
                    http.get(f"{self.path}/stream")  # A second reader waits for it instead.

        @invariant()
        def no_event_is_missed_or_repeated(self):
            assert [frame[0] for frame in self.seen] == list(range(1, len(self.seen) + 1))

        @invariant()
        def the_session_is_busy_just_while_a_run_is_open(self):
            assert http.get(self.path).json()["status"] == ("running" if self.running else "idle")

        def teardown(self):
            self.abort()
            self.catch_up()
            self.disconnect()
            assert self.ends_seen() == self.endings
            whole = http.get(f"{self.path}/stream", headers={"Last-Event-ID": "0"})
            assert list(frames(whole)) == self.seen
            for before, after in zip(self.seen, self.seen[1:], strict=False):
                assert (before[1] in ENDS) == (before[2]["run_id"] != after[2]["run_id"])

    with http:
        run_state_machine_as_test(
            Conversation, settings=settings(max_examples=15, stateful_step_count=20)
        )
