"""Scenarios that are built on the map, with no model."""

import re

import pytest
from playwright.sync_api import expect


def save_as(desk, name):
    desk.page.get_by_label("Name", exact=True).fill(name)
    desk.button("Save for the project").click()


def test_one_is_built_undone_saved_opened_by_a_colleague_and_compared(desk, new_desk):
    changes = desk.page.locator(".change-list li")
    desk.change("PRV1", "Change its setting", "20")
    desk.change("J112", "Add a demand", "5")
    desk.button("Add to the scenario").click()  # Again, which adds nothing.
    desk.change("P200", "Close it")
    expect(changes).to_have_text(
        [re.compile(p) for p in ("PRV1 set to 20 m", "5 L/s", "P200 closed")]
    )
    desk.button("Undo: P200 closed for the whole run").click()
    expect(changes).to_have_count(2)
    save_as(desk, "Low <setting>")
    expect(desk.bar.locator("strong")).to_have_text("Low <setting>")
    link = desk.page.get_by_label("Link", exact=True).input_value()

    desk.button("New scenario").click()
    expect(changes).to_have_count(0)
    desk.find("J5")
    desk.card.get_by_text("Change it in a scenario").click()
    desk.card.get_by_label("Change", exact=True).select_option(label="Lay a new pipe")
    desk.button("Begin it here").click()
    desk.find("J100")
    desk.card.get_by_label("Diameter (mm)").fill("150")
    desk.button("Add to the scenario").click()
    expect(changes).to_contain_text("between J5 and J100")
    save_as(desk, "Low <setting>")
    expect(desk.page.locator(".toast")).to_contain_text("Choose another name")
    desk.excuse("409.*/scenarios/")
    desk.page.reload()
    expect(desk.page.get_by_label("Name", exact=True)).to_have_value("Low <setting>")
    save_as(desk, "Link")
    expect(desk.bar.locator("strong")).to_have_text("Link")

    desk.button("Compare").click()
    expect(desk.legend).to_contain_text("Link − Low <setting>")
    saved = desk.api("GET", "/api/v1/scenarios")["scenarios"]
    query = {
        "elements": ["J112"],
        "hour": float(re.search(r"hour ([\d.]+)", desk.bar.locator("small").inner_text())[1]),
    }
    first, second = (
        desk.api("POST", "/api/v1/analyses/simulations", changes=each["changes"], query=query)[
            "rows"
        ][0]["value"]
        for each in saved
    )
    exported = {row[0]: row[-1] for row in desk.exported(desk.button("Export the map's values"))}
    assert float(exported["J112"]) == pytest.approx(first - second, abs=0.01)

    viewer = new_desk().become("viewer").sign_in()
    viewer.page.goto(link)
    expect(viewer.page.locator(".change-list li")).to_have_count(2)
    expect(viewer.bar).to_contain_text("PRV1 set to 20 m")
    viewer.find("P200")
    expect(viewer.card).to_contain_text("diameter")
    for offer in ("Undo", "Save for", "Delete", "New scenario"):
        expect(viewer.page.get_by_role("button", name=offer)).to_have_count(0)
    expect(viewer.card.get_by_text("Change it")).to_have_count(0)

    for each in saved:
        desk.api("DELETE", f"/api/v1/scenarios/{each['scenario_id']}")


def test_a_change_that_cannot_be_made_is_explained_in_the_pages_language_and_not_kept(new_desk):
    desk = new_desk(locale="zh-CN").sign_in()
    desk.find("T1")
    desk.card.get_by_text("在方案中修改").click()
    desk.button("加入方案").click()
    level = desk.card.get_by_label("液位 (m)")
    expect(level).to_have_js_property("validationMessage", "液位 (m)：请填写此项。")
    level.fill("9")
    desk.button("加入方案").click()
    expect(desk.page.locator(".toast")).to_contain_text(
        "T1 的液位须在池底以上 0.50 m 至 6.00 m 之间"
    )
    expect(level).to_have_value("9")
    expect(desk.page.locator(".change-list li")).to_have_count(0)
    desk.excuse("422.*/simulations")
