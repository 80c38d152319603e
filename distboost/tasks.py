"""The two kinds of run, which the data decides: photos with boxes train a detector, and all else a classifier."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from distboost.model.detector import Detector
from distboost.model.predictor import Classifier
from distboost.reporting import detection_data, report_data
from distboost.runs.detection.metrics import judge_photos
from distboost.runs.detection.options import detector_preset, is_boxed
from distboost.runs.detection.trainer import DetectorTrainer
from distboost.runs.judging import judge
from distboost.runs.metrics import classifier_figures
from distboost.runs.trainer import BaseTrainer, Data, Trainer
from distboost.types.settings import Settings, preset


class Outcome(NamedTuple):
    """A trained `model`, its `figures` for `metrics.json`, and a function that gathers the data of `report.json`."""

    model: Classifier | Detector
    figures: dict[str, Any]
    gather: Callable[[], dict[str, Any]]


class Task(NamedTuple):
    """All in which the kinds of run differ.

    Attributes:
        preset: gives the settings for a preset's name and some options, or for neither.
        conclude: takes the trainer once its loop has ended.
    """

    preset: Callable[..., Settings]
    trainer: type[BaseTrainer]
    conclude: Callable[[Any], Outcome]


def task_of(data: Data) -> Task:
    """Tell what is to be learnt from this data."""
    if is_boxed(data):
        return Task(detector_preset, DetectorTrainer, _conclude_detector)
    return Task(preset, Trainer, _conclude_classifier)


def _conclude_classifier(trainer: Trainer) -> Outcome:
    classifier, train_error = trainer.finish()
    test = judge(classifier, trainer.dataset.test, trainer.threads)
    figures = classifier_figures(trainer, classifier, test, train_error)
    return Outcome(classifier, figures, partial(report_data.gather, trainer, classifier, test))


def _conclude_detector(trainer: DetectorTrainer) -> Outcome:
    detector = trainer.finish()
    test = judge_photos(detector, trainer.photos.test, trainer.threads)
    return Outcome(detector, test.figures, partial(detection_data.gather, trainer, detector, test))
