"""The one temperature that turns scores into probabilities."""

import numpy as np

from distboost.boosting.stumps.optimism import unseen_scores
from distboost.vocabulary.dataset import Split
from distboost.vocabulary.model import Model

MOST_ROWS = 10_000
MOST_REPEATS = 1e9
STEPS_PER_DOUBLING = 16
"""Temperatures come from a coarse grid, so that the last bit of `exp` on some machine cannot change the model."""
HARDEST_ROWS = 0.01
HARDEST_LOG_ODDS = 8.0


def softmax(logits: np.ndarray) -> np.ndarray:
    powers = np.exp(logits - logits.max(1, keepdims=True))
    return powers / powers.sum(1, keepdims=True)


def probabilities(scores: np.ndarray, temperature: float) -> np.ndarray:
    """The softmax. Where rounding would tie the highest score with an earlier one, it gets one bit more."""
    result, winners = softmax(scores / temperature), scores.argmax(1)
    tied = np.flatnonzero(result.argmax(1) != winners)
    result[tied, winners[tied]] = np.nextafter(result[tied].max(1), 1)
    return result


def calibrate(
    model: Model, train: Split, scores: np.ndarray, rows: np.ndarray, trained_on: bool, filters: int
) -> float:
    """The temperature, from those `rows` of `train` and of its `scores`. `filters` were searched each round."""
    counts = np.ones(len(rows)) if train.weights is None else train.weights[rows]
    if (counts % 1).any() or counts.max() > MOST_REPEATS:  # only whole weights count as repeats of a row
        counts = counts / counts.max()
        counts /= counts.mean()
    if len(rows) > MOST_ROWS:
        chosen = np.sort(np.random.RandomState(0).permutation(len(rows))[:MOST_ROWS])
        rows, counts = rows[chosen], counts[chosen] * (len(rows) / MOST_ROWS)
    if not trained_on or model.forest:
        return fit_temperature(scores[rows], train.y[rows], counts, trained_on)
    x = train.x if len(rows) == len(train) else train.x[rows]
    unseen = unseen_scores(model, x, train.y[rows], counts, getattr(model.schema, "width", filters))
    return fit_temperature(unseen, train.y[rows], counts, trained_on=False)


def fit_temperature(scores: np.ndarray, y: np.ndarray, weights: np.ndarray | None, trained_on: bool) -> float:
    """The temperature of least log loss, with the labels softened by one row's worth of doubt.

    Rows that the model was `trained_on` flatter it once it gets all of them right. Unseen rows resemble the hardest
    of them, so those are given odds of at most exp(HARDEST_LOG_ODDS).
    """
    weights = np.ones(len(y)) if weights is None else weights
    own = scores[np.arange(len(y)), y]
    doubt = 1 / (weights.sum() + 2)
    target = weights @ ((1 - doubt) * own + doubt * scores.mean(1))
    low, high = -20 * STEPS_PER_DOUBLING, 20 * STEPS_PER_DOUBLING
    while high - low > 1:  # the expected score falls as the temperature rises, and meets the target at the optimum
        middle = (low + high) // 2
        expected = weights @ (softmax(scores / 2 ** (middle / STEPS_PER_DOUBLING)) * scores).sum(1)
        low, high = (middle, high) if expected > target + 1e-9 * abs(target) else (low, middle)
    temperature = 2 ** (high / STEPS_PER_DOUBLING)
    if trained_on:
        margins = own - np.where(np.arange(scores.shape[1]) == y[:, None], -np.inf, scores).max(1)
        hardest = np.quantile(margins, HARDEST_ROWS, method="inverted_cdf", weights=weights)
        temperature = max(temperature, hardest / HARDEST_LOG_ODDS)
    return float(f"{temperature:.4g}")
