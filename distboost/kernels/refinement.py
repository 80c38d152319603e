"""The exact search, of only those bins of those features whose floor leaves them a chance."""

import numpy as np

from distboost.kernels.bins import step_of, steps_between
from distboost.kernels.compiler import inline, kernel
from distboost.kernels.histograms import COARSE_BITS
from distboost.kernels.lanes import BLOCK, bits, load, lowest_bit, prefetch, repeat, store, total, where
from distboost.kernels.responses import locate, respond
from distboost.kernels.weights import quantise
from distboost.vocabulary.fixed_point import GRAIN

AHEAD = 1024
"""Rows by which prefetching runs ahead."""
DIGIT_BITS = 8
DIGITS = 2**DIGIT_BITS


@inline
def _open_bins(masses: np.ndarray, lane: int, wide: np.ndarray, flipped: int, weight: int, bar: int) -> tuple[int, int]:
    """The first and last bin that may hold a feature's best stump of one polarity, with an error up to `bar`."""
    count, words = masses.shape[2:]
    wrong_above, wrong_below = masses[flipped, lane // words], masses[1 - flipped, lane // words]
    word, above, below, low = lane % words, 0, 0, 0
    for b in range(count):
        above, below = above + wrong_above[b, word], below + wrong_below[b, word]
        low = min(low, below - above)
    # The error at the best edge between bins is reached for sure, even if all that rounding lost is wrong too.
    bar = min(bar, weight + GRAIN + ((low - below) << COARSE_BITS)) >> COARSE_BITS
    first, last, error = count, -1, above
    for b in range(count):
        if error - (wrong_above[b, word] & wide[b]) <= bar:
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
def _take_lowest(floors: np.ndarray, lane: int, waiting: np.ndarray, left: int, reach: int) -> tuple[int, int]:
    """Drop from `waiting[:left]` the features out of reach, then take the lowest. Returns it, or -1, and those left."""
    kept = lowest = 0
    for j in range(left):
        if floors[waiting[j], lane] <= reach >> COARSE_BITS:
            waiting[kept] = waiting[j]
            if floors[waiting[kept], lane] < floors[waiting[lowest], lane]:
                lowest = kept
            kept += 1
    if not kept:
        return -1, 0
    k, waiting[lowest] = waiting[lowest], waiting[kept - 1]
    return k, kept - 1


@inline
def _sort(keys: np.ndarray, count: int, span: int, places: np.ndarray) -> int:
    """Radix-sort `keys[0, :count]` by their upper halves, which are at most `span`. Returns the row they end in."""
    source, shift = 0, 32
    while span >> (shift - 32):
        places[:] = 0
        for i in range(count):
            places[np.uint64((keys[source, i] >> shift & DIGITS - 1) + 1)] += 1
        for digit in range(DIGITS):
            places[digit + 1] += places[digit]
        for i in range(count):
            key = keys[source, i]
            place = np.uint64(key >> shift & DIGITS - 1)
            keys[1 - source, np.uint64(places[place])] = key
            places[place] += 1
        source, shift = 1 - source, shift + DIGIT_BITS
    return source


@kernel
def refine(
    table: np.ndarray,
    labels: np.ndarray,
    features: np.ndarray,
    numbers: np.ndarray,
    bins: np.ndarray,
    wide: np.ndarray,
    masses: np.ndarray,
    floors: np.ndarray,
    lane: int,
    label: int,
    weights: np.ndarray,
    positives: int,
    negatives: int,
    one_sided: bool,
    best: np.ndarray,
    keys: np.ndarray,
) -> int:
    """Improve int64 `best` (error, feature number, cut, flipped) with the best stump among `features`.

    A stump votes +1 where `(response >= cut) != flipped`. Ties in grade go to the lowest of `numbers`, then to the
    lowest cut. Features are tried from the lowest floor up, until a floor is out of reach. int64 `keys` (2, rows)
    is scratch. Returns how many features were read.
    """
    responses, places = np.empty(table.shape[1], table.dtype), np.empty(DIGITS + 1, np.int64)
    inside, waiting = np.zeros(table.shape[1] // BLOCK + 1, np.uint32), np.arange(len(features))
    left, read, reach = len(features), 0, -(-best[0] // GRAIN) * GRAIN  # the largest error of the best grade so far
    while True:
        k, left = _take_lowest(floors, lane, waiting, left, reach)
        if k < 0:
            return read
        for flipped in range(1 if one_sided else 2):
            bar = reach if numbers[k] <= best[1] else reach - GRAIN
            first, last = _open_bins(masses[k], lane, wide[k], flipped, positives + negatives, bar)
            if last < first:
                continue
            read += 1
            first, last = steps_between(bins, k, first, last)
            at, under = locate(table, features, k), repeat(0, BLOCK)
            for i in range(0, table.shape[1], BLOCK):  # no branch here, so that the table streams in
                for corner in at:
                    prefetch(table, corner + i + AHEAD)
                r = respond(table, at, i)
                step = step_of(table, r)
                weight = where(step < first, quantise(load(weights, i, BLOCK)), 0)
                under += where(load(labels, i, BLOCK) == label, weight, weight * -1)
                inside[np.uint64(i // BLOCK)] = bits((step >= first) & (step <= last))
                store(responses, i, r)
            count, least, most = _collect(responses, inside, keys)
            ordered = keys[_sort(keys, count, max(most - least, 0), places)]

            lead, previous = total(under), least - 1  # positive less negative weight, of the rows below the cut
            for j in range(count):
                cut, row = (ordered[j] >> 32) + least, np.uint64(ordered[j] & 0xFFFFFFFF)
                error = positives - lead if flipped else negatives + lead
                if error <= reach and cut != previous:
                    wins_tie = numbers[k] < best[1] or (numbers[k] == best[1] and cut < best[2])
                    if wins_tie or error <= reach - GRAIN:
                        best[0], best[1], best[2], best[3] = error, numbers[k], cut, flipped
                        reach = -(-error // GRAIN) * GRAIN
                previous, mass = cut, np.int64(np.ceil(weights[row]))
                lead += mass if labels[row] == label else -mass
