"""What a turn showed stays as it was, for its author and for those whom it is shared with."""

import base64
import re

from playwright.sync_api import expect

from tests.support.model import Call, Think
from tests.workbench.places import picture


def plot(desk, width):
    content = base64.b64encode(picture("red", width)).decode()
    command = f"echo {content} | base64 -d > files/plot.png"
    desk.send(
        desk.stack.model.script(Call("shell", {"command": command}), "[It](files/plot.png)").message
    )
    desk.button("Allow once").click()
    desk.finish()


def expect_pictures(desk, *widths):
    for at, width in enumerate(widths):
        expect(desk.page.locator("tj-picture img").nth(at)).to_have_js_property(
            "naturalWidth", width
        )
        assert desk.download(desk.button("It").nth(at))[1] == picture("red", width)


def test_pictures_outlast_a_later_file_of_their_name_a_branch_and_a_share(desk, new_desk):
    plot(desk, 50)
    plot(desk, 70)
    desk.page.reload()
    expect_pictures(desk, 50, 70)

    desk.button("Conversations").click()
    desk.button("Branch").dblclick()
    expect_pictures(desk, 50, 70)
    assert len(desk.api("GET", "/api/v1/agent/chat/sessions")["sessions"]) == 2
    desk.button("Share").click()
    desk.button("Share with the project").click()
    link = desk.page.get_by_label("Link", exact=True).input_value()

    reader = new_desk().become("viewer").sign_in()
    reader.button("Conversations").click()
    reader.button("Shared").click()
    reader.page.get_by_role("button", name=desk.user).click()
    expect(reader.page).to_have_url(link)
    expect_pictures(reader, 50, 70)
    expect(reader.page.locator("#chat-foot")).to_contain_text(f"Shared by {desk.user}")
    expect(reader.page.locator("#message")).to_have_count(0)

    desk.button("Stop sharing").click()
    expect(reader.page.locator("#transcript")).to_contain_text("No such conversation is shared")
    reader.excuse("404.*/shared/")


def test_a_long_table_counts_its_rows_pages_through_them_and_exports_them_all(desk):
    query = '{"metric": "flow", "elements": "pipes", "from_hour": 0, "to_hour": 1}'
    desk.ask(f'/query {{"query": {query}}}')
    desk.page.reload()
    pager = desk.turn.locator(".pager")
    expect(pager).to_contain_text("Rows 1–100 of 788")
    for first in range(101, 788, 100):
        desk.button("Next rows").click()
        expect(pager).to_contain_text(f"Rows {first}–")
    rows = desk.exported(desk.button("Export as CSV", desk.turn))[1:]
    assert len({tuple(row[:2]) for row in rows}) == 788
    expect(desk.turn.locator("tbody tr").last).to_contain_text(rows[-1][0])


def test_thinking_and_the_agents_marks_outlast_a_reload(desk):
    marks = [{"device_id": "F_R1", "severity": "critical"}]
    desk.play(
        [Think("Let me see."), Call("render_scada_analysis", {"devices": marks})],
        Call("isolate_segment", {"pipe_id": "P200"}),
        Call("locate_features", {"ids": ["T1", "P5"]}),
        "Shown.",
    )
    desk.page.reload()
    expect(desk.turn.locator(".reasoning")).to_have_text("Let me see.")
    expect(desk.legend).to_contain_text(re.compile("Isolation.*Critical.*Named by", re.DOTALL))

    desk.ask("/bottlenecks")
    expect(desk.legend).not_to_contain_text("Named by")
    desk.button("Show on the map").first.click()
    expect(desk.legend).to_contain_text(re.compile("Isolation.*Named by", re.DOTALL))


def test_a_conversation_is_found_by_words_of_its_text(desk):
    desk.play("压力 is low at the Dairy.")
    desk.button("New conversation").click()
    desk.play("Nothing to report.")
    desk.button("Conversations").click()
    rows = desk.page.locator("#session-list .row")
    for words, count in [("dairy 压力", 1), ("", 2), ("538b", 0), ("report", 1)]:
        desk.page.get_by_label("Search the conversations").fill(words)
        expect(rows).to_have_count(count)
