"""Scoring a model on labelled data."""

from collections.abc import Callable
from dataclasses import dataclass
from os import PathLike

import numpy as np

from distboost.boosting.classifier import Classifier
from distboost.data.parts import Progress
from distboost.data.sources import Source, read_test
from distboost.vocabulary.dataset import Split
from distboost.vocabulary.settings import usable_cores

load_model = Classifier.load


@dataclass(frozen=True)
class Evaluation:
    test_error: float | None
    """A fraction; None where there are no test rows."""
    confusion: list[list[int]]
    """A row for each true class and a column for each predicted one, in the order of the model's classes."""


def evaluate(
    model: Classifier | str | PathLike[str],
    data: Source | str | PathLike[str] = "mnist",
    *,
    invert: bool = False,
    progress: Progress | None = None,
    say: Callable[[str], None] | None = None,
) -> Evaluation:
    """Score a model, or its file, on the data's test part; on all of the data if it has no parts."""
    classifier = model if isinstance(model, Classifier) else load_model(model)
    source = data if isinstance(data, Source) else Source(str(data))
    test = read_test(source, classifier.model.schema, classifier.model.classes, invert, progress, say)
    return compare(classifier.score_rows(test.x, usable_cores()), test)


def compare(scores: np.ndarray, test: Split) -> Evaluation:
    classes, predicted = scores.shape[1], scores.argmax(1)
    confusion = np.bincount(test.y * classes + predicted, minlength=classes**2).reshape(classes, classes)
    return Evaluation(float(np.mean(predicted != test.y)) if len(test) else None, confusion.tolist())
