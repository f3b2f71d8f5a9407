"""The map, its bar, the card, the tables and the exports show one view, and name it."""

import json
import re

import pytest
from playwright.sync_api import expect

from tests.support.model import Call
from tests.workbench.desk import SWEEP
from tests.workbench.places import NUMBERED

DRY, AMBER = "#4a0d1c", "#e08a00"
# The texts that the map's canvas has been given since.
SPY_ON_LABELS = """() => {
  window.labels = new Set();
  const fill = CanvasRenderingContext2D.prototype.fillText;
  CanvasRenderingContext2D.prototype.fillText = function (text, ...place) {
    if (this.canvas.matches(".network-canvas")) labels.add(text);
    fill.call(this, text, ...place);
  };
}"""


def simulating(*changes, elements, hour):
    arguments = {"changes": changes, "query": {"elements": elements, "hour": hour}}
    return f"/simulate {json.dumps(arguments)}"


def number_in(text):
    return float(re.search(r"-?[\d.]+", text.replace(",", ""))[0])


def on_the_card(desk, run):
    row = desk.card.locator(".values tr").filter(has=desk.page.get_by_role("rowheader", name=run))
    return number_in(row.locator("td").first.inner_text())


def in_the_maps_export(desk, element):
    return next(
        row for row in desk.exported(desk.button("Export the map's values")) if row[0] == element
    )


def test_each_part_of_the_page_gives_the_same_value_for_an_element_and_an_hour(desk):
    close, more = {"type": "close_link", "id": "PRV1"}, {"type": "scale_demand", "factor": 1.4}
    trip = {"type": "close_link", "id": "PU1", "from_hour": 6, "to_hour": 12}
    desk.button("Pressure").click()
    for changes, element, hour in [
        ([close], "J112", 8),
        ([more], "J259", 19),
        ([trip, more], "J201", 10.5),
    ]:
        desk.ask(simulating(*changes, elements=[element, "J5"], hour=hour))
        [table, _] = desk.exported(desk.button("Export as CSV", desk.turn))[1:]
        own, base = map(float, table[2:])
        assert table[:2] == [element, str(hour)] and abs(own - base) > 0.1
        expect(desk.bar).to_contain_text(f"hour {hour}")
        desk.find(element)
        expect(desk.card.locator(".values")).to_contain_text(f"hour {hour}")
        heading, *chart = desk.exported(desk.button("Export as CSV", desk.card))
        assert heading == ["Hour", "Scenario (m)", "Baseline (m)"]
        [charted] = [row[1:] for row in chart if row[0] == str(hour)]
        assert list(map(float, charted)) == pytest.approx([own, base], abs=0.006)

        scales = set()
        for side, value in {"Scenario": own, "Baseline": base, "Difference": own - base}.items():
            desk.button(side, desk.bar).click()
            exported = in_the_maps_export(desk, element)
            assert exported[2].startswith(side.replace("Difference", "Scenario − Baseline"))
            pointed = desk.page.evaluate(SWEEP, [element, "Junction"])
            assert pointed
            tooltip = desk.page.locator(".tooltip").inner_text().split("Junction")[1]
            shown = [float(exported[-1]), number_in(tooltip), on_the_card(desk, side)]
            assert shown == pytest.approx([value] * 3, abs=0.011)
            bands = desk.legend.locator(".bands").text_content()
            scales.add(tuple(bands.replace("No water", "").split()))
        assert len(scales) == 2  # The baseline's is the scenario's.
        desk.page.keyboard.press("Escape")


def test_no_old_value_stays_up_under_a_new_name(desk):
    desk.button("Pressure").click()
    expect(desk.legend).to_contain_text("Simulated: Model as it is")
    held = []
    desk.page.route("**/network/values*analysis_id*", lambda route: held.append(route))
    desk.ask("/close PRV1")
    expect(desk.bar).to_contain_text("PRV1 closed")
    expect(desk.page.locator(".timeline")).to_contain_text("Solving")
    expect(desk.legend.locator(".bands")).to_have_count(0)
    desk.page.unroute("**/network/values*analysis_id*")
    expect(desk.legend).to_contain_text("Simulated: Scenario")
    desk.map_shows(DRY)


def test_an_isolation_and_a_fire_flow_are_scenarios_whose_labels_follow_the_slider(desk):
    desk.ask("/isolate P269 9 2")
    desk.button("Pressure").click()
    expect(desk.page.locator(".timeline output")).to_contain_text("09:00")
    desk.find("J259")
    expect(desk.card.locator(".values")).to_contain_text(re.compile(r"Scenario\s*0 m"))
    expect(desk.legend).to_contain_text("No water")
    desk.page.get_by_label("Model time").fill("14")
    expect(desk.card.locator(".values")).to_contain_text("14:00")
    expect(desk.legend).not_to_contain_text("No water")
    assert on_the_card(desk, "Scenario") > 30

    fire = desk.api("POST", "/api/v1/analyses/fire-flows", node_id="J100", flow_lps=25, hour=18)
    desk.page.evaluate(SPY_ON_LABELS)
    desk.ask("/fire J100 25 18")
    desk.find("J100")
    expect(desk.card.locator(".values")).to_contain_text("18:00")
    values = [on_the_card(desk, run) for run in ("Scenario", "Baseline")]
    assert values == pytest.approx(
        [fire["residual_pressure_m"], fire["static_pressure_m"]], abs=0.02
    )
    desk.page.get_by_label("Model time").fill("3")
    expect(desk.card.locator(".values")).to_contain_text("03:00")
    label = f"J100 · {on_the_card(desk, 'Scenario'):g} m"
    desk.page.wait_for_function("(label) => labels.has(label)", arg=label)


