"""Doing a thing twice is harmless, typed text is never lost, and Back and other tabs keep up."""

import re

from playwright.sync_api import expect

from tests.support.model import Call, Gate
from tests.workbench.places import picture

SESSIONS = "/api/v1/agent/chat/sessions"


def attach(desk, **contents):
    files = [
        {
            "name": name.replace("_", "."),
            "mimeType": "image/png" if "png" in name else "text/csv",
            "buffer": content,
        }
        for name, content in contents.items()
    ]
    desk.page.locator("#picker").set_input_files(files)


def files_of(desk):
    [session] = desk.api("GET", SESSIONS)["sessions"]
    listed = desk.api("GET", f"/api/v1/agent/chat/session/{session['session_id']}/files")
    return [file["path"] for file in listed["files"]]


def test_the_second_click_of_a_double_one_does_not_stop_the_answer(desk):
    script = desk.stack.model.script(["One", gate := Gate(), " two."])
    desk.send(script.message)
    expect(desk.answer).to_have_text("One")
    desk.page.mouse.down(click_count=2)  # Where Send was, and Stop now is.
    desk.page.mouse.up(click_count=2)
    gate.open()
    expect(desk.finish().locator(".answer")).to_have_text("One two.")


def test_a_message_that_is_sent_again_uploads_nothing_twice(desk):
    attach(desk, a_csv=b"1", broken_png=b"no picture")
    desk.page.locator("#message").fill(desk.stack.model.script("Seen.").message)
    desk.button("Send").click()
    expect(desk.page.locator(".toast")).to_contain_text("broken.png")
    desk.button("Remove broken.png").click()
    desk.button("Send").click()
    expect(desk.answer).to_have_text("Seen.")
    assert files_of(desk) == ["a.csv"]
    desk.excuse("422.*/attachments")


def test_a_photo_may_go_alone_and_a_command_may_have_an_attachment(desk):
    attach(desk, a_png=picture("red", 30))
    desk.button("Send").click()
    expect(desk.finish().locator(".thumbnail")).to_be_visible()
    expect(desk.turn.locator(".callout.danger")).to_have_count(0)

    attach(desk, b_csv=b"1", c_png=picture("red", 30))
    desk.ask("/show P200")
    expect(desk.answer).to_contain_text("diameter")
    assert files_of(desk) == ["b.csv", "c.png"]


def test_typed_text_stays_where_it_was_typed(desk):
    message = desk.page.locator("#message")
    desk.ask("/summary")
    message.fill("Half a thought")
    desk.find("P200")
    desk.button("Ask").click()
    desk.button("Ask").click()
    expect(message).to_have_value("Half a thought\nAbout pipe P200: ")
    desk.button("New conversation").click()
    expect(message).to_have_value("")
    desk.page.go_back()
    desk.page.reload()
    expect(message).to_have_value("Half a thought\nAbout pipe P200: ")

    desk.button("Tasks").click()
    desk.button("New task").click()
    (instruction := desk.page.get_by_label("What should be investigated?")).fill("The night flow")
    desk.page.mouse.click(5, 400)
    expect(instruction).to_be_visible()
    desk.page.keyboard.press("Escape")
    desk.button("New task").click()
    expect(instruction).to_have_value("The night flow")


def test_back_and_forward_retrace_conversations_and_panes(desk):
    desk.ask("/summary")
    desk.button("New conversation").click()
    desk.ask("/show P200")
    desk.button("Scenarios").click()

    desk.page.go_back()
    expect(desk.answer).to_be_visible()
    expect(desk.answer).to_contain_text("P200")
    desk.page.go_back()
    expect(desk.answer).to_contain_text("junctions")
    desk.page.go_forward()
    expect(desk.answer).to_contain_text("P200")
    desk.page.go_forward()
    expect(desk.button("New scenario")).to_be_visible()


def test_a_second_tab_keeps_in_step_and_says_when_something_waits(new_desk):
    desk = new_desk(locale="en-GB").sign_in()
    desk.ask("/summary")
    other = desk.second_tab()
    expect(other.answer).to_contain_text("junctions")
    desk.ask("/show P200")
    expect(other.answer).to_contain_text("P200")

    desk.button("New conversation").click()
    desk.send(desk.stack.model.script(Call("shell", {"command": "true"}), "Ran.").message)
    desk.page.get_by_label("Reason for refusing").fill("Let me ask")
    expect(other.page).to_have_title(re.compile(r"^\(\d+\)"))
    expect(other.page.locator(".tab-chat .count")).to_have_text("1")
    desk.page.go_back()
    desk.page.get_by_role("button", name="is waiting for you").click()
    expect(desk.page.get_by_label("Reason for refusing")).to_have_value("Let me ask")
    desk.button("Conversations").click()
    expect(desk.page.locator("#session-list")).to_contain_text("Needs an answer")
    other.page.get_by_role("button", name="is waiting for you").click()
    other.button("Allow once").click()
    expect(desk.page.locator("#session-list")).not_to_contain_text("Needs an answer")
    other.finish()

    other.page.locator("#message").fill("Unsent")
    desk.page.locator("#session-list .row").first.get_by_label("Delete").click()
    desk.button("Delete", desk.page.get_by_role("dialog")).click()
    expect(other.page.locator("#transcript")).to_contain_text("no such conversation")
    expect(other.page.locator("#message")).to_have_count(0)
    other.button("Start a new one").click()
    expect(other.page.locator("#message")).to_have_value("Unsent")
    desk.excuse("404.*/session/")
