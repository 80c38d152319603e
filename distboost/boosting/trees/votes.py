"""Scoring images with a model's trees."""

from collections.abc import Iterator

import numpy as np

from distboost.boosting.trees.layout import as_nodes, entries_of, lanes_for, on_grid
from distboost.kernels.channels import fill_channels
from distboost.kernels.lanes import BLOCK, aligned_empty, aligned_zeros, padded
from distboost.kernels.trees import add_trees, route, walk_trees
from distboost.vocabulary.model import LEAF_UNIT, Forest, grid_of
from distboost.vocabulary.settings import CHANNELS

FEW = 6
"""Up to this many images walk the trees one by one, which beats a block that visits every node."""


class TreeVotes:
    batch = 16 * BLOCK

    def __init__(self, forest: Forest, shape: tuple[int, int]) -> None:
        grid, self._channels = grid_of(shape)[0], CHANNELS[forest.channels]
        self._entries, self._classes = entries_of(grid, self._channels), forest.leaves.shape[2]
        self._trees = as_nodes(forest.filters, forest.thresholds, grid)
        self._leaves = aligned_zeros((*forest.leaves.shape[:2], lanes_for(self._classes)), np.int16)
        self._leaves[..., : self._classes] = forest.leaves

    def scores(self, x: np.ndarray) -> np.ndarray:
        scores = np.zeros((len(x), self._leaves.shape[2]), np.int32)
        if len(x) <= FEW:
            walk_trees(self._table(x), self._trees, self._leaves, scores)
        else:
            table = aligned_empty((self._entries, BLOCK), np.int16)
            add_trees(on_grid(x), self._channels, self._trees, self._leaves, table, scores)
        return scores[:, : self._classes] / LEAF_UNIT

    def staged_scores(self, x: np.ndarray) -> Iterator[tuple[np.ndarray, float]]:
        table, scores = self._table(x), np.zeros((len(x), self._classes), np.int32)
        places = np.empty(table.shape[1], np.int16)
        for tree, leaves in zip(self._trees, self._leaves, strict=True):
            route(table, tree, 0, len(places), places)
            scores += leaves[places[: len(x)], : self._classes]
            yield scores / LEAF_UNIT, 1.0

    def _table(self, x: np.ndarray) -> np.ndarray:
        table = aligned_empty((self._entries, padded(len(x))), np.int16)
        fill_channels(on_grid(x), np.arange(len(x)), self._channels, 0, len(x), table)
        return table
