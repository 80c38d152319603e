"""The exact search of a table's columns, which are sorted once: a running sum of signed integer weights.

A column has two *walks* over its rows, both towards rank 0: up through the negative ranks, and down through the
positive ones. Rank 0 is the common value of a sparse column, and no walk visits it. A step is uint32: twice the row,
plus 1 where the next row has another value, so that a threshold may follow.
"""

import numpy as np

from distboost.kernels.compiler import inline, kernel
from distboost.kernels.histograms import COARSE_BITS
from distboost.vocabulary.fixed_point import GRAIN


@kernel
def plan_walks(table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From ranks (columns, rows): all steps, and int64 (2 * columns + 1,) where each walk starts among them."""
    columns, n = table.shape
    steps, starts = np.empty(np.count_nonzero(table), np.uint32), np.zeros(2 * columns + 1, np.int64)
    places, rows = np.empty(n + 1, np.int64), np.empty(n + 1, np.uint32)
    for column in range(columns):
        ranks, count, low, high = table[column], 0, 0, 0
        for i in range(n):
            rows[count] = i
            count += ranks[i] != 0
        for row in rows[:count]:
            low, high = min(low, ranks[row]), max(high, ranks[row])
        places[: high - low + 1] = 0  # a counting sort, with the positive ranks in reverse
        for row in rows[:count]:
            places[(ranks[row] if ranks[row] < 0 else high - ranks[row]) - low + 1] += 1
        places[0] = starts[2 * column]
        for key in range(high - low):
            places[key + 1] += places[key]
        starts[2 * column + 1], starts[2 * column + 2] = places[-low], places[high - low]
        for row in rows[:count]:
            key = (ranks[row] if ranks[row] < 0 else high - ranks[row]) - low
            steps[places[key]] = 2 * row
            places[key] += 1
        for key in range(high - low):
            steps[places[key] - 1] |= 1
    return steps, starts


@inline
def _extremes(signed: np.ndarray, walk: np.ndarray) -> tuple[int, int]:
    """The least and the most, at a threshold, of the positive weight less the negative weight of the rows passed."""
    lead = low = high = 0
    for step in walk:
        lead += signed[np.uint64(step >> 1)]
        at_threshold = lead & -np.int64(step & 1)  # elsewhere 0, which is a constant vote
        low, high = min(low, at_threshold), max(high, at_threshold)
    return low, high


@kernel
def scan(
    table: np.ndarray,
    labels: np.ndarray,
    steps: np.ndarray,
    starts: np.ndarray,
    columns: np.ndarray,
    label: int,
    weights: np.ndarray,
    positives: int,
    negatives: int,
) -> tuple[int, int, int, int]:
    """(error, place in `columns`, cut, flipped) of the best stump; the place is -1 if none beats a constant vote.

    A stump votes +1 where `(rank >= cut) != flipped`. Ties in grade go to the first column, then to the lowest cut.
    """
    signed, coarse = np.empty(len(weights), np.int64), np.empty(len(weights), np.int32)
    for i in range(len(weights)):
        signed[i] = np.int64(np.ceil(weights[i])) * (1 if labels[i] == label else -1)
        coarse[i] = signed[i] >> COARSE_BITS
    best, winner = -(-min(positives, negatives) // GRAIN), -1
    # Coarse weights take half the cache, and their sums are off by less than a unit for each row.
    rough = np.empty(2 * len(columns), np.int64)
    for k in range(len(rough)):
        walk = 2 * columns[k // 2] + k % 2
        low, high = _extremes(coarse, steps[starts[walk] : starts[walk + 1]])
        rough[k] = min(negatives + (low << COARSE_BITS), positives - (high << COARSE_BITS))
    reach = 2**62
    for estimate in rough:
        reach = min(reach, int(estimate) + (2 * len(weights) << COARSE_BITS) + GRAIN)
    for k in range(len(columns)):
        for side in range(2):
            if rough[2 * k + side] > reach:
                continue
            walk = 2 * columns[k] + side
            low, high = _extremes(signed, steps[starts[walk] : starts[walk + 1]])
            grade = -(-min(negatives + low, positives - high) // GRAIN)
            if grade < best:
                best, winner = grade, k
    error = cut = flipped = 0
    for side in range(2 if winner >= 0 else 0):
        walk, lead, found = 2 * columns[winner] + side, 0, False
        for step in steps[starts[walk] : starts[walk + 1]]:
            lead += signed[np.uint64(step >> 1)]
            if step & 1 and min(negatives + lead, positives - lead) <= best * GRAIN and (side or not found):
                error, found = min(negatives + lead, positives - lead), True
                cut = table[columns[winner], step >> 1] + 1 - side
                flipped = int(positives - lead < negatives + lead) ^ side
        if found:
            break
    return error, winner, cut, flipped
