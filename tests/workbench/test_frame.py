"""Signing in, the page's policy, and its languages, themes and sizes."""

import re

import httpx
import pytest
from playwright.sync_api import expect

from tests.workbench.desk import sign_in_code
from tjagent import npm
from tjagent.api.page import page
from tjagent.protocol.errors import StartupError

KEPT = "JSON.stringify([localStorage, sessionStorage, document.cookie, location.href])"


def test_a_link_works_once_and_no_secret_is_left_where_a_script_could_keep_it(new_desk, stack):
    desk, latecomer = new_desk(), new_desk()
    code = sign_in_code(stack, desk.user)
    with desk.page.expect_response("**/auth/token") as granted:
        desk.page.goto(f"{stack.url}/#code={code}")
    expect(desk.page.locator(".examples")).to_be_visible()

    [cookie] = desk.page.context.cookies()
    assert cookie["httpOnly"] and cookie["sameSite"] == "Strict"
    kept = desk.page.evaluate(KEPT)
    for secret in (code, cookie["value"], granted.value.json()["access_token"]):
        assert secret not in kept

    latecomer.page.goto(f"{stack.url}/#code={code}")
    expect(latecomer.page.locator("#entrance")).to_contain_text("used already")
    fresh = f"http://another-name/#code={sign_in_code(stack, latecomer.user)}"
    latecomer.page.get_by_label("Sign-in link").fill(fresh)
    latecomer.button("Sign in").click()
    expect(latecomer.page.locator("#top-bar")).to_contain_text(latecomer.user)
    latecomer.excuse("401.*/auth/")

    desk.button("Sign out").click()
    desk.button("Sign out", desk.page.get_by_role("dialog")).click()
    expect(desk.page.get_by_label("Sign-in link")).to_be_visible()
    desk.excuse("401.*/auth/token")


def test_the_policy_admits_only_the_service_and_no_other_file_is_served(stack):
    with httpx.Client(base_url=stack.url, timeout=60, trust_env=False) as client:
        index = client.get("/")
        root = re.search(r"/static/\w+", index.text)[0]
        for path in ("lib/@opencode/cli-linux-x64/package.json", "..%2fsettings.py"):
            assert client.get(f"{root}/{path}").status_code == 404

    policy = index.headers["Content-Security-Policy"]
    assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy
    assert not re.search(r"unsafe|\*|http", policy)


@pytest.mark.parametrize("url", ["tiles/{z}", "https://a; script-src */{z}", "https://{z}.a/"])
def test_a_base_map_that_is_no_web_address_stops_the_start(url):
    with pytest.raises(StartupError, match="base map"):
        page(npm.install(), url)


def test_an_example_question_names_a_real_pipe_and_is_sent_by_keyboard(desk):
    example = desk.page.locator(".examples button").first
    question = example.inner_text().strip()
    example.press("Enter")

    expect(desk.turn.locator(".message")).to_have_text(question)
    desk.finish()
    desk.find(re.search(r"pipe (\S+),", question)[1])


def test_a_chinese_phone_gets_one_pane_at_a_time_and_keeps_its_choices(new_desk):
    phone = {"viewport": {"width": 360, "height": 700}, "is_mobile": True, "has_touch": True}
    desk = new_desk(locale="zh-CN", color_scheme="dark", **phone).sign_in()
    root = desk.page.locator("html")
    expect(root).to_have_attribute("data-theme", "dark")

    desk.ask("/isolate P200")
    expect(desk.answer).to_contain_text("阀")
    expect(desk.legend).to_be_hidden()
    desk.button("在地图上显示").click()
    expect(desk.page.locator(".view-bar").get_by_text("P200 关阀方案")).to_be_visible()
    expect(desk.answer).to_be_hidden()
    expect(root).to_have_js_property("scrollWidth", 360)

    desk.button("浅色主题").click()
    desk.button("English").click()
    expect(desk.legend).to_contain_text("Isolation of P200")
    desk.page.reload()
    expect(root).to_have_attribute("lang", "en-GB")
    expect(root).to_have_attribute("data-theme", "light")


def test_the_tiny_model_is_named_as_such(new_desk):
    def add_notice(route):
        offered = route.fetch().json()
        offered["models"][0]["notice"] = "It only serves to try the product."
        route.fulfill(json=offered)

    desk = new_desk()
    desk.page.route("**/chat/models", add_notice)
    expect(desk.sign_in().page.locator("#chat-foot")).to_contain_text("A tiny model is running")
