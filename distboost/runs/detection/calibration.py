"""Turning an object's evidence into its probability, and choosing the threshold, on photos that were not fitted."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from distboost.model.calibration import logistic
from distboost.model.document import DetectorKeys
from distboost.runs.average_precision import match
from distboost.types.photos import Detections, Photo

PRIOR = 1.0
"""The precision of a normal prior on the slope and the intercepts, for evidence that is scaled to spread by 1."""
LEAST_SLOPE, STEPS = 0.1, 30
THRESHOLDS = (0.05, 0.95)


def calibrated(keys: DetectorKeys, photos: Sequence[Photo], found: Sequence[Detections]) -> DetectorKeys:
    """Fit Platt's logistic curve to what `Detector.find` gave, and take the threshold that has the best F1 score.

    The figures are rounded, so that the last bit of `exp` on some machine cannot change a model.
    """
    outcomes = np.concatenate([match(photo, own) for photo, own in zip(photos, found, strict=True)])
    _, labels, evidence = (np.concatenate(field)[outcomes >= 0] for field in zip(*found, strict=True))
    if not (right := outcomes[outcomes >= 0]).any():
        return keys
    slope, intercept = _fit_curve(evidence, right)
    shifts = _fit_shifts(slope * evidence + intercept, labels, right, len(keys.classes))
    keys = replace(keys, slope=float(f"{slope:.4g}"), intercepts=tuple((intercept + shifts).round(3).tolist()))

    probabilities = keys.probabilities(evidence, labels)
    order = np.argsort(-probabilities, kind="stable")
    objects = sum(np.sum(~photo.ignored) for photo in photos)
    last = (np.cumsum(right[order]) / (np.arange(1, len(order) + 1) + objects)).argmax()
    threshold = np.append(probabilities[order], 0)[last : last + 2].mean()
    return replace(keys, threshold=round(float(threshold.clip(*THRESHOLDS)), 2))


def _fit_curve(evidence: np.ndarray, right: np.ndarray) -> tuple[float, float]:
    """Give the slope, which is positive, and the intercept that suit all classes together, by Newton's method."""
    scale, weights = evidence.std() or evidence.mean(), np.zeros(2)
    x = np.column_stack([(evidence - evidence.mean()) / scale, np.ones(len(evidence))])
    for _ in range(STEPS):
        p = logistic(x @ weights)
        hessian = (x.T * (p * (1 - p))) @ x + PRIOR * np.eye(2)
        weights += np.linalg.solve(hessian, x.T @ (right - p) - PRIOR * weights)
    slope = max(weights[0], LEAST_SLOPE) / scale
    return slope, weights[1] - slope * evidence.mean()


def _fit_shifts(logits: np.ndarray, labels: np.ndarray, right: np.ndarray, classes: int) -> np.ndarray:
    """Give what each class adds to the intercept. Newton's steps are kept short, as they may overshoot."""
    shifts = np.zeros(classes)
    for _ in range(STEPS):
        p = logistic(logits + shifts[labels])
        gradients = np.bincount(labels, right - p, classes) - PRIOR * shifts
        shifts += (gradients / (np.bincount(labels, p * (1 - p), classes) + PRIOR)).clip(-1, 1)
    return shifts
