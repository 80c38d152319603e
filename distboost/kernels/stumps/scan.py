"""The exact search of a table's columns, which are sorted once: a running sum of signed integer weights.

A column's *sorted indices* come in two halves, which both run towards rank 0: up through the negative ranks, and down
through the positive ones. Rank 0 is the common value of a sparse column, and neither half visits it. An index is
uint32: twice the row, plus 1 where the next row has another value, so that a threshold may follow.
"""

from typing import Any

import numpy as np

from distboost.kernels.compiler import inline, kernel
from distboost.kernels.stumps.histograms import COARSE_BITS
from distboost.types.fixed_point import ERROR_STEP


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


@kernel
def scan(rows: Any, sorted_indices: Any, columns: np.ndarray, state: Any) -> tuple[int, int, int, int]:
    """Find the best stump as (error, index into `columns`, cut, flipped), with index -1 if a constant vote wins.

    A stump votes +1 where `(rank >= cut) != flipped`. Ties in the quantised error go to the first column, then to the
    lowest cut.
    """
    (matrix, labels), (indices, starts), (label, weights, positives, negatives) = rows, sorted_indices, state
    signed, coarse = np.empty(len(weights), np.int64), np.empty(len(weights), np.int32)
    for i in range(len(weights)):
        signed[i] = np.int64(np.ceil(weights[i])) * (1 if labels[i] == label else -1)
        coarse[i] = signed[i] >> COARSE_BITS
    best, winner = -(-min(positives, negatives) // ERROR_STEP), -1
    # Coarse weights take half the cache, and their sums are off by less than a unit for each row.
    rough = np.empty(2 * len(columns), np.int64)
    for k in range(len(rough)):
        half = 2 * columns[k // 2] + k % 2
        low, high = _extremes(coarse, indices[starts[half] : starts[half + 1]])
        rough[k] = min(negatives + (low << COARSE_BITS), positives - (high << COARSE_BITS))
    upper_bound = 2**62
    for estimate in rough:
        upper_bound = min(upper_bound, int(estimate) + (2 * len(weights) << COARSE_BITS) + ERROR_STEP)
    for k in range(len(columns)):
        for side in range(2):
            if rough[2 * k + side] > upper_bound:
                continue
            half = 2 * columns[k] + side
            low, high = _extremes(signed, indices[starts[half] : starts[half + 1]])
            cost = -(-min(negatives + low, positives - high) // ERROR_STEP)
            if cost < best:
                best, winner = cost, k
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
