"""The one temperature that turns scores into probabilities."""

import math

import numpy as np

LEAST_SHARPNESS = 1e-6
"""The inverse temperature of scores that say nothing, for scores that spread by 1."""


def probabilities(scores: np.ndarray, temperature: float) -> np.ndarray:
    """Give the softmax. Where rounding would tie the highest score with an earlier one, it gets one bit more."""
    winners = scores.argmax(1)
    result = np.exp((scores - scores.max(1, keepdims=True)) / temperature)
    result /= result.sum(1, keepdims=True)
    tied = np.flatnonzero(result.argmax(1) != winners)
    result[tied, winners[tied]] = np.nextafter(result[tied].max(1), 1)
    return result


def fit_temperature(
    scores: np.ndarray, y: np.ndarray, weights: np.ndarray | None, start: float = 0.0
) -> tuple[float, float]:
    """Find the temperature of least log loss for held-out `scores` (classes, n), from a `start` near it, if any.

    The labels are softened by one row's worth of doubt, so that a few rows that are all right do not give certainty.
    Scores that may be right by luck are damped, after James and Stein. Only the ratios of the `weights` count. Returns
    the temperature and the loss, both rounded, so that the last bit of `exp` on some machine cannot change a model.
    """
    shares = np.full(len(y), 1 / len(y)) if weights is None else weights / weights.sum()
    doubt = 1 / (1 / (shares @ shares) + 2)
    gaps = (scores - scores.max(0)).astype(np.float64, copy=False)
    target = shares @ ((1 - doubt) * gaps[y, np.arange(len(y))] + doubt * gaps.mean(0))
    spread = -(shares @ gaps.mean(0))
    if spread == 0 or target <= -spread:
        return float(f"{(spread or 1) / LEAST_SHARPNESS:.4g}"), round(math.log(len(scores)), 9)
    low, high, sharpness = 0.0, math.inf, 1 / (start or spread)
    for _ in range(100):  # Newton's method on a convex loss, kept inside the bounds that are known so far
        powers = np.exp(sharpness * gaps)
        totals, weighted = powers.sum(0), powers * gaps
        means = weighted.sum(0) / totals
        slope = shares @ means - target
        curvature = shares @ ((weighted * gaps).sum(0) / totals - means * means)
        low, high = (sharpness, high) if slope < 0 else (low, sharpness)
        step = -slope / max(curvature, 1e-300)
        if abs(step) < 1e-2 * sharpness or high - low < 1e-3 * high < math.inf:
            break
        highest = min(high, 8 * sharpness)
        sharpness = sharpness + step if low < sharpness + step < highest else min((low + high) / 2, 8 * sharpness)
    step = step if abs(step) < 1e-2 * sharpness else 0.0
    loss = shares @ np.log(totals) - sharpness * target + slope * step / 2
    evidence = 2 * (math.log(len(scores)) - loss) / (shares @ shares)  # the likelihood ratio against saying nothing
    sharpness = max((sharpness + step) * (1 - 1 / max(evidence, 1)), LEAST_SHARPNESS / spread)
    return float(f"{1 / sharpness:.3g}"), round(float(loss), 7)


def logistic(logits: np.ndarray) -> np.ndarray:
    """Turn logits into probabilities."""
    return 1 / (1 + np.exp(-logits.clip(-700, 700)))
