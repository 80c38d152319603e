"""Added images: shifted, turned, stretched and gently bent copies of the training images.

Every pixel is taken from the nearest one of the original, because blending would smooth away texture.
"""

import numpy as np

from distboost.kernels.compiler import kernel
from distboost.kernels.random import AUGMENTATION, scramble, stream, uniform

KNOTS = 4
"""The moves are drawn on a grid of so many knots a side, and are linear between them."""


@kernel
def draw_warp(seed: int, number: int, limits: tuple[float, float, float, float], sources: np.ndarray) -> None:
    """Fill int32 `sources` (height, width) with the flat index from which each pixel of warp `number` is taken.

    `limits` are the largest shift, stretch and bend, as shares of the image's side, and the largest turn in radians.
    """
    (height, width), state = sources.shape, stream(seed, AUGMENTATION, number)
    knots, moves = np.empty((2, KNOTS, KNOTS)), np.empty((2, KNOTS, width))
    turn = limits[3] * (2 * uniform(state, 0) - 1)
    for axis in range(2):
        own = scramble(state, 1 + axis)
        shift, stretch = limits[0] * (2 * uniform(own, 0) - 1), limits[1] * (2 * uniform(own, 1) - 1)
        for u in range(KNOTS):
            for v in range(KNOTS):
                y, x = (u / (KNOTS - 1) - 0.5) * height, (v / (KNOTS - 1) - 0.5) * width
                linear = stretch * x + turn * y if axis else stretch * y - turn * x
                bend = limits[2] * (2 * uniform(own, 2 + u * KNOTS + v) - 1)
                knots[axis, u, v] = linear + (shift + bend) * (width if axis else height)
            for j in range(width):
                position = (j + 0.5) * (KNOTS - 1) / width
                v = int(position)
                moves[axis, u, j] = knots[axis, u, v] * (v + 1 - position) + knots[axis, u, v + 1] * (position - v)
    for i in range(height):
        position = (i + 0.5) * (KNOTS - 1) / height
        u = int(position)
        for j in range(width):
            y = i + 0.5 + moves[0, u, j] * (u + 1 - position) + moves[0, u + 1, j] * (position - u)
            x = j + 0.5 + moves[1, u, j] * (u + 1 - position) + moves[1, u + 1, j] * (position - u)
            sources[i, j] = min(max(int(y), 0), height - 1) * width + min(max(int(x), 0), width - 1)


@kernel
def warp(
    images: np.ndarray, seed: int, numbers: np.ndarray, limits: tuple[float, ...], mirror: bool, copies: np.ndarray
) -> None:
    """Fill `copies` from `images` (n, h, w, colours), each by the warp of its number. Neighbours may share a number."""
    n, height, width, colours = images.shape
    sources, given, made = np.empty((height, width), np.int32), images.reshape(n, -1), copies.reshape(n, -1)
    indices = np.empty(height * width * colours, np.uint32)
    for row in range(n):
        if not row or numbers[row] != numbers[row - 1]:
            draw_warp(seed, numbers[row], limits, sources)
            for i in range(height):
                for j in range(width):
                    source = sources[i, width - 1 - j if mirror else j]
                    for c in range(colours):
                        indices[(i * width + j) * colours + c] = source * colours + c
        image, copy = given[row], made[row]
        for p in range(len(indices)):
            copy[p] = image[indices[p]]
