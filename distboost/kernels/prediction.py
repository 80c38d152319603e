"""The votes of many stumps on many rows."""

import numpy as np

from distboost.kernels.compiler import kernel
from distboost.kernels.lanes import BLOCK, load, store, where
from distboost.kernels.responses import locate, respond


@kernel
def add_votes(
    table: np.ndarray,
    features: np.ndarray,
    cuts: np.ndarray,
    weights: np.ndarray,
    bounds: np.ndarray,
    scores: np.ndarray,
) -> None:
    """Add to float64 `scores` (boosters, padded rows) the votes of stumps bounds[b, 0]:bounds[b, 1] of each booster b.

    A stump adds its weight where the response reaches its cut, and takes it away elsewhere. The table may hold
    float64 columns, with cuts of the same type.
    """
    n = table.shape[1]
    for i in range(0, n, BLOCK):
        for b in range(len(bounds)):
            score = load(scores, b * n + i, BLOCK)
            for k in range(max(bounds[b, 0], 0), bounds[b, 1]):
                score += where(respond(table, locate(table, features, k), i) >= cuts[k], weights[k], -weights[k])
            store(scores, b * n + i, score)
