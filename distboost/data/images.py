"""The scale rule: how arrays of any type become grey or colour pixels in 0..255."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Literal

import numpy as np

from distboost.types.dataset import ImageSchema, check_limits
from distboost.types.errors import DistboostError

BATCH_BYTES = 1 << 22
SLACK = 1e-3  # of white: what rounding in the user's own arithmetic may leave outside the range
MARGIN, STRAYS = 0.25, 0.1  # floats are clipped unless a tenth of them lie a quarter of white outside the range
HOT_SHARE = 0.01  # of the pixels that are not 0: so few, far above all others, must not set the scale
LUMINANCE = np.array([19595, 38470, 7471]) / 65536  # Pillow's, so that an array and its picture file agree
DARK, LIGHT = 96, 160  # a border's mean below the one is a dark background, and above the other a light one


def fit_schema(array: np.ndarray, source: str, grey: bool = False) -> ImageSchema:
    """Find the shape, scale, background and colour of the training images `array`. `grey` drops the colour."""
    array = np.asarray(array)
    shape = image_shape(array.shape[1:], source)
    check_limits(source, len(array), shape)
    batches = in_batches(array)
    schema = ImageSchema(shape, 255.0 if array.dtype == np.uint8 else fit_white(batches, source))
    backgrounds = np.sum([count_backgrounds(scaled(batch, schema.white)) for batch in batches], 0)
    colour = not grey and any_colour(batches, schema.white)
    return replace(schema, background=shared_background(backgrounds), colour=colour)


def to_pixels(array: np.ndarray, schema: ImageSchema, source: str) -> np.ndarray:
    """Convert grey, colour or flattened grey images to C-contiguous uint8 (n, h, w[, 3]), as `schema` has them."""
    array = np.asarray(array)
    if array.dtype == np.uint8 and array.shape[1:] == schema.row_shape and schema.white == 255:
        return np.ascontiguousarray(array)
    if array.ndim == 2 and array.shape[1] == schema.shape[0] * schema.shape[1]:
        array = array.reshape(-1, *schema.shape)
    check_shape(image_shape(array.shape[1:], source), schema, source)
    check_scale(array, schema.white, source, lenient=True)
    return np.concatenate([scaled(batch, schema.white, schema.colour) for batch in in_batches(array)])


def batch_rows(row_bytes: int) -> int:
    """Choose how many rows of this size make a batch."""
    return max(1, BATCH_BYTES // max(1, row_bytes))


def in_batches(array: np.ndarray) -> list[np.ndarray]:
    """Cut an array into one or more views."""
    step = batch_rows(array[:1].nbytes)
    return [array[start : start + step] for start in range(0, max(1, len(array)), step)]


def image_shape(row: tuple[int, ...], source: str) -> tuple[int, int]:
    """Give the height and width of an image of the shape `row`, with channels last, first or none."""
    if all(row):
        if len(row) == 2 or (len(row) == 3 and row[2] <= 4):
            return row[0], row[1]
        if len(row) == 3 and row[0] <= 4:
            return row[1], row[2]
    found = ", ".join(["n", *map(str, row)])
    raise DistboostError(f"{source}: an array of shape ({found}) is not images: (n, height, width[, channels])")


def check_shape(shape: tuple[int, ...], schema: ImageSchema, source: str) -> None:
    """Refuse images whose size is not the training images'."""
    if shape != schema.shape:
        raise DistboostError(
            f"{source}: the size is {shape[0]}x{shape[1]}, but the training images are "
            f"{schema.shape[0]}x{schema.shape[1]}"
        )


def fit_white(batches: Iterable[np.ndarray], source: str, files: Sequence[str] = ()) -> float:
    """Find the value that becomes 255: 1, 255, or the top of the least even bit depth that holds the data.

    `files` name the images, if they came from files.
    """
    low, high, integers, fractions = 0.0, 0.0, True, False
    above: Counter[float] = Counter()
    first, peak = 0, ""
    for batch in batches:
        least, most = _extremes(batch, source)
        if most > high:
            row, *place = (int(index) for index in np.unravel_index(batch.argmax(), batch.shape))
            peak = f"the pixel at {place} of {files[first + row] if files else f'image {first + row}'}"
        low, high, first = min(low, least), max(high, most), first + len(batch)
        integers = integers and batch.dtype.kind in "iu"
        fractions = fractions or _has_fractions(batch)
        for level in (0, 1, 4, *_depths(most)):
            above[level] += int(np.count_nonzero(batch > level * (1 + SLACK))) if most > level else 0
    white = 1.0 if high <= 1 + SLACK and not integers else _depths(high)[-1]
    if low < -_slack(white) or (fractions and 1 + SLACK < high < 8):
        raise DistboostError(f"{source}: pixel values run from {low:g} to {high:g}; rescale them to 0..1 or 0..255")
    for top, beyond in [(1, 4), *pairwise(_depths(high))] if fractions or white > 255 else ():
        if 0 < above[top] == above[beyond] <= HOT_SHARE * above[0]:
            raise DistboostError(
                f"{source}: {peak} is {high:g}, but all except {above[top]:,} of the pixels lie in 0..{top:g}, and "
                f"would be lost on its scale; mend those, or clip them to {top:g}"
            )
    return white


