"""Noticing target leakage: a column of a table that is the label under another name."""

from collections.abc import Sequence

import numpy as np

from distboost.data.readers.parts import Part
from distboost.types.dataset import Split, count_codes, evenly

LEAST_ROWS = 20
"""With fewer rows than this outside the commonest class, a column could match the labels by chance."""
SCREENED_ROWS = 100
"""All columns are tried on this many rows, and only those that match are read in full."""
MOST_NOTES = 6


def leakage_notes(train: Split, classes: int, part: Part, names: Sequence[str] | None) -> list[str]:
    """Write a note for each column of a table's file that repeats the labels of its `train` rows."""
    if not (part.cells and (columns := _leaking_columns(train.x, train.y, classes))):
        return []
    cells = next(iter(part.cells()))  # only to name the columns
    return [
        f"{part.name}: column {cells.column_name(names, column)} gives the label away, as it has one value for each "
        "class; --drop it unless it is known when you predict."
        for column in columns[:MOST_NOTES]
    ]


def _leaking_columns(x: np.ndarray, y: np.ndarray, classes: int) -> list[int]:
    """Find the columns whose values match the classes one to one. A missing cell counts as a value."""
    counts = count_codes(y, classes)
    if len(y) - counts.max() < LEAST_ROWS:
        return []
    example = np.zeros(classes, np.intp)  # a row of each class
    example[y] = np.arange(len(y))

    def is_constant_in_each_class(rows: np.ndarray | slice, columns: int | slice) -> np.ndarray:
        values, expected = x[rows, columns], x[example[y[rows]], columns]
        return ((values == expected) | (np.isnan(values) & np.isnan(expected))).all(0)

    screened = np.flatnonzero(is_constant_in_each_class(evenly(len(y), SCREENED_ROWS), slice(None)))
    present = example[counts > 0]
    distinct = [column for column in screened.tolist() if len(np.unique(x[present, column])) == len(present)]
    return [column for column in distinct if is_constant_in_each_class(slice(None), column)]
