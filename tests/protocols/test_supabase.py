"""A service whose images are in Supabase Storage, and which has a second model, without vision."""

import json
import shutil

import pytest

from tests.protocols.by_hand import frames, post_run, post_ui, refusal, session_ids
from tests.protocols.pictures import binary, encoded, picture, post_upload, seen, text, upload
from tests.protocols.supabase import BUCKET, SERVICE_KEY, running_supabase
from tests.support.stack import running_stack, tiny_project
from tjagent.attachments import open_images
from tjagent.protocol.errors import StartupError
from tjagent.protocol.images import MAX_IMAGE_BYTES
from tjagent.settings import Settings

BLIND = "second/blind"


@pytest.fixture(scope="module")
def services(tmp_path_factory, model):
    folder = tmp_path_factory.mktemp("supabase")
    blind = {"capabilities": {"tools": True, "input": ["text"], "output": ["text"]}}
    second = {
        "package": "@opencode/ai/providers/openai-compatible",
        "settings": {"baseURL": model.url, "apiKey": "{env:AGENT_MODEL_API_KEY}"},
        "models": {"blind": blind},
    }
    (folder / "opencode.json").write_text(json.dumps({"providers": {"second": second}}))
    projects = [tiny_project(folder, "north"), tiny_project(folder, "south")]
    with running_supabase() as supabase:
        settings = {
            "SUPABASE_URL": supabase.url,
            "SUPABASE_SERVICE_ROLE_KEY": SERVICE_KEY,
            "AGENT_ATTACHMENT_BUCKET": BUCKET,
            "AGENT_MODEL_VISION": "true",
        }
        with running_stack(folder, model, projects, **settings) as stack:
            yield stack, supabase


@pytest.fixture
def stack(services):
    return services[0]


@pytest.fixture
def supabase(services):
    services[1].fetches.clear()
    yield services[1]
    services[1].status = None


def path_in(url):
    return url.partition(f"/{BUCKET}/")[2].partition("?")[0]


async def image_part(client, session_id):
    return (await client.session(session_id))["messages"][0]["metadata"]["parts"][0]


async def test_an_image_is_fetched_once_and_its_token_is_kept_nowhere(
    stack, client, supabase, model
):
    url, script = await upload(client, "t"), model.script("Red.")
    assert url.startswith(f"{supabase.url}/storage/v1/object/sign/{BUCKET}/agent-inputs/")
    assert supabase.objects[path_in(url)] == picture()
    frames(await post_run(client, "t", [binary(url=url), text(script.message)]))
    await client.chat("/help", session_id="t")  # After this, the session is imported afresh.
    await client.chat("And now?", session_id="t")
    assert seen(script.requests[1])[:2] == ["red", script.message]

    [(fetched, headers)] = supabase.fetches
    assert supabase.url + fetched == url and SERVICE_KEY not in str(headers)
    part = await image_part(client, "t")
    assert (part["bucket"], part["path"]) == (BUCKET, path_in(url))
    assert part["url"].startswith(supabase.url)
    assert supabase.url in (await client.get(client.root)).headers["Content-Security-Policy"]
    kept = [path.read_bytes() for path in stack.data_dir.glob("tjagent.db*")]
    for secret in (url.rpartition(".")[2], SERVICE_KEY):
        assert not any(secret.encode() in content for content in [*kept, stack.log.encode()])


@pytest.mark.parametrize("route", [None, "resume"])
async def test_a_foreign_url_is_refused_before_any_fetch(route, stack, supabase):
    async with (
        stack.client("ann") as ann,
        stack.client("bob") as bob,
        stack.client("ann", project="south") as ann_elsewhere,
    ):
        url = await upload(ann, "t")
        unknown = url.replace("/uploads/", "/uploads/0")
        for who, thread_id, urls in [
            (bob, "t", [url]),
            (ann_elsewhere, "t", [url]),  # The path fits, so only the stored owner can tell.
            (ann, "other", [url]),
            (ann, "t", [url, unknown]),
            (ann, "t", [url.replace(supabase.url, stack.url)]),
        ]:
            answer = await post_run(who, thread_id, [binary(url=u) for u in urls], route=route)
            assert refusal(answer) == (422, "image_url_out_of_scope")
        assert await session_ids(bob) == await session_ids(ann_elsewhere) == []
        assert await session_ids(ann) == ["t"] and supabase.fetches == []


