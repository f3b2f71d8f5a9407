"""Pictures to send, and what the model was shown."""

import base64
import io

from PIL import Image

from tjagent.protocol.images import ATTACHMENTS

COLOURS = {"red": (255, 0, 0), "green": (0, 160, 0), "blue": (0, 0, 255), "white": (255, 255, 255)}


def saved(image, format, **options):
    buffer = io.BytesIO()
    image.save(buffer, format, **options)
    return buffer.getvalue()


def picture(colour="red", format="PNG"):
    return saved(Image.new("RGB", (32, 24), COLOURS[colour]), format)


def encoded(content):
    return base64.b64encode(content).decode()


def colour_at(image, x=0.5, y=0.5):
    pixel = image.convert("RGB").getpixel((int(x * image.width), int(y * image.height)))
    [name] = [
        name
        for name, colour in COLOURS.items()
        if max(abs(a - b) for a, b in zip(colour, pixel, strict=True)) < 40
    ]
    return name


def opened(content):
    return Image.open(io.BytesIO(content))


def shown(request):
    """The user's parts in a request to the model: texts, and each `image_url` block's image."""
    parts = []
    for message in request["messages"]:
        if message["role"] == "user" and isinstance(message["content"], str):
            parts.append(message["content"])
        elif message["role"] == "user":
            for part in message["content"]:
                if part["type"] == "image_url":
                    parts.append(opened(base64.b64decode(part["image_url"]["url"].split(",")[1])))
                else:
                    parts.append(part["text"])
    return parts


def seen(request):
    """As `shown`, with each image as its colour."""
    return [part if isinstance(part, str) else colour_at(part) for part in shown(request)]


async def post_upload(client, thread_id, content, name="photo.png"):
    return await client.post(
        client.root + ATTACHMENTS, data={"thread_id": thread_id}, files={"file": (name, content)}
    )


async def upload(client, thread_id, colour="red"):
    answer = await post_upload(client, thread_id, picture(colour))
    assert answer.status_code == 200, answer.text
    return answer.json()["url"]


def binary(**source):
    return {"type": "binary", "mimeType": "image/png", **source}


def image(kind, value):
    return {"type": "image", "source": {"type": kind, "value": value, "mimeType": "image/png"}}


def text(words):
    return {"type": "text", "text": words}
