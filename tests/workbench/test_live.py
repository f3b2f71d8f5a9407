"""The live sample town, as a new user finds it."""

import attrs
import pytest
from playwright.sync_api import expect

from tests.support.stack import running_stack
from tests.workbench.desk import open_desk


@pytest.mark.timeout(400)
def test_readings_are_shown_as_they_come_and_a_drill_can_be_started(tmp_path, browser, model):
    with (
        running_stack(tmp_path, model, TJWATER_LIVE_SAMPLE="true") as stack,
        open_desk(browser, stack) as desk,
    ):
        page = desk.sign_in().page
        expect(page.locator(".feeds")).to_have_count(0)
        page.get_by_label("Project", exact=True).select_option("sample-town-live")
        expect(page.locator(".feeds")).to_contain_text("Live", timeout=240_000)
        expect(desk.button("Readings")).to_have_attribute("aria-pressed", "true")
        page.locator(".feeds").click()
        desk.button("Start: Burst on P200").click()
        expect(desk.button("End: Burst on P200")).to_be_visible()
        page.keyboard.press("Escape")
        expect(page.locator(".feeds")).to_contain_text("Burst on P200")

        desk.stack = attrs.evolve(stack, project_id="sample-town-live")
        newest = desk.api("GET", "/api/v1/scada/devices")["end"]
        expect(desk.legend).to_contain_text(newest[:14], timeout=60_000)
        desk.check()