def check_scale(array: np.ndarray, white: float, source: str, lenient: bool = False) -> None:
    """Refuse values that the scale 0..`white` would clip, or flatten to nothing.

    If `lenient`, floats may stray as they do after a scaler that was fitted to other rows.
    """
    low, high = _extremes(array, source)
    narrower = (array.dtype == np.uint8 and white > 255) or (
        white > 1 and high <= 1 + SLACK and (array.dtype == bool or _has_fractions(array))
    )
    outside = low < -_slack(white) or high > white * (1 + SLACK)
    if outside and lenient and array.dtype.kind == "f":
        far = np.count_nonzero((array < -MARGIN * white) | (array > (1 + MARGIN) * white))
        outside = bool(far > STRAYS * np.count_nonzero(array))
    if outside or (narrower and high > 0):
        raise DistboostError(
            f"{source}: pixel values ({array.dtype}) run from {low:g} to {high:g}, but the training images' scale "
            f"is 0..{white:g}; rescale them to that"
        )


def scaled(images: np.ndarray, white: float, colour: bool = False) -> np.ndarray:
    """Convert images in 0..`white` to uint8 over a plain backdrop: (n, h, w, 3) in `colour`, or their luminance."""
    if images.dtype != np.uint8 or white != 255:
        exact = np.multiply(images, 255 / white, dtype=np.float64)
        images = np.rint(exact, out=exact).clip(0, 255, out=exact).astype(np.uint8)
    images = images[..., None] if images.ndim == 3 else np.moveaxis(images, 1, 3) if images.shape[3] > 4 else images
    channels = images.shape[3]
    drawn = images[..., : 1 if channels < 3 else 3]
    pixels = drawn if colour else _luminance(drawn)
    if channels in (2, 4):
        alpha = images[..., -1:].astype(np.uint16)
        # White shows through, as in a viewer, unless the ink itself is light and would vanish on it.
        backdrop = 255 * ((_luminance(drawn) < 128) & (alpha > 0)).any((1, 2), keepdims=True).astype(np.uint16)
        pixels = (pixels * alpha + backdrop * (255 - alpha) + 127) // 255
    if colour and channels < 3:
        pixels = pixels.repeat(3, axis=3)
    return np.ascontiguousarray(pixels if colour else pixels[..., 0], np.uint8)


def has_colour(pixels: np.ndarray) -> bool:
    """Tell whether red, green and blue, along the last axis, differ anywhere."""
    return bool((pixels[..., 0] != pixels[..., 1]).any() or (pixels[..., 1] != pixels[..., 2]).any())


def any_colour(batches: Iterable[np.ndarray], white: float) -> bool:
    """Tell whether some batch of images has a pixel that is not grey, reading no further than the first."""
    return any(batch.ndim == 4 and has_colour(scaled(batch, white, colour=True)) for batch in batches)


def count_backgrounds(pixels: np.ndarray) -> np.ndarray:
    """Count the images whose outermost pixels are dark, those in which they are light, and all."""
    edges = (pixels[:, 0], pixels[:, -1], pixels[:, 1:-1, 0], pixels[:, 1:-1, -1])
    borders = _luminance(np.atleast_3d(np.concatenate(edges, axis=1))).mean((1, 2), dtype=np.float32)
    return np.array([np.count_nonzero(borders < DARK), np.count_nonzero(borders > LIGHT), len(pixels)])


def shared_background(backgrounds: np.ndarray) -> Literal["dark", "light"] | None:
    """Name the background that nearly all of the counted images have, provided that none has the opposite."""
    dark, light, total = backgrounds
    if min(dark, light) or max(dark, light) <= 0.9 * total:
        return None
    return "dark" if dark else "light"


def oriented(pixels: np.ndarray, schema: ImageSchema, invert: bool, source: str) -> np.ndarray:
    """Invert `pixels` if asked. Refuses them if most then have the opposite of the training images' background."""
    if invert:
        pixels = 255 - pixels
    if schema.background:
        dark, light, total = count_backgrounds(pixels)
        opposite, other = (light, "light") if schema.background == "dark" else (dark, "dark")
        if 2 * opposite > total:
            raise DistboostError(
                f"{source}: the background is {other}{' once inverted' if invert else ''}, but the training "
                f"images' was {schema.background}; {'leave out' if invert else 'add'} --invert"
            )
    return pixels


def _luminance(pixels: np.ndarray) -> np.ndarray:
    """Reduce uint8 (..., 1 or 3) to (..., 1)."""
    return pixels if pixels.shape[-1] == 1 else (pixels @ LUMINANCE + 0.5).astype(np.uint8)[..., None]


def _depths(high: float) -> list[float]:
    """List the tops of the even bit depths, from 255 up to the first that holds `high`."""
    tops = [255.0]
    while high > tops[-1] * (1 + SLACK):
        tops.append(tops[-1] * 4 + 3)
    return tops


def _slack(white: float) -> float:
    return min(white * SLACK, 0.5)


def _extremes(array: np.ndarray, source: str) -> tuple[float, float]:
    if array.dtype.kind not in "buif":
        raise DistboostError(f"{source}: pixels must be numbers, not {array.dtype}")
    low, high = (float(array.min()), float(array.max())) if array.size else (0.0, 0.0)
    if not np.isfinite([low, high]).all():
        raise DistboostError(f"{source}: some pixels are NaN or infinite")
    return low, high


def _has_fractions(array: np.ndarray) -> bool:
    return array.dtype.kind == "f" and bool((array != np.rint(array)).any())
