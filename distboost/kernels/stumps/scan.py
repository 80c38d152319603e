"""The exact search of a table's columns, which are sorted once: a running sum of signed integer weights.

A column's *sorted indices* come in two halves, which both run towards rank 0: up through the negative ranks, and down
through the positive ones. Rank 0 is the common value of a sparse column, and neither half visits it. An index is
uint32: twice the row, plus 1 where the next row has another value, so that a threshold may follow.
"""

from typing import Any

import numpy as np

from distboost.kernels.compiler import inline, kernel
from distboost.kernels.stumps.histograms import COARSE_BITS
from distboost.kernels.vectors import bits, load
from distboost.types.fixed_point import ERROR_STEP

RUN = 16
"""Rows whose weights are summed without a look at the thresholds between them, for a lower bound."""


@kernel
def sort_indices(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Sort the ranks (columns, rows). Returns the sorted indices, and (2 * columns + 1,) where each half starts."""
    columns, n = matrix.shape
    indices, starts = np.empty(np.count_nonzero(matrix), np.uint32), np.zeros(2 * columns + 1, np.int64)
    positions, rows = np.empty(n + 1, np.int64), np.empty(n + 1, np.uint32)
    for column in range(columns):
        ranks, count, low, high = matrix[column], 0, 0, 0
        for i in range(n):
            rows[count] = i
            count += ranks[i] != 0
        for row in rows[:count]:
            low, high = min(low, ranks[row]), max(high, ranks[row])
        positions[: high - low + 1] = 0  # a counting sort, with the positive ranks in reverse
        for row in rows[:count]:
            positions[(ranks[row] if ranks[row] < 0 else high - ranks[row]) - low + 1] += 1
        positions[0] = starts[2 * column]
        for key in range(high - low):
            positions[key + 1] += positions[key]
        starts[2 * column + 1], starts[2 * column + 2] = positions[-low], positions[high - low]
        for row in rows[:count]:
            key = (ranks[row] if ranks[row] < 0 else high - ranks[row]) - low
            indices[positions[key]] = 2 * row
            positions[key] += 1
        for key in range(high - low):
            indices[positions[key] - 1] |= 1
    return indices, starts


@inline
def _extremes(signed: np.ndarray, half: np.ndarray) -> tuple[int, int]:
    """Find the least and the most, at a threshold, of the positive less the negative weight of the rows passed."""
    balance = low = high = 0
    for index in half:
        balance += signed[np.uint64(index >> 1)]
        at_threshold = balance & -np.int64(index & 1)  # elsewhere 0, which is a constant vote
        low, high = min(low, at_threshold), max(high, at_threshold)
    return low, high


@inline
def _outer_extremes(packed: np.ndarray, half: np.ndarray) -> tuple[int, int]:
    """Bound `_extremes` from outside, as if each RUN of rows that has a threshold came in the most helpful order.

    `packed` has a positive row's weight in the high 32 bits, and a negative row's in the low.
    """
    passed = low = high = 0
    for first in range(0, len(half), RUN):
        before, has_threshold = passed, True
        if first + RUN <= len(half):
            has_threshold = bits(load(half, first, RUN) & 1 != 0) != 0
            for i in range(RUN):
                passed += packed[np.uint64(half[np.uint64(first + i)]) >> np.uint64(1)]
        else:
            for index in half[first:]:
                passed += packed[np.uint64(index >> 1)]
        if has_threshold:
            low = min(low, (before >> 32) - (passed & 0xFFFFFFFF))
            high = max(high, (passed >> 32) - (before & 0xFFFFFFFF))
    return low, high


@kernel
def scan(rows: Any, sorted_indices: Any, columns: np.ndarray, state: Any) -> tuple[int, int, int, int]:
    """Find the best stump as (error, index into `columns`, cut, flipped), with index -1 if a constant vote wins.

    A stump votes +1 where `(rank >= cut) != flipped`. Ties in the quantised error go to the first column, then to the
    lowest cut.
    """
    (matrix, labels), (indices, starts), (label, weights, positives, negatives) = rows, sorted_indices, state
    signed, packed = np.empty(len(weights), np.int64), np.empty(len(weights), np.int64)
    for i in range(len(weights)):
        weight, is_positive = np.int64(np.ceil(weights[i])), labels[i] == label
        signed[i] = weight if is_positive else -weight
        packed[i] = weight >> COARSE_BITS << 32 * is_positive
    rounding = len(weights) << COARSE_BITS  # coarse sums are off by less than a unit for each row
    bounds, likeliest = np.empty(2 * len(columns), np.int64), 0
    for k in range(len(bounds)):
        half = 2 * columns[k // 2] + k % 2
        low, high = _outer_extremes(packed, indices[starts[half] : starts[half + 1]])
        bounds[k] = min(negatives + (low << COARSE_BITS), positives - (high << COARSE_BITS)) - rounding
        if bounds[k] < bounds[likeliest]:
            likeliest = k
    best, winner = -(-min(positives, negatives) // ERROR_STEP), -1
    for turn in range(len(bounds)):  # the likeliest goes first, as its error rules out most others
        k = (likeliest + turn) % len(bounds)
        if bounds[k] <= best * ERROR_STEP:
            half = 2 * columns[k // 2] + k % 2
            low, high = _extremes(signed, indices[starts[half] : starts[half + 1]])
            cost = -(-min(negatives + low, positives - high) // ERROR_STEP)
            if cost < best or (cost == best and k // 2 < winner):
                best, winner = cost, k // 2
    error = cut = flipped = 0
    for side in range(2 if winner >= 0 else 0):
        half, balance, found = 2 * columns[winner] + side, 0, False
        for index in indices[starts[half] : starts[half + 1]]:
            balance += signed[np.uint64(index >> 1)]
            if index & 1 and min(negatives + balance, positives - balance) <= best * ERROR_STEP and (side or not found):
                error, found = min(negatives + balance, positives - balance), True
                cut = matrix[columns[winner], index >> 1] + 1 - side
                flipped = int(positives - balance < negatives + balance) ^ side
        if found:
            break
    return error, winner, cut, flipped


@kernel
def balance_categories(codes: np.ndarray, labels: np.ndarray, label: int, weights: np.ndarray, count: int) -> Any:
    """Sum the positive less the negative weight of each category. The best set is of those whose sum is above 0."""
    balances = np.zeros(count, np.int64)
    for i in range(len(weights)):
        balances[np.uint64(codes[i])] += np.int64(np.ceil(weights[i])) * (1 if labels[i] == label else -1)
    return balances
