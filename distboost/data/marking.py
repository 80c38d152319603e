"""Writing photos: copies with boxes drawn on them, and small crops."""

import io
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageColor, ImageDraw, ImageFont

from distboost.types.files import replacing

Marked = Image.Image

FORMATS = {".jpg": "JPEG", ".jpeg": "JPEG", ".png": "PNG"}
LINE_SHARE, TEXT_SHARE, LEAST_TEXT = 1 / 400, 1 / 70, 10
"""Lines and letters grow with the photo's longer side, so that they can be read when it fits a screen."""
LIGHT = 140
"""Text is black on a colour whose luminance is above this, and otherwise white."""


class Mark(NamedTuple):
    """A `box` to outline, with the text above it."""

    box: Sequence[float]
    colour: str
    text: str


def marked(pixels: np.ndarray, marks: Sequence[Mark], font_file: Path) -> Marked:
    """Draw on a copy, in colour. Later marks lie above earlier ones, and all text above all outlines."""
    image = Image.fromarray(pixels).convert("RGB")
    pen = ImageDraw.Draw(image)
    line = max(1, round(max(image.size) * LINE_SHARE))
    size = max(LEAST_TEXT, round(max(image.size) * TEXT_SHARE))
    font = ImageFont.truetype(font_file, size)
    margin = size // 5
    for mark in marks:
        left, top, right, bottom = map(round, mark.box)
        pen.rectangle((left, top, max(left, right - 1), max(top, bottom - 1)), outline=mark.colour, width=line)
    for mark in marks:
        width, height = round(font.getlength(mark.text)) + 2 * margin, size + margin
        left = max(0, min(round(mark.box[0]), image.width - width))
        top = max(0, round(mark.box[1]) - height)
        light = ImageColor.getcolor(mark.colour, "L") > LIGHT  # type: ignore[operator]
        pen.rectangle((left, top, left + width - 1, top + height - 1), fill=mark.colour)
        pen.text((left + margin, top + height / 2), mark.text, "black" if light else "white", font, anchor="lm")
    return image


def save_marked(image: Marked, path: Path) -> None:
    """Write a JPEG or PNG file, as the name says."""
    with replacing(path) as file:
        image.save(file, FORMATS[path.suffix.lower()], quality=90, subsampling=0, compress_level=3)


def small_jpeg(pixels: np.ndarray, side: int) -> bytes:
    """Give a JPEG file of these pixels, shrunk until no side is longer than `side`."""
    image, file = Image.fromarray(pixels), io.BytesIO()
    image.thumbnail((side, side))
    image.save(file, "JPEG", quality=85)
    return file.getvalue()
