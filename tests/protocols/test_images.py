"""Images on the service's own disk, by every route that takes them."""

import json
import subprocess

import httpx
import jwt
import pytest
import trio
import trio_websocket
from PIL import Image

from tests.protocols.by_hand import frames, post_run, post_ui, refusal, session_ids
from tests.protocols.pictures import (
    binary,
    encoded,
    image,
    picture,
    post_upload,
    saved,
    seen,
    shown,
    text,
    upload,
)
from tests.protocols.test_photos import AS_STORED, exif, is_the_scene, scene
from tests.support.model import SUMMARY, Gate, Spend
from tests.support.stack import CHAT, environment, tjagent
from tjagent.attachments.disk import Disk
from tjagent.protocol.images import ATTACHMENTS, MAX_IMAGE_BYTES


def resigned(stack, url, seconds):
    """As another replica, which has only the data folder in common, would sign it."""
    address = url.partition("?")[0]
    bucket, _, path = address.partition("/sign/")[2].partition("/")
    return f"{address}?token={Disk.at(stack.data_dir / 'attachments').sign(bucket, path, seconds)}"


def file_of(stack, url):
    return stack.data_dir / "attachments/images" / httpx.URL(url).path.rpartition("/")[2]


async def image_urls(client, session_id):
    messages = (await client.session(session_id))["messages"]
    parts = (part for message in messages for part in message["metadata"].get("parts", []))
    return [part["url"] for part in parts if part["type"] == "image"]


async def test_an_upload_makes_its_thread_and_is_shown_by_its_url_alone(stack):
    async with stack.client("uploader") as client, httpx.AsyncClient(trust_env=False) as anyone:
        answer = (await post_upload(client, "t", picture(), "../照片.exe")).json()
        assert answer["path"].startswith("agent-inputs/uploader/t/uploads/")
        address = f"{stack.url}/storage/v1/object/sign/attachments/{answer['path']}"
        assert answer["url"].startswith(f"{address}?token=") and await session_ids(client) == ["t"]
        token = answer["url"].partition("=")[2]
        claims = jwt.decode(token, options={"verify_signature": False})
        assert claims["exp"] - claims["iat"] == 3600

        served = await anyone.get(resigned(stack, answer["url"], 60))
        assert (served.content, served.headers["Content-Type"]) == (picture(), "image/png")
        other = (await upload(client, "t")).partition("?")[0]
        for url in (address, f"{other}?token={token}", resigned(stack, address, -1)):
            assert refusal(await anyone.get(url)) == (403, "image_url_expired")


async def test_behind_a_tls_proxy_the_url_is_https(client):
    client.headers["X-Forwarded-Proto"] = "https"
    assert (await upload(client, "t")).startswith(client.root.replace("http:", "https:"))


async def test_a_phone_photo_reaches_the_model_upright_uploaded_or_inline(client, model):
    grain = Image.effect_noise((4032, 3024), 20).convert("RGB")
    photo = Image.blend(scene(3024, 4032).transpose(AS_STORED[6]), grain, 0.1)
    content = saved(photo, "JPEG", exif=exif(6), quality=98)
    assert len(content) > 2 * 1024 * 1024  # More than any other JSON body may be.
    url = (await post_upload(client, "t", content)).json()["url"]
    script = model.script("Seen.")
    frames(
        await post_run(
            client, "t", [text(script.message), binary(url=url), image("data", encoded(content))]
        )
    )
    _, *photos = shown(script.requests[0])
    assert [(each.size, is_the_scene(each)) for each in photos] == [((1500, 2000), True)] * 2


async def test_images_keep_their_place_in_an_import_and_in_a_branch(stack, client, model):
    script, url = model.script("Seen."), await upload(client, "t")
    content = [binary(url=url), text(script.message), image("data", encoded(picture("blue")))]
    frames(await post_run(client, "t", [*content, text("a \ufdd0b")]))
    branch = await client.new_session(parent_session_id="t")
    await client.ok("DELETE", "session/t")
    await client.chat("And now?", session_id=branch)
    parts = ["red", script.message, "blue", "a b"]
    assert [seen(request) for request in script.requests] == [parts, [*parts, "And now?"]]

    urls = await image_urls(client, branch)
    assert [(await client.get(each)).content for each in urls] == [picture(), picture("blue")]
    await client.ok("DELETE", f"session/{branch}")
    assert refusal(await client.get(url)) == (404, "not_found")
    assert not any(file_of(stack, each).exists() for each in urls)


