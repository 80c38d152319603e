"""Picture files as grey pixels."""

import warnings
from collections.abc import Iterator, Sequence
from typing import IO

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from distboost.data.images import check_scale, check_shape, fit_white, scaled
from distboost.data.memory import require_memory
from distboost.data.readers.parts import reading
from distboost.types.dataset import ImageSchema, check_limits
from distboost.types.errors import DistboostError

FORMATS = ("PNG", "JPEG", "BMP", "GIF", "PPM", "TIFF", "WEBP")
LARGE = 1 << 22  # pixels, from which a picture's header is weighed against the free memory

# That check takes the place of Pillow's warning. Its error, for far larger pictures, stays.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


def fit_pictures(files: Sequence[str], size: tuple[int, int] | None, source: str) -> ImageSchema:
    """Shape and scale. Pictures deeper than 8 bits seldom fill their range, so they are searched like arrays."""
    first = _decode(files[0], size is not None)

    def deep() -> Iterator[np.ndarray]:
        return (array for file in files if (array := _decode(file, size is not None)).dtype != np.uint8)

    white = 255.0 if first.dtype == np.uint8 else fit_white(deep(), source)
    return ImageSchema(size or (first.shape[0], first.shape[1]), white, resized=size is not None)


def read_picture(file: str, schema: ImageSchema) -> np.ndarray:
    """uint8 (h, w) in the shape of `schema`, if that allows resizing or the picture has it."""
    array = _decode(file, schema.resized)
    if array.dtype != np.uint8:
        white = schema.white
        if array.dtype.kind != "f" and white <= 255:  # 16 bits, for a model that has not seen such values
            white = 65535 if array.max() > 255 else 255
        check_scale(array, white, file)
        array = scaled(array[None], white)[0]
    if array.shape != schema.shape:
        if schema.resized:
            return resize(array, schema.shape)
        check_shape(array.shape, schema, file, "; to mix sizes, train with --size HxW")
    return array


def resize(pixels: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """Resize pixels, without keeping the aspect ratio."""
    return np.asarray(Image.fromarray(pixels).resize(shape[::-1], Image.Resampling.BICUBIC))


def _decode(file: str, any_size: bool) -> np.ndarray:
    """Upright grey (h, w): uint8, or the file's own type where that is deeper."""
    # Given a name, Pillow maps an uncompressed TIFF into memory, and garbles one that is to be turned.
    with reading(file, "a picture"), open(file, "rb") as content, _opened(content, file) as image:  # noqa: PTH123
        if not any_size:
            check_limits(file, 1, image.size[::-1])
        if image.width * image.height > LARGE:
            require_memory(16 * image.width * image.height, f"{file}: a picture of {image.height}x{image.width}")
        if image.format == "TIFF" and getattr(image, "is_animated", False):
            raise DistboostError(f"{file}: has several pages; save each as a file of its own")
        image.load()
        if "exif" in image.info:  # TIFF files are turned by loading
            ImageOps.exif_transpose(image, in_place=True)
        if image.mode[0] in "IF":
            return np.asarray(image)
        if image.has_transparency_data:
            return scaled(np.asarray(image.convert("RGBA").convert("LA"))[None], 255)[0]
        return np.asarray(image if image.mode == "L" else image.convert("L"))


def _opened(content: IO[bytes], file: str) -> Image.Image:
    try:
        return Image.open(content, formats=FORMATS)
    except UnidentifiedImageError as error:
        raise DistboostError(f"{file}: is damaged, or is not a PNG, JPEG, BMP, TIFF, GIF or WebP picture") from error
    except Image.DecompressionBombError as error:
        raise DistboostError(f"{file}: the picture is past the size limit: {error}") from error
