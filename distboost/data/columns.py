"""Tables of any kind as the float64 rows that a model takes: numbers, days, category codes, and NaN for missing."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from distboost.data.cells import Cells, cell_number, listed, tidy
from distboost.data.column_kinds import fit_table
from distboost.data.dates import ORDER_WORDS, settle_order, text_days
from distboost.data.frames import array_cells, as_array, frame_cells, is_frame
from distboost.types.dataset import TableSchema
from distboost.types.errors import DistboostError

KEPT_UNSEEN = 20  # more than a note lists


def fit_columns(X: Any, source: str) -> tuple[np.ndarray, TableSchema, tuple[str, ...]]:
    """Convert a training array, sparse matrix or data frame. Gives its rows, its schema, and notes for the user.

    The rows have as many columns as `X`: one that is left out is all NaN, and has no categories.
    """
    names = tuple(X.columns) if is_frame(X) and all(isinstance(name, str) for name in X.columns) else None
    if names and len(set(names)) < len(names):
        raise DistboostError(f"{source}: several columns are named {listed({n for n in names if names.count(n) > 1})}")
    cells = frame_cells(X, source) if is_frame(X) else array_cells(as_array(X, source), source)
    schema, notes = fit_table([cells], names, source)
    return to_rows(cells, schema, source), schema, tuple(notes)


def to_columns(X: Any, schema: TableSchema, source: str, first: int = 0) -> np.ndarray:
    """Convert later rows to C-contiguous float64 (n, columns), as the training rows were.

    A data frame's columns are found by name. An array of numbers is taken to hold codes and days already, as a `Split`
    does. Messages count its rows from 1, after `first` earlier ones.
    """
    table = _in_order(X, schema, source) if is_frame(X) else as_array(X, source)
    if table.shape[1] != schema.width:
        raise DistboostError(
            f"{source}: has the shape {table.shape}, but the model takes rows of {schema.width} columns"
        )
    if is_frame(table):
        return to_rows(frame_cells(table, source), schema, source)
    cells = array_cells(table, source, first)
    return _checked_codes(cells, schema, source) if table.dtype.kind in "buif" else to_rows(cells, schema, source)


def to_rows(cells: Cells, schema: TableSchema, source: str) -> np.ndarray:
    """Convert cells whose columns are the schema's, or name those that do not fit it."""
    categories = {column: kept for column, kept in enumerate(schema.categories or ()) if kept is not None}
    columns = sorted({*cells.text, *cells.dates, *categories, *schema.dates} - (cells.dates & set(schema.dates)))
    x = cells.numbers.astype(np.float64, order="C", copy=bool(columns))
    spelled = {column: cells.spelled(column) for column in columns}
    dates = (text for column in schema.dates if column in spelled for text in spelled[column].values if text)
    order = schema.date_order or settle_order(dates, source)
    for column, coded in spelled.items():
        read: Callable[[str], float | None]
        if column in categories:
            read, wanted = _category_reader(categories[column]), ""
        elif column in schema.dates:
            read, wanted = partial(text_days, order=order), f"dates{ORDER_WORDS[order]}"
        else:
            read, wanted = partial(cell_number, decimal=cells.decimal), f"plain numbers such as -1234{cells.decimal}5"
        values = [np.nan if text is None else read(text) for text in coded.values]
        if None in values:
            codes, rows = np.unique(coded.codes, return_index=True)
            strays = sorted(
                (row, coded.values[code]) for code, row in zip(codes, rows, strict=True) if values[code] is None
            )
            named = ", ".join(f"{text[:40]!r} (row {cells.origins[row]})" for row, text in strays[:6])
            raise DistboostError(
                f"{source}: column {cells.column_name(schema.columns, column)} must hold {wanted}, but has {named}"
                f"{', ...' * (len(strays) > 6)}; mend or empty those cells, or drop the column"
            )
        x[:, column] = np.array(values)[coded.codes]
    _refuse_any(np.isinf(x), "is infinity; make it a finite number, or empty", cells, schema, source)
    return x


def pixel_rows(cells: Cells, names: tuple[str, ...], source: str) -> np.ndarray:
    """Convert cells that are pixels, and so must all be numbers."""
    if cells.numbers.dtype == np.uint8:
        return cells.numbers
    x = to_rows(cells, schema := TableSchema(len(names), names), source)
    _refuse_any(np.isnan(x), "is empty; every pixel needs a value", cells, schema, source)
    return x


class UnseenCategories:
    """Gathers a few of each column's categories that a schema lacks, a block of rows at a time."""

    def __init__(self, schema: TableSchema) -> None:
        self._names = schema.columns
        self._readers = {column: _category_reader(kept) for column, kept in enumerate(schema.categories or ()) if kept}
        self._unseen: dict[str, list[str]] = {}

    def add(self, block: Cells) -> Cells:
        """Look through a block, and hand it on."""
        for column, read in self._readers.items():
            new = {text for text in block.spelled(column).values if text and np.isnan(read(text))}
            name = block.column_name(self._names, column)
            self._unseen[name] = sorted(new.union(self._unseen.get(name, ())))[:KEPT_UNSEEN]
        return block

    def notes(self, source: str) -> list[str]:
        """Write a note for each column that has any."""
        return [
            f"{source}: in column {name}, new categories count as missing: {listed(texts)}."
            for name, texts in self._unseen.items()
            if texts
        ]


def _category_reader(categories: Sequence[str]) -> Callable[[str], float]:
    """Make a function from text to its code, or NaN. 2.0 finds "2", and 1 finds "True"."""

    def whole(text: str) -> float | None:
        number = cell_number(text) if text[:1] != "0" or text[1:2] in ("", ".") else None  # "007" is a name
        return number if number is not None and number.is_integer() else None

    by_text = {text: code for code, text in enumerate(categories)}
    by_number = {number: code for text, code in reversed(by_text.items()) if (number := whole(text)) is not None}
    return lambda text: by_text[text] if text in by_text else by_number.get(whole(text), np.nan)  # type: ignore[arg-type]


def _in_order(frame: Any, schema: TableSchema, source: str) -> Any:
    """Take the model's columns from a data frame by name, in any letter case."""
    if schema.columns is None or (present := tuple(frame.columns)) == schema.columns:
        return frame
    by_name = {tidy(str(name)).casefold(): name for name in present} | {name: name for name in present}
    found = [by_name.get(name, by_name.get(tidy(name).casefold())) for name in schema.columns]
    if None in found:
        raise DistboostError(f"{source}: has no column {schema.columns[found.index(None)]!r}, which the model needs")
    return frame[found]


def _checked_codes(cells: Cells, schema: TableSchema, source: str) -> np.ndarray:
    x = cells.numbers
    _refuse_any(np.isinf(x), "is infinity; make it a finite number, or NaN", cells, schema, source)
    if schema.categories:
        sizes = np.array([-1 if kept is None else len(kept) for kept in schema.categories])
        wrong = (sizes >= 0) & ((x < 0) | (x >= sizes) | (x > np.floor(x)))
        _refuse_any(wrong, "is no category's code; give its text, in a data frame", cells, schema, source)
    return x


def _refuse_any(wrong: np.ndarray, fault: str, cells: Cells, schema: TableSchema, source: str) -> None:
    if wrong.any():
        row, column = np.argwhere(wrong)[0]
        raise DistboostError(
            f"{source}: row {cells.origins[row]}, column {cells.column_name(schema.columns, column)} {fault}"
        )
