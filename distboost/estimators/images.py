"""The estimator for images."""

from typing import Any

import numpy as np
from sklearn.utils.validation import validate_data

from distboost.data.images import fit_schema, to_pixels
from distboost.estimators.base import BoostClassifier
from distboost.types.dataset import ImageSchema, Schema
from distboost.types.errors import DistboostError
from distboost.types.settings import Placement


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
        return to_pixels(self._as_array(X), self._fitted().model.schema, "X")  # type: ignore[arg-type]

    def _as_array(self, X: Any, reset: bool = False) -> np.ndarray:
        """Check X and its column names. Without `ensure_2d`, an image's height is not taken for a count of columns."""
        return validate_data(self, X, reset=reset, allow_nd=True, ensure_2d=False, ensure_all_finite=False)

    def _describe_input(self, schema: ImageSchema) -> None:
        self.image_shape, self.n_features_in_ = schema.shape, schema.shape[0] * schema.shape[1]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = tags.input_tags.positive_only = True
        return tags
