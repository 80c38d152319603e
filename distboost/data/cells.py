"""A table's cells as a reader found them, and what one cell means."""

import re
import unicodedata
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np

from distboost.types.dataset import count_codes

MISSING = ("", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "?")
"""What stands for a missing value. In other letter cases, and with "none", it does so only among numbers."""
MISSING_NUMBERS = {word.lower() for word in MISSING} | {"none", "nat"}
TRUTHS = {"true": 1.0, "false": 0.0}
SWAP_MARKS = str.maketrans(",.", "._")  # float() takes no "_" here, so a point beside decimal commas is no number
AMOUNT = re.compile(r"[-+−(]?[$€£]?(\d{1,3}([,.'\s]\d{3})+|\d+)([.,]\d+)?\s?[%€$)-]?")
"""A number as people write it, such as 1,234.5 or 12%."""


@dataclass(frozen=True, eq=False)
class Coded:
    """A column as its `values`, of which None is a missing one, and int32 `codes` (n,) into them."""

    values: Sequence[Any]
    codes: np.ndarray
    categorical: bool = False
    """Whether the user's table says that it holds categories."""

    @staticmethod
    def of(cells: Iterable[Hashable]) -> "Coded":
        """Code some cells, in order of first appearance."""
        index: dict[Hashable, int] = {}
        codes = np.array([index.setdefault(cell, len(index)) for cell in cells], np.int32)
        return Coded(list(index), codes)

    @staticmethod
    def join(pieces: Sequence["Coded"]) -> "Coded":
        """Put some columns end to end."""
        if len(pieces) == 1:
            return pieces[0]
        united = Coded.of(value for piece in pieces for value in piece.values)
        recodings = np.split(united.codes, np.cumsum([len(piece.values) for piece in pieces]))
        codes = [recoding[piece.codes] for recoding, piece in zip(recodings, pieces, strict=False)]
        return Coded(united.values, np.concatenate([np.empty(0, np.int32), *codes]), any(p.categorical for p in pieces))

    def __len__(self) -> int:
        return len(self.codes)

    @cached_property
    def counts(self) -> np.ndarray:
        """The number of rows that hold each value."""
        return count_codes(self.codes, len(self.values))


@dataclass(frozen=True, eq=False)
class Cells:
    """Some rows of a table.

    Attributes:
        numbers: float64 or uint8 (n, columns), with NaN for a missing cell. The columns in `text` hold nothing here.
        text: the columns that the reader did not find to be plain numbers, by index.
        origins: int64 (n,), each row's number as a spreadsheet counts.
        decimal: the decimal mark of any numbers in `text`.
        dates: the columns of `numbers` that came as dates, and hold days since 1970.
        positions: each column's index in the user's file, which also has the labels; empty for an array or a frame.
    """

    numbers: np.ndarray
    text: dict[int, Coded]
    origins: np.ndarray
    decimal: str = "."
    dates: frozenset[int] = frozenset()
    positions: tuple[int, ...] = ()

    def spelled(self, column: int) -> Coded:
        """Give any column as tidy text, with None for what is missing."""
        if column in self.text:
            coded = self.text[column]
            return Coded(list(map(_spelled, coded.values)), coded.codes, coded.categorical)
        values, codes = np.unique(self.numbers[:, column], return_inverse=True)
        cells = (values * 86400).astype("M8[s]") if column in self.dates else values.tolist()
        return Coded(list(map(_spelled, cells)), codes.astype(np.int32))

    def select(self, columns: Sequence[int]) -> "Cells":
        """Keep some columns."""
        text = {new: self.text[old] for new, old in enumerate(columns) if old in self.text}
        dates = frozenset(new for new, old in enumerate(columns) if old in self.dates)
        positions = tuple(self.positions[old] for old in columns) if self.positions else ()
        return Cells(self.numbers[:, columns], text, self.origins, self.decimal, dates, positions)

    def column_name(self, names: Sequence[str] | None, column: int) -> str:
        """Spell a column's name for a message or, if it has none, its position from 1 as --drop takes it."""
        if names is not None:
            return repr(names[column])
        return str((self.positions[column] if self.positions else column) + 1)


def tidy(text: str) -> str:
    """Trim text, and give accents one encoding."""
    return unicodedata.normalize("NFC", text).strip()


def listed(values: Iterable[object]) -> str:
    """Spell the first few of `values`, for a one-line message."""
    shown = [repr(value)[:80] for value in islice(values, 7)]
    return ", ".join(shown[:6]) + ", ..." * (len(shown) > 6)


def plain_number(text: str, decimal: str = ".") -> float | None:
    """Read a number such as -1234.5 or 1e3. Gives NaN for a missing one, and None for any other text."""
    spelling = text.replace("−", "-").translate(SWAP_MARKS) if decimal == "," else text.replace("−", "-")
    try:
        return None if "_" in spelling else float(spelling)
    except ValueError:
        return np.nan if text.strip().lower() in MISSING_NUMBERS else None


def cell_number(value: object, decimal: str = ".") -> float | None:
    """Read any cell as `plain_number` does, with True and False as 1 and 0."""
    text = str(value).strip()
    return TRUTHS[text.lower()] if text.lower() in TRUTHS else plain_number(text, decimal)


def _spelled(value: object) -> str | None:
    if isinstance(value, bytes):
        value = value.decode(errors="backslashreplace")
    text = tidy(str(value)).removesuffix(".0") if isinstance(value, float) else tidy(str(value))
    return None if text in MISSING or text in ("None", "NaT") else text
