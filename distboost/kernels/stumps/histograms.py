"""Coarse histograms of up to twelve boosters in one pass over the rows, and the lower bounds that they give.

A row's weights are cut down to 21 bits and packed three to a 64-bit word, so that one add of up to four words puts
the row into every booster's histogram. Booster b of the pass has field `b // words` of word `b % words`.
Rows come in *tiles* of whole blocks, each scaled on its own to fill the 21 bits without overflow. A tile is positive
for one booster at most. Rounding is always down and a bound only adds weights, so it is never above the true error.
"""

from typing import Any

import numpy as np

from distboost.kernels.compiler import inline, kernel
from distboost.kernels.features.responses import locate, respond
from distboost.kernels.stumps.bins import LEVELS, MOST_BINS, SIDE, ZEROS, level_of
from distboost.kernels.vectors import (
    BLOCK,
    convert,
    load,
    maximum,
    minimum,
    prefetch,
    reinterpret,
    repeat,
    store,
    where,
)

FIELDS = 3
FIELD_BITS = 21
FIELD = 2**FIELD_BITS - 1
COARSE_BITS = 31
"""Histograms count in units of 2**COARSE_BITS, so that a whole booster's weight fits int32."""
TOGETHER = 4
"""Features whose histograms are filled together: their adds overlap, and they share the loads of the weights."""
STRIP = 512
"""Rows whose levels are worked out at a time."""
SWEEP = 16
"""Words that are unpacked at a time."""
INDICES = np.arange(SWEEP, dtype=np.int32)


@kernel
def pack(weights: np.ndarray, tiles: np.ndarray, packed: np.ndarray, scales: np.ndarray) -> None:
    """Pack float64 `weights` (boosters, rows) into int64 `packed` (rows, words), for `tiles` (start, stop, booster).

    int32 `scales` (tiles, FIELDS, SWEEP) gets the shift that takes each booster back to coarse units.
    """
    words = packed.shape[1]
    for t in range(len(tiles)):
        start, stop = tiles[t, 0], tiles[t, 1]
        flat = packed[start:stop].reshape(-1)
        flat[:] = 0
        for booster in range(len(weights)):
            field, word = booster // words, booster % words
            row = weights[booster, start:stop]
            weight = 0
            for i in range(len(row)):
                weight += int(np.int32(row[i] * 2.0**-COARSE_BITS))
            scale = 0
            while weight >> scale > FIELD:
                scale += 1
            for j in range(word, SWEEP, words):
                scales[t, field, j] = scale
            for i in range(len(row)):
                coarse = np.int64(np.int32(row[i] * 2.0**-COARSE_BITS))
                flat[np.uint64(i * words + word)] |= coarse >> scale << field * FIELD_BITS


@inline
def _add_to(array: np.ndarray, at: int, weights: Any, width: tuple[int, ...]) -> None:
    store(array, at, load(array, at, width) + weights)


