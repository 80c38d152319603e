"""The estimator that finds objects in photos. docs/detection.md describes it."""

from functools import partial
from numbers import Real
from os import PathLike
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from distboost.data.photo_arrays import photos_from_arrays
from distboost.estimators.parameters import BoostEstimator, LogDisplay
from distboost.model.detector import Detector
from distboost.runs.detection.metrics import find_all, judge_photos
from distboost.runs.detection.options import detector_preset
from distboost.runs.detection.trainer import DetectorTrainer
from distboost.runs.metrics import load_model
from distboost.types.errors import DistboostError
from distboost.types.photos import Detections, PhotoSet
from distboost.types.settings import Settings


class HaarBoostDetector(BoostEstimator):
    """Boosted trees on rectangle filters, which find objects of one or more classes in photos of any size.

    `images` is a list of arrays (height, width[, channels]), Pillow images or paths. Each has `boxes` (n, 4) of left,
    top, right and bottom in its pixels, and `labels` (n,), which may be left out where there is one class.
    A parameter that is None takes its value from the `preset`.

    Attributes:
        detector_: the `Detector` inside.
        classes_: the labels, sorted.
        threshold_: the least probability that `predict` reports by default, as chosen in training.
    """

    def __init__(
        self,
        n_estimators: int | None = None,
        *,
        preset: str = "fast",
        depth: int | None = None,
        learning_rate: float | None = None,
        filters: int | None = None,
        sample: int | None = None,
        mirror: bool | None = None,
        random_state: int | np.random.RandomState | None = None,
        n_jobs: int | None = None,
        address: str | None = None,
        workers: int | None = None,
    ) -> None:
        self.n_estimators, self.preset, self.depth, self.learning_rate = n_estimators, preset, depth, learning_rate
        self.filters, self.sample, self.mirror, self.random_state = filters, sample, mirror, random_state
        self.n_jobs, self.address, self.workers = n_jobs, address, workers

    def fit(self, images: Any, boxes: Any, labels: Any = None) -> Self:
        """Train on photos in which every object has its box."""
        settings, placement = self._settings(), self._placement()
        photos, classes = photos_from_arrays(images, _required(boxes), labels)
        trainer = DetectorTrainer(PhotoSet(photos, (), (), classes), settings, placement, LogDisplay())
        trainer.boost()
        return self._holding(trainer.finish())

    def predict(self, images: Any, threshold: float | None = None) -> list[Detections]:
        """Give each photo's objects, surest first: their `boxes` (n, 4), `labels` (n,) and `probabilities` (n,)."""
        if not (threshold is None or (isinstance(threshold, Real) and 0 <= threshold <= 1)):
            raise DistboostError(f"threshold must be a probability from 0 to 1, not {threshold!r}")
        find = partial(self._fitted().detect, threshold=threshold)
        found = find_all(find, photos_from_arrays(images)[0], self.detector_.keys.geometry.white, self._threads())
        return [own._replace(labels=self.classes_[own.labels]) for own in found]

    def score(self, images: Any, boxes: Any, labels: Any = None) -> float:
        """Give the mean average precision at an overlap of 0.5, which `metrics.json` calls `map50`."""
        detector = self._fitted()
        photos, _ = photos_from_arrays(images, _required(boxes), labels, detector.classes)
        if not any(len(photo.boxes) for photo in photos):
            raise DistboostError("boxes: the photos hold no object, so there is no average precision")
        return judge_photos(detector, photos, self._threads()).figures["map50"]

    def save(self, path: str | PathLike[str]) -> None:
        """Write the `model.json` that the command line reads."""
        self._fitted().save(path)

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """Give a fitted estimator from a `model.json` or a run's folder. The file holds no parameters for a new fit."""
        model = load_model(path)
        if not isinstance(model, Detector):
            raise DistboostError(f"{path}: is a classifier, and {cls.__name__} needs a model that finds boxes")
        return cls(n_estimators=model.forest.rounds)._holding(model)

    def _holding(self, detector: Detector) -> Self:
        self.detector_, self.classes_, self.threshold_ = detector, np.array(detector.classes), detector.keys.threshold
        return self

    def _fitted(self) -> Detector:
        check_is_fitted(self, "detector_")
        return self.detector_

    def _settings(self) -> Settings:
        options = self._options()
        return detector_preset(options.pop("preset"), **options)


def _required(boxes: Any) -> Any:
    if boxes is None:
        raise DistboostError("boxes: give each photo's boxes, and an empty list for one with no object")
    return boxes
