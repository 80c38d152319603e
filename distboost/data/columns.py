"""Arrays as the rows of a table."""

from collections.abc import Sequence

import numpy as np

from distboost.types.errors import DistboostError


def to_columns(array: np.ndarray, source: str, names: Sequence[str] | None = None, first: int = 0) -> np.ndarray:
    """Convert to finite, C-contiguous float64 (n, columns). Messages count from 1, after `first` earlier rows."""
    array = np.asarray(array)
    if array.ndim != 2 or not array.shape[1]:
        raise DistboostError(f"{source}: an array of shape {array.shape} is not a table of rows and columns")
    if array.dtype.kind not in "buifO":
        raise DistboostError(f"{source}: the cells must be numbers, not {array.dtype}")
    try:
        table = np.ascontiguousarray(array, np.float64)
    except (TypeError, ValueError) as error:
        raise DistboostError(f"{source}: the cells must be numbers: {error}") from error
    if not np.isfinite(table).all():
        row, column = np.argwhere(~np.isfinite(table))[0]
        name = column + 1 if names is None else repr(names[column])
        fault = "empty or NaN" if np.isnan(table[row, column]) else "infinity"
        raise DistboostError(f"{source}: row {first + row + 1}, column {name} is {fault}; it must be a finite number")
    return table
