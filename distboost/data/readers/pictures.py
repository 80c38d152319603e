"""Picture files as a model's pixels: the size, scale and colour that they share, and those that cannot be read."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import islice
from math import ceil, prod
from pathlib import Path
from statistics import median_low
from typing import TypeVar

import numpy as np
from PIL import Image

from distboost.data.images import batch_rows, check_scale, fit_white, has_colour, scaled
from distboost.data.readers.decoding import Picture, as_array, decode, picture_size
from distboost.data.readers.parts import Part, Progress
from distboost.types.dataset import ImageSchema
from distboost.types.errors import DistboostError
from distboost.types.settings import usable_cores

SIZE_SAMPLE = 1000
"""The most pictures from whose sizes the model's size is chosen."""
BATCH = 256
THREADS = 8
THREADED_BYTES = 1 << 14
"""Smaller files are read on one thread, as their time goes to Python and not to the decoder."""
ENTRY_BYTES = 256
"""About what a decoded picture takes in memory besides its pixels."""

Size = tuple[int, int]
Result = TypeVar("Result")


@dataclass
class Survey:
    """What reading some picture files once has shown.

    Attributes:
        faults: for each file that cannot be read, a line that names it and says why.
        sizes: how many of the others have each height and width.
        deep: the files that have more than 8 bits.
        colour: whether some picture is not grey.
    """

    faults: dict[str, str] = field(default_factory=dict)
    sizes: Counter[Size] = field(default_factory=Counter)
    deep: list[str] = field(default_factory=list)
    colour: bool = False

    def resizing_notes(self, shape: Size, source: str, advice: str = "") -> list[str]:
        """Write a note if some pictures do not have this shape."""
        if set(self.sizes) <= {shape}:
            return []
        least = "{}x{}".format(*min(self.sizes, key=prod))
        most = "{}x{}".format(*max(self.sizes, key=prod))
        sizes = f"have {len(self.sizes):,} sizes, from {least} to {most}," if len(self.sizes) > 1 else f"are {most},"
        return [f"{source}: the pictures {sizes} and are read at {shape[0]}x{shape[1]}{advice}."]


def choose_size(files: Sequence[str], max_side: int) -> Size:
    """Choose the median aspect ratio and longer side, up to `max_side`, of an even sample of the pictures."""
    sizes = []
    for file in files[:: ceil(len(files) / SIZE_SAMPLE)]:
        with suppress(DistboostError):  # the survey names it
            sizes.append(picture_size(file))
    ratio = median_low([height / width for height, width in sizes] or [1])
    longer = min(max_side, median_low(map(max, sizes or [(1, 1)])))
    return (longer, max(1, round(longer / ratio))) if ratio > 1 else (max(1, round(longer * ratio)), longer)


def survey(part: Part, wanted: np.ndarray, schema: ImageSchema, room: int, progress: Progress | None) -> Survey:
    """Read the files in the mask `wanted`. Up to `room` bytes of their pixels stay in the part, until needed."""

    def inspect(file: str) -> tuple[Size, bool, np.ndarray | None]:
        """Give a picture's own size, whether it has colour, and its finished pixels unless it has over 8 bits."""
        picture = _decode(file, schema)
        levels = _levels_and_alpha(picture)[0]
        if levels.dtype != np.uint8:  # its scale is not known yet
            return picture.size, schema.colour and levels.shape[2] == 3 and has_colour(levels), None
        return picture.size, levels.shape[2] == 3, _finished(picture, schema, file)

    found, files, done = Survey(), part.files_in(wanted), 0
    for results, faults in _in_batches(inspect, files, schema):
        found.faults |= faults
        for file, (size, colour, pixels) in results:
            found.sizes[size] += 1
            found.colour |= colour
            if pixels is None:
                found.deep.append(file)
            elif (room := room - pixels.nbytes - ENTRY_BYTES) > 0:
                part.decoded[file] = pixels
        done += len(results) + len(faults)
        if progress:
            progress(done, len(files))
    return found


def fit_pictures(found: Survey, surveyed: ImageSchema, source: str) -> ImageSchema:
    """Fill in a schema's white, colour and resizing from the survey of the training pictures.

    Pictures of more than 8 bits seldom fill their range, so their white is found from their values, as for arrays.
    """
    deep = (_levels_and_alpha(decode(file, colour=True))[0][None] for file in found.deep)
    white = fit_white(deep, source, found.deep)
    mostly_eight_bit = 2 * len(found.deep) < found.sizes.total()
    if white == 65535 and mostly_eight_bit:
        white = 255.0
    resized = surveyed.resized or not set(found.sizes) <= {surveyed.shape}
    return replace(surveyed, white=white, resized=resized, colour=found.colour)


def picture_batches(
    files: Iterable[str], schema: ImageSchema, decoded: dict[str, np.ndarray]
) -> Iterator[tuple[list[str], np.ndarray, list[str]]]:
    """Yield batches of (files, their pixels, the faults of other files). Pixels in `decoded` are taken out of it."""

    def read(file: str) -> np.ndarray:
        return _as_schema(decoded.pop(file), schema) if file in decoded else read_picture(file, schema)

    for results, faults in _in_batches(read, files, schema):
        yield [file for file, _ in results], np.array([pixels for _, pixels in results]), list(faults.values())


def read_picture(file: str, schema: ImageSchema) -> np.ndarray:
    """Read a picture of any size as uint8 (h, w[, 3]), as `schema` has its images."""
    return _as_schema(_finished(_decode(file, schema), schema, file), schema)


