"""The page offers each role only what it may do."""

import pytest
from playwright.sync_api import expect

from tests.support.model import Call

STEP = {"id": "a", "title": "Decide", "status": "waiting"}
WAIT = {"id": "w", "step": "a", "question": "Send a crew?", "options": ["Yes", "No"]}


@pytest.fixture
def stack(other_stack):
    """Tasks are shared within a project, so these keep off the sample town."""
    return other_stack


def test_a_viewer_is_offered_no_analysis_until_their_role_rises(new_desk, tile_host):
    desk = new_desk()
    desk.become("viewer")
    examples = desk.sign_in("天津 东").page.locator(".examples")
    expect(examples).to_contain_text("overview")
    for words in ("pressure lowest", "is closed", "fire flow", "bottlenecks"):
        expect(examples).not_to_contain_text(words)
    desk.find("J2")
    expect(desk.button("Ask", desk.card)).to_be_visible()
    expect(desk.button("Fire flow")).to_have_count(0)

    desk.become("operator")
    desk.page.evaluate("dispatchEvent(new Event('focus'))")
    expect(examples).to_contain_text("pressure lowest")
    expect(desk.button("Fire flow")).to_be_visible()
    desk.hosts.remove(tile_host)


def test_a_viewer_reads_a_task_and_cannot_steer_it(desk):
    plan = Call("publish_plan", {"revision": 1, "steps": [STEP], "waits": [WAIT]})
    script = desk.stack.model.script(plan, "Waiting.", text="For a viewer")
    task = desk.api("POST", "/api/v1/tasks", instruction=script.message)
    desk.button("Tasks").click()
    panel = desk.page.locator("#tasks")
    panel.locator(".row", has_text="For a viewer").click()
    expect(desk.button("Answer and go on")).to_be_visible()

    desk.become("viewer")
    desk.button("Cancel task").click()
    desk.button("Cancel task", dialog := desk.page.get_by_role("dialog")).click()
    for name in ("New task", "Cancel task", "Answer and go on"):
        expect(desk.button(name, panel)).to_have_count(0)
    desk.button("Keep it going", dialog).click()
    expect(panel).to_contain_text("Send a crew?")
    expect(desk.page.locator(".tab-tasks .count")).to_have_count(0)
    desk.excuse("403")

    desk.become("operator")
    desk.api("POST", f"/api/v1/tasks/{task['task_id']}/cancel")
