"""The feature matrix of images: the integral images of their channels."""

import numpy as np

from distboost.kernels.compiler import inline, kernel
from distboost.kernels.features.channels import fill_gradients
from distboost.kernels.vectors import BLOCK, convert, interleave, load, repeat, store


@inline
def _gather_block(images: np.ndarray, rows: np.ndarray, first: int, pixels: np.ndarray, scratch: np.ndarray) -> None:
    """Transpose the block of images `rows[first:]` into flat uint8 `pixels`. `scratch` holds 2 * BLOCK**2 bytes."""
    size, square = len(pixels) // BLOCK, BLOCK * BLOCK
    if size < BLOCK:
        for j in range(BLOCK):
            for p in range(size):
                pixels[p * BLOCK + j] = images.flat[rows[min(first + j, len(rows) - 1)] * size + p]
        return
    for start in range(0, size, BLOCK):
        p = min(start, size - BLOCK)
        for j in range(BLOCK):
            store(scratch, j * BLOCK, load(images, rows[min(first + j, len(rows) - 1)] * size + p, BLOCK))
        for step in range(5):  # five perfect shuffles transpose 2**5 by 2**5
            source = step % 2 * square
            for j in range(0, square // 2, BLOCK):
                both = interleave(load(scratch, source + j, BLOCK), load(scratch, source + square // 2 + j, BLOCK))
                if step < 4:
                    store(scratch, square - source + 2 * j, both)
                else:
                    store(pixels, p * BLOCK + 2 * j, both)


@inline
def _integrate_line(line: np.ndarray, start: int, width: int, matrix: np.ndarray, entry: int, first: int) -> None:
    """Add the running sum of a line of a channel to the corners above it, which begin at `entry`."""
    n, running = matrix.shape[1], convert(repeat(0, BLOCK), matrix.dtype)
    for j in range(width):
        running += convert(load(line, (start + j) * BLOCK, BLOCK), matrix.dtype)
        above = (entry + j + 1) * n + first
        store(matrix, above + (width + 1) * n, load(matrix, above, BLOCK) + running)


@kernel
def fill_integrals(
    images: np.ndarray, gradients: int | None, rows: np.ndarray, start: int, stop: int, matrix: np.ndarray
) -> None:
    """Fill the blocks start:stop of a matrix from the same `rows` of uint8 `images` (n, height, width, channels).

    Entry (c * (height + 1) + i) * (width + 1) + j holds the sum of `channel[c, :i, :j]`, wrapped round. The entries
    with i = 0 or j = 0 must already be 0. `gradients` counts the channels after the first; with None, their code is not
    even compiled. The last block is padded with the last row.
    """
    _, height, width, colours = images.shape
    pixels, scratch = np.empty(height * width * colours * BLOCK, np.uint8), np.empty(2 * BLOCK * BLOCK, np.uint8)
    lines = np.empty((0 if gradients is None else gradients, width, BLOCK), np.int16)
    for first in range(start, stop, BLOCK):
        _gather_block(images, rows, first, pixels, scratch)
        for i in range(height):
            _integrate_line(pixels, i * width, width, matrix, i * (width + 1), first)
            if gradients is not None:
                fill_gradients(pixels, i, height, lines)
                for c in range(gradients):
                    _integrate_line(lines, c * width, width, matrix, ((c + 1) * (height + 1) + i) * (width + 1), first)


@kernel
def place_rows(chunk: np.ndarray, positions: np.ndarray, matrix: np.ndarray) -> None:
    """Set `matrix[:, positions] = chunk`, skipping the positions that are -1."""
    for entry in range(len(chunk)):
        for i in range(len(positions)):
            if positions[i] >= 0:
                matrix[entry, positions[i]] = chunk[entry, i]
