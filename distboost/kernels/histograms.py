"""Coarse histograms of up to twelve boosters in one pass over the rows, and the floors that they give.

A row's weights are cut down to 21 bits and packed three to a 64-bit word, so that one add of up to four words puts
the row into every booster's histogram. Booster `lane` of the pass has field `lane // words` of word `lane % words`.
Rows come in *tiles* of whole blocks, each scaled on its own to fill the 21 bits without overflow. A tile is positive
for one lane at most. Rounding is always down and a floor only adds masses, so it is never above the error it bounds.
"""

from typing import Any

import numpy as np

from distboost.kernels.bins import MOST_BINS, SIDE, STEPS, ZEROS, step_of
from distboost.kernels.compiler import inline, kernel
from distboost.kernels.lanes import BLOCK, convert, load, maximum, minimum, prefetch, reinterpret, repeat, store, where
from distboost.kernels.responses import locate, respond

FIELDS = 3
FIELD_BITS = 21
FIELD = 2**FIELD_BITS - 1
COARSE_BITS = 31
"""Histograms count in units of 2**COARSE_BITS, so that a whole booster's weight fits int32."""
TOGETHER = 4
"""Features whose histograms are filled together: their adds overlap, and they share the loads of the weights."""
STRIP = 512
"""Rows whose steps are worked out at a time."""
SWEEP = 16
"""Words that are unpacked at a time."""
PLACES = np.arange(SWEEP, dtype=np.int32)


@kernel
def pack(weights: np.ndarray, tiles: np.ndarray, packed: np.ndarray, scales: np.ndarray) -> None:
    """Pack float64 `weights` (lanes, rows) into int64 `packed` (rows, words), for `tiles` (start, stop, lane).

    int32 `scales` (tiles, FIELDS, SWEEP) gets the shift that takes each lane back to coarse units.
    """
    words = packed.shape[1]
    for t in range(len(tiles)):
        start, stop = tiles[t, 0], tiles[t, 1]
        flat = packed[start:stop].reshape(-1)
        flat[:] = 0
        for lane in range(len(weights)):
            field, word = lane // words, lane % words
            row = weights[lane, start:stop]
            mass = 0
            for i in range(len(row)):
                mass += int(np.int32(row[i] * 2.0**-COARSE_BITS))
            scale = 0
            while mass >> scale > FIELD:
                scale += 1
            for j in range(word, SWEEP, words):
                scales[t, field, j] = scale
            for i in range(len(row)):
                coarse = np.int64(np.int32(row[i] * 2.0**-COARSE_BITS))
                flat[np.uint64(i * words + word)] |= coarse >> scale << field * FIELD_BITS


@inline
def add_to(array: np.ndarray, at: int, lanes: Any, width: tuple[int, ...]) -> None:
    store(array, at, load(array, at, width) + lanes)


