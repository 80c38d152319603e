"""Tables of text, such as CSV: CleverCSV finds the dialect, and Arrow reads a block at a time."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any

import clevercsv
import numpy as np
import pyarrow as pa
import pyarrow.csv

from distboost.data.cells import MISSING, Cells, Coded, listed, plain_number
from distboost.data.readers.binary import unpacked
from distboost.data.readers.first_row import find_first_row
from distboost.data.readers.header import Header, choose_columns, needed_width
from distboost.data.readers.parts import Part, ReadRequest, reading
from distboost.data.readers.tables import Block, arrow_block, key_columns, table_part
from distboost.types.dataset import TableSchema
from distboost.types.errors import DistboostError

BLOCK = 1 << 22
"""The characters read at a time. Each column of a block has a cost, so wide tables get up to 16 times more."""
SEPARATORS = ",\t;|"
PROSE = re.compile(r"""(?<![^,\t;| \n])"(?:[^"]|"")*+"|(?:\b[^\W\d]++ ){4,}+""")  # a quoted cell, or a run of words
DIALECT_LINES, DIALECT_WIDTH = 40, 600
"""The dialect is found from this many lines, and characters of each."""
HEAD_ROWS, HEAD_CELLS = 1000, 100_000
"""The header, the decimal mark and the columns of text are found from this many rows, or about this many cells."""
DECIMAL = re.compile(r"\s*[-+−]?[0-9]+(?P<mark>[.,])(?P<fraction>[0-9]+)([eE][-+]?[0-9]+)?\s*")


@dataclass(frozen=True)
class Dialect:
    """How a file separates cells, quotes them, and marks a number's fraction."""

    separator: str
    quote: str
    decimal: str = "."

    def records(self, lines: Iterable[str], strict: bool = False) -> Any:
        """Split lines into rows of cells."""
        return csv.reader(lines, delimiter=self.separator, quotechar=self.quote, skipinitialspace=True, strict=strict)


