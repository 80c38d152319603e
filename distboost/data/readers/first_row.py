"""Telling whether a table of text starts with a header. What the rows do not show is asked, never guessed."""

from collections import Counter
from collections.abc import Sequence

from distboost.data.cells import AMOUNT, cell_number, listed, tidy
from distboost.data.readers.header import POSITION, label_name, needed_names
from distboost.data.readers.parts import ReadRequest
from distboost.types.errors import DistboostError

TITLE_ROWS = 20
WITNESSES = 100  # columns from each end that are looked at

Rows = Sequence[list[str]]


def find_first_row(rows: Rows, request: ReadRequest, source: str) -> tuple[int, list[str], bool]:
    """Find, in a file's first rows that are not empty, the table's first: its index, cells, and whether it is a header.

    The rows above it are a title: each has fewer cells than the header or, where there is none, only one filled.
    """
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows[:TITLE_ROWS]]
    names = {name.casefold() for name in (label_name(request), *needed_names(request)) if not _is_number(name)}
    widest_yet = [at for at, count in enumerate(filled) if count > max(filled[:at], default=0)]
    naming = [at for at in widest_yet if any(tidy(cell).casefold() in names for cell in rows[at])]
    start = ([at for at in naming if filled[at] > 1] or naming or [at for at in widest_yet if filled[at] > 1] or [0])[0]
    first, body = rows[start], rows[start + 1 :]
    header = ["", *first] if _has_row_names(first, body) else first
    if _is_header(header, body, names, request, source) if request.header is None else request.header:
        return start, header, True
    start = next((at for at in range(start) if not _is_title(rows[at], rows[start:])), start)
    return start, rows[start], False


def _is_title(row: list[str], table: Rows) -> bool:
    """Tell a title from a row of data that has one cell filled. A spreadsheet pads its title with empty cells."""
    if len(row) == 1 or row[0] == "sep=":  # Excel's line that names the separator
        return True
    return _sign(tidy(row[0]), [tidy(below[0]) for below in table]) == "name"


def _has_row_names(first: list[str], body: Rows) -> bool:
    """Tell whether each row starts with a name of its own, which has no cell in the header, as R writes tables."""
    longer = all(len(row) == len(first) + 1 for row in body) and any(row[-1].strip() for row in body)
    return longer and len({row[0] for row in body}) == len(body)


def _is_header(first: list[str], body: Rows, names: set[str], request: ReadRequest, source: str) -> bool:
    """Weigh how the first row's cells differ from those below them. `names` are those that a header would have."""
    cells = [tidy(cell) for cell in first]
    asked_for = [place for place, cell in enumerate(cells) if cell.casefold() in names]
    places = {*range(len(cells))[:WITNESSES], *range(len(cells))[-WITNESSES:], *asked_for[:WITNESSES]}
    signs = {place: _sign(cells[place], [tidy(row[place]) for row in body if place < len(row)]) for place in places}
    seen = set(signs.values())
    if asked_for and ("name" in seen or any(signs[place] != "value" for place in asked_for[:WITNESSES])):
        return True
    numbers = [cell for cell in cells if _is_number(cell)]
    # pandas numbers columns that have no names. A few such cells may also be data.
    counts_up = len(numbers) > 1 and numbers in ([str(n + b) for n in range(len(numbers))] for b in (0, 1))
    if counts_up and "value" not in seen:
        seen = (seen - {"number"}) | {"name" if len(numbers) > 3 else "stranger"}
    if "name" in seen and not seen & {"number", "value"}:
        return True
    if seen & {"number", "value"} and not seen & {"name", "stranger"}:
        return False
    if request.labelled and not POSITION.fullmatch(label_name(request)):
        return True  # and is then refused for lack of that name
    raise DistboostError(
        f"{source}: the first row ({listed(cells)}) could be a header or data; say which with --header or --no-header"
    )


def _sign(cell: str, below: list[str]) -> str | None:
    """Say what a cell is to its column: a name over numbers, a number, one of its values, or a stranger to them."""
    if _is_number(cell):
        return "number"
    if cell_number(cell) is not None:  # missing
        return None
    counts = Counter(value for value in below if _is_number(value) or cell_number(value) is None)
    if 2 * sum(count for value, count in counts.items() if _is_number(value)) > counts.total():
        return "name"
    return "value" if cell in counts else "stranger" if min(counts.values(), default=0) > 1 else None


def _is_number(cell: str) -> bool:
    number = cell_number(cell) if "," not in cell else cell_number(cell, ",")
    return number == number if number is not None else bool(AMOUNT.fullmatch(cell))
