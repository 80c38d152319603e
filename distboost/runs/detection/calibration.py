"""Turning an object's evidence into its probability, and choosing the threshold, on photos that were not fitted."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from distboost.model.document import DetectorKeys
from distboost.runs.average_precision import match
from distboost.types.photos import Detections, Photo

PRIOR = 1.0
"""The precision of a normal prior on the slope and the intercept, for evidence that is scaled to spread by 1."""


def calibrated(keys: DetectorKeys, photos: Sequence[Photo], found: Sequence[Detections]) -> DetectorKeys:
    """Fit Platt's logistic curve to what `Detector.find` gave, and take the threshold that has the best F1 score.

    The figures are rounded, so that the last bit of `exp` on some machine cannot change a model.
    """
    outcomes = np.concatenate([match(photo, own) for photo, own in zip(photos, found, strict=True)])
    evidence, right = np.concatenate([own.probabilities for own in found])[outcomes >= 0], outcomes[outcomes >= 0]
    if not right.any():
        return keys
    slope, intercept = (float(f"{value:.4g}") for value in _logistic(evidence, right))
    order, objects = np.argsort(-evidence, kind="stable"), sum(np.count_nonzero(~photo.ignored) for photo in photos)
    last = (np.cumsum(right[order]) / (np.arange(1, len(order) + 1) + objects)).argmax()
    cut = np.append(evidence[order], 0)[last : last + 2].mean()
    threshold = round(float(1 / (1 + np.exp(-np.clip(slope * cut + intercept, -3, 3)))), 2)
    return replace(keys, slope=slope, intercept=intercept, threshold=threshold)


def _logistic(evidence: np.ndarray, right: np.ndarray) -> tuple[float, float]:
    """Give the slope, which is positive, and the intercept, by Newton's method."""
    scale, weights = evidence.std() or evidence.mean(), np.zeros(2)
    x = np.column_stack([(evidence - evidence.mean()) / scale, np.ones(len(evidence))])
    for _ in range(30):
        p = 1 / (1 + np.exp(-(x @ weights).clip(-50, 50)))
        hessian = (x.T * (p * (1 - p))) @ x + PRIOR * np.eye(2)
        weights += np.linalg.solve(hessian, x.T @ (right - p) - PRIOR * weights)
    slope = max(weights[0], 0.1) / scale
    return slope, weights[1] - slope * evidence.mean()