def read_csv(path: Path, request: ReadRequest) -> Part:
    """Read a table of text."""
    dialect = _dialect(path)
    row_indices, head = _head(path, dialect)
    start, first, named = find_first_row(head, request, str(path))
    body = head[start + named :]
    has_spare_column = len(first) > (needed_width(request) or 0) + request.labelled
    if not named and has_spare_column and not any(row[-1].strip() for row in body):  # each row ends in a separator
        first = first[:-1]
    header = choose_columns(first, named, request, str(path))
    dialect = replace(dialect, decimal=_decimal_mark(body, header, dialect))
    notes = [f"{path}: {note}." for note in _layout_notes(head[:start], header, dialect, request)]
    header = replace(header, notes=(*notes, *header.notes))
    above = row_indices[start] + named
    text = _text_columns(body, header, dialect, request)  # a column in which text turns up later joins these

    def blocks() -> Iterator[Block]:
        size = BLOCK * min(16, 1 + len(header.names) // 2000)
        with reading(path, "a table"), _open(path) as file:
            done = sum(1 for _ in islice(dialect.records(file), above))
            while lines := file.read(size) + file.readline():
                while dialect.quote in lines and lines.count(dialect.quote) % 2 and (more := file.read(size)):
                    lines += more + file.readline()  # never cut inside a quoted cell
                rows = lines.count("\n") + (lines[-1] != "\n")
                span = range(done, done + rows)
                block = _read_with_arrow(lines, dialect, header, text, span, pixels=bool(request.image_shape))
                if block is None:
                    block, rows = _read_by_row(lines, dialect, header, text, done, path)
                text.update(header.features[column] for column in block.cells.text)
                done += rows
                yield block

    return table_part(path, header, blocks, request)


def _layout_notes(title: list[list[str]], header: Header, dialect: Dialect, request: ReadRequest) -> Iterator[str]:
    """Say what was decided about the title, the header and the decimal mark, where the user may not expect it."""
    if title:
        yield f"passed over the title {listed(map(dialect.separator.join, title))}"
    if not header.named and request.schema is None:
        yield "has no header, so its first row is data"
    if header.named and not any(map(str.isalpha, "".join(header.names))):
        yield "took its first row for a header"
    if dialect.decimal == ",":
        yield "read numbers with a decimal comma"


def _text_columns(rows: list[list[str]], header: Header, dialect: Dialect, request: ReadRequest) -> set[int]:
    """Find the features to read as text: those with a word in these rows, and the model's categorical ones."""
    words = {cell for cell in set(chain.from_iterable(rows)) if plain_number(cell, dialect.decimal) is None}
    text = {index for row in rows for index, cell in enumerate(row) if cell in words} & set(header.features)
    if isinstance(request.schema, TableSchema) and request.schema.categories:
        features = zip(header.features, request.schema.categories, strict=True)
        text |= {index for index, categories in features if categories is not None}
    return text


def _open(path: Path) -> IO[str]:
    return io.TextIOWrapper(unpacked(path), encoding="utf-8-sig")


def _dialect(path: Path) -> Dialect:
    """Detect the dialect from the start of the first lines, less any prose. A space separates if nothing else does."""
    with _open(path) as file:
        top = "".join(line[: 100 * DIALECT_WIDTH].rstrip("\n") + "\n" for line in islice(file, DIALECT_LINES))
    lines = PROSE.sub("text", top.replace("\0", "")).splitlines()
    corner = "\n".join(line[:DIALECT_WIDTH].strip(" ") for line in lines)
    for separators in (SEPARATORS, " "):
        if (found := clevercsv.Detector().detect(corner, delimiters=separators)) and found.delimiter:
            return Dialect(found.delimiter, "'" if found.quotechar == "'" and '"' not in top else '"')
    return Dialect(",", '"')


def _head(path: Path, dialect: Dialect) -> tuple[list[int], list[list[str]]]:
    """Read the first rows that are not empty. Gives their indices in the file, and their cells."""
    indices, rows, cells = [], [], 0
    with _open(path) as file:
        for index, row in enumerate(dialect.records(file)):
            if "".join(row).strip():
                indices.append(index)
                rows.append(row)
                cells += len(row)
            if len(rows) == HEAD_ROWS or (cells > HEAD_CELLS and cells > 4 * len(row)):
                break
    if not rows:
        raise DistboostError(f"{path}: has no rows")
    return indices, rows


def _decimal_mark(rows: list[list[str]], header: Header, dialect: Dialect) -> str:
    """Choose the mark that more numbers have. 1,234 shows a decimal comma only between semicolons."""
    cells = {row[index] for row in rows for index in header.features if index < len(row)}
    numbers = filter(None, map(DECIMAL.fullmatch, cells))
    marks = [number["mark"] for number in numbers if len(number["fraction"]) != 3 or dialect.separator == ";"]
    return "," if marks.count(",") > marks.count(".") else "."


def _read_with_arrow(
    lines: str, dialect: Dialect, header: Header, text: set[int], span: range, pixels: bool
) -> Block | None:
    """Read the lines `span` of a file with Arrow, which is fast, or give None if they need `_read_by_row`.

    `text` holds the indices of the columns of text. For `pixels`, uint8 is tried before float64.
    """
    if dialect.quote in lines and f"{dialect.separator} {dialect.quote}" in lines:
        return None
    copy = pa.BufferOutputStream()  # a thread of Arrow's that lets go of Python's own bytes at exit aborts the process
    copy.write(lines.encode())
    content = copy.getvalue()
    layout = pyarrow.csv.ReadOptions(column_names=list(map(str, range(len(header.names)))), block_size=len(content) + 1)
    parse = pyarrow.csv.ParseOptions(delimiter=dialect.separator, quote_char=dialect.quote, newlines_in_values=True)
    gaps = [*MISSING, *(f" {word}" for word in MISSING)]
    for kind in (pa.uint8(), pa.float64()) if pixels else (pa.float64(),):
        nulls = gaps if kind == pa.float64() else []
        types = dict.fromkeys(map(str, header.features), kind)
        types |= dict.fromkeys(map(str, (*text, *key_columns(header))), pa.string())
        convert = pyarrow.csv.ConvertOptions(
            column_types=types, include_columns=list(types), null_values=nulls, decimal_point=dialect.decimal
        )
        with suppress(pa.ArrowInvalid):
            table = pyarrow.csv.read_csv(pa.BufferReader(content), layout, parse, convert)
            rows = np.arange(len(span))
            if len(rows) != len(table):
                rows = np.flatnonzero([bool(line) for line in lines.split("\n")])
            if len(rows) != len(table) or not len(rows):  # a cell has several lines
                return None
            block = arrow_block(table.combine_chunks().to_batches()[0], header, span.start + 1 + rows, dialect.decimal)
            return None if _has_blank_row(block) else block
    return None


def _has_blank_row(block: Block) -> bool:
    """Tell whether some row has nothing in any column that was read."""
    cells = block.cells
    blank = np.ones(len(cells.origins), bool)
    for column in (*cells.text.values(), *block.keys.values()):
        blank &= np.array([not value.strip() for value in column.values])[column.codes]
    numbers = np.delete(cells.numbers[blank], list(cells.text), axis=1)
    return bool(np.isnan(numbers).all(1).any())


def _read_by_row(
    lines: str, dialect: Dialect, header: Header, text: set[int], done: int, path: Path
) -> tuple[Block, int]:
    """Read a block that follows `done` rows, and count its rows, empty ones too. Refuses a row of the wrong length."""
    file_lines = io.StringIO(lines).readlines()
    width = len(header.names)
    last_read = max(*header.features, *key_columns(header), 0)
    least = max(last_read + 1, width - (not header.names[-1]))  # a row may lack a last column that has no name
    reader = dialect.records(file_lines)
    rows, origins, row, line = [], [], done, 0
    for row, cells in enumerate(reader, done + 1):
        if reader.line_num > line + 1:
            try:
                next(dialect.records(file_lines[line : reader.line_num], strict=True))
            except csv.Error as error:
                raise DistboostError(f"{path}: a quote is left open in row {row}") from error
        line = reader.line_num
        if not "".join(cells).strip():
            continue
        if len(cells) < least or "".join(cells[width:]).strip():
            first, start = "header" if header.named else "first row", dialect.separator.join(cells)[:60]
            raise DistboostError(f"{path}: row {row} has {len(cells)} cells, but the {first} has {width}: {start!r}")
        rows.append(cells)
        origins.append(row)
    numbers, words = np.zeros((len(rows), len(header.features))), {}
    for column, index in enumerate(header.features):
        coded = Coded.of([cells[index] for cells in rows])
        values = [None] if index in text else [plain_number(value, dialect.decimal) for value in coded.values]
        if None in values:
            words[column] = coded
        else:
            numbers[:, column] = np.array(values)[coded.codes]
    keys = {index: Coded.of([cells[index] for cells in rows]) for index in key_columns(header)}
    features = Cells(numbers, words, np.array(origins, np.int64), dialect.decimal, positions=header.features)
    return Block(features, keys), row - done
