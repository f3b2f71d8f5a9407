"""A conversation in the page: answers, figures, cards and files."""

import csv
import io
import string

from playwright.sync_api import expect

from tests.support.model import Call, Fail, Gate, Think

TANK_LEVEL = {"source": "element_history", "ids": ["T1"]}
PLOT = """python - <<'END'
import matplotlib.pyplot as plt
plt.plot([1, 3, 2]); plt.savefig("files/水位.png")
END"""


def rows_of(content):
    return list(csv.reader(io.StringIO(content.decode("utf-8-sig"))))


def test_a_question_leads_to_a_chart_that_exports_with_its_unit(desk):
    script = desk.play(Call("query_project_data", TANK_LEVEL), "Here is the **level** of T1.")

    expect(desk.answer.locator("strong")).to_have_text("level")
    expect(desk.turn.locator(".step")).to_contain_text(script.results()[0]["summary"][:30])
    chart = desk.turn.locator(".figure", has=desk.page.locator("tj-plot"))
    expect(chart.locator("canvas")).to_be_visible()
    expect(chart.locator("figcaption")).to_contain_text("(m)")
    name, content = desk.download(desk.button("Export as CSV", chart))
    header, *rows = rows_of(content)
    levels = desk.api("POST", "/api/v1/network/history", ids=["T1"])["series"][0]["values"]
    assert name.endswith(".csv") and header[1] == "T1 (m)"
    assert [round(float(row[1]), 2) for row in rows] == [round(level, 2) for level in levels]


def test_an_export_keeps_formulas_inert_and_numbers_numbers(desk):
    labels = ["=1+1", "+A1", " @SUM(A1)", "-2+3", '＝a,"b"', "水厂"]
    series = [{"name": "=cmd", "values": [-1.5, 2, 3, 4, 5, 6]}]
    chart = {"title": "Odd", "chart_type": "bar", "x": labels, "series": series}
    desk.play(Call("show_chart", chart), "Done.")

    header, *rows = rows_of(desk.download(desk.button("Export as CSV"))[1])
    assert header[1] == "'=cmd"
    assert [row[0] for row in rows] == [*(f"'{label}" for label in labels[:-1]), "水厂"]
    assert rows[0][1] == "-1.5"


def test_a_backed_figure_opens_its_evidence_and_a_made_up_one_is_marked(desk):
    pipes = desk.api("GET", "/api/v1/network/summary")["counts"]["pipes"]
    desk.play(
        Call("query_project_data", {"source": "network_summary"}),
        f"😀 There are **{pipes} pipes**, and the pressure is 987.6 m.",
    )

    expect(desk.answer.locator("mark.unverified")).to_contain_text("987.6")
    expect(desk.turn.locator(".verdict")).to_contain_text("1 of 2")
    desk.answer.locator(".backed", has_text=str(pipes)).click()
    evidence = desk.page.get_by_role("dialog", name="Evidence")
    expect(evidence).to_contain_text("network_summary")
    expect(evidence.locator(".claim")).to_contain_text(str(pipes))


def test_an_approved_command_leads_to_a_downloaded_file(desk):
    script = desk.stack.model.script(Call("shell", {"command": PLOT}), "[The plot](files/水位.png)")
    desk.send(script.message)

    approval = desk.page.get_by_role("region", name="Approval")
    assert approval.locator("pre").text_content() == PLOT
    assert desk.page.title().startswith("(")
    expect(desk.button("Always allow")).to_have_count(0)
    desk.button("Allow once").click()
    desk.finish()

    expect(approval).to_have_count(0)
    expect(desk.turn.locator("tj-picture img")).to_have_js_property("complete", True)
    name, content = desk.download(desk.button("The plot"))
    assert name == "水位.png" and content.startswith(b"\x89PNG")
    desk.button("Files").click()
    assert desk.download(desk.button(name, desk.page.get_by_role("dialog"))) == (name, content)


def test_a_refusal_and_an_answer_reach_the_model_with_the_to_dos_in_sight(desk):
    todos = [{"content": "Find the pipe", "status": "completed"}, {"content": "Tell the crew"}]
    questions = [{"question": "Which?", "options": ["North", "South"]}, {"question": "When?"}]
    script = desk.stack.model.script(
        [Think("Let me see."), Call("todowrite", {"todos": todos})],
        Call("shell", {"command": "echo \u202eoh"}),
        Call("question", {"questions": questions}),
        "Noted.",
    )
    desk.send(script.message)

    expect(desk.page.locator(".todos")).to_contain_text("1/2")
    expect(desk.page.locator(".request pre")).to_have_text("echo \\u{202e}oh")
    desk.page.get_by_label("Reason for refusing").fill("Not today")
    desk.button("Refuse").click()
    desk.page.get_by_label("South").check()
    desk.button("Answer").click()
    expect(desk.page.locator(".toast")).to_contain_text("answer every question")
    desk.page.get_by_label("Your answer").fill("明早")
    desk.button("Answer").click()
    desk.finish()

    _, refused, answered = script.results()
    assert "Not today" in refused["summary"]
    assert answered["result"]["answers"] == ["South", "明早"]
    expect(desk.turn.locator(".step-detail.failed")).to_contain_text("Not today")
    expect(desk.turn.locator(".reasoning")).to_have_text("Let me see.")


