"""A real vision model behind the real OpenCode. To run it, see docs/runtime/runtime-route.md."""

import os
import subprocess
import sys

import pytest
from PIL import Image, ImageDraw

from tests.protocols.by_hand import frames, post_run
from tests.protocols.pictures import binary, post_upload, saved, text
from tests.support.stack import running_stack, tiny_project

FOLDER = os.environ.get("VISION_MODEL_DIR")
# Only collected when asked for, so that CI has nothing to skip.
__test__ = FOLDER is not None


@pytest.fixture
def vision_url():
    command = [sys.executable, "-m", "tests.protocols.vision_server", FOLDER]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, **pipes) as server:
        try:
            yield next(line.strip() for line in server.stdout if line.startswith("http"))
        finally:
            server.kill()


@pytest.mark.timeout(1800)
async def test_a_real_model_names_the_colour_in_a_picture(vision_url, tmp_path, model):
    settings = {
        "AGENT_MODEL": "vision",
        "AGENT_MODEL_BASE_URL": f"{vision_url}/v1",
        "AGENT_MODEL_VISION": "true",
        "AGENT_MODEL_TIMEOUT_SECONDS": 850,
    }
    with running_stack(tmp_path, model, [tiny_project(tmp_path)], **settings) as stack:
        async with stack.client() as client:
            for colour, other in [("red", "blue"), ("blue", "red")]:
                image = Image.new("RGB", (384, 384), "white")
                ImageDraw.Draw(image).ellipse((64, 64, 320, 320), colour)
                url = (await post_upload(client, colour, saved(image, "PNG"))).json()["url"]
                question = [binary(url=url), text("What color is the circle?")]
                last = frames(await post_run(client, colour, question))[-1]
                assert last["type"] == "RUN_FINISHED", last
                answer = last["result"]["workerAgentOutput"]["answer"].lower()
                print(f"{colour}: {answer}")
                assert colour in answer and other not in answer
