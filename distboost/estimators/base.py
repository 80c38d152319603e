"""What all the estimators share: fitting, predicting, saving and loading."""

from collections.abc import Iterator
from copy import deepcopy
from dataclasses import replace
from numbers import Real
from os import PathLike
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils import check_array, check_consistent_length, column_or_1d
from sklearn.utils.multiclass import check_classification_targets, unique_labels
from sklearn.utils.validation import check_is_fitted

from distboost.boosting.protocols import stack
from distboost.data.store import fingerprint
from distboost.estimators.fitted import Fitted
from distboost.estimators.parameters import BoostEstimator, LogDisplay
from distboost.estimators.weights import row_weights
from distboost.model.forest import Forest
from distboost.model.predictor import Classifier
from distboost.runs.trainer import Trainer
from distboost.types.dataset import Dataset, ImageSchema, Split, check_classes, check_limits
from distboost.types.errors import DistboostError
from distboost.types.settings import Settings, preset

DEFERRED_CELLS = 2**16
"""Data of up to so many cells is kept, and the model is calibrated on it when probabilities are first needed."""


class Past(NamedTuple):
    """What a warm start replays, and what it must be replayed on."""

    fingerprint: str
    settings: Settings
    history: np.ndarray


class BoostClassifier(ClassifierMixin, BoostEstimator):
    """All that the estimators share. They differ in their parameters and in how they read X."""

    _fitted_flat = False

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train on the rows X and their labels y."""
        past = self._warm_past()
        settings, placement = self._settings(past), self._placement()
        dataset, classes = self._dataset(X, y, sample_weight)
        mark = fingerprint(dataset)
        if past and (mark, replace(settings, rounds=1)) != (past.fingerprint, replace(past.settings, rounds=1)):
            raise DistboostError("warm_start needs the data and the parameters of the last fit, but for n_estimators")
        if past and settings.rounds < len(past.history):
            raise DistboostError(f"warm_start needs n_estimators of {len(past.history)} or more, not {settings.rounds}")
        if deferred := dataset.train.x.size <= DEFERRED_CELLS:  # the caller may change X in the meantime
            dataset = replace(dataset, train=deepcopy(dataset.train))
        trainer = Trainer(dataset, settings, placement, LogDisplay(), least_weight=self._least_weight())
        trainer.boost(list(past.history) if past else ())
        fitted = Fitted(Classifier(trainer.assemble()[0]), trainer.calibrate)
        if not deferred:
            fitted.calibrated()
        self._model, self.classes_ = fitted, classes
        self._past = Past(mark, settings, stack(trainer.training.history))
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Give each row's label."""
        return self._labels(self._scores(X))

    def decision_function(self, X: Any) -> np.ndarray:
        """Give the scores (n, classes); or with two classes (n,), which are above 0 for the second."""
        return self._decisions(self._scores(X))

    def predict_proba(self, X: Any) -> np.ndarray:
        """Give the probabilities (n, classes)."""
        scores = self._scores(X)
        return self._all_columns(self.classifier_.probabilities(scores), 0.0)

    def predict_log_proba(self, X: Any) -> np.ndarray:
        """Give the natural logarithms of the probabilities."""
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    def staged_predict(self, X: Any) -> Iterator[np.ndarray]:
        """Yield the labels after each round."""
        return (self._labels(scores) for scores in self._staged_scores(X))

    def staged_decision_function(self, X: Any) -> Iterator[np.ndarray]:
        """Yield the scores after each round."""
        return (self._decisions(scores) for scores in self._staged_scores(X))

    def staged_predict_proba(self, X: Any) -> Iterator[np.ndarray]:
        """Yield the probabilities after each round."""
        stages = self.classifier_.staged_rows(self._read(X))
        return (self._all_columns(probabilities, 0.0) for _, probabilities in stages)

    def staged_score(self, X: Any, y: Any, sample_weight: Any = None) -> Iterator[float]:
        """Yield the accuracy after each round."""
        stages, y = self.staged_predict(X), _checked_labels(y)
        # The labels are checked once: accuracy_score would sort them in every round, which takes most of the time.
        check_consistent_length(X, y, sample_weight)
        unique_labels(y, self.classes_)
        return (float(np.average(labels == y, weights=sample_weight)) for labels in stages)

    @property
    def classifier_(self) -> Classifier:
        """The calibrated classifier inside."""
        check_is_fitted(self, "_model")
        return self._model.calibrated()

    @property
    def n_classes_(self) -> int:
        """The number of `classes_`."""
        return len(self.classes_)

    @property
    def n_estimators_(self) -> int:
        """The rounds in the model: fewer than asked for after an early stop, or once no booster can add more."""
        return self._fitted().model.rounds

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each column's share of the votes or, for images, each pixel's: as (height, width), unless X was flat."""
        importances = self._fitted().model.importances()
        return importances.ravel() if self._fitted_flat else importances

    @property
    def estimator_errors_(self) -> np.ndarray:
        """ε, as (rounds, classes) or with two classes (rounds,). ½ where no stump was added; NaN for trees."""
        return _by_round(self._fitted().model.round_figures()[0])

    @property
    def estimator_weights_(self) -> np.ndarray:
        """α, in the same shape. 0 where no stump was added; 1 for trees, whose leaves hold their weight."""
        return _by_round(self._fitted().model.round_figures()[1])

    def save(self, path: str | PathLike[str]) -> None:
        """Write the `model.json` that the command line reads."""
        self.classifier_.save(path)

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """Give a fitted estimator from a `model.json` or a run's folder. The file holds no parameters for a new fit."""
        classifier = Classifier.load(path)
        schema = classifier.model.schema
        on_table = "TreeBoostClassifier" if isinstance(classifier.model, Forest) else "StumpBoostClassifier"
        own = "HaarBoostClassifier" if isinstance(schema, ImageSchema) else on_table
        if own not in (kind.__name__ for kind in cls.__mro__):
            raise DistboostError(f"{path}: is a model for {own}, not for {cls.__name__}")
        estimator = cls(n_estimators=max(classifier.model.rounds, 1))
        estimator._model, estimator.classes_ = Fitted(classifier), classifier.classes
        estimator._describe_input(schema)  # type: ignore[arg-type]
        return estimator

    def _keep(self, parameters: dict[str, Any]) -> None:
        for name in parameters.keys() - {"self"}:
            setattr(self, name, parameters[name])

    def _warm_past(self) -> Past | None:
        if not (self.warm_start and hasattr(self, "_model")):
            return None
        if not hasattr(self, "_past"):
            raise DistboostError("warm_start cannot carry on from a loaded model; use distboost.resume on its run")
        return self._past

    def _settings(self, past: Past | None) -> Settings:
        options = self._options(past.settings.seed if past else None)
        return preset(options.pop("preset") or "classic", **options)

    def _least_weight(self) -> float:
        least = getattr(self, "min_weight_fraction_leaf", 0.0)
        if not (isinstance(least, Real) and 0 <= float(least) <= 0.5):
            raise DistboostError(f"min_weight_fraction_leaf must be from 0 to 0.5, not {least!r}")
        return float(least)

    def _dataset(self, X: Any, y: Any, sample_weight: Any) -> tuple[Dataset, np.ndarray]:
        if y is None:
            raise DistboostError(f"{type(self).__name__} requires y to be passed, but the target y is None")
        y, (x, schema) = _checked_labels(y), self._read_training(X)
        check_consistent_length(x, y)
        check_limits("X", len(x), x.shape[1:])
        weights, all_classes = row_weights(y, sample_weight, self.class_weight), np.unique(y)
        if weights is not None and not weights.all():
            x, y, weights = x[weights > 0], y[weights > 0], weights[weights > 0]
        classes, codes = np.unique(y, return_inverse=True)
        check_classes("y", len(classes))
        train = Split(x, codes.astype(np.int32), weights)
        return Dataset(train, train.take(slice(0)), tuple(classes.tolist()), schema), all_classes

    def _fitted(self) -> Classifier:
        """Give the classifier, which may not be calibrated yet."""
        check_is_fitted(self, "_model")
        return self._model.classifier

    def _scores(self, X: Any) -> np.ndarray:
        return self._fitted().score_rows(self._read(X), self._threads())

    def _labels(self, scores: np.ndarray) -> np.ndarray:
        return self.classes_[self._all_columns(scores, -np.inf).argmax(1)]

    def _decisions(self, scores: np.ndarray) -> np.ndarray:
        if len(self.classes_) == 2:
            return (scores[:, 1] - scores[:, 0]) / 2
        return self._all_columns(scores, None)

    def _all_columns(self, values: np.ndarray, absent: float | None) -> np.ndarray:
        """Add a column for each class of weight 0, which the model lacks. With None it holds less than all others."""
        if values.shape[1] == len(self.classes_):
            return values
        columns = np.empty((len(values), len(self.classes_)))
        columns[:] = values.min(1, keepdims=True) - 1 if absent is None else absent
        columns[:, np.isin(self.classes_, self._fitted().classes)] = values
        return columns

    def _staged_scores(self, X: Any) -> Iterator[np.ndarray]:
        return (scores for scores, _ in self._fitted().model.staged_scores(self._read(X)))


def _checked_labels(y: Any) -> np.ndarray:
    if type(y) is np.ndarray and y.ndim == 1 and y.dtype.kind in "biu":  # always valid, and checking takes a while
        return y
    y = column_or_1d(check_array(y, ensure_2d=False, dtype=None, input_name="y", ensure_min_samples=0), warn=True)
    check_classification_targets(y)
    return y


def _by_round(figures: np.ndarray) -> np.ndarray:
    return figures[:, 0] if figures.shape[1] == 1 else figures
