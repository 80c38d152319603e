"""Fitting the votes by which leaves move the edges of a window's box onto its object's."""

import numpy as np

from distboost.model.forest import Forest
from distboost.runs.detection.mining import Cutouts

RATE, L2 = 0.1, 30
"""A leaf votes for this share of its rows' mean residual, as if it also held so many rows that lack nothing."""
TREES_AT_A_TIME = 512


def fit_votes(forest: Forest, rows: Cutouts) -> bytes:
    """Boost by least squares on the forest's own trees: each leaf votes for a part of what its rows still lack."""
    objects = rows.take(np.flatnonzero(rows.split.y))
    residuals, size = np.ascontiguousarray(objects.offsets.T), forest.leaves.shape[1]
    votes = np.zeros((forest.rounds, size, 4), "<i2")
    for first in range(0, forest.rounds if len(objects.split) else 0, TREES_AT_A_TIME):
        for t, reached in enumerate(forest.reached(objects.split.x, slice(first, first + TREES_AT_A_TIME)), first):
            leaves = reached.astype(np.intp)
            shares = max(RATE, 1 / (t + 1)) / (np.bincount(leaves, minlength=size) + L2)
            for edge, own in enumerate(residuals):
                step = np.rint(np.bincount(leaves, own, size) * shares).clip(-(2**14), 2**14)
                votes[t, :, edge] = step
                own -= step[leaves]
    return votes.tobytes()
