"""An estimator's model, whose calibration may be put off."""

from collections.abc import Callable
from threading import Lock
from typing import Any

from distboost.model.model import Model
from distboost.model.predictor import Classifier


class Fitted:
    """A classifier, and how to `calibrate` it if that is still to do.

    On a small table that takes up to four side models, which labels and scores do not need.

    Attributes:
        classifier: good for all but probabilities.
    """

    def __init__(self, classifier: Classifier, calibrate: Callable[[Model], Classifier] | None = None) -> None:
        self.classifier, self._calibrate, self._lock = classifier, calibrate, Lock()

    def calibrated(self) -> Classifier:
        """Give the classifier with its temperature, and let go of the training rows."""
        with self._lock:
            if self._calibrate:
                self.classifier, self._calibrate = self._calibrate(self.classifier.model), None
        return self.classifier

    def __reduce__(self) -> tuple[Any, ...]:
        return Fitted, (self.calibrated(),)
