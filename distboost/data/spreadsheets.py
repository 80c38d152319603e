"""CSV in which users' text stays text."""

import csv
import io
import sys
from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from itertools import chain, islice
from pathlib import Path

from distboost.types.files import replacing
from distboost.types.text import printable

FORMULA_STARTS = ("=", "+", "-", "@")


def write_csv(
    path: Path | None, header: Sequence[str], rows: Iterable[Iterable[object]], names: Iterable[object]
) -> None:
    """Write to `path`, or to standard output. The file is opened before the first row is made, and written after.

    Text that a spreadsheet would run gets an apostrophe in front. Excel misreads UTF-8 without a byte order mark and
    many programs stumble on one, so a file gets it only if some of the users' `names` in it go beyond ASCII.
    """
    if not path and isinstance(sys.stdout, io.TextIOWrapper) and not sys.stdout.isatty():
        sys.stdout.reconfigure(encoding="utf-8")  # data for another program, whatever the locale
    with replacing(path) if path else nullcontext() as file:
        encoding = "utf-8" if all(str(name).isascii() for name in names) else "utf-8-sig"
        text = io.TextIOWrapper(file, encoding, newline="") if file else sys.stdout
        rest = iter(rows)
        lines = chain([header, *islice(rest, 1)], rest)
        writer = csv.writer(text, lineterminator="\n")
        writer.writerows([_as_text(cell) if isinstance(cell, str) else cell for cell in line] for line in lines)
        text.flush()
        if isinstance(text, io.TextIOWrapper) and file:
            text.detach()


def _as_text(cell: str) -> str:
    cell = printable(cell)
    return "'" + cell if cell.lstrip().startswith(FORMULA_STARTS) else cell
