"""A user's message as a model is to read it, with the bytes of its images."""

from collections.abc import Iterable

from tjagent.nursery.parts import Parts
from tjagent.opencode.history import Asked, Picture
from tjagent.protocol.events import ImagePart, Part

# Said outright, or the model would describe an image that it has not seen.
LOST = "[An image stood here. It is no longer stored.]"
UNSEEN = "[An image stood here. You cannot see images.]"


async def asked_of(parts: Parts, model: str, message: Iterable[Part]) -> Asked:
    """Raises Refusal while an image's storage is away."""

    async def picture(image: ImagePart) -> Picture | str:
        if not parts.runtime.models[model].info.vision:  # It was sent to another model.
            return UNSEEN
        content = await parts.images.read(image)
        return LOST if content is None else Picture(image.mime_type, content)

    return Asked(
        [await picture(part) if isinstance(part, ImagePart) else part.text for part in message]
    )
