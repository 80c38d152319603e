"""What the readers of CSV and Parquet share: converting Arrow's batches, and making a `Part` of them."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from distboost.data.cells import MISSING, Cells, Coded, cell_number, tidy
from distboost.data.columns import pixel_rows
from distboost.data.dates import array_days
from distboost.data.memory import require_memory
from distboost.data.readers.header import Header
from distboost.data.readers.parts import Part, ReadRequest
from distboost.types.errors import DistboostError


class Block(NamedTuple):
    """Some rows: their features, and their cells in the columns of the label and the group, by index in the file."""

    cells: Cells
    keys: dict[int, Coded]


def key_columns(header: Header) -> list[int]:
    """List the columns of the label and the group, which are always read as they are spelled."""
    return [index for index in (header.label, header.group) if index is not None]


def arrow_block(table: pa.RecordBatch, header: Header, origins: np.ndarray, decimal: str = ".") -> Block:
    """Convert rows whose columns are named by their index in the file."""
    features = table.select([str(index) for index in header.features])
    types = features.schema.types
    dates = frozenset(c for c, kind in enumerate(types) if pa.types.is_timestamp(kind) or pa.types.is_date(kind))
    days = dates | {c for c, kind in enumerate(types) if pa.types.is_duration(kind)}
    numeric = [pa.types.is_integer(kind) or pa.types.is_floating(kind) or c in days for c, kind in enumerate(types)]
    if (kinds := set(types)) in ({pa.uint8()}, {pa.float64()}):  # at once, for wide tables
        complete = kinds == {pa.uint8()} and not any(column.null_count for column in features.columns)
        numbers = np.asarray(features.to_tensor(null_to_nan=not complete, row_major=False))
        numbers = numbers if complete else numbers.astype(np.float64, copy=False)
    else:
        numbers = np.zeros((len(table), len(numeric)))
        for column in np.flatnonzero(numeric).tolist():
            values = features[column].to_numpy(zero_copy_only=False)
            numbers[:, column] = array_days(values) if column in days else values
    text = {column: _coded(features[column]) for column, plain in enumerate(numeric) if not plain}
    keys = {index: _coded(table[str(index)]) for index in key_columns(header)}
    return Block(Cells(numbers, text, origins, decimal, dates, header.features), keys)


def table_part(path: Path, header: Header, blocks: Callable[[], Iterable[Block]], request: ReadRequest) -> Part:
    """Describe a table. With its labels it is read at once, and without them when its rows are asked for."""
    name, columns = str(path), header.columns

    def cells() -> Iterator[Cells]:
        return (block.cells for block in (kept if request.labelled else blocks()) if len(block.cells.origins))

    def batches() -> Iterator[np.ndarray]:
        return (pixel_rows(block, columns, name) for block in cells())

    part = Part(name, None, (len(columns),), batches, cells=cells, columns=columns if header.named else None)
    if header.label is None:
        return replace(part, notes=header.notes)
    kept = _read_all(blocks(), path, request)
    if len({frozenset(block.cells.text) for block in kept}) > 1:  # text turned up late, and numbers lost their spelling
        kept = _read_all(blocks(), path, request)
    keys = {index: Coded.join([block.keys[index] for block in kept]) for index in key_columns(header)}
    origins = np.concatenate([np.empty(0, np.int64), *(block.cells.origins for block in kept)])
    labels, label = keys[header.label], header.names[header.label]
    for code, value in enumerate(labels.values):
        if isinstance(value, str) and "\n" in value.strip():
            row = origins[(labels.codes == code).argmax()]
            raise DistboostError(f"{path}: row {row}, column {label!r} holds a line break; is a quote left open?")
    return replace(
        part,
        rows=len(origins),
        labels=labels,
        eight_bit=all(block.numbers.dtype == np.uint8 for block in cells()),
        label=label if header.named and request.label else request.label,
        origins=origins,
        groups=None if header.group is None else _group_keys(keys[header.group], origins),
        notes=header.notes,
    )


def _read_all(blocks: Iterable[Block], path: Path, request: ReadRequest) -> list[Block]:
    """Read all blocks into memory, and stop if the next may not fit."""
    kept, rows = [], 0
    for block in blocks:
        require_memory(4 * block.cells.numbers.nbytes, f"{path}: reading on from row {rows + 1:,}")
        kept.append(block)
        rows += len(block.cells.origins)
        if request.progress:
            request.progress(rows, None)
    return kept


def _coded(column: pa.Array) -> Coded:
    """Convert an Arrow column to its distinct values and their codes."""
    if pa.types.is_nested(column.type) or pa.types.is_null(column.type):
        return Coded.of(None if cell is None else str(cell) for cell in column.to_pylist())
    categorical = pa.types.is_dictionary(column.type)
    coded = (column.dictionary_decode() if categorical else column).dictionary_encode(null_encoding="encode")
    values = coded.dictionary.to_pylist()
    # Parquet's writers also use dictionaries just to save room, so numbers in one stay numbers.
    return Coded(values, coded.indices.to_numpy(), categorical and None in map(cell_number, values))


def _group_keys(column: Coded, origins: np.ndarray) -> np.ndarray:
    """Give each row's key as text. A row that has none is a group of its own."""
    keys = np.array(["" if value is None else tidy(str(value)) for value in column.values], object)
    rows = keys[column.codes]
    keyless = np.isin(keys, MISSING)[column.codes]
    rows[keyless] = [f"\n{row}" for row in origins[keyless]]
    return rows
