"""Integral images, laid out so that one corner of a block of images is one vector."""

import numpy as np

from distboost.kernels.compiler import inline, kernel
from distboost.kernels.lanes import BLOCK, aligned_zeros, convert, interleave, load, padded, repeat, store


def integral_images(images: np.ndarray, dtype: type) -> np.ndarray:
    """uint8 (n, h, w) to `dtype` ((h + 1) * (w + 1), n): entry i * (w + 1) + j holds the sums of images[:, :i, :j].

    The sums wrap round in `dtype`.
    """
    return integral_table(images, np.arange(len(images)), dtype)[:, : len(images)]


def integral_table(images: np.ndarray, rows: np.ndarray, dtype: type) -> np.ndarray:
    """The integral images of `images[rows]`, padded to whole blocks with the last of them."""
    _, height, width = images.shape
    table = aligned_zeros(((height + 1) * (width + 1), padded(len(rows))), dtype)
    _integrate(read_only(images), rows, table)
    return table


def read_only(array: np.ndarray) -> np.ndarray:
    """Numba compiles anew for arrays that differ in being writable or contiguous: give it one kind."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view


@inline
def gather_block(images: np.ndarray, rows: np.ndarray, first: int, pixels: np.ndarray, turning: np.ndarray) -> None:
    """Fill flat uint8 `pixels` (h * w, BLOCK) from the images `rows[first:]`. `turning` is 2 * BLOCK**2 of scratch."""
    size, square = images.shape[1] * images.shape[2], BLOCK * BLOCK
    if size < BLOCK:
        for j in range(BLOCK):
            for p in range(size):
                pixels[p * BLOCK + j] = images[rows[min(first + j, len(rows) - 1)]].flat[p]
        return
    for start in range(0, size, BLOCK):
        p = min(start, size - BLOCK)
        for j in range(BLOCK):
            store(turning, j * BLOCK, load(images, rows[min(first + j, len(rows) - 1)] * size + p, BLOCK))
        for step in range(5):  # five perfect shuffles transpose 2**5 by 2**5
            source = step % 2 * square
            for j in range(0, square // 2, BLOCK):
                both = interleave(load(turning, source + j, BLOCK), load(turning, source + square // 2 + j, BLOCK))
                if step < 4:
                    store(turning, square - source + 2 * j, both)
                else:
                    store(pixels, p * BLOCK + 2 * j, both)


@kernel
def _integrate(images: np.ndarray, rows: np.ndarray, table: np.ndarray) -> None:
    _, height, width = images.shape
    n = table.shape[1]
    pixels, turning = np.empty(height * width * BLOCK, np.uint8), np.empty(2 * BLOCK * BLOCK, np.uint8)
    for first in range(0, n, BLOCK):
        gather_block(images, rows, first, pixels, turning)
        for i in range(height):
            run = convert(repeat(0, BLOCK), table.dtype)
            for j in range(width):
                run += convert(load(pixels, (i * width + j) * BLOCK, BLOCK), table.dtype)
                above = (i * (width + 1) + j + 1) * n + first
                store(table, above + (width + 1) * n, load(table, above, BLOCK) + run)


@kernel
def place_rows(chunk: np.ndarray, places: np.ndarray, table: np.ndarray) -> None:
    """table[:, places] = chunk, but for places that are -1."""
    for entry in range(len(chunk)):
        for i in range(len(places)):
            if places[i] >= 0:
                table[entry, places[i]] = chunk[entry, i]
