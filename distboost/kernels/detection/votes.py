"""Least-squares boosting on trees that are already grown, of how far each edge of a box should move."""

import numpy as np

from distboost.kernels.compiler import kernel
from distboost.kernels.vectors import load, store

EDGES = 4
LARGEST_VOTE = 2**14


@kernel
def boost_votes(reached: np.ndarray, rates: np.ndarray, l2: int, residuals: np.ndarray, votes: np.ndarray) -> None:
    """Fill int16 `votes` (trees, leaves, EDGES) tree by tree, and take them off the float64 `residuals` (n, EDGES).

    uint8 `reached` (trees, n) holds the rows' leaves. A vote is its tree's rate times the leaf's summed residuals, over
    its rows plus `l2`. The sums are in the order of the rows, and so the same on every CPU.
    """
    counts, sums = np.empty(votes.shape[1], np.int64), np.empty((votes.shape[1], EDGES))
    for t in range(len(votes)):
        counts[:], sums[:] = 0, 0
        for row, leaf in enumerate(reached[t]):
            counts[leaf] += 1
            store(sums, leaf * EDGES, load(sums, leaf * EDGES, EDGES) + load(residuals, row * EDGES, EDGES))
        for leaf in range(len(sums)):
            for edge in range(EDGES):
                vote = np.rint(sums[leaf, edge] * (rates[t] / (counts[leaf] + l2)))
                votes[t, leaf, edge] = sums[leaf, edge] = min(max(vote, -LARGEST_VOTE), LARGEST_VOTE)
        for row, leaf in enumerate(reached[t]):
            store(residuals, row * EDGES, load(residuals, row * EDGES, EDGES) - load(sums, leaf * EDGES, EDGES))
