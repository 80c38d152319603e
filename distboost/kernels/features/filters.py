"""Drawing random filters, and finding their corners in a matrix of integral images."""

from typing import Any

import numpy as np

from distboost.kernels.compiler import kernel
from distboost.kernels.random import FILTERS, between, scramble, stream
from distboost.types.filters import CORNERS, FILTER, LAYOUTS, NODE, SHIFTS


@kernel
def draw_filters(seed: int, draw: int, count: int, kinds: np.ndarray, cells: np.ndarray, planes: np.ndarray) -> Any:
    """Draw FILTERs on the channels `planes`, each of which has a least and a largest side of its `cells`.

    The kind, the channel, each cell side and then the position are uniform among those that fit.
    """
    filters = np.empty(count, FILTER)
    for k in range(count):
        state, new = scramble(stream(seed, FILTERS, draw), k), filters[k]
        new.kind = kinds[between(state, 0, 0, len(kinds) - 1)]
        new.channel = between(state, 1, 0, len(planes) - 1)
        plane, least, largest = planes[new.channel], cells[new.channel, 0], cells[new.channel, 1]
        down, across = LAYOUTS[new.kind, 0], LAYOUTS[new.kind, 1]
        new.height = down * between(state, 2, least, min(largest, plane.height // down))
        new.width = across * between(state, 3, least, min(largest, plane.width // across))
        new.top = between(state, 4, 0, plane.height - new.height)
        new.left = between(state, 5, 0, plane.width - new.width)
    return filters


@kernel
def find_corners(filters: np.ndarray, planes: np.ndarray) -> np.ndarray:
    """Turn FILTERs into NODEs with a cut of 0, for the integral images of the channels `planes`."""
    nodes = np.zeros(len(filters), NODE)
    for k in range(len(filters)):
        given, kind, plane = filters[k], filters[k].kind, planes[filters[k].channel]
        origin = plane.entry + given.top * (plane.width + 1) + given.left
        down, across = given.height // LAYOUTS[kind, 0] * (plane.width + 1), given.width // LAYOUTS[kind, 1]
        for c in range(6):
            nodes[k].corners[c] = origin + CORNERS[kind, c, 0] * down + CORNERS[kind, c, 1] * across
        nodes[k].shift = SHIFTS[kind, 0] * down + SHIFTS[kind, 1] * across
    return nodes
