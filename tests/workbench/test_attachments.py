"""Images for the model to see, and files for its workspace."""

import base64
import io

from PIL import Image
from playwright.sync_api import expect

from tests.support.model import Call, Gate
from tests.workbench.places import picture

PASTE = """(field, encoded) => {
  const clipboardData = new DataTransfer();
  const bytes = Uint8Array.from(atob(encoded), (character) => character.charCodeAt(0));
  clipboardData.items.add(new File([bytes], "image.png", { type: "image/png" }));
  field.dispatchEvent(new ClipboardEvent("paste", { clipboardData, cancelable: true }));
}"""


def pick(desk, name, content, media_type):
    with desk.page.expect_file_chooser() as chooser:
        desk.button("Attach images or files").click()
    chooser.value.set_files({"name": name, "mimeType": media_type, "buffer": content})


def expect_thumbnails(desk, *widths):
    for position, width in enumerate(widths):
        image = desk.turn.locator(".thumbnail img").nth(position)
        expect(image).to_have_js_property("naturalWidth", width)


def test_a_pasted_and_an_uploaded_image_reach_the_model_and_outlast_a_reload(desk):
    desk.page.locator("#message").evaluate(PASTE, base64.b64encode(picture("red", 60)).decode())
    pick(desk, "表盘.png", picture("blue", 80), "image/png")
    expect(desk.page.locator(".attachment img")).to_have_count(2)
    script = desk.stack.model.script(["Two", gate := Gate(), " gauges."])
    desk.send(script.message)

    expect(desk.answer).to_have_text("Two")
    expect_thumbnails(desk, 60, 80)
    desk.page.reload()
    gate.open()
    expect(desk.answer).to_have_text("Two gauges.")
    expect_thumbnails(desk, 60, 80)

    parts = script.requests[0]["messages"][-1]["content"]
    urls = [part["image_url"]["url"] for part in parts if part["type"] == "image_url"]
    seen = [Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2]))) for url in urls]
    assert [image.width for image in seen] == [60, 80]


def test_a_refused_image_costs_nothing_that_was_typed(desk):
    pick(desk, "broken.png", b"not a picture", "image/png")
    desk.page.locator("#message").fill("What does this read?")
    desk.button("Send").click()

    expect(desk.page.locator(".toast.danger")).to_be_visible()
    expect(desk.page.locator("#message")).to_have_value("What does this read?")
    expect(desk.page.locator(".attachment")).to_have_count(1)
    desk.excuse("422.*/attachments")


def test_another_file_goes_to_the_workspace_where_the_model_reads_it(desk):
    pick(desk, "读数 1.csv", b"a,b\n1,2\n", "text/csv")
    script = desk.play(Call("file_read", {"path": "files/读数 1.csv"}), "Read.")

    expect(desk.turn.locator(".message")).to_contain_text("files/读数 1.csv")
    assert "1,2" in str(script.results()[0]["result"])
