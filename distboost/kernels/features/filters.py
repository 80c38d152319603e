"""Drawing random filters, and finding their corners in a matrix of integral images."""

import numpy as np

from distboost.kernels.compiler import kernel
from distboost.kernels.random import FILTERS, between, scramble, stream
from distboost.types.filters import CORNERS, FILTER, LAYOUTS, NODE, SHIFTS


@kernel
def draw_filters(
    seed: int, draw: int, count: int, kinds: np.ndarray, cells: tuple[int, int], shape: tuple[int, int], channels: int
) -> np.ndarray:
    """Draw FILTERs. The kind, then each cell side in `cells`, then the position are uniform among those that fit."""
    filters = np.empty(count, FILTER)
    for k in range(count):
        state, new = scramble(stream(seed, FILTERS, draw), k), filters[k]
        new.kind = kinds[between(state, 0, 0, len(kinds) - 1)]
        new.channel = between(state, 1, 0, channels - 1)
        down, across = LAYOUTS[new.kind, 0], LAYOUTS[new.kind, 1]
        new.height = down * between(state, 2, cells[0], min(cells[1], shape[0] // down))
        new.width = across * between(state, 3, cells[0], min(cells[1], shape[1] // across))
        new.top = between(state, 4, 0, shape[0] - new.height)
        new.left = between(state, 5, 0, shape[1] - new.width)
    return filters


@kernel
def find_corners(filters: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """Turn FILTERs into NODEs with a cut of 0, for the integral images of channels of `shape`."""
    nodes = np.zeros(len(filters), NODE)
    for k in range(len(filters)):
        given, kind = filters[k], filters[k].kind
        origin = (given.channel * (shape[0] + 1) + given.top) * (shape[1] + 1) + given.left
        down, across = given.height // LAYOUTS[kind, 0] * (shape[1] + 1), given.width // LAYOUTS[kind, 1]
        for c in range(6):
            nodes[k].corners[c] = origin + CORNERS[kind, c, 0] * down + CORNERS[kind, c, 1] * across
        nodes[k].shift = SHIFTS[kind, 0] * down + SHIFTS[kind, 1] * across
    return nodes
