"""Fitting the leaves of a batch of trees, one tree after another. The terms are those of the loss's kernels."""

from typing import Any

import numpy as np

from distboost.kernels.compiler import inline, kernel
from distboost.kernels.trees.loss import MOST_BITS, largest_positive, power_of_two
from distboost.kernels.vectors import (
    aligned_scratch,
    ceil,
    convert,
    float_total,
    load,
    maximum,
    minimum,
    repeat,
    store,
    where,
)
from distboost.types.fixed_point import LEAF_UNIT

LEAST_TOP_ODDS = 2.0**-6
"""If even the hardest row's odds fall below this, all are scaled up, as by a larger margin offset.

Steps depend only on the odds' ratios by then, and those would be lost once all odds reached their lower limit.
"""


@inline
def _sum_gradients(rows: Any, last: np.ndarray, now: np.ndarray, classes: int, width: Any, tables: Any) -> None:
    """Apply the leaves that the rows reached `last` to their odds, and sum their gradients where they are `now`."""
    (odds, labels, factors), (powers, inverses, against_sums, own_sums) = rows, tables
    for row in range(len(labels)):
        before, leaf, others = np.int64(last[row]) * classes, np.int64(now[row]) * classes, repeat(np.float32(0), width)
        inverse = inverses[np.uint64(before + labels[row])]
        for c in range(0, classes, len(width)):
            ratios = load(odds, row * classes + c, width) * load(powers, before + c, width) * inverse
            store(odds, row * classes + c, ratios)
            others += ratios
        against = float_total(others)
        factor = factors[row] / (against + np.float32(1))
        for c in range(0, classes, len(width)):
            added = load(odds, row * classes + c, width) * factor
            store(against_sums, leaf + c, load(against_sums, leaf + c, width) + added)
        own_sums[np.uint64(leaf + labels[row])] += against * factor


@kernel
def fit_leaves(rows: Any, reached: np.ndarray, width: Any, rate: float, l2: float, leaves: Any) -> None:
    """Fill int16 `leaves` (trees, leaves, padded classes) with Gentle AdaBoost's step, and update the rows' odds.

    `rows` is (odds, labels, factors), and uint8 `reached` (trees, padded rows) says where each goes. A leaf's hessian
    is raised by `l2` times the hessian of all rows and classes.
    """
    odds, classes, size = rows[0].reshape(-1), leaves.shape[2], leaves.shape[1] * leaves.shape[2]
    powers, inverses = aligned_scratch(size, np.float32), aligned_scratch(size, np.float32)
    against_sums, own_sums = aligned_scratch(size, np.float32), aligned_scratch(size, np.float32)
    powers[:], inverses[:], tables = 1, 1, (powers, inverses, against_sums, own_sums)
    for t in range(len(leaves)):
        against_sums[:], own_sums[:] = 0, 0
        if classes == len(width):  # a constant, so that the loops over classes vanish
            _sum_gradients(rows, reached[max(t - 1, 0)], reached[t], len(width), width, tables)
        else:
            _sum_gradients(rows, reached[max(t - 1, 0)], reached[t], classes, width, tables)
        hessians = repeat(np.float32(0), width)
        for at in range(0, size, len(width)):
            hessians += load(against_sums, at, width) + load(own_sums, at, width)
        regularisation = np.float32(float_total(hessians) * l2 + 1e-30)
        for at in range(0, size, len(width)):
            against, own = load(against_sums, at, width), load(own_sums, at, width)
            exact = (own - against) / (own + against + regularisation) * (rate * LEAF_UNIT)
            step = convert(ceil(exact - 0.5), np.int32)
            store(leaves, t * size + at, convert(step, np.int16))
            store(powers, at, power_of_two(step))
            store(inverses, at, power_of_two(step * -1))
    labels, last, tops = rows[1], reached[len(leaves) - 1], repeat(np.float32(0), width)
    for row in range(len(labels)):
        leaf = np.int64(last[row]) * classes
        for c in range(0, classes, len(width)):
            ratios = load(odds, row * classes + c, width) * load(powers, leaf + c, width) * inverses[leaf + labels[row]]
            bounded = minimum(maximum(ratios, 2.0**-MOST_BITS), 2.0**MOST_BITS)
            bounded = where(ratios > 0, bounded, 0.0)
            store(odds, row * classes + c, bounded)
            tops = maximum(tops, bounded)
    top = largest_positive(tops)
    if 0 < top < LEAST_TOP_ODDS:
        odds *= np.float32(LEAST_TOP_ODDS / top)
