"""Decoding one picture file into an array, with its EXIF rotation applied and at its full bit depth."""

import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError
from PIL.ExifTags import Base as Tag

from distboost.data.images import has_colour, scaled
from distboost.data.memory import require_memory
from distboost.data.readers.parts import reading
from distboost.types.errors import DistboostError

FORMATS = ("PNG", "JPEG", "BMP", "GIF", "PPM", "TIFF", "WEBP")
LARGE = 1 << 22
"""A picture of more pixels is checked against the free memory before it is decoded."""
OTHER_ORDER = {"B": "L", "L": "B", "N": "B" if sys.byteorder == "little" else "L"}
"""The opposite of each byte order in Pillow's raw modes: big, little and native."""

# The check of the memory takes the place of Pillow's warning. Its error, for far larger pictures, stays.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


class Picture(NamedTuple):
    """A file's pixels.

    Attributes:
        pixels: uint8 (h, w), or (h, w, 3) if some are not grey; or a deeper type, with any channels last.
        size: the picture's own height and width, which are larger if it was decoded at a lower resolution.
        negative: whether 0 is white.
    """

    pixels: np.ndarray
    size: tuple[int, int]
    negative: bool = False


def decode(file: str, colour: bool, least_side: int = 0) -> Picture:
    """Read a picture, turned as its EXIF or XMP says, in `colour` or as luminance.

    A JPEG in colour may be decoded at a lower resolution, but with sides of at least `least_side` pixels.
    """
    with _opened(file) as image:
        if image.width * image.height > LARGE:
            require_memory(16 * image.width * image.height, f"{file}: a picture of {image.height}x{image.width}")
        if image.format == "TIFF" and image.is_animated:
            raise DistboostError(f"{file}: has several pages; save each as a file of its own")
        is_colour_jpeg = image.mode == "RGB" and image.format in ("JPEG", "MPO")
        if colour and is_colour_jpeg and 0 < 2 * least_side <= min(image.size):
            size = _upright_size(image)
            image.draft(None, (least_side, least_side))
            pixels = np.asarray(_upright(image))
            return Picture(pixels, size) if has_colour(pixels) else decode(file, colour)
        negative = False
        if _is_deep_grey(image):
            pixels, negative = _deep_grey(image)
        elif _has_deep_channels(image, file):
            pixels = _deep_channels(image, file)
        else:
            pixels = _eight_bit_channels(_upright(image), colour)
        return Picture(pixels, (pixels.shape[0], pixels.shape[1]), negative)


def picture_size(file: str) -> tuple[int, int]:
    """Find a picture's upright height and width from its header."""
    return picture_header(file)[0]


def picture_header(file: str) -> tuple[tuple[int, int], int]:
    """Find a picture's upright height and width, and its EXIF orientation, which is 1 if it is stored upright."""
    with _opened(file) as image:
        return _upright_size(image), Image.Image.getexif(image).get(Tag.Orientation, 1)


def as_array(image: Any) -> np.ndarray:
    """Give the pixels of an array, or of a Pillow image as its file would give them."""
    if not isinstance(image, Image.Image):
        return np.asarray(image)
    upright = ImageOps.exif_transpose(image)
    return np.asarray(upright) if _is_deep_grey(image) else _eight_bit_channels(upright, colour=True)


@contextmanager
def _opened(file: str) -> Iterator[Any]:
    """Open a picture, and turn any failure into a message that names the file."""
    # Given a name, Pillow maps an uncompressed TIFF into memory, and garbles one that is to be turned.
    with reading(file, "a picture"), open(file, "rb") as content:  # noqa: PTH123
        try:
            yield Image.open(content, formats=FORMATS)
        except UnidentifiedImageError as error:
            raise DistboostError(f"{file}: is damaged, or is no common PNG, JPEG, BMP, TIFF, GIF or WebP") from error
        except Image.DecompressionBombError as error:
            raise DistboostError(f"{file}: the picture is past the size limit: {error}") from error


def _upright(image: Any) -> Any:
    """Decode a picture, and rotate it in place as its metadata says."""
    image.load()
    if image.info:
        ImageOps.exif_transpose(image, in_place=True)
    return image


def _upright_size(image: Any) -> tuple[int, int]:
    """Give the height and width that a picture has once it is rotated, without decoding it."""
    exif = Image.Image.getexif(image)  # PNG's own method decodes the picture, to look behind it too
    sideways = image.format != "TIFF" and exif.get(Tag.Orientation) in (5, 6, 7, 8)  # TIFF's size is upright
    return (image.width, image.height) if sideways else (image.height, image.width)


def _eight_bit_channels(image: Any, colour: bool) -> np.ndarray:
    """Give uint8 (h, w, 3) if `colour` is wanted and some pixel has it, and else (h, w). Alpha is blended in."""
    transparent = image.has_transparency_data
    if colour and image.mode not in ("1", "L", "LA"):
        pixels = np.asarray(image if image.mode == "RGB" and not transparent else image.convert("RGBA"))
        pixels = scaled(pixels[None], 255, colour=True)[0] if transparent else pixels[..., :3]
        if has_colour(pixels):
            return pixels
    if transparent:
        return scaled(np.asarray(image.convert("RGBA").convert("LA"))[None], 255)[0]
    return np.asarray(image if image.mode == "L" else image.convert("L"))


def _is_deep_grey(image: Any) -> bool:
    """Tell whether a picture has one channel of integers or floats, of more than 8 bits."""
    return image.mode[0] in "IF"


def _deep_grey(image: Any) -> tuple[np.ndarray, bool]:
    """Read such a picture, and tell whether 0 is still white. It is inverted here only if its range is clear."""
    pixels = np.asarray(_upright(image))
    negative = image.format == "TIFF" and not image.tag_v2.get(Tag.PhotometricInterpretation)
    if negative and pixels.dtype.itemsize == 2 and pixels.max() >= 1 << 14:  # it fills its 16 bits
        return 65535 - pixels, False
    return pixels, negative


def _has_deep_channels(image: Any, file: str) -> bool:
    """Tell whether a picture has several channels of 16 bits, of which Pillow keeps only the high bytes."""
    if image.mode not in ("RGB", "RGBA") or image.format not in ("PNG", "TIFF", "PPM"):
        return False
    is_planar = image.format == "TIFF" and image.tag_v2.get(Tag.PlanarConfiguration) == 2
    if is_planar and 16 in image.tag_v2.get(Tag.BitsPerSample, ()):
        raise DistboostError(f"{file}: has 16-bit colour in separate planes; save it interleaved, or as PNG")
    if image.tile[0].codec_name == "ppm" and image.tile[0].args == ("RGB", 65535):
        image.tile = [image.tile[0]._replace(codec_name="raw", args="RGB;16B")]
    return ";16" in _raw_mode(image.tile[0])


def _deep_channels(image: Any, file: str) -> np.ndarray:
    """Read uint16 (h, w, channels) by decoding the picture twice.

    Pillow keeps only the high bytes. Told that the byte order is the opposite one, it gives the low bytes.
    """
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
    """Give Pillow's name for how the pixels lie in the file, such as RGB;16B."""
    return tile.args if isinstance(tile.args, str) else tile.args[0]
