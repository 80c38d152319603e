"""A model of trees that all classes share."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from distboost.features.haar import HaarFeatures
from distboost.kernels.trees.routing import add_trees, padded_classes, route, traverse_trees
from distboost.kernels.vectors import BLOCK, aligned_zeros
from distboost.model.model import Model, Splits, export_splits
from distboost.types.dataset import ImageSchema
from distboost.types.filters import KINDS
from distboost.types.fixed_point import LEAF_UNIT

FEW = 6
"""Up to this many rows go down the trees one by one, which beats a block that visits every node."""


@dataclass(frozen=True, eq=False)
class Forest(Model):
    """Complete trees of one depth. A class's score is the sum of its values in the leaves that a row reaches.

    Node i has the children 2i + 1 and 2i + 2, and a row goes to the second where the response reaches the threshold.

    Attributes:
        channels: the name of the channels that the filters run over.
        filters: FILTER (trees, 2**depth - 1), on the grid of `HaarFeatures`.
        thresholds: int32 (trees, 2**depth - 1).
        leaves: int16 (trees, 2**depth, classes), in units of 1 / LEAF_UNIT.
    """

    schema: ImageSchema
    channels: str
    filters: np.ndarray
    thresholds: np.ndarray
    leaves: np.ndarray
    batch = 16 * BLOCK

    @cached_property
    def features(self) -> HaarFeatures:
        return HaarFeatures(self.schema.shape, self.channels)

    @cached_property
    def _compiled(self) -> tuple[np.ndarray, np.ndarray]:
        """The trees and the leaves as the kernels take them."""
        trees = self.features.nodes(self.filters)
        leaves = aligned_zeros((*self.leaves.shape[:2], padded_classes(len(self.classes))), np.int16)
        trees["cut"], leaves[..., : len(self.classes)] = self.thresholds, self.leaves
        return trees, leaves

    def scores(self, x: np.ndarray) -> np.ndarray:
        features, scores = self.features, np.zeros((len(x), padded_classes(len(self.classes))), np.int32)
        if len(x) <= FEW:
            traverse_trees(features.matrix(x), *self._compiled, scores)
        else:
            add_trees(features.prepare(x), features.parameters, *self._compiled, features.new_matrix(BLOCK), scores)
        return scores[:, : len(self.classes)] / LEAF_UNIT

    def _leaf_indices(self, x: np.ndarray) -> Iterator[np.ndarray]:
        matrix = self.features.matrix(x)
        for tree in self._compiled[0]:
            leaf_indices = np.empty(matrix.shape[1], np.int16)
            route(matrix, tree, 0, len(x), leaf_indices)
            yield leaf_indices[: len(x)]

    def staged_scores(self, x: np.ndarray) -> Iterator[tuple[np.ndarray, float]]:
        scores = np.zeros((len(x), len(self.classes)), np.int32)
        for leaves, leaf_indices in zip(self.leaves, self._leaf_indices(x), strict=True):
            scores += leaves[leaf_indices]
            yield scores / LEAF_UNIT, 1.0

    @cached_property
    def _node_effects(self) -> np.ndarray:
        """float32 (trees, nodes, classes): what going right at a node adds to a score, and going left takes from it.

        A node stands for the mean of its children, so the effects along a path add up to its leaf less the root. Left
        out are what all classes gain alike, and splits with a side that no training row reached, whose leaves are 0.
        """
        values = self.leaves / np.float32(LEAF_UNIT)
        values -= values.mean(2, keepdims=True)
        levels, used = [], np.count_nonzero(self.leaves, axis=2, keepdims=True) > 0
        while values.shape[1] > 1:
            left, right, both = values[:, ::2], values[:, 1::2], used[:, ::2] & used[:, 1::2]
            levels.append(np.where(both, (right - left) / 2, 0))
            values, used = np.where(both, (left + right) / 2, left + right), used[:, ::2] | used[:, 1::2]
        return np.concatenate(levels[::-1], axis=1)

    def influences(self, label: int | None) -> Splits:
        effects = np.abs(self._node_effects).sum(2) if label is None else self._node_effects[..., label]
        reached = 0.5 ** np.floor(np.log2(np.arange(effects.shape[1]) + 1))  # by half the rows of the level above
        return Splits(self.filters.ravel(), self.thresholds.ravel(), (effects * reached).ravel())

    def contributions(self, row: np.ndarray, label: int) -> Splits:
        trees, width, _ = self.leaves.shape
        # Counted from 1, node n has the children 2n and 2n + 1.
        children = (np.array(list(self._leaf_indices(row[None]))) + width) >> np.arange(width.bit_length() - 1)
        path = np.arange(trees)[:, None], children // 2 - 1
        amounts = self._node_effects[..., label][path] * np.where(children % 2, 1, -1)
        return Splits(self.filters[path].ravel(), self.thresholds[path].ravel(), amounts.ravel())

    def round_figures(self) -> tuple[np.ndarray, np.ndarray]:
        return np.full((self.rounds, 1), np.nan), np.ones((self.rounds, 1))

    def export(self, graph: Any, entries: str) -> str:
        trees, g = self._compiled[0], graph
        index: Any = np.arange(len(trees))  # among the nodes of one level of all trees, and at last among all leaves
        for level in range(trees.shape[1].bit_length()):
            above = export_splits(g, entries, trees[:, 2**level - 1 : 2 ** (level + 1) - 1].ravel(), index)
            index = g.Add(g.Mul(index, 2), g.cast(above, np.int64))
        leaves = g.cast(g.Gather(self.leaves.reshape(-1, len(self.classes)), index), np.float64)
        return g.Div(g.ReduceSum(leaves, [0], keepdims=0), float(LEAF_UNIT))

    def document(self) -> dict[str, Any]:
        trees = zip(self.filters.tolist(), self.thresholds.tolist(), self.leaves.tolist(), strict=True)
        entries = [{"filters": filters, "thresholds": cuts, "leaves": leaves} for filters, cuts, leaves in trees]
        return {"boosters": [], "channels": self.channels, "kinds": KINDS, "trees": entries}
