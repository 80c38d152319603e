"""Added images: each a shifted, turned, stretched and gently bent copy of a training image.

Every pixel is taken from the nearest one of the original, because blending would smooth away texture.
"""

import numpy as np

from distboost.kernels.compiler import kernel
from distboost.kernels.random import AUGMENTATION, scramble, stream, uniform

SHIFT, STRETCH, BEND = 0.05, 0.08, 0.03
"""At most, as shares of the image's side."""
TURN = 0.1
"""At most, in radians."""
KNOTS = 4
"""The moves are drawn on a grid of so many knots a side, and are linear between them."""


@kernel
def augment(images: np.ndarray, seed: int, start: int, stop: int, copies: np.ndarray) -> None:
    """Fill `copies[start:stop]`; copy i is of image i % len(images), and depends only on the seed and i."""
    _, height, width, colours = images.shape
    knots, moves = np.empty((2, KNOTS, KNOTS)), np.empty((2, KNOTS, width))
    for row in range(start, stop):
        state, image = stream(seed, AUGMENTATION, row), row % len(images)
        turn = TURN * (2 * uniform(state, 0) - 1)
        for axis in range(2):
            own = scramble(state, 1 + axis)
            shift, stretch = SHIFT * (2 * uniform(own, 0) - 1), STRETCH * (2 * uniform(own, 1) - 1)
            for u in range(KNOTS):
                for v in range(KNOTS):
                    y, x = (u / (KNOTS - 1) - 0.5) * height, (v / (KNOTS - 1) - 0.5) * width
                    linear = stretch * x + turn * y if axis else stretch * y - turn * x
                    bend = BEND * (2 * uniform(own, 2 + u * KNOTS + v) - 1)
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
                source = min(max(int(y), 0), height - 1), min(max(int(x), 0), width - 1)
                for c in range(colours):
                    copies[row, i, j, c] = images[image, source[0], source[1], c]
