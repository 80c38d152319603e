"""The exact search, of only those bins of those features whose lower bound leaves them a chance."""

from typing import Any

import numpy as np

from distboost.kernels.compiler import inline, kernel
from distboost.kernels.features.responses import locate, respond
from distboost.kernels.stumps.bins import level_of, levels_between
from distboost.kernels.stumps.histograms import COARSE_BITS
from distboost.kernels.stumps.weights import quantise
from distboost.kernels.vectors import BLOCK, bits, load, lowest_bit, prefetch, repeat, store, total, where
from distboost.types.fixed_point import ERROR_STEP

AHEAD = 1024
"""Rows by which prefetching runs ahead."""
DIGIT_BITS = 8
DIGITS = 2**DIGIT_BITS


@inline
def _open_bins(
    histograms: np.ndarray, booster: int, wide: np.ndarray, flipped: int, weight: int, upper_bound: int
) -> tuple[int, int]:
    """Find the first and last bin that may hold a stump of one polarity with an error up to `upper_bound`."""
    count, words = histograms.shape[2:]
    wrong_above, wrong_below = histograms[flipped, booster // words], histograms[1 - flipped, booster // words]
    word, above, below, low = booster % words, 0, 0, 0
    for b in range(count):
        above, below = above + wrong_above[b, word], below + wrong_below[b, word]
        low = min(low, below - above)
    # The error at the best edge between bins is reached for sure, even if all that rounding lost is wrong too.
    upper_bound = min(upper_bound, weight + ERROR_STEP + ((low - below) << COARSE_BITS)) >> COARSE_BITS
    first, last, error = count, -1, above
    for b in range(count):
        if error - (wrong_above[b, word] & wide[b, word]) <= upper_bound:
            first, last = min(first, b), b
        error += wrong_below[b, word] - wrong_above[b, word]
    return first, last


@inline
def _collect(responses: np.ndarray, inside: np.ndarray, keys: np.ndarray) -> tuple[int, int, int]:
    """Fill `keys[0]` with (response - least) << 32 | row, for rows whose bit is set. Returns count, least and most."""
    count, least, most = 0, 2**31, -(2**31)
    for pair in range(len(inside) // 2):
        marks = np.int64(inside[2 * pair]) | np.int64(inside[2 * pair + 1]) << BLOCK
        while marks:
            row = 2 * BLOCK * pair + lowest_bit(marks)
            value = int(np.int64(responses[np.uint64(row)]))
            keys[0, np.uint64(count)] = (value << 32) + row
            least, most, count = min(least, value), max(most, value), count + 1
            marks &= marks - 1
    for j in range(count):
        keys[0, j] -= least << 32
    return count, least, most


@inline
def _take_lowest(
    lower_bounds: np.ndarray, booster: int, waiting: np.ndarray, left: int, tie_limit: int
) -> tuple[int, int]:
    """Drop from `waiting[:left]` the features that cannot tie, and take the lowest. Returns it, or -1, and the rest."""
    kept = lowest = 0
    for j in range(left):
        if lower_bounds[waiting[j], booster] <= tie_limit >> COARSE_BITS:
            waiting[kept] = waiting[j]
            if lower_bounds[waiting[kept], booster] < lower_bounds[waiting[lowest], booster]:
                lowest = kept
            kept += 1
    if not kept:
        return -1, 0
    k, waiting[lowest] = waiting[lowest], waiting[kept - 1]
    return k, kept - 1


@inline
def _sort(keys: np.ndarray, count: int, span: int, counts: np.ndarray) -> int:
    """Radix-sort `keys[0, :count]` by their upper halves, which are at most `span`. Returns the row they end in."""
    source, shift = 0, 32
    while span >> (shift - 32):
        counts[:] = 0
        for i in range(count):
            counts[np.uint64((keys[source, i] >> shift & DIGITS - 1) + 1)] += 1
        for digit in range(DIGITS):
            counts[digit + 1] += counts[digit]
        for i in range(count):
            key = keys[source, i]
            bucket = np.uint64(key >> shift & DIGITS - 1)
            keys[1 - source, np.uint64(counts[bucket])] = key
            counts[bucket] += 1
        source, shift = 1 - source, shift + DIGIT_BITS
    return source


@kernel
def refine(
    rows: Any, bounded: Any, booster: int, state: Any, one_sided: bool, best_splits: np.ndarray, keys: np.ndarray
) -> None:
    """Improve a booster's record in `best_splits` with the best stump on some features.

    `bounded` holds the features, and what `plan_bins`, `fill` and `find_lower_bounds` made of them. `state` is the
    booster's.

    A stump votes +1 where `(response >= cut) != flipped`. Ties in the quantised error go to the lowest of `numbers`,
    then to the lowest cut. Features are tried from the lowest bound up, until a bound is above the best error. int64
    `keys` (2, rows) is scratch.
    """
    (matrix, labels), (label, weights, positives, negatives) = rows, state
    nodes, numbers, bins, wide, histograms, lower_bounds = bounded
    responses, counts = np.empty(matrix.shape[1], matrix.dtype), np.empty(DIGITS + 1, np.int64)
    inside, waiting = np.zeros(matrix.shape[1] // BLOCK + 1, np.uint32), np.arange(len(nodes))
    best, left = best_splits[booster], len(nodes)
    tie_limit = best.cost * ERROR_STEP  # the largest error that ties with the best so far
    while True:
        k, left = _take_lowest(lower_bounds, booster, waiting, left, tie_limit)
        if k < 0:
            return
        for flipped in range(1 if one_sided else 2):
            upper_bound = tie_limit if numbers[k] <= best.number else tie_limit - ERROR_STEP
            first, last = _open_bins(histograms[k], booster, wide[k], flipped, positives + negatives, upper_bound)
            if last < first:
                continue
            first, last = levels_between(bins, k, first, last)
            at, under = locate(matrix, nodes[k].corners), repeat(0, BLOCK)
            for i in range(0, matrix.shape[1], BLOCK):  # no branch here, so that the matrix streams in
                for corner in at:
                    prefetch(matrix, corner + i + AHEAD)
                r = respond(matrix, at, i)
                level = level_of(matrix, r - nodes[k].cut)
                weight = where(level < first, quantise(load(weights, i, BLOCK)), 0)
                under += where(load(labels, i, BLOCK) == label, weight, weight * -1)
                inside[np.uint64(i // BLOCK)] = bits((level >= first) & (level <= last))
                store(responses, i, r)
            count, least, most = _collect(responses, inside, keys)
            ordered = keys[_sort(keys, count, max(most - least, 0), counts)]

            balance, previous = total(under), least - 1  # positive less negative weight, of the rows below the cut
            for j in range(count):
                cut, row = (ordered[j] >> 32) + least, np.uint64(ordered[j] & 0xFFFFFFFF)
                error = positives - balance if flipped else negatives + balance
                if error <= tie_limit and cut != previous:
                    wins_tie = numbers[k] < best.number or (numbers[k] == best.number and cut < best.cut)
                    if wins_tie or error <= tie_limit - ERROR_STEP:
                        best.error, best.number, best.cut, best.flipped = error, numbers[k], cut, flipped
                        best.cost = -(-error // ERROR_STEP)
                        tie_limit = best.cost * ERROR_STEP
                previous, row_weight = cut, np.int64(np.ceil(weights[row]))
                balance += row_weight if labels[row] == label else -row_weight
