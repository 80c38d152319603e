"""Rows in the order that the search wants, and the layout of stumps' replies and choices."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from distboost.kernels.lanes import padded
from distboost.vocabulary.fixed_point import grade

ERROR, TOTAL, CUT, FLIPPED, FEATURE = 2, 3, 4, 5, 6
"""Fields of a reply, after COST (the error's grade) and NUMBER. A choice adds the six of the FEATURE.

The stump votes +1 where `(response >= CUT) != FLIPPED`, and gets ERROR of the TOTAL weight wrong. TOTAL is also the
checksum of a copy of the weights. An ERROR of NOTHING means no stump.
"""
NOTHING = -1
ALWAYS, NEVER = -(2**31), 2**31 - 1
"""The cuts of the constant votes."""


def constant_reply(positives: int, negatives: int, finished: bool) -> list[int]:
    """What every search starts from: the better constant vote, which as candidate -1 wins all ties."""
    error = NOTHING if finished else min(positives, negatives)
    return [grade(error), -1, error, positives + negatives, ALWAYS if negatives <= positives else NEVER, 0]


@dataclass(frozen=True, eq=False)
class Rows:
    table: np.ndarray
    """As in `distboost.kernels.responses`."""
    labels: np.ndarray
    """int16 (padded rows,): class indices, -1 for padding."""
    count: int

    @staticmethod
    def in_order(table: np.ndarray, y: np.ndarray) -> "Rows":
        return Rows(table, np.pad(y.astype(np.int16), (0, table.shape[1] - len(y)), constant_values=-1), len(y))


class Order(NamedTuple):
    """Training rows sorted by class, each class padded to whole blocks with weightless copies of its last row."""

    rows: np.ndarray
    labels: np.ndarray
    starts: np.ndarray
    """(classes + 1,): where each class begins."""


def sort_by_class(y: np.ndarray, rows: np.ndarray, classes: int) -> Order:
    """The order of those `rows` of the labels `y` that are trained on."""
    counts = np.bincount(y[rows], minlength=classes)
    sizes = np.array([padded(count) for count in counts])
    starts = np.concatenate([[0], np.cumsum(sizes)])
    label = np.repeat(np.arange(classes), sizes)
    place = np.arange(starts[-1]) - starts[label]
    index = (np.cumsum(counts) - counts)[label] + np.minimum(place, counts[label] - 1)
    ordered = rows[np.argsort(y[rows], kind="stable")]
    return Order(ordered[index], np.where(place < counts[label], label, -1).astype(np.int16), starts)
