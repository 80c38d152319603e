"""Checking `sample_weight` and `class_weight`, and joining them."""

from typing import Any

import numpy as np
from sklearn.utils import check_array
from sklearn.utils.class_weight import compute_sample_weight

from distboost.types.errors import DistboostError


def row_weights(y: np.ndarray, sample_weight: Any, class_weight: Any) -> np.ndarray | None:
    """Give each row's weight, which may be 0; or None if neither kind of weight was given."""
    weights = None if sample_weight is None else _checked_weights(sample_weight, len(y))
    if class_weight is None:
        return weights
    return _with_class_weight(class_weight, y, np.ones(len(y)) if weights is None else weights)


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
