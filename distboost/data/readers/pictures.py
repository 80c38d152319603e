"""Picture files as a model's pixels: the size and scale that they share, and those that cannot be read."""

import math
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

import numpy as np
from PIL import Image

from distboost.data.images import check_scale, check_shape, fit_white, scaled
from distboost.data.readers.decoding import Picture, decode, picture_size
from distboost.data.readers.parts import Part, Progress
from distboost.types.dataset import ImageSchema, check_limits
from distboost.types.errors import DistboostError

SIZE_SAMPLE = 1000


@dataclass
class Survey:
    """What reading some picture files once has shown.

    Attributes:
        faults: for each file that cannot be read, a line that names it and says why.
        sizes: how many of the others have each height and width.
        deep: the files that have more than 8 bits.
    """

    faults: dict[str, str] = field(default_factory=dict)
    sizes: Counter[tuple[int, ...]] = field(default_factory=Counter)
    deep: list[str] = field(default_factory=list)


def fit_pictures(
    part: Part, wanted: np.ndarray, size: tuple[int, int] | None, room: int, progress: Progress | None
) -> tuple[ImageSchema, dict[str, str]]:
    """Survey the training pictures in the mask `wanted`. Gives their shape and scale, and the survey's faults."""
    schema = ImageSchema(size or _usual_size(part.files_in(wanted)), resized=size is not None)
    check_limits(part.name, 0, schema.shape)
    found = survey(part, wanted, schema, room, progress)
    if not schema.resized and len(found.sizes) > 1:
        least, most = ("x".join(map(str, pick(found.sizes, key=math.prod))) for pick in (min, max))
        raise DistboostError(
            f"{part.name}: the pictures have {len(found.sizes):,} sizes, from {least} to {most}; "
            "choose one with --size HxW"
        )
    return replace(schema, white=_white(found, part.name)), found.faults


def survey(part: Part, wanted: np.ndarray, schema: ImageSchema, room: int, progress: Progress | None) -> Survey:
    """Read the files in the mask `wanted`. Up to `room` bytes of their pixels stay in the part, until needed."""
    found, files = Survey(), part.files_in(wanted)
    for done, file in enumerate(files):
        if progress and not done % 64:
            progress(done, len(files))
        try:
            picture = decode(file)
        except DistboostError as error:
            found.faults[file] = str(error)
            continue
        found.sizes[picture.pixels.shape[:2]] += 1
        if picture.pixels.dtype != np.uint8:
            found.deep.append(file)
        elif room > 0 and (schema.resized or picture.pixels.shape == schema.shape):
            part.decoded[file] = _finished(picture, schema, file)
            room -= part.decoded[file].nbytes + 256
    return found


def read_picture(file: str, schema: ImageSchema) -> np.ndarray:
    """Read uint8 (h, w) in the shape of `schema`, if that allows resizing or the picture has it."""
    return _finished(decode(file), schema, file)


def resize(pixels: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """Resize pixels, without keeping the aspect ratio."""
    return np.asarray(Image.fromarray(pixels).resize(shape[::-1], Image.Resampling.BICUBIC))


def _usual_size(files: Sequence[str]) -> tuple[int, int]:
    """Find the commonest size among an even sample of the pictures."""
    sizes: Counter[tuple[int, int]] = Counter()
    for file in files[:: -(-len(files) // SIZE_SAMPLE)]:
        with suppress(DistboostError):  # the survey names it
            sizes[picture_size(file)] += 1
    return max(sizes, key=sizes.__getitem__, default=(1, 1))


def _white(found: Survey, source: str) -> float:
    """Find the scale. Pictures deeper than 8 bits seldom fill their range, so they are searched like arrays."""
    if not found.deep:
        return 255.0
    white = fit_white((_levels_and_alpha(decode(file))[0][None] for file in found.deep), source, found.deep)
    return 255.0 if white == 65535 and 2 * len(found.deep) < found.sizes.total() else white


def _levels_and_alpha(picture: Picture) -> list[np.ndarray]:
    """Part a deep picture into (h, w, 1 or 3) and (h, w, 0 or 1)."""
    pixels = np.atleast_3d(picture.pixels)
    return np.split(pixels, [3 if pixels.shape[2] > 2 else 1], axis=2)


def _finished(picture: Picture, schema: ImageSchema, file: str) -> np.ndarray:
    pixels = picture.pixels if picture.pixels.dtype == np.uint8 else _eight_bit(picture, schema.white, file)
    if pixels.shape == schema.shape:
        return pixels
    if not schema.resized:
        check_shape(pixels.shape, schema, file, "; to mix sizes, train with --size HxW")
    return resize(pixels, schema.shape)


def _eight_bit(picture: Picture, white: float, file: str) -> np.ndarray:
    """Bring a deep picture to 0..255. Its alpha always runs to 65,535."""
    levels, alpha = _levels_and_alpha(picture)
    if levels.dtype.kind != "f" and white <= 255:  # 16 bits, for a model that has not seen such values
        white = 65535 if levels.max() > 255 else 255
    check_scale(levels, white, file)
    # Full-range colour keeps its high byte, as it does in any program that reads 8 bits.
    levels = levels >> 8 if white == 65535 and picture.pixels.ndim == 3 else np.rint(levels * np.float64(255 / white))
    grey = scaled(np.dstack([levels, alpha // 256])[None], 255)[0]
    return 255 - grey if picture.negative else grey
