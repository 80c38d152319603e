"""How well scores rank the rows of one class above those of another, over all thresholds."""

from dataclasses import dataclass

import numpy as np

RECALL_STEPS = 200
"""A curve keeps two points for each of this many steps of recall."""


@dataclass(frozen=True)
class Ranking:
    """The ROC and precision-recall curves of a model of two classes, and the areas under them.

    Attributes:
        positive: the index of the class that counts as positive.
        points: (false positive rate, recall, precision) at falling thresholds, thinned out for drawing.
    """

    positive: int
    roc_auc: float
    average_precision: float
    points: list[list[float]]


def rank(scores: np.ndarray, y: np.ndarray, positive: int) -> Ranking:
    """Rank rows by their `scores` (n,), which are high for the class `positive`. Both classes must have rows in `y`."""
    order = np.argsort(-scores)
    # A threshold cannot part equal scores, so only the last row of each run of them ends a point.
    ends = np.append(np.flatnonzero(np.diff(scores[order])), len(order) - 1)
    true_positives = np.cumsum(y[order] == positive)[ends]
    false_positives = ends + 1 - true_positives
    recall, precision = true_positives / true_positives[-1], true_positives / (ends + 1)
    false_rate = false_positives / false_positives[-1]
    roc_auc = np.trapezoid(np.append(0, recall), np.append(0, false_rate))
    average_precision = np.diff(recall, prepend=0) @ precision

    steps = np.floor(recall * RECALL_STEPS)
    kept = (np.diff(steps, prepend=-1) != 0) | (np.diff(steps, append=-1) != 0)
    points = np.column_stack([false_rate[kept], recall[kept], precision[kept]]).round(4)
    return Ranking(positive, float(roc_auc), float(average_precision), points.tolist())
