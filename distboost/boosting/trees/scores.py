"""Rows' scores under the trees so far."""

import math

import numpy as np

from distboost.boosting.protocols import Threads
from distboost.features.protocol import Features
from distboost.kernels.features.matrix import fill_matrix
from distboost.kernels.trees.loss import count_errors, weigh_rows
from distboost.kernels.trees.routing import add_trees, padded_classes, route
from distboost.kernels.vectors import BLOCK, aligned_zeros, padded
from distboost.types.dataset import Split


class RowScores:
    """The scores of all training rows, which have no matrix and so are brought up to date only now and then.

    Attributes:
        scores: int32 (rows, padded classes).
        weights: float32 (rows,), each row's probability of a wrong class.
    """

    def __init__(self, train: Split, features: Features, classes: int, pool: Threads) -> None:
        self._train, self._features, self._classes, self._pool = train, features, classes, pool
        self.scores = aligned_zeros((len(train), padded_classes(classes)), np.int32)
        self.weights = np.empty(len(train), np.float32)

    def update(self, trees: np.ndarray, leaves: np.ndarray, margin_offset: int) -> tuple[int, int]:
        """Add some trees, and weigh the rows. Returns the least margin and the number of wrong rows."""
        train, features = self._train, self._features

        def score(part: slice) -> tuple[int, int]:
            if len(trees):
                add_trees(
                    train.x[part], features.parameters, trees, leaves, features.new_matrix(BLOCK), self.scores[part]
                )
            return weigh_rows(self.scores[part], train.y[part], self._classes, margin_offset, self.weights[part])

        margins, errors = zip(*self._pool.split(score, len(train), 1000 * len(train), BLOCK), strict=True)
        return min(margins), sum(errors)


class CachedRows:
    """Rows that keep their feature matrix, so that each new tree can score them at once.

    Attributes:
        labels: int32 (rows,).
        scores: int32 (rows, padded classes).
        leaf_indices: int16 (padded rows,), the leaf that each row reached in the newest tree.
    """

    def __init__(self, count: int, features: Features, classes: int, pool: Threads) -> None:
        self._features, self._classes, self._pool = features, classes, pool
        self.matrix, self.labels = features.new_matrix(count, odd=True), np.zeros(count, np.int32)
        self.scores = aligned_zeros((count, padded_classes(classes)), np.int32)
        self.leaf_indices = np.zeros(padded(count), np.int16)

    def load(self, split: Split, rows: np.ndarray) -> None:
        """Fill the matrix and the labels from some `rows` of a prepared split."""

        def fill(part: slice) -> None:
            fill_matrix(split.x, self._features.parameters, rows, part.start, part.stop, self.matrix)

        self._pool.split(fill, len(rows), 1000 * len(rows), BLOCK)
        self.labels[:] = split.y[rows]

    def add_tree(self, tree: np.ndarray, leaves: np.ndarray) -> float:
        """Add a tree to the scores, and give the error rate."""

        def score(part: slice) -> int:
            route(self.matrix, tree, part.start, part.stop, self.leaf_indices)
            return count_errors(self.scores[part], self.labels[part], self._classes, leaves, self.leaf_indices[part])

        count = len(self.labels)
        return sum(self._pool.split(score, count, count * len(tree), BLOCK)) / count if count else math.nan
