"""Scoring a model on labelled data, and a run's metrics."""

import math
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np

from distboost.data.readers.parts import Progress
from distboost.data.sources import Source, read_test
from distboost.model.predictor import Classifier
from distboost.runs.folder import repeating_command
from distboost.types.dataset import Split
from distboost.types.settings import usable_cores

if TYPE_CHECKING:
    from distboost.runs.trainer import Trainer

FORMAT = 1
load_model = Classifier.load


@dataclass(frozen=True)
class Evaluation:
    """How a model did on some rows."""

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
    """Judge `scores` (rows, classes) by the rows' labels."""
    classes, predicted = scores.shape[1], scores.argmax(1)
    confusion = np.bincount(test.y * classes + predicted, minlength=classes**2).reshape(classes, classes)
    return Evaluation(float(np.mean(predicted != test.y)) if len(test) else None, confusion.tolist())


def run_metrics(trainer: "Trainer", classifier: Classifier, scores: np.ndarray, **figures: float) -> dict[str, Any]:
    """Gather what `metrics.json` holds, from a finished run, the `scores` of its test rows and some more `figures`."""
    training, rounds, validation = trainer.training, classifier.model.rounds, trainer.training.validation
    settings = training.settings if training.stopped_early else replace(training.settings, rounds=rounds)
    return {
        "format": FORMAT,
        "command": repeating_command(trainer.source, settings),
        "validation_error": compare(classifier.score_rows(validation.x, trainer.threads), validation).test_error,
        **asdict(compare(scores, trainer.dataset.test)),
        "rounds": rounds,
        "replay_seconds": training.replay_seconds,
        **figures,
        **trainer.facts,
        "device": trainer.placement.device,
        "settings": asdict(settings),
        "checks": [{k: None if math.isnan(v) else v for k, v in asdict(c).items()} for c in training.checks],
    }
