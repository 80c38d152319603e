"""One picture file as an upright array, with all of its bits."""

import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from distboost.data.images import scaled
from distboost.data.memory import require_memory
from distboost.data.readers.parts import reading
from distboost.types.errors import DistboostError

FORMATS = ("PNG", "JPEG", "BMP", "GIF", "PPM", "TIFF", "WEBP")
LARGE = 1 << 22  # pixels, from which a picture's header is weighed against the free memory
BITS, PHOTOMETRIC, PLANAR, ORIENTATION = 258, 262, 284, 274  # TIFF's tags
OTHER_ORDER = {"B": "L", "L": "B", "N": "B" if sys.byteorder == "little" else "L"}

# That check takes the place of Pillow's warning. Its error, for far larger pictures, stays.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


class Picture(NamedTuple):
    """A file's pixels: uint8 (h, w), or a deeper type with any channels last, which is `negative` if 0 is white."""

    pixels: np.ndarray
    negative: bool = False


def decode(file: str) -> Picture:
    """Read a picture, turned as its EXIF or XMP says."""
    with _opened(file) as image:
        if image.width * image.height > LARGE:
            require_memory(16 * image.width * image.height, f"{file}: a picture of {image.height}x{image.width}")
        if image.format == "TIFF" and image.is_animated:
            raise DistboostError(f"{file}: has several pages; save each as a file of its own")
        if image.mode[0] in "IF":
            pixels, negative = np.asarray(_upright(image)), image.format == "TIFF" and not image.tag_v2.get(PHOTOMETRIC)
            full = negative and pixels.dtype.itemsize == 2 and pixels.max() >= 1 << 14
            return Picture(65535 - pixels) if full else Picture(pixels, negative)
        if _has_deep_channels(image, file):
            return Picture(_deep_channels(image, file))
        image = _upright(image)
        if image.has_transparency_data:
            return Picture(scaled(np.asarray(image.convert("RGBA").convert("LA"))[None], 255)[0])
        return Picture(np.asarray(image if image.mode == "L" else image.convert("L")))


def picture_size(file: str) -> tuple[int, int]:
    """Find a picture's upright height and width, where possible without decoding it."""
    with _opened(file) as image:
        sideways = image.format != "TIFF" and image.getexif().get(ORIENTATION) in (5, 6, 7, 8)  # TIFF's size is upright
        return (image.width, image.height) if sideways else (image.height, image.width)


@contextmanager
def _opened(file: str) -> Iterator[Any]:
    # Given a name, Pillow maps an uncompressed TIFF into memory, and garbles one that is to be turned.
    with reading(file, "a picture"), open(file, "rb") as content:  # noqa: PTH123
        try:
            yield Image.open(content, formats=FORMATS)
        except UnidentifiedImageError as error:
            raise DistboostError(f"{file}: is damaged, or is no common PNG, JPEG, BMP, TIFF, GIF or WebP") from error
        except Image.DecompressionBombError as error:
            raise DistboostError(f"{file}: the picture is past the size limit: {error}") from error


def _upright(image: Any) -> Any:
    image.load()
    if image.info:
        ImageOps.exif_transpose(image, in_place=True)
    return image


def _has_deep_channels(image: Any, file: str) -> bool:
    """Tell whether a picture has several channels of 16 bits, of which Pillow keeps only the high bytes."""
    if image.mode not in ("RGB", "RGBA") or image.format not in ("PNG", "TIFF", "PPM"):
        return False
    if image.format == "TIFF" and image.tag_v2.get(PLANAR) == 2 and 16 in image.tag_v2.get(BITS, ()):
        raise DistboostError(f"{file}: has 16-bit colour in separate planes; save it interleaved, or as PNG")
    if image.tile[0].codec_name == "ppm" and image.tile[0].args == ("RGB", 65535):
        image.tile = [image.tile[0]._replace(codec_name="raw", args="RGB;16B")]
    return ";16" in _raw_mode(image.tile[0])


def _deep_channels(image: Any, file: str) -> np.ndarray:
    """Read uint16 (h, w, channels). Told that the bytes lie in the other order, Pillow keeps the low ones."""
    mode = _raw_mode(image.tile[0])
    swapped = "RGBA" if mode == "LA;16B" else mode[:-1] + OTHER_ORDER[mode[-1]]
    with _opened(file) as again:
        again.tile = [
            t._replace(args=swapped if isinstance(t.args, str) else (swapped, *t.args[1:])) for t in image.tile
        ]
        low = np.asarray(_upright(again))
    if mode == "LA;16B":  # there is no such mode in the other order, so its four bytes were read as channels
        return low.view(">u2").astype(np.uint16)
    return np.asarray(_upright(image)).astype(np.uint16) << 8 | low


def _raw_mode(tile: Any) -> str:
    return tile.args if isinstance(tile.args, str) else tile.args[0]
