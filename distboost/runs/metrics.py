"""Scoring a model on labelled data, and a run's metrics."""

import math
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from os import PathLike
from pathlib import Path
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, cast

from distboost.data.options import Source, SourceOrPath, as_source
from distboost.data.readers.parts import Progress
from distboost.data.sources import read_test
from distboost.model.detector import Detector
from distboost.model.file import read_file
from distboost.model.forest import Forest
from distboost.model.predictor import Classifier
from distboost.runs.detection.metrics import evaluate_detector
from distboost.runs.detection.options import is_boxed
from distboost.runs.folder import repeating_command
from distboost.runs.judging import Judgement, judge
from distboost.types.dataset import Label, TableSchema
from distboost.types.errors import DistboostError
from distboost.types.settings import usable_cores

if TYPE_CHECKING:
    from distboost.runs.trainer import BaseTrainer, Trainer

FORMAT = 2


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


def load_model(path: str | PathLike[str]) -> Any:
    """Read the `Classifier` or the `Detector` in a `model.json`, or in a run's folder."""
    model, detector = read_file(Path(path))
    return Detector(cast(Forest, model), detector) if detector else Classifier(model)


def evaluate(
    model: Classifier | Detector | str | PathLike[str],
    data: SourceOrPath = "mnist",
    *,
    invert: bool = False,
    progress: Progress | None = None,
    say: Callable[[str], None] | None = None,
) -> Any:
    """Score a model, or its file, on the data's test part; on all of the data if it has no parts.

    Gives an `Evaluation`, or for a detector an object whose attributes are the keys that `judge_detections` gives.
    """
    predictor = model if isinstance(model, Classifier | Detector) else load_model(model)
    source = as_source(data)
    if isinstance(predictor, Detector):
        return SimpleNamespace(**evaluate_detector(predictor, source, invert, progress, say))
    if is_boxed(source):
        raise DistboostError(f"{source.data}: has boxes, but the model is not a detector")
    if source.data == Source.data and isinstance(predictor.model.schema, TableSchema):
        raise DistboostError("the model was trained on a table, so it needs a table as DATA to be scored on")
    test = read_test(source, predictor.model.schema, predictor.model.classes, invert, progress, say)
    return _evaluation(judge(predictor, test, usable_cores()), predictor.model.classes)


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


def classifier_figures(
    trainer: "Trainer", classifier: Classifier, test: Judgement, train_error: float
) -> dict[str, Any]:
    """Gather how a run's classifier does on the validation rows, the `test` rows and the training rows."""
    return {
        "validation_error": judge(classifier, trainer.data.held_out[1], trainer.threads).confusion.error,
        **vars(_evaluation(test, classifier.model.classes)),
        "train_error": train_error,
    }


def run_metrics(trainer: "BaseTrainer", figures: dict[str, Any]) -> dict[str, Any]:
    """Gather what `metrics.json` holds, from a finished run and its model's `figures`."""
    training = trainer.training
    reached: dict[str, Any] = {} if training.stopped_early else {"rounds": training.rounds}
    return {
        "format": FORMAT,
        "command": repeating_command(trainer.source, replace(trainer.asked, **reached)),
        **figures,
        "rounds": training.rounds,
        "replay_seconds": training.replay_seconds,
        **trainer.facts,
        "device": trainer.placement.device,
        "settings": asdict(trainer.settings) | reached,
        "checks": [{k: None if math.isnan(v) else v for k, v in asdict(c).items()} for c in training.checks],
    }
