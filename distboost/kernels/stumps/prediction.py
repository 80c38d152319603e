"""The votes of many stumps on many rows."""

import numpy as np

from distboost.kernels.compiler import kernel
from distboost.kernels.features.responses import locate, respond
from distboost.kernels.vectors import BLOCK, load, store, where


@kernel
def add_votes(
    matrix: np.ndarray, nodes: np.ndarray, weights: np.ndarray, bounds: np.ndarray, scores: np.ndarray
) -> None:
    """Add to float64 `scores` (boosters, padded rows) the votes of stumps bounds[b, 0]:bounds[b, 1] of each booster b.

    A stump adds its weight where the response reaches its node's cut, and takes it away elsewhere.
    """
    n = scores.shape[1]
    for i in range(0, n, BLOCK):
        for b in range(len(bounds)):
            score = load(scores, b * n + i, BLOCK)
            for k in range(max(bounds[b, 0], 0), bounds[b, 1]):
                above = respond(matrix, locate(matrix, nodes[k].corners), i) >= nodes[k].cut
                score += where(above, weights[k], -weights[k])
            store(scores, b * n + i, score)
