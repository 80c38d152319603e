"""The one temperature that turns scores into probabilities."""

import math

import numpy as np

from distboost.model.stumps import StumpModel, boosted_classes, by_class
from distboost.types.dataset import Split

MOST_ROWS = 10_000
MOST_REPEATS = 1e9
STEPS_PER_DOUBLING = 16
"""Temperatures come from a coarse grid, so that the last bit of `exp` on some machine cannot change the model."""
LUCK = 0.6
"""Times the logarithm of the features searched. Set by held-out log loss, on tables and images of many sizes."""
HARDEST_ROWS = 0.01
HARDEST_LOG_ODDS = 8.0


def softmax(logits: np.ndarray) -> np.ndarray:
    """Give the softmax of each row."""
    powers = np.exp(logits - logits.max(1, keepdims=True))
    return powers / powers.sum(1, keepdims=True)


def probabilities(scores: np.ndarray, temperature: float) -> np.ndarray:
    """Give the softmax. Where rounding would tie the highest score with an earlier one, it gets one bit more."""
    result, winners = softmax(scores / temperature), scores.argmax(1)
    tied = np.flatnonzero(result.argmax(1) != winners)
    result[tied, winners[tied]] = np.nextafter(result[tied].max(1), 1)
    return result


def calibration_rows(train: Split, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Choose at most MOST_ROWS of the training part's `rows`, and say how many rows each stands for."""
    counts = np.ones(len(rows)) if train.weights is None else train.weights[rows]
    if (counts % 1).any() or counts.max() > MOST_REPEATS:  # only whole weights count as repeats of a row
        counts = counts / counts.max()
        counts /= counts.mean()
    if len(rows) <= MOST_ROWS:
        return rows, counts
    chosen = np.sort(np.random.RandomState(0).permutation(len(rows))[:MOST_ROWS])
    return rows[chosen], counts[chosen] * (len(rows) / MOST_ROWS)


def fit_temperature(scores: np.ndarray, y: np.ndarray, counts: np.ndarray, trained_on: bool = False) -> float:
    """The temperature of least log loss, with the labels softened by one row's worth of doubt.

    Rows that the model was `trained_on` flatter it once it gets all of them right. Unseen rows resemble the hardest
    of them, so those are given odds of at most exp(HARDEST_LOG_ODDS).
    """
    own = scores[np.arange(len(y)), y]
    doubt = 1 / (counts.sum() + 2)
    target = counts @ ((1 - doubt) * own + doubt * scores.mean(1))
    low, high = -20 * STEPS_PER_DOUBLING, 20 * STEPS_PER_DOUBLING
    while high - low > 1:  # the expected score falls as the temperature rises, and meets the target at the optimum
        middle = (low + high) // 2
        expected = counts @ (softmax(scores / 2 ** (middle / STEPS_PER_DOUBLING)) * scores).sum(1)
        low, high = (middle, high) if expected > target + 1e-9 * abs(target) else (low, middle)
    temperature = 2 ** (high / STEPS_PER_DOUBLING)
    if trained_on:
        margins = own - np.where(np.arange(scores.shape[1]) == y[:, None], -np.inf, scores).max(1)
        hardest = np.quantile(margins, HARDEST_ROWS, method="inverted_cdf", weights=counts)
        temperature = max(temperature, hardest / HARDEST_LOG_ODDS)
    return float(f"{temperature:.4g}")


def unseen_scores(model: StumpModel, x: np.ndarray, y: np.ndarray, counts: np.ndarray, features: int) -> np.ndarray:
    """Estimate what training rows would have scored had they been left out. Each stands for `counts` rows.

    A round raises the weighted mean margin by its edge times α. Searching many `features` finds an edge even in noise,
    with a square of about `luck` over the effective number of rows. That share of each round's gain is taken back, from
    each row in proportion to its weight: the heavy rows are those that chose the stump.
    """
    luck = max(1.0, LUCK * math.log(features))
    errors, alphas = (figures[..., None] for figures in model.round_figures())
    alphas, edges = np.abs(alphas), np.abs(1 - 2 * errors)
    labels = boosted_classes(len(model.classes))
    signs = np.where(y == np.array(labels)[:, None], 1.0, -1.0)
    margins, optimism, votes = np.zeros(signs.shape), np.zeros(signs.shape), alphas.cumsum(0)
    for t, (scores, _) in enumerate(model.staged_scores(x)):
        weights = np.exp(margins.min(1, keepdims=True) - margins)
        weights /= (weights * counts).sum(1, keepdims=True)
        effective_rows = 1 / (weights * weights * counts).sum(1, keepdims=True)
        optimism += weights * (alphas[t] * np.minimum(edges[t] * effective_rows, luck / np.maximum(edges[t], 1e-300)))
        margins = signs * scores.T[labels.start :] * votes[t]
    sums = signs * (margins - optimism) / np.where(votes[-1] > 0, votes[-1], 1)
    return by_class(sums)