async def test_a_summary_replaces_the_images_before_it(client, model):
    await client.chat(
        model.script(["Seen.", Spend(31_000)]).message,
        session_id="t",
        images=[await upload(client, "t")],
    )
    await client.chat(model.script("Compacted.").message, session_id="t")
    await client.chat("/help", session_id="t")
    script = model.script("Later.")
    await client.chat(script.message, session_id="t")
    parts = seen(script.requests[0])
    assert "red" not in parts and SUMMARY in parts[0]
    assert not any("\ufdd0" in json.dumps(r, ensure_ascii=False) for r in model.requests[-4:])
    assert len(await image_urls(client, "t")) == 1


async def test_a_photo_needs_no_words(client, model):
    first = model.script("Send it.", "Seen.")
    await client.chat(
        first.message, session_id=(await post_upload(client, "t", picture())).json()["thread_id"]
    )
    frames(await post_run(client, "t", [image("data", encoded(picture("green")))]))
    assert seen(first.requests[1]) == [first.message, "green"]


async def test_the_native_routes_take_images_and_store_no_token(stack, client, model):
    urls = [await upload(client, "t", colour) for colour in ("blue", "red")]
    script = model.script("Seen.")
    events = await client.chat(script.message, session_id="t", images=urls)
    assert [set(part) for part in events[0]["message"][1:]] == [
        {"type", "mime_type", "bucket", "path"}
    ] * 2

    token = client.headers["Authorization"].removeprefix("Bearer ")
    async with trio_websocket.open_websocket_url(f"ws{stack.url[4:]}{CHAT}ws") as socket:
        for command in [
            {"type": "auth", "token": token, "project_id": stack.project_id},
            {"type": "send", "session_id": "t", "message": "Again", "images": urls[:1]},
        ]:
            await socket.send_message(json.dumps(command))
        while (frame := json.loads(await socket.get_message())).get("event") != "done":
            assert "error" not in (frame["type"], frame.get("event")), frame
    assert seen(script.requests[1]) == [script.message, "blue", "red", "Again", "blue"]

    await client.get(urls[0])
    kept = [stack.log.encode(), *(p.read_bytes() for p in stack.data_dir.glob("tjagent.db*"))]
    assert not any(url.rpartition(".")[2].encode() in each for url in urls for each in kept)


async def test_a_bad_upload_makes_no_session(client):
    assert refusal(await post_upload(client, "t", b"J1 10 5")) == (422, "not_an_image")
    assert refusal(await post_upload(client, "t", bytes(MAX_IMAGE_BYTES + 1))) == (413, "too_large")
    for answer, field in [
        (await post_upload(client, "../t", picture()), "thread_id"),
        (await client.post(client.root + ATTACHMENTS, files={"file": picture()}), "thread_id"),
        (await client.post(client.root + ATTACHMENTS, json={"thread_id": "t"}), "file"),
    ]:
        assert refusal(answer) == (422, "invalid_request") and field in answer.json()["message"]
    assert await session_ids(client) == []


