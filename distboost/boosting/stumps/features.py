"""The two families of features that stumps choose from: rectangle filters and a table's columns."""

import math
import sys
from collections.abc import Callable, Iterable

import numpy as np

from distboost.boosting.stumps.rows import Order
from distboost.kernels.filters import draw_filters, find_corners
from distboost.kernels.integrals import integral_table, place_rows, read_only
from distboost.kernels.lanes import aligned_zeros, padded
from distboost.kernels.ranks import rank_column
from distboost.vocabulary.filters import STUMP_KINDS, Filter, fitting_kinds, table_type
from distboost.vocabulary.settings import Settings

Stored = Callable[[], Iterable[tuple[int, np.ndarray]]]
"""Gives the int16 integral images of the training part from a store, as (first row, chunk)."""


def grey_spacing(images: np.ndarray) -> int:
    """What all pixels are multiples of: 255 in black and white images, whose few responses need bins of their own."""
    spacing = 0
    for first in range(0, len(images), 64):
        if (spacing := math.gcd(spacing, *np.flatnonzero(np.bincount(images[first : first + 64].ravel())))) == 1:
            break
    return spacing or 1


class Filters:
    """Fresh random filters each round."""

    def __init__(self, shape: tuple[int, int], settings: Settings, stored: Stored | None) -> None:
        self._shape, self._settings, self._stored = shape, settings, stored
        self._kinds = fitting_kinds(STUMP_KINDS, settings.cell_size[0], shape)
        height, width = (min(settings.cell_size[1], side) for side in shape)
        self.dtype = table_type(max(min(height, shape[0] // 2) * width, height * min(width, shape[1] // 2)))
        self.entries = (shape[0] + 1) * (shape[1] + 1)

    def train_table(self, images: np.ndarray, order: Order) -> np.ndarray:
        if self._stored is None or self.dtype is not np.int16:
            return integral_table(images, order.rows, self.dtype)
        table = aligned_zeros((self.entries, len(order.rows)), self.dtype)
        places, padding = np.full(len(images), -1), order.labels < 0
        places[order.rows[~padding]] = np.flatnonzero(~padding)
        for first, chunk in self._stored():
            place_rows(read_only(chunk), places[first : first + chunk.shape[1]], table)
        table[:, padding] = table[:, places[order.rows[padding]]]
        return table

    def held_out_table(self, images: np.ndarray) -> np.ndarray:
        return integral_table(images, np.arange(len(images)), self.dtype)

    def candidates(self, number: int) -> np.ndarray:
        seed, count, cells = self._settings.seed, self._settings.filters, self._settings.cell_size
        return find_corners(draw_filters(seed, number, count, self._kinds, cells, self._shape, 1), self._shape, 6)

    def feature(self, entries: list[int]) -> Filter:
        (top, left), (second, _), (bottom, right) = (divmod(entries[c], self._shape[1] + 1) for c in (0, 1, 5))
        return Filter("vertical" if second == top else "horizontal", top, left, bottom - top, right - left)

    def threshold(self, entries: list[int], cut: float) -> float:
        return math.copysign(self.feature(entries).reach() + 1, cut) if math.isinf(cut) else cut


def _sorting(values: np.ndarray) -> np.ndarray:
    """`values.argsort()`, which is several times quicker on a sparse column with its zeros set aside."""
    zero = values == 0
    if np.count_nonzero(zero) < len(values) // 4:
        return values.argsort()
    rest = (~zero).nonzero()[0]
    others = values[rest]
    rest, below = rest[others.argsort()], np.count_nonzero(others < 0)
    return np.concatenate([rest[:below], zero.nonzero()[0], rest[below:]])


class Columns:
    """Every column each round. The table holds ranks, so values are compared once, as float64."""

    def __init__(self, columns: int, rows: int) -> None:
        self.dtype = np.int16 if rows <= np.iinfo(np.int16).max else np.int32
        self.entries = columns
        self._features = np.full((columns, 6), -1, np.int32)
        self._features[:, 0] = np.arange(columns)
        self._scales: list[tuple[np.ndarray, int]] = []

    def train_table(self, x: np.ndarray, order: Order) -> np.ndarray:
        table = aligned_zeros((self.entries, len(order.rows)), self.dtype)
        thresholds = np.empty(len(order.rows))
        for first in range(0, self.entries, 8):  # a cache line of each row at a time
            columns = np.ascontiguousarray(x[order.rows, first : first + 8].T)
            for values, ranks in zip(columns, table[first:], strict=False):
                count, offset = rank_column(values, _sorting(values), ranks, thresholds)
                self._scales.append((thresholds[:count].copy(), offset))
        return table

    def held_out_table(self, x: np.ndarray) -> np.ndarray:
        """Ranks such that a cut sends each value to the same side as its threshold does."""
        table = aligned_zeros((self.entries, padded(len(x))), self.dtype)
        for column, (thresholds, offset) in enumerate(self._scales if len(x) else ()):
            table[column, : len(x)] = thresholds.searchsorted(x[:, column]) - offset
        return table

    def candidates(self, number: int) -> np.ndarray:
        return self._features

    def feature(self, entries: list[int]) -> int:
        return entries[0]

    def threshold(self, entries: list[int], cut: float) -> float:
        if math.isinf(cut):
            return math.copysign(sys.float_info.max, cut)
        thresholds, offset = self._scales[entries[0]]
        return float(thresholds[math.floor(cut) + offset])
