"""Fitting a tree's leaves."""

import numpy as np

from distboost.boosting.protocols import Threads
from distboost.boosting.trees.scores import CachedRows
from distboost.kernels.trees.loss import sum_gradients
from distboost.kernels.trees.routing import route
from distboost.kernels.vectors import BLOCK
from distboost.types.fixed_point import LEAF_UNIT

L2_REGULARISATION = 2e-3
"""What is added to a leaf's hessian, as a share of the mean class's."""


def fit_leaves(
    tree: np.ndarray, rows: CachedRows, gradients: np.ndarray, classes: int, rate: float, pool: Threads
) -> np.ndarray:
    """Give int16 (leaves, padded classes): Gentle AdaBoost's step for each leaf and class. Sets `rows.leaf_indices`."""

    def sum_up(part: slice) -> np.ndarray:
        sums = np.zeros((2, len(tree) + 1, gradients.shape[1]), np.int64)
        route(rows.matrix, tree, part.start, part.stop, rows.leaf_indices)
        sum_gradients(gradients[part], rows.leaf_indices[part], sums)
        return sums

    sums, hessians = np.sum(pool.split(sum_up, len(gradients), len(gradients) * len(tree), BLOCK), axis=0)
    steps = sums / (hessians + (int(hessians.sum()) * L2_REGULARISATION / classes + 1))
    return np.rint(steps * (rate * LEAF_UNIT)).astype(np.int16)
