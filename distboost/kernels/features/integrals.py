"""The feature matrix of images: the integral images of their channels."""

from typing import Any

import numpy as np

from distboost.kernels.compiler import inline, kernel
from distboost.kernels.features.channels import make_channels
from distboost.kernels.vectors import BLOCK, aligned_scratch, convert, interleave, load, repeat, store

PLANE = np.dtype([(field, np.int64) for field in ("height", "width", "entry")])
"""One channel. Entry `entry + i * (width + 1) + j` of a matrix holds the sum of `channel[:i, :j]`, wrapped round."""
WHOLE_BLOCK, ONE_ROW = (0,) * BLOCK, (0,)


@inline
def transpose(images: np.ndarray, starts: np.ndarray, size: int, pixels: np.ndarray, scratch: np.ndarray) -> None:
    """Turn BLOCK runs of `size` elements, which begin at `starts` in flat `images`, into flat `pixels` (size, BLOCK).

    `scratch` holds 2 * BLOCK * BLOCK elements of the same type.
    """
    square = BLOCK * BLOCK
    if size < BLOCK:
        for j in range(BLOCK):
            for p in range(size):
                pixels[p * BLOCK + j] = images[starts[j] + p]
        return
    for start in range(0, size, BLOCK):
        p = min(start, size - BLOCK)
        for j in range(BLOCK):
            store(scratch, j * BLOCK, load(images, starts[j] + p, BLOCK))
        for step in range(5):  # five perfect shuffles transpose 2**5 by 2**5
            source = step % 2 * square
            for j in range(0, square // 2, BLOCK):
                both = interleave(load(scratch, source + j, BLOCK), load(scratch, source + square // 2 + j, BLOCK))
                if step < 4:
                    store(scratch, square - source + 2 * j, both)
                else:
                    store(pixels, p * BLOCK + 2 * j, both)


@inline
def _integrate(pixels: np.ndarray, planes: np.ndarray, width: Any, matrix: np.ndarray, first: int) -> None:
    """Fill the matrix from row `first` on, from `pixels` (size, rows), where `width` has an item for each row."""
    n, at = matrix.shape[1], 0
    for plane in planes:
        for i in range(plane.height):
            running = convert(repeat(0, width), matrix.dtype)
            above = (plane.entry + i * (plane.width + 1) + 1) * n + first
            for _ in range(plane.width):
                running += convert(load(pixels, at, width), matrix.dtype)
                store(matrix, above + (plane.width + 1) * n, load(matrix, above, width) + running)
                at, above = at + len(width), above + n


@inline
def _fill(channels: Any, starts: Any, planes: Any, pixels: Any, scratch: Any, matrix: np.ndarray, first: int) -> None:
    if matrix.shape[1] == 1:
        _integrate(channels[starts[0] :], planes, ONE_ROW, matrix, 0)
    else:
        transpose(channels, starts, len(pixels) // BLOCK, pixels, scratch)
        _integrate(pixels, planes, WHOLE_BLOCK, matrix, first)


@kernel
def image_space(planes: np.ndarray, program: Any) -> Any:
    """Allocate the scratch that `fill_integrals` needs."""
    size, buffer, scratch, taps = 0, 0, 0, 0
    for plane in planes:
        size += plane.height * plane.width
    if program is not None:
        buffer, scratch, taps = program[2], program[3], len(program[1])
    making = aligned_scratch(buffer, np.int16), aligned_scratch(scratch, np.int16), np.empty(taps, np.int64)
    channels, pixels = aligned_scratch((size + 1) * BLOCK, np.uint8), aligned_scratch(size * BLOCK, np.uint8)
    return making, channels, pixels, aligned_scratch(2 * BLOCK * BLOCK, np.uint8), np.empty(BLOCK, np.int64)


@kernel
def fill_integrals(
    images: np.ndarray, planes: np.ndarray, program: Any, space: Any, rows: np.ndarray, matrix: np.ndarray, first: int
) -> None:
    """Fill one block of a matrix, from its row `first` on, from up to BLOCK `rows` of `images` (n, h, w, colours).

    `program` holds the steps that make the channels, and their weights. If it is None, the image is the only channel,
    and no step is even compiled. The entries above and left of each channel must already be 0. A short block is padded
    with its last row, unless the matrix is of a single row.
    """
    (making, channels, pixels, scratch, starts), flat = space, images.reshape(-1)
    size, count, image = len(pixels) // BLOCK, min(len(rows), BLOCK), len(flat) // len(images)
    for j in range(BLOCK):
        starts[j] = (rows[min(j, count - 1)] if program is None else min(j, count - 1)) * size
    if program is None:
        _fill(flat, starts, planes, pixels, scratch, matrix, first)
    else:
        for j in range(count):
            make_channels(flat[rows[j] * image :], program[0], program[1], making, channels[j * size :])
        _fill(channels, starts, planes, pixels, scratch, matrix, first)


@kernel
def place_rows(chunk: np.ndarray, positions: np.ndarray, matrix: np.ndarray) -> None:
    """Set `matrix[:, positions] = chunk`, skipping the positions that are -1."""
    for entry in range(len(chunk)):
        for i in range(len(positions)):
            if positions[i] >= 0:
                matrix[entry, positions[i]] = chunk[entry, i]
