"""Data frames and arrays of anything as cells. Only their users need pandas or polars."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from distboost.data.cells import Cells, Coded
from distboost.data.dates import array_days
from distboost.data.memory import require_memory
from distboost.types.errors import DistboostError

PLAIN = (int, float, np.integer, np.floating, np.bool_, type(None))


def is_frame(table: Any) -> bool:
    """Tell whether a table is a data frame of pandas or polars."""
    return hasattr(table, "columns") and hasattr(table, "dtypes")


def as_array(table: Any, source: str) -> np.ndarray:
    """Turn a sparse matrix, a masked array or nested lists into an array (n, columns)."""
    if hasattr(table, "toarray") and table.ndim == 2:
        rows, columns = table.shape
        require_memory(9 * rows * columns, f"{source}: filling in a sparse matrix of {rows:,} x {columns:,}")
        return table.astype(np.float64).toarray(order="C")
    if np.ma.is_masked(table):
        return np.where(table.mask, np.array(None), table.data)
    try:
        array = np.asarray(table)
    except ValueError as error:
        raise DistboostError(f"{source}: the rows differ in length") from error
    if array.ndim != 2 or not array.shape[1]:
        raise DistboostError(f"{source}: an array of shape {array.shape} is not a table of rows and columns")
    return array


def array_cells(array: np.ndarray, source: str, first: int = 0) -> Cells:
    """Read an array's cells. Its rows are counted from 1, after `first` earlier ones."""
    if array.dtype.kind in "buif":
        return Cells(np.ascontiguousarray(array, np.float64), {}, np.arange(first + 1, first + 1 + len(array)))
    return _cells(array.T, array.shape, source, first)


def frame_cells(frame: Any, source: str) -> Cells:
    """Read a data frame's cells."""
    if not frame.shape[1]:
        raise DistboostError(f"{source}: has no columns")
    if not hasattr(frame, "iloc"):
        if all(kind.is_integer() or kind.is_float() for kind in frame.dtypes):
            return array_cells(frame.to_numpy(), source)
        return _cells(map(_polars_column, frame.get_columns()), frame.shape, source)
    if all(kind.kind in "buif" for kind in frame.dtypes):
        return array_cells(frame.to_numpy(np.float64, na_value=np.nan), source)
    return _cells((_pandas_column(series) for _, series in frame.items()), frame.shape, source)


def _pandas_column(series: Any) -> np.ndarray | Coded:
    if series.dtype.kind in "buif":
        return series.to_numpy(np.float64, na_value=np.nan)
    if series.dtype.kind in "Mm":
        return series.to_numpy(f"{series.dtype.kind}8[us]", na_value=np.dtype(series.dtype.kind).type("NaT"))
    codes, values = series.factorize()
    return Coded([None, *values.tolist()], (codes + 1).astype(np.int32), series.dtype.name == "category")


def _polars_column(series: Any) -> np.ndarray | Coded:
    import polars

    if series.dtype in (polars.String, polars.Categorical, polars.Enum):
        text = series.cast(polars.String)
        values = text.drop_nulls().unique()
        codes = text.cast(polars.Enum(values)).to_physical().cast(polars.Int32).fill_null(len(values))
        return Coded([*values.to_list(), None], codes.to_numpy(), series.dtype != polars.String)
    return series.to_numpy()


def _cells(columns: Iterable[np.ndarray | Coded], shape: tuple[int, ...], source: str, first: int = 0) -> Cells:
    numbers, text, dates = np.zeros(shape), {}, set()
    try:
        for index, column in enumerate(columns):
            if isinstance(column, Coded):
                text[index] = column
            elif column.dtype.kind in "Mm":
                numbers[:, index] = array_days(column)
                dates |= {index} if column.dtype.kind == "M" else set()
            elif column.dtype.kind in "cV":
                raise TypeError(f"they are {column.dtype}")
            elif column.dtype.kind in "buif" or all(issubclass(kind, PLAIN) for kind in set(map(type, column))):
                numbers[:, index] = column
            else:
                text[index] = Coded.of(column.tolist())
    except TypeError as error:
        raise DistboostError(f"{source}: the cells must be numbers, text or dates: {error}") from error
    return Cells(numbers, text, np.arange(first + 1, first + 1 + shape[0]), dates=frozenset(dates))
