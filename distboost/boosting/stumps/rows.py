"""Rows in the order that the search wants, and the records of stumps."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from distboost.boosting.protocols import even_parts
from distboost.kernels.vectors import BLOCK, padded
from distboost.types.fixed_point import quantise_error

BEST_SPLIT = np.dtype([(field, np.int64) for field in ("cost", "number", "error", "total", "cut", "flipped")])
"""A booster's best stump, on the candidate of that `number`. It votes +1 where `(response >= cut) != flipped`.

It gets `error` of the `total` weight wrong, and `cost` is that error, quantised. The total is also the checksum of a
copy of the weights. An error of NOTHING means no stump.
"""
RESULT = np.dtype([*BEST_SPLIT.descr, ("corners", np.int64, 6)])
"""A booster's part of a round result: its best split, and that candidate's corners."""
NOTHING = -1
ALWAYS, NEVER = -(2**31), 2**31 - 1
"""The cuts of the constant votes."""


def constant_split(positives: int, negatives: int, finished: bool) -> tuple[int, ...]:
    """Give what every search starts from: the better constant vote, which as candidate -1 wins all ties."""
    error = NOTHING if finished else min(positives, negatives)
    return quantise_error(error), -1, error, positives + negatives, ALWAYS if negatives <= positives else NEVER, 0


@dataclass(frozen=True, eq=False)
class Rows:
    """The feature `matrix` of `count` rows, and their int16 class `labels`, which are -1 for padding."""

    matrix: np.ndarray
    labels: np.ndarray
    count: int


@dataclass(frozen=True, eq=False)
class StumpRows:
    """The arrays and rules that the stumps' boosters and workers share.

    Attributes:
        train: the training rows, sorted by class; `starts` says where each class begins.
        weights: float64 (padded rows,), what every booster starts with.
        labels: the class of each booster.
        rate: the learning rate.
        spacing: every filter's response is a multiple of this.
        sorted_indices: a table's sorted entries, or None for images.
        codes: for each entry of a table, its number of bins if they are categories, and else 0.
    """

    train: Rows
    starts: np.ndarray
    weights: np.ndarray
    labels: range
    one_sided: bool
    rate: float
    spacing: int
    sorted_indices: tuple[np.ndarray, np.ndarray] | None
    codes: np.ndarray | None


class Order(NamedTuple):
    """Training `rows` sorted by class, and padded to whole blocks with weightless copies of the last.

    `labels` are as in `Rows`, and `starts` (classes + 1,) says where each class begins. The last has the padding.
    """

    rows: np.ndarray
    labels: np.ndarray
    starts: np.ndarray


def sort_by_class(y: np.ndarray, rows: np.ndarray, classes: int) -> Order:
    """Find the order of those `rows` of the labels `y` that are trained on."""
    ordered = rows[np.argsort(y[rows], kind="stable")]
    padding = 0, padded(len(rows)) - len(rows)
    labels = y[ordered].astype(np.int16)
    starts = np.append(labels.searchsorted(np.arange(classes)), padded(len(rows)))
    return Order(np.pad(ordered, padding, "edge"), np.pad(labels, padding, constant_values=-1), starts)


def tiles_of(start: int, stop: int, most: int) -> list[tuple[int, int]]:
    """Cut whole blocks of rows into even tiles (start, stop) of about the `most` rows, or fewer."""
    count = stop - start
    return [(start + part.start, start + part.stop) for part in even_parts(count, -(-count // most), BLOCK)]
