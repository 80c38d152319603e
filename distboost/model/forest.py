"""A model of trees that all classes share."""

import base64
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from distboost.kernels.features.matrix import fill_matrix
from distboost.kernels.trees.routing import add_trees, class_width, find_leaves, traverse_trees
from distboost.kernels.vectors import BLOCK, padded
from distboost.model.forest_onnx import ForestGraph
from distboost.model.model import Model, Splits
from distboost.types.fixed_point import LEAF_UNIT

FEW = 6
"""Up to this many rows go down the trees one by one, which beats a block that visits every node."""
FIRST_ROW = np.zeros(1, np.int64)
CHUNK = 2**20
"""Leaf values that are worked on at a time, where all of them would take several times the model's memory."""


@dataclass(frozen=True, eq=False)
class Forest(Model):
    """Complete trees of one depth. A class's sum is that of its values in the leaves that a row reaches.

    Node i has the children 2i + 1 and 2i + 2, and a row goes to the second where the response reaches the threshold.

    Attributes:
        splits: the nodes' features, as (trees, 2**depth - 1).
        thresholds: int16 of the same shape.
        leaves: int16 (trees, 2**depth, padded classes), in units of 1 / LEAF_UNIT.
    """

    splits: np.ndarray
    thresholds: np.ndarray
    leaves: np.ndarray
    batch = 16 * BLOCK

    @cached_property
    def _compiled(self) -> tuple[np.ndarray, np.ndarray, tuple[int, ...]]:
        """The trees, the leaves and the width, as the kernels take them."""
        trees = self.features.nodes(self.splits)
        trees["cut"] = self.thresholds
        return trees, self.leaves, class_width(len(self.classes))

    def sums(self, x: np.ndarray) -> np.ndarray:
        features = self.features
        scores = np.zeros((len(x), self.leaves.shape[2]), np.int32)
        x = features.prepare(x)
        if len(x) <= FEW:
            entries = np.zeros((features.entries, 1), np.int16)
            for row in range(len(x)):
                fill_matrix(x, features.parameters, FIRST_ROW + row, entries)
                traverse_trees(entries.ravel(), self._compiled, scores[row])
        else:
            done = np.zeros(padded(len(x)) // BLOCK, np.int32)
            add_trees(x, features.parameters, self._compiled, done, features.new_matrix(BLOCK), scores)
        return scores[:, : len(self.classes)] / LEAF_UNIT

    def reached(self, x: np.ndarray, trees: slice) -> np.ndarray:
        """Give the leaf of each of some trees that each row reaches, as uint8 (trees, n)."""
        features, nodes = self.features, self._compiled[0][trees]
        reached = np.empty((len(nodes), padded(len(x))), np.uint8)
        find_leaves(features.prepare(x), features.parameters, nodes, features.new_matrix(BLOCK), reached)
        return reached[:, : len(x)]

    def _chunks(self, size: int) -> list[slice]:
        """Cut the trees into runs that hold about CHUNK values, where each tree has `size`."""
        step = CHUNK // size + 1
        return [slice(first, first + step) for first in range(0, self.rounds, step)]

    def staged_sums(self, x: np.ndarray) -> Iterator[tuple[np.ndarray, float]]:
        scores = np.zeros((len(x), len(self.classes)), np.int32)
        for trees in self._chunks(len(x) // 32 + 1):
            for leaves, reached in zip(self.leaves[trees], self.reached(x, trees), strict=True):
                scores += leaves[reached, : len(self.classes)]
                yield scores / LEAF_UNIT, 1.0

    @cached_property
    def _used(self) -> np.ndarray:
        """Whether any training row reached each leaf. If none did, its values are all 0."""
        return np.concatenate([self.leaves[trees].any(2) for trees in self._chunks(self.leaves[0].size)])

    @cached_property
    def _means(self) -> np.ndarray:
        """Each leaf's mean over the classes: what they all gain alike is no vote."""
        return self.leaves.sum(2, np.float32) / np.float32(len(self.classes))

    def _effects(self, values: np.ndarray, trees: slice = slice(None)) -> np.ndarray:
        """Turn `values` (trees, leaves, ...) into what going right at each node adds to them, and going left takes.

        A node stands for the mean of its children, so the effects along a path add up to its leaf less the root.
        Splits with a side that no training row reached have none.
        """
        used = np.expand_dims(self._used[trees], tuple(range(2, values.ndim)))
        levels = []
        while values.shape[1] > 1:
            left, right, both = values[:, ::2], values[:, 1::2], used[:, ::2] & used[:, 1::2]
            levels.append(np.where(both, (right - left) / (2 * LEAF_UNIT), 0))
            values, used = np.where(both, (left + right) / 2, left + right), used[:, ::2] | used[:, 1::2]
        return np.concatenate(levels[::-1], axis=1)

    @cached_property
    def _on_input(self) -> tuple[np.ndarray, np.ndarray]:
        return self.features.on_input(self.splits.ravel(), self.thresholds.ravel())

    def influences(self, label: int | None) -> Splits:
        if label is not None:
            effects = self._effects(self.leaves[..., label] - self._means)
        else:
            chunks, classes = self._chunks(self.leaves[0].size), len(self.classes)
            centred = ((trees, self.leaves[trees, :, :classes] - self._means[trees, :, None]) for trees in chunks)
            effects = np.concatenate([np.abs(self._effects(values, trees)).sum(2) for trees, values in centred])
        levels = np.floor(np.log2(np.arange(effects.shape[1], dtype=np.float32) + 1))
        reached = 0.5**levels  # half of a node's rows are taken to reach each child
        return Splits(*self._on_input, (effects * reached).ravel())

    def contributions(self, row: np.ndarray, label: int, rival: int) -> Splits:
        trees, size, _ = self.leaves.shape
        # Counted from 1, node n has the children 2n and 2n + 1.
        children = (self.reached(row[None], slice(None)).astype(int) + size) >> np.arange(size.bit_length() - 1)
        path = np.arange(trees)[:, None], children // 2 - 1
        effects = self._effects(self.leaves[..., label].astype(np.float32) - self.leaves[..., rival])
        splits = self.features.on_input(self.splits[path].ravel(), self.thresholds[path].ravel())
        return Splits(*splits, (effects[path] * np.where(children % 2, 1, -1)).ravel())

    def round_figures(self) -> tuple[np.ndarray, np.ndarray]:
        return np.full((self.rounds, 1), np.nan), np.ones((self.rounds, 1))

    def export(self, graph: Any, rows: str) -> str:
        forest = ForestGraph(graph, self._compiled[0], self.leaves[..., : len(self.classes)])
        return graph.Div(forest.sums(graph, rows, self.features.export(graph, rows)), float(LEAF_UNIT))

    def document(self) -> dict[str, Any]:
        leaves = self.leaves[..., : len(self.classes)]
        arrays = {"features": self.splits, "thresholds": self.thresholds, "leaves": leaves}
        trees = (
            {key: base64.b64encode(array[t].tobytes()).decode() for key, array in arrays.items()}
            for t in range(self.rounds)
        )
        return self.features.document() | {"trees": trees}
