"""Comparing a model's predictions with the labels, a batch of rows at a time."""

from dataclasses import dataclass

import numpy as np

from distboost.model.predictor import Classifier
from distboost.runs.confusion import Confusion
from distboost.runs.ranking import Ranking, rank
from distboost.types.dataset import Split

BATCH_SCORES = 2**20
LEAST_PROBABILITY = np.finfo(np.float64).eps
"""Keeps the log loss finite, at the same value as in scikit-learn."""


@dataclass(frozen=True, eq=False)
class Judgement:
    """What a model made of some labelled rows.

    Attributes:
        predicted: int32 (n,), each row's predicted class.
        confidence: float64 (n,), the probability of that class.
        log_loss: the mean, in nats; None where there are no rows.
        ranking: None unless the model has two classes and both have rows. The rarer one is positive.
    """

    predicted: np.ndarray
    confidence: np.ndarray
    confusion: Confusion
    log_loss: float | None
    ranking: Ranking | None


def judge(classifier: Classifier, rows: Split, threads: int) -> Judgement:
    """Score `rows` and compare them with their labels. Only one batch's scores are held, however many classes."""
    classes, loss = len(classifier.classes), 0.0
    predicted, confidence = np.empty(len(rows), np.int32), np.empty(len(rows))
    margins = np.empty(len(rows) if classes == 2 else 0)  # these rank rows whose probabilities all round to 1
    step = max(BATCH_SCORES // classes, threads * classifier.model.batch)
    for first in range(0, len(rows), step):
        batch = slice(first, first + step)
        scores = classifier.score_rows(rows.x[batch], threads)
        probabilities = classifier.probabilities(scores)
        predicted[batch], confidence[batch] = scores.argmax(1), probabilities.max(1)
        of_true_class = probabilities[np.arange(len(scores)), rows.y[batch]]
        loss -= float(np.log(of_true_class.clip(min=LEAST_PROBABILITY)).sum())
        if classes == 2:
            margins[batch] = scores[:, 1] - scores[:, 0]

    confusion = Confusion(np.bincount(rows.y * classes + predicted, minlength=classes**2).reshape(classes, classes))
    ranking = None
    if classes == 2 and all(confusion.support):
        positive = 1 - confusion.commonest
        ranking = rank(margins if positive else -margins, rows.y, positive)
    return Judgement(predicted, confidence, confusion, loss / len(rows) if len(rows) else None, ranking)