@inline
def _scatter(
    levels: np.ndarray, i: int, level_bins: np.ndarray, packed: np.ndarray, row: int, width: Any, counts: np.ndarray
) -> None:
    """Add the block that starts at `row`, whose levels start at row i of the strip, to all TOGETHER histograms."""
    apart = np.uint64(STRIP // 4)
    for u in range(0, BLOCK, 4):
        at = np.uint64((i + u) >> 2)
        fours = levels[at], levels[at + apart], levels[at + apart + apart], levels[at + apart + apart + apart]
        for v in range(4):
            weights = load(packed, (row + u + v) * len(width), width)
            for j in range(TOGETHER):
                b = level_bins[np.uint64(j * LEVELS + np.uint16(fours[j] >> 16 * v))]
                _add_to(counts, (j * MOST_BINS + b) * len(width), weights, width)


@inline
def _unpack(
    counts: np.ndarray, zero: int, scales: np.ndarray, own: int, width: tuple[int, ...], histograms: np.ndarray
) -> None:
    """Move one feature's packed `counts` of one tile, which is positive for booster `own`, into its `histograms`."""
    words, fields, size = len(width), histograms.shape[1], histograms.shape[2] * len(width)
    for spare in range(size - (ZEROS - 1) * words, size, words):
        _add_to(counts, zero * words, load(counts, spare, width), width)
        store(counts, spare, repeat(0, width))
    is_own = (load(INDICES, 0, SWEEP) & words - 1) == own % words
    for x in range(0, size, SWEEP):
        sums = load(counts, x, SWEEP)
        store(counts, x, repeat(0, SWEEP))
        for field in range(fields):
            weight = (convert(sums >> field * FIELD_BITS, np.int32) & FIELD) << load(scales, field * SWEEP, SWEEP)
            if field == own // words:
                positive, at = where(is_own, weight, 0), (fields + field) * size + x
                store(histograms, at, load(histograms, at, SWEEP) + positive)
                weight -= positive
            store(histograms, field * size + x, load(histograms, field * size + x, SWEEP) + weight)


@kernel
def fill(
    matrix: np.ndarray, nodes: np.ndarray, bins: np.ndarray, weights: Any, counts: np.ndarray, histograms: np.ndarray
) -> None:
    """Fill int32 `histograms` (features, 2, fields, bins, words) with the weights of negative and positive rows.

    `weights` are as `pack` leaves them, with a `width` tuple of one item per word. int64 `counts` (TOGETHER,
    MOST_BINS, words), all zeros, is scratch. The adds are bound by the count of loads and stores, so what comes next is
    fetched from memory while they run.
    """
    tiles, packed, scales, width = weights
    stride = histograms[0].size
    level_bins, lines = np.empty(TOGETHER * LEVELS, np.uint8), np.empty(TOGETHER * 6, np.int64)
    levels = np.empty(TOGETHER * STRIP // 4, np.int64)  # four rows to a word
    histograms.reshape(-1)[:] = 0
    for t in range(len(tiles)):
        start, stop = tiles[t, 0], tiles[t, 1]
        for first in range(0, len(nodes), TOGETHER):
            for j in range(TOGETHER):
                k = min(first + j, len(nodes) - 1)
                for corner, line in enumerate(locate(matrix, nodes[k].corners)):
                    lines[6 * j + corner] = line + STRIP
                for level in range(0, LEVELS, BLOCK):
                    store(level_bins, j * LEVELS + level, load(bins, k * LEVELS + level, BLOCK))
            for strip in range(start, stop, STRIP):
                rows = min(STRIP, stop - strip)
                for j in range(TOGETHER):
                    at = locate(matrix, nodes[min(first + j, len(nodes) - 1)].corners)
                    for i in range(0, rows, BLOCK):
                        taken = level_of(matrix, respond(matrix, at, strip + i))
                        store(levels, (j * STRIP + i) // 4, reinterpret(taken, np.int64))
                for i in range(0, rows, BLOCK):
                    for corner in range(TOGETHER * 6):
                        prefetch(matrix, lines[corner] + strip + i)
                    ahead = (strip + i - start) // 2  # a cache line for each block
                    for j in range(TOGETHER if ahead < stride else 0):
                        prefetch(histograms, (first + j) * stride + ahead)
                    _scatter(levels, i, level_bins, packed, strip + i, width, counts)
            for j in range(TOGETHER):
                if first + j < len(nodes):
                    _unpack(counts[j], bins[first + j, SIDE], scales[t], tiles[t, 2], width, histograms[first + j])
                else:
                    counts[j] = 0


@kernel
def find_lower_bounds(
    histograms: np.ndarray, wide: np.ndarray, width: tuple[int, ...], one_sided: bool, bounds: np.ndarray
) -> None:
    """Fill int32 `bounds` (features, fields * words) with a bound under each feature's errors, by booster.

    No threshold inside a bin can do better than to get the whole bin right.
    """
    words, fields = len(width), histograms.shape[2]
    size = histograms.shape[3] * words
    for k in range(len(histograms)):
        for field in range(fields):
            at = (k * 2 * fields + field) * size
            negatives = balance = low = high = repeat(
                np.int32(0), width
            )  # balance: positive less negative weight so far
            for b in range(histograms.shape[3]):
                negative = load(histograms, at + b * words, width)
                positive = load(histograms, at + fields * size + b * words, width)
                low, high = (
                    minimum(low, balance - (negative & wide[k, b])),
                    maximum(high, balance + (positive & wide[k, b])),
                )
                balance, negatives = balance + positive - negative, negatives + negative
            bound = negatives + low
            store(
                bounds, (k * fields + field) * words, bound if one_sided else minimum(bound, negatives + balance - high)
            )
