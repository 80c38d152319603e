"""The working set's gradients, under the loss of `distboost.kernels.trees.loss`."""

import numpy as np

from distboost.boosting.protocols import Threads
from distboost.boosting.trees.sampling import Draw
from distboost.boosting.trees.scores import CachedRows
from distboost.kernels.trees.loss import quantise_gradients, update_gradients
from distboost.kernels.vectors import aligned_zeros, padded

L2_REGULARISATION = 1e-3
"""What is added to the hessian on each side of a split, as a share of the mean class's."""


class Gradients:
    """What leaves and splits are fitted to.

    Attributes:
        exact: int32 (working set, padded classes), for the leaves.
        pairs: int16 (padded sample, 2 * padded classes), the gradients and hessians for the splits.
        l2: the regularisation of splits, on the scale of `pairs`.
    """

    def __init__(self, rows: CachedRows, sampled: int, classes: int, pool: Threads) -> None:
        self._rows, self._classes, self._pool, self.sampled, self.l2 = rows, classes, pool, sampled, 1.0
        self.exact = aligned_zeros(rows.scores.shape, np.int32)
        self.pairs = aligned_zeros((padded(sampled), 2 * rows.scores.shape[1]), np.int16)

    def update(self, leaves: np.ndarray, draw: Draw, margin_offset: int) -> int:
        """Add the newest tree's `leaves` to the rows' scores, and work out the gradients. Returns the wrong rows."""
        rows = self._rows

        def update(part: slice) -> int:
            loss = rows.scores[part], rows.labels[part], self._classes, margin_offset, draw.factors[part]
            return update_gradients(loss, leaves, rows.leaf_indices[part], self.exact[part])

        errors = sum(self._pool.split(update, len(rows.labels), 2 * self.exact.size))
        hessian = quantise_gradients(self.exact, draw.sample_factors, self.pairs)
        self.l2 = hessian * L2_REGULARISATION / self._classes + 1
        return errors
