"""The exact search, of only those bins of those features whose floor leaves them a chance."""

import numpy as np

from distboost.kernels.compiler import inline, kernel
from distboost.kernels.histograms import COARSE_BITS
from distboost.kernels.lanes import BLOCK, bits, convert, load, lowest_bit, repeat, store, total, where
from distboost.kernels.responses import ZERO_BINS, bin_of, locate, respond, single_valued
from distboost.kernels.weights import quantise
from distboost.vocabulary.fixed_point import GRAIN

DIGIT_BITS = 8
DIGITS = 2**DIGIT_BITS


@inline
def _open_bins(
    masses: np.ndarray, k: int, lane: int, fine: int, weight: int, bar: int, one_sided: bool
) -> tuple[int, int]:
    """The first and last bin in which a stump of feature k may be this feature's best, with an error up to `bar`."""
    count, words = masses.shape[3:]
    field, word, side = lane // words, lane % words, (count - ZERO_BINS) // 2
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
        inside = 0 if single_valued(b, fine, side) else 1
        if negatives + lead - inside * negative <= bar or (
            not one_sided and positives - lead - inside * positive <= bar
        ):
            first, last = min(first, b), b
        lead += positive - negative
    if side <= first < side + ZERO_BINS:
        first = side
    if side <= last < side + ZERO_BINS:
        last = side + ZERO_BINS - 1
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
    shifts: np.ndarray,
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
    side = (masses.shape[3] - ZERO_BINS) // 2
    waiting = np.empty(len(features), np.int64)
    for k in range(len(features)):
        waiting[k] = np.int64(floors[k, lane]) << COARSE_BITS
    block, places = np.empty(BLOCK, np.int32), np.empty(DIGITS + 1, np.int64)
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
        fine, coarse = shifts[k, 0], shifts[k, 1]
        first, last = _open_bins(masses, k, lane, fine, positives + negatives, bar, one_sided)
        if last < first:
            continue
        read += 1
        at, under, count = locate(table, features, k), repeat(0, BLOCK), 0
        least, most = 2**31, -(2**31)
        for i in range(0, table.shape[1], BLOCK):
            r = respond(table, at, i)
            b = bin_of(r, fine, coarse, side)
            weight = where(b < first, quantise(load(weights, i, BLOCK)), 0)
            under += where(load(labels, i, BLOCK) == label, weight, weight * -1)
            inside = bits((b >= first) & (b <= last))
            store(block, 0, convert(r, np.int32))
            while inside:
                j = lowest_bit(inside)
                keys[0, count] = (np.int64(block[j]) << 32) + i + j
                least, most, count = min(least, block[j]), max(most, block[j]), count + 1
                inside &= inside - 1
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
