"""Reloads, dropped connections and expired tokens lose nothing, and double nothing."""

import httpx
from playwright.sync_api import expect

from tests.support.model import Call, Gate
from tests.workbench.cable import cable_to

SUMMARY = Call("query_project_data", {"source": "network_summary"})
CHART = Call("show_chart", {"title": "T", "x": [1, 2], "series": [{"name": "s", "values": [3, 4]}]})


def shape_of(desk):
    parts = (".turn", ".message", ".step", ".remark", ".figure", ".answer")
    return {part: desk.page.locator(part).all_inner_texts() for part in parts}


def test_a_reload_in_mid_run_loses_and_doubles_nothing(desk):
    desk.play("An earlier answer.")
    gate = Gate()
    script = desk.stack.model.script(["Looking.", SUMMARY], CHART, ["One, ", gate, "two."])
    desk.send(script.message)
    expect(desk.answer).to_have_text("One,")
    desk.page.locator("#message").fill("a draft")
    before = shape_of(desk)

    desk.page.reload()
    expect(desk.answer).to_have_text("One,")
    assert shape_of(desk) == before
    expect(desk.page.locator("#message")).to_have_value("a draft")
    gate.open()
    desk.finish()
    expect(desk.page.locator(".answer")).to_have_text(["An earlier answer.", "One, two."])

    streamed = shape_of(desk)
    desk.page.reload()
    expect(desk.answer).to_have_text("One, two.")
    assert shape_of(desk) == streamed
    assert len(script.requests) == 3


def test_an_approval_still_waits_after_a_reload_and_a_visit_elsewhere(desk):
    desk.send(desk.stack.model.script(Call("shell", {"command": "true"}), "Ran.").message)
    expect(desk.button("Allow once")).to_be_visible()

    desk.page.reload()
    expect(desk.button("Allow once")).to_be_visible()
    desk.button("New conversation").click()
    desk.play("Meanwhile.")
    desk.button("Conversations").click()
    desk.page.locator(".row-main", has=desk.page.locator(".status")).click()
    desk.button("Allow once").click()
    expect(desk.page.locator(".answer")).to_have_text(["Ran."])


def test_a_dropped_connection_is_shown_and_then_mended(new_desk, stack):
    with cable_to(stack.url) as cable:
        desk = new_desk(url=cable.url).sign_in()
        first, second = Gate(), Gate()
        desk.send(stack.model.script(["One, ", first, "two, ", second, "three."]).message)
        expect(desk.answer).to_have_text("One,")

        cable.unplug()
        first.open()
        expect(desk.page.locator(".offline")).to_be_visible()
        expect(desk.page.locator("#chat-foot")).to_contain_text("Reconnecting")
        cable.plug_in()
        expect(desk.answer).to_have_text("One, two,")
        expect(desk.page.locator(".offline")).to_have_count(0)
        second.open()
        desk.finish()
        expect(desk.page.locator(".answer")).to_have_text(["One, two, three."])
        desk.excuse("net::ERR_")
        desk.page.close()


def test_a_token_that_has_expired_is_renewed_unseen(new_desk):
    desk = new_desk()
    expired = {"access_token": desk.stack.token(desk.user, seconds=-1), "expires_in": 900}
    desk.page.route(
        "**/auth/token", lambda route: route.fulfill(json=expired | {"user_id": desk.user}), times=1
    )

    desk.sign_in().play("Still here.")
    expect(desk.answer).to_have_text("Still here.")
    assert len(desk.complaints) == 1
    desk.excuse("401.*/projects")


def test_a_token_that_expires_in_mid_run_is_replaced_and_the_tool_succeeds(desk):
    brief = {}

    def send_with_a_brief_token(route):
        brief["Authorization"] = f"Bearer {desk.stack.token(desk.user, seconds=2)}"
        route.continue_(headers=route.request.headers | brief)

    desk.page.route("**/chat/stream", send_with_a_brief_token)
    script = desk.stack.model.script([gate := Gate(), SUMMARY], "Counted.")
    desk.send(script.message)
    with httpx.Client(base_url=desk.url, headers=brief, timeout=60, trust_env=False) as client:
        while client.get("/api/v1/projects").status_code != 401:
            desk.page.wait_for_timeout(100)  # Only the Server's clock ends a token.

    with desk.page.expect_response("**/credentials") as refresh:
        gate.open()
    assert refresh.value.ok
    expect(desk.answer).to_have_text("Counted.")
    assert "error" not in script.results()[0]
    desk.excuse("401.*/chat/stream")  # On a machine so slow that the token had expired on arrival.
