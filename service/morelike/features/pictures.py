"""Turn the bytes of a file into the upright sRGB picture that a viewer would show.

The decoders are native code, so services call this module only inside `engine.sandbox`.
"""

import io
import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import numpy as np
import pillow_heif
from PIL import ExifTags, Image, ImageCms, ImageOps, TiffImagePlugin, UnidentifiedImageError

from morelike.core import limits
from morelike.core.errors import BadPictureError, MorelikeError, NotAPictureError
from morelike.core.resources import Box

pillow_heif.register_heif_opener()
Image.init()
Image.MAX_IMAGE_PIXELS = None  # `_opened` applies our own limit, and names it.

_FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "TIFF", "BMP", "AVIF", "HEIF", "JPEG2000")
_LAST_BYTES = {"JPEG": b"\xff\xd9", "MPO": b"\xff\xd9", "PNG": b"IEND\xaeB`\x82"}
# A JPEG decodes fastest at an eighth of its size, which for 12 megapixels is nearly a rendition.
_NEAR_ENOUGH = 0.95
_SRGB = ImageCms.createProfile("sRGB")

# Pillow has no mode for 16-bit L*a*b* TIFF. It reads the high bytes as RGB for `_eight_bit`.
_TIFF_LAB = 8
for _order, _raw in ((b"II", "RGB;16L"), (b"MM", "RGB;16B")):
    TiffImagePlugin.OPEN_INFO[_order, _TIFF_LAB, (1,), 1, (16, 16, 16), ()] = ("RGB", _raw)


@dataclass(frozen=True)
class Picture:
    """Upright RGB pixels of at most rendition size, with the upright size of the original."""

    pixels: Image.Image
    width: int
    height: int

    def rendition(self) -> bytes:
        """The JPEG that is kept for previews. It carries none of the original's tags."""
        file = io.BytesIO()
        Image.fromarray(np.asarray(self.pixels)).save(file, "JPEG", quality=88)
        return file.getvalue()


def inspect(data: bytes) -> None:
    """Refuse what is not a whole picture within the limits, decoding it only when in doubt."""
    with _opened(data) as image:
        ending = _LAST_BYTES.get(image.format or "")
        if ending is None or not data.endswith(ending):
            image.draft(None, (1, 1) if image.format in _LAST_BYTES else image.size)
            image.load()


def decode(data: bytes, box: Box | None = None) -> Picture:
    """Decode the first frame, or a box of it: oriented, in sRGB, and composited on white."""
    side = limits.RENDITION_SIDE_PIXELS
    with _opened(data) as image:
        width, height = image.size
        part = min(box.right - box.left, box.bottom - box.top) if box else 1
        scale = min(1.0, _NEAR_ENOUGH * side / max(width, height) / part)
        image.draft(None, (max(1, round(width * scale)), max(1, round(height * scale))))
        before = image.size
        image.load()
        if image.size != before or image.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8):
            width, height = height, width
        ImageOps.exif_transpose(image, in_place=True)
        small = _eight_bit(image)
        if box:
            left, top, right, bottom = np.multiply(list(box), small.size * 2).tolist()
            small = small.crop((int(left), int(top), math.ceil(right), math.ceil(bottom)))
        small.thumbnail((side, side), Image.Resampling.BICUBIC, reducing_gap=2.0)
        pixels = _srgb(small, image.info.get("icc_profile"))
        if small.has_transparency_data:
            white = Image.new("RGB", small.size, "white")
            pixels = Image.composite(pixels, white, small.getchannel("A"))
        return Picture(pixels, width, height)


@contextmanager
def _opened(data: bytes) -> Iterator[Image.Image]:
    try:
        with Image.open(io.BytesIO(data), formats=_FORMATS) as image:
            if image.width * image.height > limits.PICTURE_PIXELS:
                raise BadPictureError(
                    f"the picture is {image.width} x {image.height} pixels, over the limit of "
                    f"{limits.PICTURE_PIXELS // 10**6} megapixels; scale it down"
                )
            yield image
    except MorelikeError:
        raise
    except UnidentifiedImageError:
        for name in _FORMATS:
            has_signature = Image.OPEN[name][1]
            if has_signature and has_signature(data[:16]):
                raise BadPictureError(
                    f"the {name} header is cut off, damaged, or of a kind that is not supported"
                ) from None
        raise NotAPictureError(
            "not a JPEG, PNG, WebP, GIF, TIFF, BMP, HEIC, AVIF or JPEG 2000 picture"
        ) from None
    except Exception as error:  # Each decoder has its own kinds of exception.
        raise BadPictureError(f"the picture is cut off or damaged ({error})".strip()) from None


def _eight_bit(image: Image.Image) -> Image.Image:
    """The same picture in a mode of 8 bits a channel that resamples smoothly."""
    if image.mode.startswith(("I", "F")):
        values = np.asarray(image)
        levels = np.nan_to_num(values) * 255 if image.mode == "F" else values >> 8
        grey = Image.fromarray(levels.clip(0, 255).astype(np.uint8))
        if "transparency" in image.info:
            grey.putalpha(Image.fromarray(values != image.info["transparency"]))
        return grey
    tags = getattr(image, "tag_v2", {})
    if image.mode == "RGB" and tags.get(ExifTags.Base.PhotometricInterpretation) == _TIFF_LAB:
        return Image.frombytes("LAB", image.size, image.tobytes())
    is_grey = image.mode in ("1", "L", "LA")
    if image.has_transparency_data:
        return image.convert("LA" if is_grey else "RGBA")
    if image.mode in ("RGB", "CMYK", "LAB"):
        return image
    return image.convert("L" if is_grey else "RGB")


def _srgb(image: Image.Image, profile: bytes | None) -> Image.Image:
    opaque = image.convert(image.mode[:-1]) if image.has_transparency_data else image
    if profile:
        with suppress(ImageCms.PyCMSError, OSError):  # Viewers ignore a profile that is unusable.
            source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
            return ImageCms.buildTransform(source, _SRGB, opaque.mode, "RGB").apply(opaque)
    return opaque.convert("RGB")
