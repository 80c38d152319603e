"""What training rows would have scored had they been left out, estimated without training again.

A round raises the weighted mean margin by its edge times α. Searching many features finds an edge even in noise, with
a square of about `luck` over the effective number of rows. That share of each round's gain is taken back, from each
row in proportion to its weight: the heavy rows are those that chose the stump.
"""

import math

import numpy as np

from distboost.boosting.stumps.votes import StumpVotes
from distboost.vocabulary.model import Model, boosted_classes

LUCK = 0.6
"""Times the logarithm of the features searched. Set by held-out log loss, on tables and images of many sizes."""


def unseen_scores(model: Model, x: np.ndarray, y: np.ndarray, counts: np.ndarray, features: int) -> np.ndarray:
    """float64 (n, classes), for training rows that each stand for `counts` rows, with `features` searched a round."""
    luck = max(1.0, LUCK * math.log(features))
    alphas, edges = np.zeros((2, model.rounds, len(model.boosters), 1))
    for b, booster in enumerate(model.boosters):
        for stump in booster.stumps:
            alphas[stump.round - 1, b], edges[stump.round - 1, b] = abs(stump.alpha), abs(1 - 2 * stump.error)
    labels = boosted_classes(len(model.classes))
    signs = np.where(y == np.array(labels)[:, None], 1.0, -1.0)
    margins, optimism, votes = np.zeros(signs.shape), np.zeros(signs.shape), alphas.cumsum(0)
    for t, (scores, _) in enumerate(StumpVotes(model).staged_scores(x)):
        weights = np.exp(margins.min(1, keepdims=True) - margins)
        weights /= (weights * counts).sum(1, keepdims=True)
        effective_rows = 1 / (weights * weights * counts).sum(1, keepdims=True)
        optimism += weights * (alphas[t] * np.minimum(edges[t] * effective_rows, luck / np.maximum(edges[t], 1e-300)))
        margins = signs * scores.T[labels.start :] * votes[t]
    sums = signs * (margins - optimism) / np.where(votes[-1] > 0, votes[-1], 1)
    return StumpVotes.by_class(sums)
