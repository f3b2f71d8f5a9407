"""The map of the sample town: its elements, its colours, and the results drawn on it."""

import re

from playwright.sync_api import expect

from tests.support.model import Call

RED, AMBER = "#d6342c", "#e08a00"


def count_in_legend(desk, label):
    return desk.legend.locator("li").filter(has_text=label).locator("small")  # Folded or not.


def test_a_click_on_a_pipe_leads_to_its_isolation_on_the_map(desk):
    expected = desk.api("POST", "/api/v1/analyses/isolations", pipe_id="P200")
    desk.find("P200")
    desk.page.keyboard.press("Escape")
    expect(desk.card).to_have_count(0)
    desk.map_shows(RED, False)

    desk.click_on_map("P200", "Pipe")
    expect(desk.card.locator(".properties")).to_contain_text(re.compile(r"diameter\s*\d+ mm"))
    expect(desk.card.locator("tj-plot canvas")).to_be_visible()
    desk.button("Isolate").click()

    expect(desk.legend).to_contain_text("Isolation of P200")
    expect(count_in_legend(desk, "Valves to shut")).to_have_text(str(len(expected["valves"])))
    desk.map_shows(RED)
    valve = expected["valves"][0]["id"]
    expect(desk.answer).to_contain_text(valve)
    desk.click_on_map(valve, "Shut-off valve")
    expect(desk.card.get_by_role("heading")).to_have_text(valve)

    desk.page.reload()
    expect(desk.legend).to_contain_text("Isolation of P200")
    desk.button("Clear from the map").click()
    desk.map_shows(RED, False)


def test_the_card_closes_a_pipe_and_checks_a_fire_flow(desk):
    desk.find("P200")
    desk.button("Try closing").click()
    expect(count_in_legend(desk, "Changed")).to_have_text("1")
    desk.finish()

    desk.find("J100")
    desk.card.get_by_label("Fire flow in L/s").fill("15")
    desk.button("Fire flow").click()
    expect(desk.legend).to_contain_text("Fire flow at J100")
    expect(desk.turn.locator(".message")).to_have_text("/fire J100 15")


def test_each_analysis_is_drawn_in_place_of_the_last(desk):
    for command, legend, colour in [
        ("/trace", "Service areas.*R1", AMBER),
        ("/anomalies", "Anomalous sensors.*Critical", RED),
        ("/bottlenecks", "Bottlenecks.*limit", AMBER),
        ("/burst", "Likeliest pipe.*Search area", RED),
    ]:
        desk.ask(command)
        expect(desk.legend.locator("section")).to_have_text(re.compile(legend, re.DOTALL))
        desk.map_shows(colour)

    desk.button("Show on the map").first.click()
    expect(desk.legend).to_contain_text("Service areas")
    desk.map_shows(RED, False)


def test_the_slider_colours_the_network_by_the_hour(desk):
    desk.button("Flow").click()
    expect(desk.legend).to_contain_text("Flow (")
    with desk.page.expect_response("**/network/values?metric=pressure*") as first:
        desk.button("Pressure").click()
    expect(desk.legend).to_contain_text("Pressure (")

    position = first.value.json()["hours"].index(8)
    with desk.page.expect_response("**/network/values*hour=8*"):
        desk.page.get_by_label("Model time").fill(str(position))
    expect(desk.page.locator(".timeline output")).to_contain_text("08:00")
    desk.button("Play").click()
    expect(desk.page.locator(".timeline output")).not_to_contain_text("08:00")


def test_each_frontend_action_gives_a_true_receipt(desk):
    sensor = desk.api("GET", "/api/v1/scada/devices")["devices"][0]["id"]
    marks = [{"device_id": sensor, "value": 1, "severity": "critical"}, {"device_id": "ghost"}]
    chart = {"title": "Pair", "x": [1, 2, 3], "series": [{"name": "s", "values": [3, 4, 5]}]}
    script = desk.play(
        Call("zoom_to_map", {"center": [117.2, 39.1], "zoom": 15}),
        Call("locate_features", {"ids": ["T1", "P200", "nowhere"]}),
        Call("render_scada_analysis", {"devices": marks}),
        Call("show_chart", chart),
        Call("view_history", {"device_id": sensor}),
        "Shown.",
    )

    zoomed, located, marked, charted, history = (it["result"] for it in script.results())
    assert zoomed == {"center": [117.2, 39.1], "zoom": 15}
    assert located == {"shown": 2, "missing_ids": ["nowhere"]}
    assert marked == {"shown": 1, "missing_ids": ["ghost"], "unverified": [sensor]}
    assert {"3", "4", "5"} <= set(charted.pop("unverified"))
    assert charted == {"points": 3, "series": 1}
    expect(count_in_legend(desk, "Named by the agent")).to_have_text("2")
    desk.map_shows(RED)
    expect(desk.turn.locator("tj-plot canvas")).to_have_count(2)
    expect(desk.turn).to_contain_text(f"A sample: {history['points']} of")

    clear = Call("clear_scada_analysis")
    assert desk.play(clear, "Cleared.").results()[-1]["result"] == {"cleared": True}
    desk.map_shows(RED, False)
    assert desk.play(clear, "Nothing to clear.").results()[-1]["result"] == {"cleared": False}


def test_a_customer_is_found_by_name_and_a_sensor_shows_its_readings(desk):
    [customer] = desk.api("POST", "/api/v1/network/elements", ids=["C0001"])["elements"]
    name, node = customer["properties"]["name"], customer["properties"]["node"]
    desk.page.locator("#search").fill("no such place")
    expect(desk.page.locator(".search")).to_contain_text("Nothing has")
    desk.page.locator("#search").fill(name)
    desk.page.get_by_role("option").filter(has_text=name).first.click()
    expect(desk.card.get_by_role("heading")).to_have_text(node)
    expect(desk.card).to_contain_text(name)

    scada = desk.api("GET", "/api/v1/scada/devices")
    desk.button("Readings").click()
    expect(count_in_legend(desk, scada["end"][:16])).to_have_text(str(scada["count"]))
    desk.find(scada["devices"][0]["id"])
    _, content = desk.download(desk.button("Export as CSV", desk.card))
    assert content.decode().splitlines()[-1].startswith(f'"{scada["end"]}"')
