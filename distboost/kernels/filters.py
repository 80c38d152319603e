"""Drawing filters, and finding their corners in a table of integral images."""

import numpy as np

from distboost.kernels.chance import FILTERS, between, scramble, stream
from distboost.kernels.compiler import kernel
from distboost.vocabulary.filters import CHANNEL, CORNERS, HEIGHT, KIND, LAYOUTS, LEFT, TOP, WIDTH


@kernel
def draw_filters(
    seed: int, draw: int, count: int, kinds: np.ndarray, cells: tuple[int, int], shape: tuple[int, int], channels: int
) -> np.ndarray:
    """int32 (count, 6). The kind, then each cell side in `cells`, then the place are uniform among those that fit."""
    filters = np.empty((count, 6), np.int32)
    for k in range(count):
        state = scramble(stream(seed, FILTERS, draw), k)
        filters[k, KIND] = kind = kinds[between(state, 0, 0, len(kinds) - 1)]
        filters[k, CHANNEL] = between(state, 1, 0, channels - 1)
        for axis in range(2):
            across = LAYOUTS[kind, axis]
            size = across * between(state, 2 + axis, cells[0], min(cells[1], shape[axis] // across))
            filters[k, HEIGHT + axis] = size
            filters[k, TOP + axis] = between(state, 4 + axis, 0, shape[axis] - size)
    return filters


@kernel
def find_corners(filters: np.ndarray, shape: tuple[int, int], count: int) -> np.ndarray:
    """int32 (filters, count): the table entries of each filter's first `count` corners, in the order of CORNERS."""
    entries = np.empty((len(filters), count), np.int32)
    for k in range(len(filters)):
        kind = filters[k, KIND]
        down, across = filters[k, HEIGHT] // LAYOUTS[kind, 0], filters[k, WIDTH] // LAYOUTS[kind, 1]
        for c in range(count):
            row = filters[k, CHANNEL] * (shape[0] + 1) + filters[k, TOP] + CORNERS[kind, c, 0] * down
            entries[k, c] = row * (shape[1] + 1) + filters[k, LEFT] + CORNERS[kind, c, 1] * across
    return entries
