"""The added images of format 1, on which its checkpoints' leaves are fitted again. Not a bit of them may change."""

import numpy as np

from distboost.kernels.compiler import kernel
from distboost.kernels.random import AUGMENTATION, scramble, stream, uniform

KNOTS = 4
SHIFT, STRETCH, BEND, TURN = 0.05, 0.08, 0.03, 0.1


@kernel
def warp_nearest(images: np.ndarray, seed: int, first: int, copies: np.ndarray) -> None:
    """Fill `copies` from `images` (n, h, w, 1), by the warps from number `first` on. No pixels are blended."""
    n, height, width, _ = images.shape
    knots, moves = np.empty((2, KNOTS, KNOTS)), np.empty((2, KNOTS, width))
    for row in range(n):
        state = stream(seed, AUGMENTATION, first + row)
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
                    left, right = knots[axis, u, v], knots[axis, u, v + 1]
                    moves[axis, u, j] = left * (v + 1 - position) + right * (position - v)
        for i in range(height):
            position = (i + 0.5) * (KNOTS - 1) / height
            u = int(position)
            for j in range(width):
                y = i + 0.5 + moves[0, u, j] * (u + 1 - position) + moves[0, u + 1, j] * (position - u)
                x = j + 0.5 + moves[1, u, j] * (u + 1 - position) + moves[1, u + 1, j] * (position - u)
                line, column = min(max(int(y), 0), height - 1), min(max(int(x), 0), width - 1)
                copies[row, i, j, 0] = images[row, line, column, 0]
