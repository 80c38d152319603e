"""CSV, TSV and Parquet tables, read a block at a time."""

import csv
import io
import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.csv

from distboost.data.columns import to_columns
from distboost.data.images import batch_rows
from distboost.data.memory import require_memory
from distboost.data.readers.binary import unpacked
from distboost.data.readers.header import Header, read_header
from distboost.data.readers.parts import Part, Request, reading
from distboost.types.errors import DistboostError

BLOCK = 1 << 22  # characters
TITLE_ROWS = 20
SEPARATORS = ",\t;|"

Block = tuple[np.ndarray, list]
"""Features, float64 or uint8 (rows, columns), and the rows' labels if they were asked for."""


def read_csv(path: Path, request: Request) -> Part:
    """Read a table of text."""
    header, separator, above = _find_header(path, request)

    def blocks() -> Iterator[Block]:
        with reading(path, "a table"), _text(path) as file:
            line = sum(1 for _ in islice(file, above))
            while text := file.read(BLOCK) + file.readline():
                while '"' in text and text.count('"') % 2 and (more := file.read(BLOCK) + file.readline()):
                    text += more  # never cut inside a quoted cell
                yield _clean_block(text, separator, header) or _odd_block(text, separator, header, path, line)
                line += text.count("\n")

    return _part(path, header, blocks, request)


def read_parquet(path: Path, request: Request) -> Part:
    """Read a Parquet table."""
    from pyarrow.parquet import ParquetFile

    with ParquetFile(path) as file:
        names = file.schema_arrow.names
    header = read_header(names, request, str(path))
    features = [names[place] for place in header.features]
    label = [] if header.label is None else [names[header.label]]

    def numbers(column: pa.Array, name: str, first: int) -> np.ndarray:
        try:
            if not pa.types.is_temporal(column.type):
                return column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
        except pa.ArrowException:
            pass
        return np.array([_number(str(cell), path, first + row, name) for row, cell in enumerate(column.to_pylist(), 1)])

    def blocks() -> Iterator[Block]:
        first = 0
        with reading(path, "Parquet"), ParquetFile(path, pre_buffer=False) as file:
            for batch in file.iter_batches(max(2048, batch_rows(8 * len(features))), columns=features + label):
                x = np.array([numbers(batch[name], name, first) for name in features]).T
                y = batch[label[0]].to_pylist() if label else []
                for row, value in enumerate(y, first + 1):
                    _check_label(value, path, row, label[0])
                yield to_columns(x, str(path), header.columns, first), y
                first += len(x)

    return _part(path, header, blocks, request)


def _part(path: Path, header: Header, blocks: Callable[[], Iterator[Block]], request: Request) -> Part:
    name, shape = str(path), (len(header.features),)
    if not request.labelled:
        return Part(name, None, shape, lambda: (x for x, _ in blocks() if len(x)), columns=header.columns)
    kept: list[np.ndarray] = []
    labels: list = []
    for x, y in blocks():
        require_memory(4 * x.nbytes, f"{path}: reading on from row {len(labels) + 1:,}")
        kept += [x] if len(x) else []
        labels += y
        if request.progress:
            request.progress(len(labels), None)
    plain = not labels or isinstance(labels[0], int | float | bytes)  # the rest are text, dates and decimals
    vector = np.array(labels) if plain else np.array(list(map(str, labels)), object)
    eight_bit = all(x.dtype == np.uint8 for x in kept)
    return Part(name, len(labels), shape, lambda: kept, vector, eight_bit, header.columns, notes=header.notes)


def _text(path: Path) -> IO[str]:
    return io.TextIOWrapper(unpacked(path), encoding="utf-8-sig")


def _find_header(path: Path, request: Request) -> tuple[Header, str, int]:
    """The first row that will do as the header, under any title; its separator; and the lines up to its end."""
    refusals: list[tuple[int, DistboostError]] = []
    count = 0
    with _text(path) as file:
        while len(refusals) < TITLE_ROWS and (line := file.readline()):
            while line.count('"') % 2 and len(line) < csv.field_size_limit() and (more := file.readline()):
                line += more
            count += line.count("\n") or 1
            if line.strip(SEPARATORS + ' "\n'):
                separator = max(SEPARATORS, key="".join(line.split('"')[::2]).count)
                cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
                try:
                    return read_header(cells, request, str(path)), separator, count
                except DistboostError as error:
                    refusals.append((sum(map(bool, cells)), error))
    if not refusals:
        raise DistboostError(f"{path}: has no rows")
    raise max(refusals, key=lambda refusal: refusal[0])[1]  # the widest row is the likeliest header


def _clean_block(text: str, separator: str, header: Header) -> Block | None:
    """Arrow's fast reading, or None for a block with anything odd in it."""
    content = text.encode()
    features = [str(place) for place in header.features]
    label = [] if header.label is None else [str(header.label)]
    layout = pyarrow.csv.ReadOptions(column_names=list(map(str, range(len(header.names)))), block_size=len(content) + 1)
    parse = pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values=True)
    for kind in (pa.uint8(), pa.float64()) if header.pixels else (pa.float64(),):
        types = dict.fromkeys(features, kind) | dict.fromkeys(label, pa.string())
        convert = pyarrow.csv.ConvertOptions(column_types=types, include_columns=list(types), null_values=[])
        with suppress(pa.ArrowInvalid):
            table = pyarrow.csv.read_csv(pa.BufferReader(content), layout, parse, convert)
            x = np.array([column.to_numpy() for column in table.columns[: len(features)]]).T
            y = table[label[0]].to_pylist() if label else []
            odd = any(not value.strip() or value.startswith(' "') or "\n" in value for value in set(y))
            return None if odd or (x.dtype != np.uint8 and not np.isfinite(x).all()) else (x, y)
    return None


def _odd_block(text: str, separator: str, header: Header, path: Path, before: int) -> Block:
    """Cell by cell: skips empty rows, and names the first fault by its row as a spreadsheet counts them."""
    x, y, names = [], [], header.names
    least = max(*header.features, header.label or 0) + 1
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    for cells in reader:
        row = before + reader.line_num
        if not "".join(cells).strip():
            continue
        if len(cells) < max(least, len(names) - (not names[-1])) or "".join(cells[len(names) :]).strip():
            start = separator.join(cells)[:60]
            raise DistboostError(
                f"{path}: row {row} has {len(cells)} cells, but the header has {len(names)}: {start!r}"
            )
        x.append(np.array([_number(cells[place], path, row, names[place]) for place in header.features]))
        if header.label is not None:
            y.append(label := cells[header.label])
            _check_label(label, path, row, names[header.label])
    return np.array(x).reshape(-1, len(header.features)), y


def _number(cell: str, path: Path, row: int, column: str) -> float:
    try:
        if "_" not in cell and math.isfinite(value := float(cell.replace("−", "-"))):
            return value
    except ValueError:
        pass
    fault = "is empty" if cell.strip() in ("", "None") else f"holds {cell[:40]!r}, not a plain number such as -1234.5"
    raise DistboostError(f"{path}: row {row}, column {column!r} {fault}; mend it, or --drop the column")


def _check_label(label: object, path: Path, row: int, column: str) -> None:
    if label is None or label != label or not str(label).strip():
        raise DistboostError(f"{path}: row {row}, column {column!r} is empty; every row needs a label")
    if isinstance(label, str) and "\n" in label.strip():
        raise DistboostError(f"{path}: row {row}, column {column!r} holds a line break; is a quote left open?")
