"""The scikit-learn estimators. docs/api.md describes their parameters."""

import logging
from collections.abc import Iterator
from dataclasses import fields, replace
from numbers import Integral, Real
from os import PathLike
from typing import Any, NamedTuple, Self

import joblib
import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_array, check_consistent_length, check_random_state, column_or_1d
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from distboost.boosting.protocols import stack
from distboost.data.columns import fit_columns, to_columns
from distboost.data.images import fit_schema, to_pixels
from distboost.data.store import fingerprint
from distboost.model.forest import Forest
from distboost.model.predictor import Classifier
from distboost.runs.display import Display
from distboost.runs.trainer import Trainer
from distboost.types.dataset import Dataset, ImageSchema, Schema, Split, TableSchema, check_classes, check_limits
from distboost.types.errors import DistboostError
from distboost.types.settings import LIMITS, Placement, Settings, preset


class LogDisplay(Display):
    """Sends the trainer's news to the logger "distboost"."""

    def say(self, text: str) -> None:
        logging.getLogger("distboost").info(text)


class Past(NamedTuple):
    """What a warm start replays, and what it must be replayed on."""

    fingerprint: str
    settings: Settings
    history: np.ndarray


class BoostClassifier(ClassifierMixin, BaseEstimator):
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
        trainer = Trainer(dataset, settings, placement, LogDisplay(), least_weight=self._least_weight())
        trainer.boost(list(past.history) if past else ())
        self.classifier_, self.classes_ = trainer.finish()[0], classes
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
        return (self._labels(scores) for scores, _ in self._staged(X))

    def staged_decision_function(self, X: Any) -> Iterator[np.ndarray]:
        """Yield the scores after each round."""
        return (self._decisions(scores) for scores, _ in self._staged(X))

    def staged_predict_proba(self, X: Any) -> Iterator[np.ndarray]:
        """Yield the probabilities after each round."""
        return (self._all_columns(probabilities, 0.0) for _, probabilities in self._staged(X))

    def staged_score(self, X: Any, y: Any, sample_weight: Any = None) -> Iterator[float]:
        """Yield the accuracy after each round."""
        from sklearn.metrics import accuracy_score

        return (accuracy_score(y, labels, sample_weight=sample_weight) for labels in self.staged_predict(X))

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
        self._fitted().save(path)

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """A fitted estimator from a `model.json` or a run's folder. The file holds no parameters for a new fit."""
        classifier = Classifier.load(path)
        schema = classifier.model.schema
        on_table = TreeBoostClassifier if isinstance(classifier.model, Forest) else StumpBoostClassifier
        own = HaarBoostClassifier if isinstance(schema, ImageSchema) else on_table
        if not issubclass(cls, own):
            raise DistboostError(f"{path}: is a model for {own.__name__}, not for {cls.__name__}")
        estimator = cls(n_estimators=max(classifier.model.rounds, 1))
        estimator.classifier_, estimator.classes_ = classifier, classifier.classes
        estimator._describe_input(schema)  # type: ignore[arg-type]
        return estimator

    def _keep(self, parameters: dict[str, Any]) -> None:
        for name in parameters.keys() - {"self"}:
            setattr(self, name, parameters[name])

    def _warm_past(self) -> Past | None:
        if not (self.warm_start and hasattr(self, "classifier_")):
            return None
        if not hasattr(self, "_past"):
            raise DistboostError("warm_start cannot carry on from a loaded model; use distboost.resume on its run")
        return self._past

    def _settings(self, past: Past | None) -> Settings:
        seed = self.random_state
        if not isinstance(seed, Integral):
            seed = past.settings.seed if past else check_random_state(seed).randint(LIMITS["seed"][1], dtype=np.int64)
        if not (self.n_estimators is None or (isinstance(self.n_estimators, Integral) and int(self.n_estimators) > 0)):
            raise DistboostError(f"n_estimators must be a whole number above 0, not {self.n_estimators!r}")
        options = {field.name: getattr(self, field.name, None) for field in fields(Settings)}
        options |= {"rounds": self.n_estimators, "seed": seed, "class_weight": None}  # that is in the rows' weights
        return preset(options.pop("preset") or "classic", **options)

    def _least_weight(self) -> float:
        least = getattr(self, "min_weight_fraction_leaf", 0.0)
        if not (isinstance(least, Real) and 0 <= float(least) <= 0.5):
            raise DistboostError(f"min_weight_fraction_leaf must be from 0 to 0.5, not {least!r}")
        return float(least)

    def _placement(self) -> Placement:
        threads = None if self.address and self.n_jobs in (None, -1) else self._threads()
        return Placement(workers=self.workers, threads=threads, address=self.address, device=self.device)

    def _threads(self) -> int:
        return int(joblib.effective_n_jobs(self.n_jobs))

    def _dataset(self, X: Any, y: Any, sample_weight: Any) -> tuple[Dataset, np.ndarray]:
        if y is None:
            raise DistboostError(f"{type(self).__name__} requires y to be passed, but the target y is None")
        y = column_or_1d(check_array(y, ensure_2d=False, dtype=None, input_name="y", ensure_min_samples=0), warn=True)
        check_classification_targets(y)
        x, schema = self._read_training(X)
        check_consistent_length(x, y)
        check_limits("X", len(x), x.shape[1:])
        weights = None if sample_weight is None else _checked_weights(sample_weight, len(y))
        if self.class_weight is not None:
            weights = _with_class_weight(self.class_weight, y, np.ones(len(y)) if weights is None else weights)
        all_classes = np.unique(y)
        if weights is not None and not weights.all():
            x, y, weights = x[weights > 0], y[weights > 0], weights[weights > 0]
        classes, codes = np.unique(y, return_inverse=True)
        check_classes("y", len(classes))
        train = Split(x, codes.astype(np.int32), weights)
        return Dataset(train, train.take(slice(0)), tuple(classes.tolist()), schema), all_classes

    def _fitted(self) -> Classifier:
        check_is_fitted(self, "classifier_")
        return self.classifier_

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
        columns[:, np.isin(self.classes_, self.classifier_.classes)] = values
        return columns

    def _staged(self, X: Any) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        return self._fitted().staged_rows(self._read(X))


