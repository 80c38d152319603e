"""Fitting the votes by which leaves move the edges of a window's box onto its object's."""

import numpy as np

from distboost.kernels.detection.votes import EDGES, boost_votes
from distboost.kernels.vectors import read_only
from distboost.model.forest import Forest
from distboost.runs.detection.mining import Cutouts

RATE, L2 = 0.1, 30
"""A leaf votes for this share of its rows' mean residual, as if it also held so many rows that lack nothing."""
TREES_AT_A_TIME = 512


def fit_votes(forest: Forest, rows: Cutouts) -> bytes:
    """Boost by least squares on the forest's own trees: each leaf votes for a part of what its rows still lack."""
    objects = rows.take(np.flatnonzero(rows.split.y))
    residuals, votes = objects.offsets.copy(), np.zeros((*forest.leaves.shape[:2], EDGES), "<i2")
    rates = np.maximum(RATE, 1 / np.arange(1, forest.rounds + 1))
    for first in range(0, forest.rounds if len(objects.split) else 0, TREES_AT_A_TIME):
        trees = slice(first, first + TREES_AT_A_TIME)
        boost_votes(read_only(forest.reached(objects.split.x, trees)), rates[trees], L2, residuals, votes[trees])
    return votes.tobytes()
