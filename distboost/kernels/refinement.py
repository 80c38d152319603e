"""The exact search, of only those bins of those features whose floor leaves them a chance."""

import numpy as np

from distboost.kernels.bins import step_of, steps_between
from distboost.kernels.compiler import inline, kernel
from distboost.kernels.histograms import COARSE_BITS
from distboost.kernels.lanes import BLOCK, bits, load, lowest_bit, repeat, store, total, where
from distboost.kernels.responses import locate, respond
from distboost.kernels.weights import quantise
from distboost.vocabulary.fixed_point import GRAIN

DIGIT_BITS = 8
DIGITS = 2**DIGIT_BITS


@inline
def _open_bins(
    masses: np.ndarray, k: int, lane: int, wide: np.ndarray, weight: int, bar: int, one_sided: bool
) -> tuple[int, int]:
    """The first and last bin in which a stump of feature k may be this feature's best, with an error up to `bar`."""
    count, words = masses.shape[3:]
    field, word = lane // words, lane % words
    negatives = positives = low = high = 0
    for b in range(count):
        negatives += masses[k, 0, field, b, word]
        positives += masses[k, 1, field, b, word]
        low, high = min(low, positives - negatives), max(high, positives - negatives)
    # The error at the best edge between bins is reached for sure, even if all that rounding lost is wrong too.
    edge = negatives + low if one_sided else min(negatives + low, positives - high)
    bar = min(bar, weight + GRAIN + ((edge - negatives - positives) << COARSE_BITS)) >> COARSE_BITS
    first, last, lead = count, -1, 0
    for b in range(count):
        negative, positive = masses[k, 0, field, b, word], masses[k, 1, field, b, word]
        plain, flipped = negatives + lead - (negative & wide[k, b]), positives - lead - (positive & wide[k, b])
        if plain <= bar or (flipped <= bar and not one_sided):
            first, last = min(first, b), b
        lead += positive - negative
    return first, last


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
    waiting = np.empty(len(features), np.int64)
    for k in range(len(features)):
        waiting[k] = np.int64(floors[k, lane]) << COARSE_BITS
    responses, places = np.empty(table.shape[1], table.dtype), np.empty(DIGITS + 1, np.int64)
    inside = np.zeros(table.shape[1] // BLOCK + 1, np.uint32)
    left, read = len(features), 0
    order = np.empty(left, np.int64)
    for k in range(left):
        order[k] = k
    while True:
        reach = -(-best[0] // GRAIN) * GRAIN
        kept = lowest = 0
        for j in range(left):
            if waiting[order[j]] <= reach:
                order[kept] = order[j]
                if waiting[order[kept]] < waiting[order[lowest]]:
                    lowest = kept
                kept += 1
        if not kept:
            return read
        k, left = order[lowest], kept - 1
        order[lowest] = order[left]

        bar = reach if numbers[k] < best[1] else reach - GRAIN
        first, last = _open_bins(masses, k, lane, wide, positives + negatives, bar, one_sided)
        if last < first:
            continue
        read += 1
        first, last = steps_between(bins, k, first, last)
        at, under = locate(table, features, k), repeat(0, BLOCK)
        for i in range(0, table.shape[1], BLOCK):  # no branch here, so that the table streams in
            r = respond(table, at, i)
            step = step_of(table, r)
            weight = where(step < first, quantise(load(weights, i, BLOCK)), 0)
            under += where(load(labels, i, BLOCK) == label, weight, weight * -1)
            inside[np.uint64(i // BLOCK)] = bits((step >= first) & (step <= last))
            store(responses, i, r)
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
        ordered = keys[_sort(keys, count, max(most - least, 0), places)]

        lead, previous = total(under), -1  # positive weight less negative weight, of the rows below the cut
        for j in range(count):
            value, row = ordered[j] >> 32, np.uint64(ordered[j] & 0xFFFFFFFF)
            error, flipped = negatives + lead, 0
            if not one_sided and positives - lead < error:
                error, flipped = positives - lead, 1
            if error <= bar and value != previous:
                best[0], best[1], best[2], best[3] = error, numbers[k], value + least, flipped
                bar = (-(-error // GRAIN) - 1) * GRAIN
            previous = value
            mass = np.int64(np.ceil(weights[row]))
            lead += mass if labels[row] == label else -mass