def test_a_pump_is_said_to_run_when_it_runs(desk):
    status = {"metric": "status", "elements": ["PU1"]}
    rows = desk.api("POST", "/api/v1/analyses/simulations", query=status)["rows"]
    desk.button("Flow").click()
    desk.find("PU1")
    for row in {row["value"]: row for row in rows}.values():
        desk.page.get_by_label("Model time").fill(f"{row['hour']:g}")
        expect(desk.card.locator(".values")).to_contain_text(
            ["stopped", "running"][int(row["value"])]
        )


def test_every_change_is_drawn_and_no_burst_that_is_not_clear(desk):
    pipe = {"type": "add_pipe", "id": "N1", "from_node": "J5", "to_node": "J100", "value": 150}
    desk.page.evaluate(SPY_ON_LABELS)
    desk.play(
        Call("simulate_scenario", {"changes": [{"type": "close_link", "id": "V010"}]}),
        Call("simulate_scenario", {"changes": [pipe], "base_analysis_id": "latest"}),
        "Done.",
    )
    expect(desk.bar).to_contain_text(re.compile("closed.*a new 150 mm pipe N1"))
    expect(desk.button("Earlier scenario")).to_be_visible()
    expect(desk.legend.get_by_role("listitem").filter(has_text="Changed")).to_contain_text("2")
    desk.page.wait_for_function("() => labels.has('N1')")

    desk.ask("/burst 2026-03-11 03:00")
    expect(desk.bar).to_contain_text("no clear burst")
    expect(desk.legend).not_to_contain_text("Likeliest")


def test_the_search_takes_enter_at_once_and_never_another_house(desk):
    search = desk.page.locator("#search")
    search.fill("130 Xinhua Street")
    search.press("Enter")
    expect(desk.card.get_by_role("heading")).to_have_text("J259")
    desk.page.keyboard.press("Escape")

    search.fill("131 Xinhua Street")
    search.press("Enter")
    expect(desk.page.get_by_role("option").filter(has_text="No such number").first).to_be_visible()
    expect(desk.card).to_have_count(0)


class TestOtherProjects:
    @pytest.fixture
    def stack(self, other_stack):
        return other_stack

    def test_a_changed_model_is_loaded_by_itself_and_an_old_result_says_so(self, new_desk, stack):
        desk = new_desk().sign_in("changing")
        model = stack.data_dir.parent / "changing" / "model.inp"
        desk.ask('/simulate {"type": "leak", "id": "2", "value": 10}')
        expect(desk.legend.get_by_role("listitem").filter(has_text="Changed")).to_contain_text("1")
        desk.button("Pressure").click()
        desk.click_on_map("2", "Junction")
        expect(desk.card.locator(".values")).to_contain_text("Baseline")
        before = on_the_card(desk, "Baseline")
        try:
            # In another order, which used to put each value on the other junction.
            model.write_text(NUMBERED.replace("1 10 5\n2 12 5", "2 22 5\n1 10 5"))
            expect(desk.bar).to_contain_text("an earlier version of the model")
            expect(desk.legend.locator(".bands")).to_have_count(0)
            desk.button("Clear from the map").click()
            expect(desk.card).to_contain_text("22 m")
            assert float(in_the_maps_export(desk, "2")[-1]) == pytest.approx(before - 10, abs=0.01)
            assert on_the_card(desk, "Model as it is") == pytest.approx(before - 10, abs=0.01)
        finally:
            model.write_text(NUMBERED)
        expect(desk.card).to_contain_text("12 m")
        desk.excuse("409.*/network/")

    def test_the_bar_says_where_the_solver_stopped(self, new_desk):
        desk = new_desk().sign_in("unbalanced")
        desk.ask('/simulate {"type": "scale_demand", "factor": 2}')
        expect(desk.bar).to_contain_text("The solver stopped at hour 0")

    def test_closed_and_broken_valves_and_two_sensors_on_a_pipe_are_told_apart(self, new_desk):
        desk = new_desk().sign_in("changing")
        for element, kind in [
            ("V1", "Closed valve"),
            ("V2", "Broken valve"),
            ("F", "Sensor"),
            ("S", "Sensor"),
        ]:
            assert desk.page.evaluate(SWEEP, [element, kind]), element
            expect(desk.legend).to_contain_text(kind)
        desk.map_shows(AMBER)

    def test_the_fire_flow_is_typed_in_the_projects_unit(self, new_desk, tile_host):
        desk = new_desk().sign_in("天津 东")
        desk.find("J2")
        desk.card.get_by_label("Fire flow in m³/h").fill("36")
        desk.button("Fire flow").click()
        expect(desk.answer).to_contain_text("Drawing 36 m³/h")
        desk.hosts.remove(tile_host)
