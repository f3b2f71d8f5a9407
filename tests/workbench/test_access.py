"""Every screen, for a screen reader, a keyboard and a finger."""

import functools
import json
import os
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.support.environment import ROOT
from tests.support.model import Call, Think
from tjagent import npm

PHONE = {"viewport": {"width": 375, "height": 740}, "is_mobile": True, "has_touch": True}
SERIOUS = """async () => (await axe.run({ resultTypes: ["violations"] })).violations
  .filter(({ impact }) => ["serious", "critical"].includes(impact))
  .map(({ id, nodes }) => `${id}: ${nodes[0].html.slice(0, 150)} ${nodes[0].failureSummary}`)"""
# But for a link within a line of prose.
TOO_SMALL = """() => [...document.querySelectorAll("button, input, select, summary")]
  .filter((it) => it.type !== "radio")
  .filter((it) => it.checkVisibility({ visibilityProperty: true }) && !it.closest(".markdown"))
  .filter((it) => Math.min(it.offsetWidth, it.offsetHeight) < 44)
  .map((it) => it.outerHTML.slice(0, 120))"""
OVERLAPS = """() => {
  const parts = [...document.querySelectorAll(".map-top > *, .view-bar, .timeline, .element-card")];
  const meet = (...pair) => {
    const [a, b] = pair.map((it) => it.getBoundingClientRect());
    return a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
  };
  return parts.filter((a) => parts.some((b) => a !== b && meet(a, b))).map((it) => it.className);
}"""
WORDS = {
    "Map": "地图", "Chat": "对话", "Scenarios": "方案", "Tasks": "任务", "Difference": "差值",
    "Share": "共享", "Share with the project": "与项目共享", "Conversations": "会话列表",
    "Add to the scenario": "加入方案", "New task": "新建任务", "Refuse": "拒绝", "Flow": "流量",
    "Decline": "不作答", "Files": "文件", "Back": "返回",
}  # fmt: skip


@functools.cache
def axe():
    return (npm.install(ROOT / "scripts" / "page-tools") / "axe-core" / "axe.min.js").read_text()


def screens(desk, in_chinese, is_phone):
    """Goes through the page, and yields the name of each state that it is in."""
    page = desk.page

    def press(name):
        desk.button(WORDS[name] if in_chinese else name).locator("visible=true").first.click()

    def tab(name):
        if is_phone or name != "Map":
            page.locator(f".tab-{name.lower()}").click()

    yield "welcome"
    desk.ask("/isolate P269 9 2")
    yield "answer"
    desk.turn.locator(".step").click()
    yield "evidence"
    page.keyboard.press("Escape")
    tab("Map")
    yield "isolation"
    press("Difference")
    desk.find("J259")
    expect(desk.card.locator(".values")).to_be_visible()
    expect(page.locator(".timeline input")).to_be_visible()
    yield "difference"
    desk.find("PRV1")
    desk.card.locator("summary").click()
    expect(desk.card.locator(".properties")).to_be_attached()
    yield "change"
    press("Add to the scenario")
    expect(desk.card.locator("summary")).to_contain_text("1")
    desk.card.locator("header button").click()
    expect(page.locator(".timeline input")).to_be_visible()
    tab("Scenarios")
    yield "scenario"
    tab("Chat")
    question = {"questions": [{"question": "Which crew?", "options": ["North", "South"]}]}
    steps = (
        [Think("Hm."), Call("shell", {"command": "ls"})],
        Call("question", question),
        "It is 12 m.",
    )
    desk.send(desk.stack.model.script(*steps).message)
    expect(page.locator(".request pre")).to_be_visible()
    yield "approval"
    press("Refuse")
    expect(page.locator(".question")).to_be_visible()
    yield "question"
    press("Decline")
    desk.finish()
    desk.ask("/query flow pipes 8")
    expect(page.locator(".timeline input")).to_be_attached()
    yield "table"
    press("Share")
    press("Share with the project")
    expect(page.locator("dialog input")).to_be_visible()
    yield "sharing"
    page.keyboard.press("Escape")
    press("Conversations")
    expect(page.locator("#session-list .row")).to_be_visible()
    yield "conversations"
    tab("Tasks")
    press("New task")
    yield "task"


@pytest.mark.parametrize(
    ("locale", "scheme", "is_phone"),
    [("en-GB", "light", False), ("zh-CN", "dark", True)]
    # With a folder in SCREENSHOTS, each screen is saved there in every look.
    + [("zh-CN", "dark", False), ("en-GB", "light", True)] * bool(os.environ.get("SCREENSHOTS")),
)
def test_no_screen_has_a_serious_fault_a_small_target_or_a_covered_control(
    new_desk, locale, scheme, is_phone
):
    desk = new_desk(locale=locale, color_scheme=scheme, **PHONE if is_phone else {}).sign_in()
    desk.page.evaluate(axe())
    faults = {}
    for number, name in enumerate(screens(desk, locale == "zh-CN", is_phone)):
        expect(desk.page.locator("button[aria-busy]")).to_have_count(0)  # It is dimmed meanwhile.
        checks = [SERIOUS, OVERLAPS, *[TOO_SMALL] * is_phone]
        faults[name] = [fault for check in checks for fault in desk.page.evaluate(check)]
        if folder := os.environ.get("SCREENSHOTS"):
            desk.page.screenshot(path=Path(folder, f"{locale}-{is_phone}-{number:02}-{name}.png"))
    assert not any(faults.values()), json.dumps(faults, ensure_ascii=False)


def test_the_entrance_has_no_serious_fault(new_desk):
    desk = new_desk()
    desk.page.goto(desk.url)
    expect(desk.page.locator(".entrance-card")).to_have_css("opacity", "1")
    expect(desk.page.get_by_label("Sign-in link")).to_be_visible()
    desk.page.evaluate(axe())
    assert desk.page.evaluate(SERIOUS) == []
    desk.excuse("401.*/auth/token")


def test_the_main_paths_need_no_pointer(desk):
    keys = desk.page.keyboard

    def go_to(control):
        expect(control).to_be_visible()
        for _ in range(80):
            if control.evaluate("(it) => it === document.activeElement"):
                return keys
            keys.press("Tab")
        raise AssertionError(f"Tab never reaches {control}")

    go_to(desk.page.locator("#message")).type("/isolate P200\n")
    expect(desk.bar).to_contain_text("Isolation of P200")
    go_to(desk.page.locator("#search")).type("PRV1\n")
    go_to(desk.card.locator("summary")).press("Enter")
    go_to(desk.button("Add to the scenario")).press("Enter")
    expect(desk.bar).to_contain_text("PRV1 closed")
    keys.press("Escape")
    expect(desk.page.locator("#search")).to_be_focused()
    go_to(desk.button("Difference")).press("Enter")
    go_to(desk.page.get_by_label("Model time")).press("End")
    expect(desk.bar).to_contain_text("hour 24")
    go_to(desk.page.get_by_role("button", name="Undo")).press("Enter")
    expect(desk.bar).to_contain_text("Model as it is")