class TableClassifier(BoostClassifier):
    """What the estimators for tables share: X is an array, a sparse matrix or a data frame, and may have gaps."""

    def _read_training(self, X: Any) -> tuple[np.ndarray, Schema]:
        x, schema, notes = fit_columns(self._validated(X, reset=True), "X")
        for note in notes:
            LogDisplay().say(note)
        return x, schema

    def _read(self, X: Any) -> np.ndarray:
        return to_columns(self._validated(X, reset=False), self.classifier_.model.schema, "X")  # type: ignore[arg-type]

    def _validated(self, X: Any, reset: bool) -> Any:
        options = {"dtype": None, "accept_sparse": "csr", "ensure_all_finite": False}
        return validate_data(self, X, reset=reset, skip_check_array=hasattr(X, "columns"), **options)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.string = True
        return tags

    def _describe_input(self, schema: TableSchema) -> None:
        self.n_features_in_ = schema.width
        if schema.columns:
            self.feature_names_in_ = np.array(schema.columns, object)


class StumpBoostClassifier(TableClassifier):
    """Discrete AdaBoost on exact axis stumps, one-vs-all, for tables."""

    def __init__(
        self,
        n_estimators: int = Settings.rounds,
        *,
        learning_rate: float = 1.0,
        min_weight_fraction_leaf: float = 0.0,
        class_weight: str | dict[Any, float] | None = None,
        validation: float | None = None,
        patience: int | None = None,
        warm_start: bool = False,
        random_state: int | np.random.RandomState | None = None,
        n_jobs: int | None = None,
        address: str | None = None,
        workers: int | None = None,
        device: str = Placement.device,
    ) -> None:
        self._keep(locals())