def whole_picture(file: str, least_white: float = 0) -> np.ndarray:
    """Read a picture at its own size: uint8 (h, w), or (h, w, 3) if some pixels are not grey."""
    picture = decode(file, colour=True)
    if picture.pixels.dtype == np.uint8:
        return picture.pixels
    white = _white(_levels_and_alpha(picture)[0], file, least_white)
    return whole_array(_eight_bit(picture, ImageSchema(picture.size, white, colour=True), file), file)


def whole_white(image: np.ndarray | str, name: str) -> float:
    """Find the value that would become 255 in one array or one picture file, from its own pixels."""
    levels = _levels_and_alpha(decode(image, colour=True))[0] if isinstance(image, str) else image
    return _white(levels, name, 0)


def _white(levels: np.ndarray, name: str, least: float) -> float:
    """Find the value that becomes 255. Beyond 8 bits it is no less than `least`, so that a dim photo stays dim."""
    if levels.dtype == np.uint8:
        return 255.0
    own = fit_white([levels[None]], name, [name])
    return own if own == 1 else max(own, least)  # floats in 0..1 have a scale of their own


def whole_array(image: object, name: str, least_white: float = 0) -> np.ndarray:
    """Bring an array or a Pillow image to uint8 (h, w), or (h, w, 3) if some pixels are not grey."""
    pixels = as_array(image)
    if pixels.ndim not in (2, 3) or not pixels.size or (pixels.ndim == 3 and min(pixels.shape[::2]) > 4):
        raise DistboostError(f"{name}: an array of shape {pixels.shape} is not a photo: (height, width[, channels])")
    if pixels.dtype != np.uint8 or pixels.shape[2:] not in ((), (3,)):
        pixels = scaled(pixels[None], _white(pixels, name, least_white), colour=pixels.ndim == 3)[0]
    return np.ascontiguousarray(pixels if pixels.ndim == 2 or has_colour(pixels) else pixels[..., 0])


def resize(pixels: np.ndarray, shape: Size) -> np.ndarray:
    """Resize pixels, without keeping the aspect ratio."""
    return np.asarray(Image.fromarray(pixels).resize(shape[::-1], Image.Resampling.BICUBIC))


def _in_batches(
    read: Callable[[str], Result], files: Iterable[str], schema: ImageSchema
) -> Iterator[tuple[list[tuple[str, Result]], dict[str, str]]]:
    """Apply `read` to a batch of files at a time, on threads if they are large. Yields the results and the faults."""

    def attempt(file: str) -> Result | str:
        try:
            return read(file)
        except DistboostError as error:
            return str(error)

    remaining = iter(files)
    batch_size = min(BATCH, batch_rows(prod(schema.row_shape)))
    with ThreadPoolExecutor(min(THREADS, usable_cores())) as pool:
        while batch := list(islice(remaining, batch_size)):
            large = any(Path(file).is_file() and Path(file).stat().st_size > THREADED_BYTES for file in batch[::64])
            attempts = pool.map(attempt, batch) if large else map(attempt, batch)
            outcomes = list(zip(batch, attempts, strict=True))
            faults = {file: outcome for file, outcome in outcomes if isinstance(outcome, str)}
            yield [(file, outcome) for file, outcome in outcomes if not isinstance(outcome, str)], faults


def _decode(file: str, schema: ImageSchema) -> Picture:
    """Decode a picture at no less than twice the schema's size, or else at its own."""
    return decode(file, schema.colour, least_side=2 * max(schema.shape))


def _as_schema(pixels: np.ndarray, schema: ImageSchema) -> np.ndarray:
    """Repeat grey pixels, for a schema in colour."""
    return np.dstack([pixels] * 3) if schema.colour and pixels.ndim == 2 else pixels


def _finished(picture: Picture, schema: ImageSchema, file: str) -> np.ndarray:
    """Bring a picture to the schema's scale and size."""
    pixels = picture.pixels if picture.pixels.dtype == np.uint8 else _eight_bit(picture, schema, file)
    return pixels if pixels.shape[:2] == schema.shape else resize(pixels, schema.shape)


def _levels_and_alpha(picture: Picture) -> tuple[np.ndarray, np.ndarray]:
    """Split a picture into its grey or colour levels (h, w, 1 or 3) and its alpha (h, w, 0 or 1)."""
    pixels = picture.pixels.reshape(*picture.pixels.shape[:2], -1)
    channels = 3 if pixels.shape[2] > 2 else 1
    return pixels[..., :channels], pixels[..., channels:]


def _eight_bit(picture: Picture, schema: ImageSchema, file: str) -> np.ndarray:
    """Scale a picture of more than 8 bits to 0..255. Its alpha always runs to 65,535."""
    levels, alpha = _levels_and_alpha(picture)
    white = schema.white
    if levels.dtype.kind != "f" and white <= 255:  # 16 bits, for a model that has not seen such values
        white = 65535 if levels.max() > 255 else 255
    check_scale(levels, white, file)
    # Full-range colour keeps its high byte, as it does in any program that reads 8 bits.
    keeps_high_byte = white == 65535 and picture.pixels.ndim == 3
    levels = levels >> 8 if keeps_high_byte else np.rint(levels * np.float64(255 / white))
    pixels = scaled(np.dstack([levels, alpha // 256])[None], 255, schema.colour)[0]
    return 255 - pixels if picture.negative else pixels
