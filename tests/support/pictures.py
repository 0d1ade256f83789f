"""Seeded pictures."""

import io
import struct
import zlib

import numpy as np
from PIL import Image, ImageDraw

COLOURS = {
    "red": (200, 30, 30),
    "green": (40, 160, 60),
    "blue": (40, 70, 200),
    "yellow": (230, 210, 40),
}


def encode(image, format="PNG", **options):
    file = io.BytesIO()
    image.save(file, format, **options)
    return file.getvalue()


def drawing(seed, colour=None, sides=None, size=(128, 96)):
    """A polygon on a mottled grey ground."""
    random = np.random.default_rng(seed)
    ground = random.integers(150, 250, (3, 4), np.uint8)
    image = Image.fromarray(ground).resize(size, Image.Resampling.BICUBIC).convert("RGB")
    shade = (
        np.array(COLOURS[colour]) * random.uniform(0.85, 1.1) if colour else random.random(3) * 255
    )
    radius = min(size) * random.uniform(0.25, 0.42)
    centre = [random.uniform(radius, side - radius) for side in size]
    ImageDraw.Draw(image).regular_polygon(
        (*centre, radius),
        sides or int(random.choice([3, 4, 5, 40])),
        rotation=random.uniform(0, 90),
        fill=tuple(shade.astype(int).tolist()),
    )
    return image


def picture(seed, **how):
    return encode(drawing(seed, **how))


def undecodable_png():
    """Its header and its end are whole, so only a worker finds the damage."""
    data = bytearray(picture(0))
    start = data.index(b"IDAT") + 4
    data[start : start + 200] = bytes(range(200))
    return bytes(data)


def huge_canvas(width, height):
    """A small PNG file whose header declares this size."""
    header, data = b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0), picture(0)
    return data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:]
