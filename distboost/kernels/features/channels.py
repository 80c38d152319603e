"""The channels that trees' filters run over.

Channel 0 is the image. Channels 1 to 8 are its Sobel gradient, split between the two nearest of eight directions
(after Dollár's integral channel features). Channels 9 and 10 are its curvature across and down, which sees texture.
All lie in 0..255, and the image's edge is repeated beyond it.
"""

from typing import Any

import numpy as np

from distboost.kernels.compiler import inline
from distboost.kernels.vectors import BLOCK, absolute, convert, load, minimum, store, where


@inline
def _pixel(pixels: np.ndarray, at: int) -> Any:
    return convert(load(pixels, at * BLOCK, BLOCK), np.int16)


@inline
def fill_gradients(pixels: np.ndarray, i: int, height: int, lines: np.ndarray) -> None:
    """Fill int16 `lines` (10, width, BLOCK) with line i of channels 1 to 10, from flat `pixels` (h, w, BLOCK)."""
    width, step = lines.shape[1], lines.shape[1] * BLOCK
    up, here, down = max(i - 1, 0) * width, i * width, min(i + 1, height - 1) * width
    for j in range(width):
        at, left, right, centre = j * BLOCK, max(j - 1, 0), min(j + 1, width - 1), _pixel(pixels, here + j)
        west, east = _pixel(pixels, here + left), _pixel(pixels, here + right)
        north, south = _pixel(pixels, up + j), _pixel(pixels, down + j)
        falling = _pixel(pixels, down + right) - _pixel(pixels, up + left)
        rising = _pixel(pixels, up + right) - _pixel(pixels, down + left)
        dx, dy = (east - west) * 2 + falling + rising >> 2, (south - north) * 2 + falling - rising >> 2
        both = minimum(absolute(dx), absolute(dy))
        store(lines, at, where(dx > 0, dx - both, 0))
        store(lines, at + step, where(dx < 0, absolute(dx) - both, 0))
        store(lines, at + 2 * step, where(dy > 0, dy - both, 0))
        store(lines, at + 3 * step, where(dy < 0, absolute(dy) - both, 0))
        store(lines, at + 4 * step, where((dx > 0) & (dy > 0), both, 0))
        store(lines, at + 5 * step, where((dx > 0) & (dy < 0), both, 0))
        store(lines, at + 6 * step, where((dx < 0) & (dy > 0), both, 0))
        store(lines, at + 7 * step, where((dx < 0) & (dy < 0), both, 0))
        store(lines, at + 8 * step, absolute(centre * 2 - west - east) >> 1)
        store(lines, at + 9 * step, absolute(centre * 2 - north - south) >> 1)