async def test_what_the_storage_answers_is_checked_like_any_upload(client, supabase):
    url = await upload(client, "t")

    async def refused(url):
        return refusal(await post_run(client, "t", [binary(url=url)]))

    expired = f"{supabase.url}/storage/v1{supabase.signed(path_in(url), -5)}"
    assert await refused(expired) == (422, "image_url_expired")
    supabase.objects[path_in(url)] = b"<html>"
    assert await refused(url) == (422, "not_an_image")
    supabase.objects[path_in(url)] = bytes(MAX_IMAGE_BYTES + 1)
    assert await refused(url) == (413, "too_large")
    supabase.status = 302
    assert await refused(url) == (422, "image_url_out_of_scope")
    supabase.status = 500
    assert await refused(url) == (503, "storage_unavailable")
    assert len(supabase.fetches) == 5 and (await client.session("t"))["messages"] == []


async def test_an_outage_loses_nothing_and_leaves_nothing(stack, client, supabase, model):
    inline = [binary(data=encoded(picture())), text(model.script("Red.").message)]
    frames(await post_run(client, "t", inline))
    path = (await image_part(client, "t"))["path"]
    files = set((stack.data_dir / "attachments/images").iterdir())

    supabase.status = 401  # Never passed on, or the user would be asked to sign in again.
    answer = await post_upload(client, "t", picture())
    assert refusal(answer) == (503, "storage_unavailable") and "SERVICE_ROLE_KEY" in answer.text
    assert set((stack.data_dir / "attachments/images").iterdir()) == files
    assert (await client.get((await image_part(client, "t"))["url"])).content == picture()
    await client.ok("DELETE", "session/t")
    assert path in supabase.objects

    supabase.status = None
    await client.ok("DELETE", f"session/{await client.new_session()}")
    assert path not in supabase.objects


async def test_a_new_data_folder_gets_its_images_back(stack, client, supabase, model):
    script = model.script("Seen.")
    urls = [await upload(client, "t", colour) for colour in ("red", "blue")]
    await client.chat(script.message, session_id="t", images=urls)
    await client.chat("/help", session_id="t")
    shutil.rmtree(stack.data_dir / "attachments/images")
    (stack.data_dir / "attachments/images").mkdir()
    del supabase.objects[path_in(urls[1])]
    assert (await client.chat("And now?", session_id="t")).ending == "done"
    _, first, second, *_ = seen(script.requests[1])
    assert first == "red" and "no longer stored" in second


async def test_a_model_without_vision_is_sent_no_image(client, supabase, model):
    url, inline = await upload(client, "t"), f"data:image/png;base64,{encoded(picture())}"
    options = {"forwardedProps": {"model": BLIND}}
    for answer in [
        await post_run(client, "t", [binary(url=url)], **options),
        await post_run(client, "new", [binary(url=inline)], route="resume", **options),
        await post_ui(client, "new", [{"type": "file", "url": inline}], model=BLIND),
        await client.post("stream", json={"message": "?", "images": [inline], "model": BLIND}),
    ]:
        assert refusal(answer) == (422, "model_without_vision") and BLIND in answer.text
    assert await session_ids(client) == ["t"] and supabase.fetches == []

    script = model.script("Seen.")
    await client.chat(script.message, session_id="t", images=[url])
    assert (await client.chat("And you?", session_id="t", model=BLIND)).ending == "done"
    assert "You cannot see images" in seen(script.requests[1])[0]


@pytest.mark.parametrize(
    "wrong", [{"supabase_url": "https://x.example"}, {"agent_attachment_bucket": "../up"}]
)
async def test_half_a_set_up_stops_the_start(wrong, tmp_path):
    with pytest.raises(StartupError, match=next(iter(wrong)).upper()):
        async with open_images(Settings(agent_data_dir=tmp_path, **wrong), None):
            pass
