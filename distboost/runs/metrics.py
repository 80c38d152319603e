"""Scoring a model on labelled data, and a run's metrics."""

import math
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from os import PathLike
from typing import TYPE_CHECKING, Any

from distboost.data.readers.parts import Progress
from distboost.data.sources import Source, read_test
from distboost.model.predictor import Classifier
from distboost.runs.folder import repeating_command
from distboost.runs.judging import Judgement, judge
from distboost.types.dataset import Label
from distboost.types.settings import usable_cores

if TYPE_CHECKING:
    from distboost.runs.trainer import Trainer

FORMAT = 2
load_model = Classifier.load


@dataclass(frozen=True)
class Evaluation:
    """How a model did on some rows. A figure is None where there are no rows to take it from.

    Attributes:
        test_error: the share of rows that are wrong.
        confusion: a row for each true class and a column for each predicted one.
        classes: the model's classes, in the order of `confusion`, `precision` and `recall`.
        baseline_error: the error of always naming `commonest_class`, which has the most of these rows.
        balanced_accuracy: the mean recall of the classes that have rows.
        positive_class: of two classes the rarer, or in a tie the second. `roc_auc` and `average_precision` are its own.
    """

    test_error: float | None
    confusion: list[list[int]]
    classes: list[Label]
    commonest_class: Label | None
    baseline_error: float | None
    balanced_accuracy: float | None
    log_loss: float | None
    precision: list[float | None]
    recall: list[float | None]
    positive_class: Label | None
    roc_auc: float | None
    average_precision: float | None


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
    return _evaluation(judge(classifier, test, usable_cores()), classifier.model.classes)


def _evaluation(judgement: Judgement, classes: tuple[Label, ...]) -> Evaluation:
    """Reduce a judgement to plain values."""
    confusion, ranking = judgement.confusion, judgement.ranking
    return Evaluation(
        test_error=confusion.error,
        confusion=confusion.counts.tolist(),
        classes=list(classes),
        commonest_class=classes[confusion.commonest] if confusion.rows else None,
        baseline_error=confusion.baseline_error,
        balanced_accuracy=confusion.balanced_accuracy,
        log_loss=judgement.log_loss,
        precision=confusion.precision,
        recall=confusion.recall,
        positive_class=classes[ranking.positive] if ranking else None,
        roc_auc=ranking.roc_auc if ranking else None,
        average_precision=ranking.average_precision if ranking else None,
    )


def run_metrics(trainer: "Trainer", classifier: Classifier, test: Judgement, **figures: float) -> dict[str, Any]:
    """Gather what `metrics.json` holds, from a finished run, the judgement of its `test` rows and more `figures`."""
    training, rounds, validation = trainer.training, classifier.model.rounds, trainer.data.held_out[1]
    reached: dict[str, Any] = {} if training.stopped_early else {"rounds": rounds}
    return {
        "format": FORMAT,
        "command": repeating_command(trainer.source, replace(trainer.asked, **reached)),
        "validation_error": judge(classifier, validation, trainer.threads).confusion.error,
        **vars(_evaluation(test, classifier.model.classes)),
        "rounds": rounds,
        "replay_seconds": training.replay_seconds,
        **figures,
        **trainer.facts,
        "device": trainer.placement.device,
        "settings": asdict(trainer.settings) | reached,
        "checks": [{k: None if math.isnan(v) else v for k, v in asdict(c).items()} for c in training.checks],
    }