@inline
def _scatter(
    steps: np.ndarray,
    i: int,
    places: np.ndarray,
    packed: np.ndarray,
    row: int,
    width: tuple[int, ...],
    counts: np.ndarray,
) -> None:
    """Add the block that starts at `row`, whose steps start at row i of the strip, to all TOGETHER histograms."""
    apart = np.uint64(STRIP // 4)
    for u in range(0, BLOCK, 4):
        at = np.uint64((i + u) >> 2)
        fours = steps[at], steps[at + apart], steps[at + apart + apart], steps[at + apart + apart + apart]
        for v in range(4):
            weights = load(packed, (row + u + v) * len(width), width)
            for j in range(TOGETHER):
                b = places[np.uint64(j * STEPS + np.uint16(fours[j] >> 16 * v))]
                add_to(counts, (j * MOST_BINS + b) * len(width), weights, width)


@inline
def _unpack(
    counts: np.ndarray, zero: int, scales: np.ndarray, own: int, width: tuple[int, ...], masses: np.ndarray
) -> None:
    """Move one feature's packed `counts` of one tile, which is positive for lane `own`, into its `masses`."""
    words, fields, size = len(width), masses.shape[1], masses.shape[2] * len(width)
    for spare in range(size - (ZEROS - 1) * words, size, words):
        add_to(counts, zero * words, load(counts, spare, width), width)
        store(counts, spare, repeat(0, width))
    is_own = (load(PLACES, 0, SWEEP) & words - 1) == own % words
    for x in range(0, size, SWEEP):
        sums = load(counts, x, SWEEP)
        store(counts, x, repeat(0, SWEEP))
        for field in range(fields):
            mass = (convert(sums >> field * FIELD_BITS, np.int32) & FIELD) << load(scales, field * SWEEP, SWEEP)
            if field == own // words:
                positive, at = where(is_own, mass, 0), (fields + field) * size + x
                store(masses, at, load(masses, at, SWEEP) + positive)
                mass -= positive
            store(masses, field * size + x, load(masses, field * size + x, SWEEP) + mass)


@kernel
def fill(
    table: np.ndarray,
    features: np.ndarray,
    bins: np.ndarray,
    tiles: np.ndarray,
    packed: np.ndarray,
    scales: np.ndarray,
    width: tuple[int, ...],
    counts: np.ndarray,
    masses: np.ndarray,
) -> None:
    """Fill int32 `masses` (features, 2, fields, bins, words) with the weights of negative rows and of positive rows.

    `width` is a tuple of one item per word. int64 `counts` (TOGETHER, MOST_BINS, words), all zeros, is scratch. The
    adds are bound by the count of loads and stores, so what comes next is fetched from memory while they run.
    """
    stride = masses[0].size
    places, lines = np.empty(TOGETHER * STEPS, np.uint8), np.empty(TOGETHER * 6, np.int64)
    steps = np.empty(TOGETHER * STRIP // 4, np.int64)  # four rows to a word
    masses.reshape(-1)[:] = 0
    for t in range(len(tiles)):
        start, stop = tiles[t, 0], tiles[t, 1]
        for first in range(0, len(features), TOGETHER):
            for j in range(TOGETHER):
                k = min(first + j, len(features) - 1)
                for corner, line in enumerate(locate(table, features, k)):
                    lines[6 * j + corner] = line + STRIP
                for step in range(0, STEPS, BLOCK):
                    store(places, j * STEPS + step, load(bins, k * STEPS + step, BLOCK))
            for strip in range(start, stop, STRIP):
                rows = min(STRIP, stop - strip)
                for j in range(TOGETHER):
                    at = locate(table, features, min(first + j, len(features) - 1))
                    for i in range(0, rows, BLOCK):
                        taken = step_of(table, respond(table, at, strip + i))
                        store(steps, (j * STRIP + i) // 4, reinterpret(taken, np.int64))
                for i in range(0, rows, BLOCK):
                    for corner in range(TOGETHER * 6):
                        prefetch(table, lines[corner] + strip + i)
                    ahead = (strip + i - start) // 2  # a cache line for each block
                    for j in range(TOGETHER if ahead < stride else 0):
                        prefetch(masses, (first + j) * stride + ahead)
                    _scatter(steps, i, places, packed, strip + i, width, counts)
            for j in range(TOGETHER):
                if first + j < len(features):
                    _unpack(counts[j], bins[first + j, SIDE], scales[t], tiles[t, 2], width, masses[first + j])
                else:
                    counts[j] = 0


@kernel
def find_floors(
    masses: np.ndarray, wide: np.ndarray, width: tuple[int, ...], one_sided: bool, floors: np.ndarray
) -> None:
    """Fill int32 `floors` (features, fields * words) with a bound under every stump's error, by feature and lane.

    No threshold inside a bin can do better than to get the whole bin right.
    """
    words, fields = len(width), masses.shape[2]
    size = masses.shape[3] * words
    for k in range(len(masses)):
        for field in range(fields):
            at = (k * 2 * fields + field) * size
            negatives = lead = low = high = repeat(np.int32(0), width)  # lead: positive less negative mass so far
            for b in range(masses.shape[3]):
                negative = load(masses, at + b * words, width)
                positive = load(masses, at + fields * size + b * words, width)
                low, high = minimum(low, lead - (negative & wide[k, b])), maximum(high, lead + (positive & wide[k, b]))
                lead += positive - negative
                negatives += negative
            floor = negatives + low
            store(floors, (k * fields + field) * words, floor if one_sided else minimum(floor, negatives + lead - high))
