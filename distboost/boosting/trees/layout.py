"""From the model's images, filters and leaves to the arrays that the tree kernels read."""

import numpy as np

from distboost.kernels.filters import find_corners
from distboost.kernels.integrals import read_only
from distboost.kernels.lanes import BLOCK, aligned_zeros, padded
from distboost.kernels.trees import CLASSES, CUT, FACTORS, NODE
from distboost.vocabulary.filters import CORNERS, KIND, MOST_CORNERS
from distboost.vocabulary.model import grid_of

THRESHOLD = 6
"""A choice is int32 (nodes, 7): each node's filter, then its threshold."""


def on_grid(images: np.ndarray) -> np.ndarray:
    """Images averaged down to the grid, rounding down. Pixels past the last whole place are left out."""
    (height, width), (down, across) = grid_of(images.shape[1:])
    if down * across > 1:
        places = images[:, : height * down, : width * across].reshape(len(images), height, down, width, across)
        images = (places.sum(2, np.uint16).sum(3, np.uint32) // (down * across)).astype(np.uint8)
    return read_only(images)


def as_nodes(filters: np.ndarray, thresholds: np.ndarray | int, grid: tuple[int, int]) -> np.ndarray:
    flat = np.array(filters.reshape(-1, 6), np.int32)
    nodes = np.zeros((len(flat), NODE), np.int16)
    nodes[:, :FACTORS] = find_corners(flat, grid, MOST_CORNERS)
    nodes[:, FACTORS:CUT] = CORNERS[flat[:, KIND], :, 2]
    nodes[:, CUT] = np.reshape(thresholds, -1)
    return nodes.reshape(*filters.shape[:-1], NODE)


def lanes_for(classes: int) -> int:
    return -(-classes // CLASSES) * CLASSES


def entries_of(grid: tuple[int, int], channels: int) -> int:
    return channels * (grid[0] + 1) * (grid[1] + 1)


def new_table(grid: tuple[int, int], channels: int, rows: int) -> np.ndarray:
    """An odd number of blocks wide: at a power of two all entries of a row would crowd into one set of the cache."""
    return aligned_zeros((entries_of(grid, channels), padded(rows) | BLOCK), np.int16)
