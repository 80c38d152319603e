"""Arrays as the rows of a table."""

from collections.abc import Sequence

import numpy as np

from distboost.data.cells import Cells, cell_number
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


def as_numbers(cells: Cells, names: Sequence[str] | None, source: str) -> np.ndarray:
    """Read every cell as a finite number, or name one that is not."""
    x = cells.numbers.astype(np.float64) if cells.text else cells.numbers

    def refusal(row: int, column: int, fault: str) -> DistboostError:
        name = column + 1 if names is None else repr(names[column])
        return DistboostError(
            f"{source}: row {cells.origins[row]}, column {name} {fault}; mend it, or --drop the column"
        )

    for column, text in cells.text.items():
        numbers = [cell_number(value, cells.decimal) for value in text.values]
        if None in numbers:
            word = numbers.index(None)
            fault = f"holds {str(text.values[word])[:40]!r}, not a plain number such as -1234{cells.decimal}5"
            raise refusal(int((text.codes == word).argmax()), column, fault)
        x[:, column] = np.array(numbers)[text.codes]
    if x.dtype != np.uint8 and not np.isfinite(x).all():
        row, column = np.argwhere(~np.isfinite(x))[0]
        raise refusal(row, column, "is empty or NaN" if np.isnan(x[row, column]) else "is infinity")
    return x