def test_stop_keeps_the_partial_reply_and_a_failure_can_be_tried_again(desk):
    desk.send(desk.stack.model.script(["So far", Gate()]).message)
    expect(desk.answer).to_have_text("So far")
    desk.button("Stop").click()
    expect(desk.finish()).to_contain_text("Stopped")
    expect(desk.answer).to_have_text("So far")

    desk.play(Fail(401), "Better now.")
    expect(desk.turn.get_by_role("alert")).to_contain_text("The model failed")
    desk.button("Ask again").click()
    expect(desk.answer).to_have_text("Better now.")


def test_a_long_answer_opens_at_its_first_line_and_a_reader_is_not_pulled_away(desk):
    lines = "".join(f"Line {letter * 3}\n\n" for letter in string.ascii_letters)
    desk.send(desk.stack.model.script([lines, gate := Gate(), "The end."]).message)
    first, middle = (desk.answer.get_by_text(f"Line {it}", exact=True) for it in ("aaa", "BBB"))
    expect(first).to_be_in_viewport()

    middle.scroll_into_view_if_needed()
    expect(first).not_to_be_in_viewport()
    gate.open()
    desk.finish()
    expect(middle).to_be_in_viewport()
    desk.play("Short.")
    expect(desk.answer).to_be_in_viewport()


def test_a_composer_that_shrinks_is_not_taken_for_the_reader_scrolling_up(desk):
    desk.play("A line.\n\n" * 40)
    desk.play("Short.")
    desk.page.locator("#message").fill("/fire J100 15")
    expect(desk.page.locator(".usage")).to_be_visible()
    desk.page.evaluate("new Promise((done) => requestAnimationFrame(() => setTimeout(done)))")
    desk.button("Send").click()

    expect(desk.answer).to_contain_text("J100")
    expect(desk.answer).to_be_in_viewport()


def test_a_direct_command_is_picked_and_run_by_keyboard(desk):
    desk.page.locator("#message").press_sequentially("/hist")
    expect(desk.page.get_by_role("option")).to_contain_text(["/history"])
    desk.page.keyboard.press("Enter")
    sensor = desk.api("GET", "/api/v1/scada/devices")["devices"][0]["id"]
    desk.page.keyboard.type(sensor)
    asked = len(desk.stack.model.requests)
    desk.page.keyboard.press("Enter")

    expect(desk.turn.locator("tj-plot canvas")).to_be_visible()
    expect(desk.answer).to_contain_text(sensor)
    assert len(desk.stack.model.requests) == asked


def test_sessions_are_listed_renamed_branched_and_deleted(desk):
    desk.play("The first answer.")
    rows, dialog = desk.page.locator("#session-list .row"), desk.page.get_by_role("dialog")

    desk.button("Conversations").click()
    desk.button("Rename").click()
    dialog.get_by_label("Title").fill("<b>夜班</b>")
    desk.page.keyboard.press("Enter")
    expect(rows).to_contain_text(["<b>夜班</b>"])

    desk.button("Branch").click()
    expect(desk.answer).to_be_visible()  # Until the branch opens, its parent lies under the list.
    expect(desk.answer).to_have_text("The first answer.")
    desk.play("Only in the branch.")
    desk.button("Conversations").click()
    expect(rows).to_have_count(2)
    desk.button("Delete", rows.first).click()
    desk.button("Delete", dialog).click()
    expect(rows).to_have_count(1)

    rows.locator(".row-main").click()
    expect(desk.page.locator(".answer")).to_have_text(["The first answer."])


def test_a_message_sent_while_its_conversation_loads_keeps_the_history(desk):
    desk.play("The first answer.")
    held = []
    desk.page.route("**/chat/session/*", lambda route: held.append(route), times=1)
    with desk.page.expect_request("**/chat/session/*"):
        desk.page.reload()

    desk.page.locator("#message").fill(desk.stack.model.script("The second answer.").message)
    desk.button("Send").click()
    expect(desk.button("Stop")).to_be_visible()
    held[0].continue_()

    expect(desk.page.locator(".answer")).to_have_text(["The first answer.", "The second answer."])
