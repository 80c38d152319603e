"""The estimators for tables."""

from typing import Any

import numpy as np
from sklearn.utils.validation import validate_data

from distboost.data.columns import fit_columns, to_columns
from distboost.data.frames import is_frame
from distboost.estimators.base import BoostClassifier
from distboost.estimators.parameters import LogDisplay
from distboost.types.dataset import Schema, TableSchema
from distboost.types.settings import Placement, Settings


class TableClassifier(BoostClassifier):
    """What the estimators for tables share: X is an array, a sparse matrix or a data frame, and may have gaps."""

    def _read_training(self, X: Any) -> tuple[np.ndarray, Schema]:
        x, schema, notes = fit_columns(self._validated(X, reset=True), "X")
        for note in notes:
            LogDisplay().say(note)
        return x, schema

    def _read(self, X: Any) -> np.ndarray:
        """Convert X. A loaded model finds a frame's columns by name, as its run may have left some of them out."""
        schema: Any = self._fitted().model.schema
        by_name = is_frame(X) and schema.columns and not hasattr(self, "_past")
        return to_columns(X if by_name else self._validated(X, reset=False), schema, "X")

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
