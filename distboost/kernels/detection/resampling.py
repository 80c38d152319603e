"""Scaling a part of a photo, in integers, so that every machine gets the same pixels."""

from typing import Any

import numpy as np

from distboost.kernels.compiler import inline, kernel
from distboost.kernels.vectors import convert, load, store

FRACTION_BITS = 16
"""Positions in a photo are counted in so many bits of a pixel."""
PIXEL = 4
"""The elements of a vector that holds one pixel."""


@inline
def _neighbours(position: int, side: int) -> tuple[int, int, int]:
    """Give the two pixels that a position lies between, and the second one's share in 256ths. Edges are repeated."""
    position = min(max(position, 0), side - 1 << FRACTION_BITS)
    first = position >> FRACTION_BITS
    return first, min(first + 1, side - 1), position >> FRACTION_BITS - 8 & 255


@kernel
def resample(photo: np.ndarray, start: Any, step: Any, colours: Any, out: np.ndarray) -> None:
    """Fill uint8 `out` (h, w, colours) by bilinear interpolation in a uint8 `photo`.

    Pixel (i, j) is taken at `start + (i, j) * step`, where 0 is the middle of the photo's first pixel. `colours` is a
    tuple with an item for each colour.
    """
    count, width = len(colours), out.shape[1]
    first = _neighbours(start[1], photo.shape[1])[0]
    last = _neighbours(start[1] + (width - 1) * step[1], photo.shape[1])[1]
    lefts, shares = np.empty(width, np.uint32), np.empty(width, np.uint32)
    for j in range(width):
        left, _, shares[j] = _neighbours(start[1] + j * step[1], photo.shape[1])
        lefts[j] = (left - first) * count
    line = np.zeros((last + 2 - first) * count + PIXEL, np.uint16)
    for i in range(len(out)):
        above, below, share = _neighbours(start[0] + i * step[0], len(photo))
        upper, lower = photo[above, first : last + 1].reshape(-1), photo[below, first : last + 1].reshape(-1)
        for k in range(len(upper)):
            line[k] = np.uint16(upper[k]) * np.uint16(256 - share) + np.uint16(lower[k]) * np.uint16(share)
        target = out[i].reshape(-1)
        together = width - 1 if count > 1 else 0  # a pixel's colours are one vector, which reaches into the next pixel
        for j in range(together):
            ones = convert(load(line, np.int64(lefts[j]), PIXEL), np.int32)
            others = convert(load(line, np.int64(lefts[j]) + count, PIXEL), np.int32)
            mixed = (ones << 8) + (others - ones) * np.int32(shares[j]) + 2**15 >> 16
            store(target, j * count, convert(mixed, np.uint8))
        for j in range(together, width):
            at, right_share = np.uint64(lefts[j]), np.int64(shares[j])
            for c in range(count):
                own, right = np.int64(line[at + np.uint64(c)]), np.int64(line[at + np.uint64(count + c)])
                target[np.uint64(j * count + c)] = (own << 8) + (right - own) * right_share + 2**15 >> 16
