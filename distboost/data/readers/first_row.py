"""Finding the title and the header of a table of text. Where the rows leave it open, the user must say."""

import math
from collections import Counter
from collections.abc import Sequence
from enum import Enum, auto

from distboost.data.cells import AMOUNT, cell_number, listed, tidy
from distboost.data.readers.header import POSITION, label_name, needed_names
from distboost.data.readers.parts import ReadRequest
from distboost.types.errors import DistboostError

TITLE_ROWS = 20
"""The table must start within this many rows."""
COMPARED_COLUMNS = 100
"""In a wide table, only this many columns at each end are compared with the first row."""

Rows = Sequence[list[str]]


class Evidence(Enum):
    """How a cell of the first row compares with the cells below it."""

    WORD_OVER_NUMBERS = auto()
    NUMBER = auto()
    KNOWN_TEXT = auto()
    """It occurs again below."""
    NEW_TEXT = auto()
    """It does not, though every text below occurs more than once."""
    NONE = auto()


FOR_HEADER = {Evidence.WORD_OVER_NUMBERS, Evidence.NEW_TEXT}
FOR_DATA = {Evidence.NUMBER, Evidence.KNOWN_TEXT}


def find_first_row(rows: Rows, request: ReadRequest, source: str) -> tuple[int, list[str], bool]:
    """Find where the table starts in a file's first non-empty rows: the index, the cells, and whether it is a header.

    The rows above it are a title: each has fewer cells than the header or, where there is none, only one filled.
    """
    names = {name.casefold() for name in (label_name(request), *needed_names(request)) if not _is_number(name)}
    start = _likely_start(rows[:TITLE_ROWS], names)
    first, body = rows[start], rows[start + 1 :]
    header = ["", *first] if _has_row_names(first, body) else first
    has_header = _is_header(header, body, names, request, source) if request.header is None else request.header
    if has_header:
        return start, header, True
    table = rows[start:]
    start = next((at for at in range(start) if not _is_title(rows[at], table, request, source)), start)
    return start, rows[start], False


def _likely_start(rows: Rows, names: set[str]) -> int:
    """Find the first row that has one of the `names`, or else several cells. It must be wider than all above it."""
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    widest_yet = [at for at, count in enumerate(filled) if count > max(filled[:at], default=0)]
    with_name = [at for at in widest_yet if any(tidy(cell).casefold() in names for cell in rows[at])]
    with_several = [at for at in widest_yet if filled[at] > 1]
    with_both = [at for at in with_name if at in with_several]
    return (with_both or with_name or with_several or [0])[0]


def _is_title(row: list[str], table: Rows, request: ReadRequest, source: str) -> bool:
    """Tell a title from a row of data that has one cell filled. A spreadsheet pads its title with empty cells."""
    if len(row) == 1 or row[0] == "sep=":  # Excel's line that names the separator
        return True
    column, text = next((column, tidy(cell)) for column, cell in enumerate(row) if cell.strip())
    evidence = _compare(text, table, column)
    if evidence is not Evidence.NONE:
        return evidence in FOR_HEADER
    if _is_missing(text):
        return False
    # The column holds texts that occur once, such as IDs or dates, and this could be one more.
    position = {"first": "1", "last": str(len(row))}.get(label_name(request).lower(), label_name(request))
    if request.labelled and position != str(column + 1):
        return True  # as data it would have no label, and be left out too
    if request.header is False:
        return False
    raise DistboostError(
        f"{source}: the row that holds only {listed([text])} could be a title or data; remove it if it is a title, "
        "or else give --no-header"
    )


def _has_row_names(first: list[str], body: Rows) -> bool:
    """Tell whether each row starts with a name of its own, which has no cell in the header, as R writes tables."""
    longer = all(len(row) == len(first) + 1 for row in body) and any(row[-1].strip() for row in body)
    return longer and len({row[0] for row in body}) == len(body)


def _is_header(first: list[str], body: Rows, names: set[str], request: ReadRequest, source: str) -> bool:
    """Judge the first row by how its cells differ from those below. `names` are those that a header would have."""
    cells = [tidy(cell) for cell in first]
    columns = range(len(cells))
    named = [column for column in columns if cells[column].casefold() in names][:COMPARED_COLUMNS]
    compared = {*columns[:COMPARED_COLUMNS], *columns[-COMPARED_COLUMNS:], *named}
    evidence = {column: _compare(cells[column], body, column) for column in compared}
    seen = set(evidence.values())
    has_name = any(evidence[column] is not Evidence.KNOWN_TEXT for column in named)
    if has_name or (named and Evidence.WORD_OVER_NUMBERS in seen):
        return True
    numbers = [cell for cell in cells if _is_number(cell)]
    if _count_up(numbers) and Evidence.KNOWN_TEXT not in seen:
        # pandas numbers columns that have no names. A few such cells may also be data.
        seen.discard(Evidence.NUMBER)
        seen.add(Evidence.WORD_OVER_NUMBERS if len(numbers) > 3 else Evidence.NEW_TEXT)
    if Evidence.WORD_OVER_NUMBERS in seen and not seen & FOR_DATA:
        if 2 * _filled_width(first) <= _filled_width(body[0] if body else []):
            raise DistboostError(
                f"{source}: the first row ({listed(cells)}) could be a title or a header; remove it if it is a title, "
                "or else give --header"
            )
        return True
    if seen & FOR_DATA and not seen & FOR_HEADER:
        return False
    if request.labelled and not POSITION.fullmatch(label_name(request)):
        return True  # and is then refused for lack of that name
    raise DistboostError(
        f"{source}: the first row ({listed(cells)}) could be a header or data; say which with --header or --no-header"
    )


def _filled_width(row: list[str]) -> int:
    """Count a row's cells up to the last that is not empty."""
    return max((column for column, cell in enumerate(row, 1) if cell.strip()), default=0)


def _count_up(numbers: list[str]) -> bool:
    """Tell whether several numbers run 0, 1, 2 and so on, or 1, 2, 3."""
    counting = [str(number) for number in range(len(numbers) + 1)]
    return len(numbers) > 1 and numbers in (counting[:-1], counting[1:])


def _compare(cell: str, rows: Rows, column: int) -> Evidence:
    """Compare a cell with a `column` of the `rows` below it."""
    if _is_number(cell):
        return Evidence.NUMBER
    if _is_missing(cell):
        return Evidence.NONE
    below = Counter(tidy(row[column]) for row in rows if column < len(row))
    counts = {text: count for text, count in below.items() if not _is_missing(text)}
    numbers = sum(count for text, count in counts.items() if _is_number(text))
    if 2 * numbers > sum(counts.values()):
        return Evidence.WORD_OVER_NUMBERS
    if cell in counts:
        return Evidence.KNOWN_TEXT
    return Evidence.NEW_TEXT if min(counts.values(), default=0) > 1 else Evidence.NONE


def _is_missing(cell: str) -> bool:
    number = cell_number(cell)
    return number is not None and math.isnan(number)


def _is_number(cell: str) -> bool:
    """Tell whether a cell is a number, with either decimal mark, or an amount such as $1,200."""
    number = cell_number(cell, "," if "," in cell else ".")
    return bool(AMOUNT.fullmatch(cell)) if number is None else not math.isnan(number)
