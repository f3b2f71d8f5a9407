"""The heartbeat's timing, on Trio's mock clock."""

import attrs
import pytest
import trio

from tjagent.nursery.workorder import ClaimedRun
from tjagent.protocol.errors import Refusal
from tjagent.protocol.server.tasks import HEARTBEAT, Execution

EXECUTION = Execution(task_id="t", run_id="r", execution_request_id="e")


@attrs.define
class FakeRun:
    """Its Server takes 3 s over each heartbeat, and refuses those that `statuses` say."""

    statuses: list
    beats: list = attrs.Factory(list)
    stopped: tuple | None = None
    scope: trio.CancelScope = attrs.Factory(lambda: trio.move_on_after(110))

    @property
    def server(self):
        return self

    async def call(self, operation, request):
        assert (operation, request) == (HEARTBEAT, EXECUTION)
        self.beats.append(trio.current_time())
        await trio.sleep(3)
        if self.statuses and (status := self.statuses.pop(0)) != 200:
            raise Refusal(status, "refused", "No.")

    def stop(self, code, message):
        self.stopped = (code, trio.current_time())
        self.scope.cancel()

    async def fail(self, code, message):
        self.stop(code, message)
        await trio.sleep_forever()


@pytest.mark.parametrize(
    ("statuses", "beats", "stopped"),
    [
        ([], [0, 20, 40, 60, 80, 100], None),
        ([200, 503, 200, 500], [0, 20, 40, 60, 80, 100], None),
        ([200, 409], [0, 20], ("lease_lost", 23)),
        ([200, 200, 503, 503, 503], [0, 20, 40, 60], ("lease_lost", 80)),
    ],
    ids=["every 20 s", "one failure is survived", "a refusal ends it", "a silent lease ends it"],
)
async def test_heartbeats(autojump_clock, statuses, beats, stopped):
    run = FakeRun(statuses)
    with run.scope:
        await ClaimedRun(EXECUTION, lease_seconds=60).keep_lease(run)
    assert (run.beats, run.stopped) == (beats, stopped)