@pytest.mark.parametrize("route", ["runs", "resume", "ui", "stream"])
async def test_a_bad_image_starts_no_run_and_stores_nothing(route, stack, client):
    good = f"data:image/png;base64,{encoded(picture())}"
    url, foreign = await upload(client, "t"), await upload(client, "other")
    files = set(file_of(stack, url).parent.iterdir())
    cases = [
        ([foreign], 422, "image_url_out_of_scope"),
        ([url.replace("127.0.0.1", "localhost")], 422, "image_url_out_of_scope"),
        ([resigned(stack, url, -1)], 422, "image_url_expired"),
        ([f"{url.partition('?')[0]}?{foreign.partition('?')[2]}"], 422, "image_url_expired"),
        ([f"data:image/png;base64,{encoded(b'not an image')}"], 422, "not_an_image"),
        (["data:image/png;base64,A"], 422, "not_an_image"),
        (["data:image/svg+xml,<svg/>"], 422, "not_an_image"),
        (
            [f"data:;base64,{encoded(saved(Image.new('1', (9000, 9000)), 'PNG'))}"],
            422,
            "too_many_pixels",
        ),
        ([good] * 8, 422, "too_many_images"),
    ]
    if route == "runs":
        cases.append(([f"data:;base64,{encoded(bytes(MAX_IMAGE_BYTES + 1))}"], 413, "too_large"))
    for bad, *expected in cases:
        urls = [good, *bad]
        if route == "stream":
            body = {"session_id": "t", "message": "Look", "images": urls}
            answer = await client.post("stream", json=body)
        elif route == "ui":
            answer = await post_ui(client, "t", [{"type": "file", "url": each} for each in urls])
        else:
            parts = [image("url", each) for each in urls]
            answer = await post_run(client, "t", parts, route=None if route == "runs" else route)
        assert list(refusal(answer)) == expected
        assert answer.json()["message"].partition(":")[0].endswith(f".{len(bad)}")
    assert (await client.session("t"))["messages"] == []
    assert set(file_of(stack, url).parent.iterdir()) == files


@pytest.mark.parametrize(
    ("part", "named"),
    [
        ({"type": "audio", "source": {"type": "data", "value": "AA=="}}, "audio"),
        ({"type": "document", "source": {"type": "url", "value": "x"}}, "document"),
        ({"type": "binary", "mimeType": "application/pdf", "data": "AA=="}, "application/pdf"),
        ({"type": "binary", "mimeType": "image/png", "id": "f1"}, "binary"),
        ({"type": "image", "source": {"type": "file", "value": "f1"}}, "image"),
        ({"type": "file", "mediaType": "text/csv", "url": "data:,x"}, "text/csv"),
        ({"type": "data-location", "data": {}}, "data-location"),
    ],
)
async def test_an_unsupported_part_is_named(part, named, client):
    post = post_ui if part["type"] in ("file", "data-location") else post_run
    answer = await post(client, "t", [text("Look"), part])
    assert refusal(answer) == (422, "unsupported_part")
    assert named in answer.json()["message"] and await session_ids(client) == []


async def test_a_busy_thread_keeps_no_inline_image(stack, client, model):
    gate, url = Gate(), await upload(client, "t")
    files = set(file_of(stack, url).parent.iterdir())
    async with client.start(model.script(gate).message, session_id="t"):
        answer = await post_run(client, "t", [binary(data=encoded(picture()))])
        assert refusal(answer) == (409, "session_busy")
        await client.abort("t")
    assert set(file_of(stack, url).parent.iterdir()) == files


async def test_ask_sends_its_images(stack, model, tmp_path):
    (tmp_path / "水表.jpg").write_bytes(picture("green", "JPEG"))
    (tmp_path / "leak.webp").write_bytes(picture("blue", "WEBP"))
    (tmp_path / "notes.png").write_text("No picture.")
    script = model.script("Green and blue.")

    async def ask(*names):
        flags = [flag for name in names for flag in ("--image", name)]
        return await trio.run_process(
            tjagent("ask", "--url", stack.url, *flags, script.message),
            cwd=tmp_path,
            env=environment(AGENT_TOKEN=stack.token(), AGENT_PROJECT_ID=stack.project_id),
            capture_stdout=True,
            stderr=subprocess.STDOUT,
            check=False,
        )

    asked = await ask("水表.jpg", "leak.webp")
    assert asked.returncode == 0 and b"Green and blue." in asked.stdout
    assert seen(script.requests[0]) == [script.message, "green", "blue"]
    asked = await ask("notes.png")
    assert asked.returncode == 1 and b"notes.png: is not a JPEG" in asked.stdout
    assert len(script.requests) == 1