class TreeBoostClassifier(TableClassifier):
    """Boosted trees for tables, which stop by themselves. A parameter that is None takes the `preset`'s value."""

    def __init__(
        self,
        n_estimators: int | None = None,
        *,
        preset: str = "fast",
        depth: int | None = None,
        learning_rate: float | None = None,
        filters: int | None = None,
        sample: int | None = None,
        batch: int | None = None,
        class_weight: str | dict[Any, float] | None = None,
        validation: float | None = None,
        patience: int | None = None,
        warm_start: bool = False,
        random_state: int | np.random.RandomState | None = None,
        n_jobs: int | None = None,
        address: str | None = None,
        workers: int | None = None,
        device: str = Placement.device,
    ) -> None:
        self._keep(locals())


class HaarBoostClassifier(BoostClassifier):
    """AdaBoost on rectangle filters, for images (n, height, width[, channels]) or flat rows with `image_shape`.

    A parameter that is None takes its value from the `preset`.
    """

    def __init__(
        self,
        n_estimators: int | None = None,
        *,
        preset: str = "classic",
        image_shape: tuple[int, int] | None = None,
        filters: int | None = None,
        cell_size: tuple[int, int] | None = None,
        one_sided: bool | None = None,
        depth: int | None = None,
        channels: str | None = None,
        kinds: tuple[str, ...] | None = None,
        sample: int | None = None,
        learning_rate: float | None = None,
        batch: int | None = None,
        augment: int | None = None,
        mirror: bool | None = None,
        grey: bool = False,
        class_weight: str | dict[Any, float] | None = None,
        validation: float | None = None,
        patience: int | None = None,
        warm_start: bool = False,
        random_state: int | np.random.RandomState | None = None,
        n_jobs: int | None = None,
        address: str | None = None,
        workers: int | None = None,
        device: str = Placement.device,
    ) -> None:
        self._keep(locals())

    def _read_training(self, X: Any) -> tuple[np.ndarray, Schema]:
        x, shape = self._as_array(X, reset=True), self.image_shape
        self._fitted_flat = x.ndim == 2
        if self._fitted_flat:
            if np.shape(shape) != (2,) or np.prod(shape or 0) != x.shape[1]:
                raise DistboostError(f"X: flat rows of {x.shape[1]} pixels need their image_shape=(height, width)")
            x = x.reshape(len(x), *shape)
        schema = fit_schema(x, "X", grey=self.grey)
        if shape is not None and tuple(shape) != schema.shape:
            raise DistboostError(f"X: has images of {schema.shape}, but image_shape is {shape}")
        self.n_features_in_ = schema.shape[0] * schema.shape[1]
        return to_pixels(x, schema, "X"), schema

    def _read(self, X: Any) -> np.ndarray:
        return to_pixels(self._as_array(X), self.classifier_.model.schema, "X")  # type: ignore[arg-type]

    def _as_array(self, X: Any, reset: bool = False) -> np.ndarray:
        """Check X and its column names. Without `ensure_2d`, an image's height is not taken for a count of columns."""
        return validate_data(self, X, reset=reset, allow_nd=True, ensure_2d=False, ensure_all_finite=False)

    def _describe_input(self, schema: ImageSchema) -> None:
        self.image_shape, self.n_features_in_ = schema.shape, schema.shape[0] * schema.shape[1]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = tags.input_tags.positive_only = True
        return tags


def _by_round(figures: np.ndarray) -> np.ndarray:
    return figures[:, 0] if figures.shape[1] == 1 else figures


def _with_class_weight(class_weight: Any, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Multiply each row's weight by that of its class. Rows of weight 0 do not count towards a class's size."""
    present, product = weights > 0, weights.copy()
    try:
        product[present] *= compute_sample_weight(class_weight, y[present])
    except ValueError as error:
        raise DistboostError(f"class_weight: {error}") from error
    return _checked_weights(product, len(y), "class_weight")


def _checked_weights(sample_weight: Any, rows: int, name: str = "sample_weight") -> np.ndarray:
    weights = np.full(rows, sample_weight) if np.isscalar(sample_weight) else sample_weight
    weights = check_array(weights, ensure_2d=False, dtype=np.float64, input_name=name)
    if weights.shape != (rows,):
        raise DistboostError(f"{name}: has the shape {weights.shape}, but X has {rows} rows")
    if weights.min() < 0 or not weights.any():
        raise DistboostError(f"{name}: no weight may be negative, and the weights may not all be zero")
    return weights
