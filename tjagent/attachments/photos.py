"""Makes any photo one that every model can read: upright, opaque, modest, and without its EXIF."""

import io
import struct
from contextlib import suppress

import attrs
from PIL import Image, ImageOps, UnidentifiedImageError
from PIL.ExifTags import Base

from tjagent.protocol.errors import Refusal, invalid
from tjagent.protocol.images import MAX_IMAGE_BYTES

FORMATS = ("JPEG", "PNG", "WEBP", "GIF")
MAX_JPEG_PIXELS = 210_000_000  # A JPEG can be decoded at an eighth of its size.
MAX_OTHER_PIXELS = 64_000_000
LONG_SIDE = 2000  # What OpenCode would shrink it to, but does not when it imports a session.
# Past 25 MiB of images in a request, OpenCode drops the oldest until 15 MiB are left. A whole
# message's must fit in that, in base64.
MAX_KEPT_BYTES = 1_400_000
QUALITIES = (88, 75, 60, 45, 30, 15)  # The last is low enough for pure noise.
_PLAIN_INFO = {
    "dpi", "gamma", "icc_profile", "jfif", "jfif_density", "jfif_unit", "jfif_version", "srgb",
}  # fmt: skip

Image.MAX_IMAGE_PIXELS = None  # Pillow's own limit is below a phone's sensor. Ours are above.


@attrs.frozen
class Photo:
    mime_type: str
    content: bytes = attrs.field(repr=False)

    @property
    def suffix(self) -> str:
        return ".png" if self.mime_type == "image/png" else ".jpg"


def too_large(field: str) -> Refusal:
    return Refusal(413, "too_large", f"{field}: may have at most {MAX_IMAGE_BYTES >> 20} MiB.")


def prepare(content: bytes, field: str) -> Photo:
    """The type is judged by the content alone. Blocks. Raises Refusal."""
    if len(content) > MAX_IMAGE_BYTES:
        raise too_large(field)
    try:
        with Image.open(io.BytesIO(content), formats=FORMATS) as image:
            _check_pixels(image, field)
            return _prepared(image, content)
    except UnidentifiedImageError:
        is_heif = content[4:8] == b"ftyp" and content[8:12] in (b"heic", b"heix", b"mif1", b"avif")
        advice = " It is HEIC or AVIF: save or share it as JPEG." if is_heif else ""
        cause = f"is not a JPEG, PNG, WebP or GIF image.{advice}"
    except (OSError, ValueError, SyntaxError, EOFError):
        cause = "is damaged or cut short. Send it again."
    raise invalid(f"{field}: {cause}", "not_an_image")


def _is_jpeg(image: Image.Image) -> bool:
    return image.format in ("JPEG", "MPO")  # Phones add a depth or gain map as a second picture.


def _check_pixels(image: Image.Image, field: str) -> None:
    limit = MAX_JPEG_PIXELS if _is_jpeg(image) else MAX_OTHER_PIXELS
    if image.width * image.height > limit:
        raise invalid(
            f"{field}: is {image.width}x{image.height}; "
            f"a {image.format} image may have at most {limit // 1_000_000} megapixels.",
            "too_many_pixels",
        )


def _prepared(source: Image.Image, content: bytes) -> Photo:
    scale = min(1, LONG_SIDE / max(source.size))
    size = max(1, round(source.width * scale)), max(1, round(source.height * scale))
    source.draft(None, size)
    source.load()
    if (
        source.format in ("JPEG", "PNG")
        and source.mode in ("RGB", "L")
        and source.info.keys() <= _PLAIN_INFO
        and scale == 1
        and len(content) <= MAX_KEPT_BYTES
    ):
        return Photo(Image.MIME[source.format], content)

    image = _opaque(source, size)
    with suppress(SyntaxError, struct.error):  # Editors leave broken EXIF on sound pictures.
        image.getexif()[Base.Orientation] = source.getexif().get(Base.Orientation, 1)
    image = ImageOps.exif_transpose(image)
    profile = source.info.get("icc_profile") or b""
    if source.mode not in ("RGB", "RGBA") or len(profile) > MAX_KEPT_BYTES // 10:
        profile = None
    if source.format in ("PNG", "GIF"):  # Mostly screenshots, whose small print JPEG would blur.
        exact = _saved(image, "PNG", icc_profile=profile)
        if len(exact.content) <= MAX_KEPT_BYTES:
            return exact
    for quality in QUALITIES:
        photo = _saved(image, "JPEG", icc_profile=profile, quality=quality)
        if len(photo.content) <= MAX_KEPT_BYTES:
            break
    return photo


def _opaque(source: Image.Image, size: tuple[int, int]) -> Image.Image:
    """RGB at that size. A model sees transparency as black, and so would miss black ink."""
    image = source.point(lambda value: value / 256) if source.mode == "I;16" else source
    mode = "RGBA" if image.has_transparency_data else "RGB"
    image = (image if image.mode == mode else image.convert(mode)).resize(size, reducing_gap=3)
    paper = Image.new("RGB", size, "white")
    paper.paste(image, mask=image if mode == "RGBA" else None)
    return paper


def _saved(image: Image.Image, format: str, **options: object) -> Photo:
    buffer = io.BytesIO()
    image.save(buffer, format, **options)
    return Photo(Image.MIME[format], buffer.getvalue())
