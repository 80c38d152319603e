"""The maps that trees' filters run over, and their integral images.

Channel 0 is the image. Channels 1 to 8 are its Sobel gradient, split between the two nearest of eight directions
(after Dollár's integral channel features). Channels 9 and 10 are its curvature across and down, which sees texture.
All lie in 0..255, and the image's edge is repeated beyond it.
"""

from typing import Any

import numpy as np

from distboost.kernels.compiler import inline, kernel
from distboost.kernels.integrals import gather_block
from distboost.kernels.lanes import BLOCK, convert, load, maximum, minimum, repeat, store, where


@inline
def _pixel(pixels: np.ndarray, at: int) -> Any:
    return convert(load(pixels, at * BLOCK, BLOCK), np.int16)


@inline
def _size(value: Any) -> Any:
    return maximum(value, value * -1)


@inline
def _map_row(pixels: np.ndarray, i: int, height: int, maps: np.ndarray) -> None:
    """Fill int16 `maps` (channels, width, BLOCK) with row i of each channel."""
    width, step = maps.shape[1], maps.shape[1] * BLOCK
    up, here, down = max(i - 1, 0) * width, i * width, min(i + 1, height - 1) * width
    for j in range(width):
        at, left, right, centre = j * BLOCK, max(j - 1, 0), min(j + 1, width - 1), _pixel(pixels, here + j)
        store(maps, at, centre)
        if len(maps) == 1:
            continue
        west, east = _pixel(pixels, here + left), _pixel(pixels, here + right)
        north, south = _pixel(pixels, up + j), _pixel(pixels, down + j)
        falling = _pixel(pixels, down + right) - _pixel(pixels, up + left)
        rising = _pixel(pixels, up + right) - _pixel(pixels, down + left)
        dx, dy = (east - west) * 2 + falling + rising >> 2, (south - north) * 2 + falling - rising >> 2
        both = minimum(_size(dx), _size(dy))
        store(maps, at + step, where(dx > 0, dx - both, 0))
        store(maps, at + 2 * step, where(dx < 0, _size(dx) - both, 0))
        store(maps, at + 3 * step, where(dy > 0, dy - both, 0))
        store(maps, at + 4 * step, where(dy < 0, _size(dy) - both, 0))
        store(maps, at + 5 * step, where((dx > 0) & (dy > 0), both, 0))
        store(maps, at + 6 * step, where((dx > 0) & (dy < 0), both, 0))
        store(maps, at + 7 * step, where((dx < 0) & (dy > 0), both, 0))
        store(maps, at + 8 * step, where((dx < 0) & (dy < 0), both, 0))
        store(maps, at + 9 * step, _size(centre * 2 - west - east) >> 1)
        store(maps, at + 10 * step, _size(centre * 2 - north - south) >> 1)


@kernel
def fill_channels(
    images: np.ndarray, rows: np.ndarray, channels: int, start: int, stop: int, table: np.ndarray
) -> None:
    """Fill the columns start:stop of int16 `table`, in whole blocks, from the images of the same `rows`.

    The table's entries are the corners of one channel's integral image after another's, modulo 2**16.
    """
    _, height, width = images.shape
    n, zeros = table.shape[1], repeat(np.int16(0), BLOCK)
    pixels, turning = np.empty(height * width * BLOCK, np.uint8), np.empty(2 * BLOCK * BLOCK, np.uint8)
    maps, above = np.empty((channels, width, BLOCK), np.int16), np.empty(channels * width * BLOCK, np.int16)
    for first in range(start, stop, BLOCK):
        gather_block(images, rows, first, pixels, turning)
        above[:] = 0
        for i in range(height + 1):
            if i:
                _map_row(pixels, i - 1, height, maps)
            for c in range(channels):
                entry, run = (c * (height + 1) + i) * (width + 1), zeros
                store(table, entry * n + first, zeros)
                for j in range(width):
                    at = (c * width + j) * BLOCK
                    if i:
                        run += load(maps, at, BLOCK)
                    corner = load(above, at, BLOCK) + run
                    store(above, at, corner)
                    store(table, (entry + j + 1) * n + first, corner)
