"""Coarse histograms of up to twelve boosters in one pass over the rows, and the lower bounds that they give.

A row's weights are cut down to 21 bits and packed three to a 64-bit word, so that one add of up to four words puts
the row into every booster's histogram. Booster b of the pass has field `b // words` of word `b % words`.
Rows are sorted by class, and come in *tiles* of whole blocks, each scaled on its own to fill the 21 bits without
overflow. What a booster's field gains while the rows of its class go by is its positive weight. Rounding is always
down and a bound only adds weights, so it is never above the true error.
"""

from typing import Any

import numpy as np

from distboost.kernels.compiler import inline, kernel, subroutine
from distboost.kernels.features.responses import locate, respond
from distboost.kernels.stumps.bins import LEVELS, MOST_BINS, SIDE, ZEROS, level_of
from distboost.kernels.vectors import (
    BLOCK,
    aligned_scratch,
    convert,
    load,
    maximum,
    minimum,
    prefetch,
    reinterpret,
    repeat,
    repeat_last,
    running_total,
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
    """Pack float64 `weights` (boosters, rows) into int64 `packed` (rows, words), for `tiles` (start, stop).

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
def locate_group(matrix: np.ndarray, nodes: np.ndarray, first: int, lines: np.ndarray) -> None:
    """Fill `lines` (TOGETHER, 7) with the located corners and the centre of features from the `first` on.

    The last feature stands in for any beyond it.
    """
    for j in range(TOGETHER):
        node = nodes[min(first + j, len(nodes) - 1)]
        for corner, line in enumerate(locate(matrix, node.corners)):
            lines[j, corner] = line
        lines[j, 6] = node.cut


@inline
def located(lines: np.ndarray, j: int) -> tuple[Any, ...]:
    """Give feature j's `lines` as `respond` takes them."""
    return lines[j, 0], lines[j, 1], lines[j, 2], lines[j, 3], lines[j, 4], lines[j, 5]


@inline
def _add_to(array: np.ndarray, at: int, weights: Any, width: tuple[int, ...]) -> None:
    store(array, at, load(array, at, width) + weights)


@inline
def _add_row(strip: Any, fours: Any, i: int, v: int, width: Any, counts: np.ndarray) -> None:
    """Add row i + v of a `strip` to all TOGETHER histograms. `fours` has each feature's levels of rows i to i + 3."""
    _, level_bins, packed = strip
    weights = load(packed, (i + v) * len(width), width)
    for j in range(TOGETHER):
        b = level_bins[np.uint64(j * LEVELS + np.uint16(fours[j] >> 16 * v))]
        _add_to(counts, (j * MOST_BINS + b) * len(width), weights, width)


@inline
def _fours(levels: np.ndarray, i: int) -> tuple[int, int, int, int]:
    """Give each feature's word of levels that holds row i."""
    at, apart = np.uint64(i >> 2), np.uint64(STRIP // 4)
    return levels[at], levels[at + apart], levels[at + apart + apart], levels[at + apart + apart + apart]


@subroutine
def _add_fours(strip: Any, start: int, stop: int, width: Any, counts: np.ndarray, coming: Any) -> None:
    """Add some rows of a `strip`, which is its levels, the features' bins by level, and its packed weights.

    The adds are bound by the count of loads and stores, so the `coming` lines of the matrix are fetched while they run.
    """
    matrix, lines = coming
    for i in range(start, stop, 4):
        if not i & BLOCK - 1:
            for corner in range(TOGETHER * 6):
                prefetch(matrix, lines[corner] + i)
        fours = _fours(strip[0], i)
        for v in range(4):
            _add_row(strip, fours, i, v, width, counts)


@inline
def _field_of(booster: int, boosters: int, words: int) -> Any:
    """Mask a booster's field in SWEEP words. The mask is empty if there is no such booster."""
    field = FIELD << booster // words * FIELD_BITS if 0 <= booster < boosters else 0
    return where((load(INDICES, 0, SWEEP) & words - 1) == booster % words, field, 0)


@inline
def _change_class(counts: np.ndarray, size: int, ended: Any, begun: Any) -> None:
    """Keep `counts[1]` up with what a field of `counts[0]` gains, where one class has `ended` and the next `begun`."""
    apart = counts.shape[2]
    for j in range(TOGETHER):
        for x in range(j * apart, j * apart + size, SWEEP):
            sums = load(counts, x, SWEEP)
            _add_to(counts, TOGETHER * apart + x, (sums & ended) - (sums & begun), SWEEP)


@inline
def _put(histograms: np.ndarray, at: int, words: Any, scale: Any, replace: bool) -> None:
    """Add the lowest field of some `words` to the histograms, or put it in their place."""
    weight = (convert(words, np.int32) & FIELD) << scale
    store(histograms, at, weight if replace else load(histograms, at, SWEEP) + weight)


@subroutine
def _unpack(counts: np.ndarray, j: int, zero: int, tile: Any, scales: Any, width: Any, histograms: np.ndarray) -> None:
    """Move feature j's packed `counts` of a `tile` into its `histograms`, which the first tile replaces.

    `tile` tells if it is tile 0, the first and last booster with positive rows in it, and if the last is still open.
    """
    (is_first, first, last, is_open), words = tile, len(width)
    fields, size = histograms.shape[1], histograms.shape[2] * words
    both, own = j * counts.shape[2], (TOGETHER + j) * counts.shape[2]
    for start in both, own:
        for spare in range(start + size - (ZEROS - 1) * words, start + size, words):
            _add_to(counts, start + zero * words, load(counts, spare, width), width)
            store(counts, spare, repeat(0, width))
    open_field = _field_of(last if is_open else -1, FIELDS * words, words)
    for x in range(0, size, SWEEP):
        sums = load(counts, both + x, SWEEP)
        positives = load(counts, own + x, SWEEP) + (sums & open_field)
        store(counts, both + x, repeat(0, SWEEP))
        store(counts, own + x, repeat(0, SWEEP))
        for field in range(FIELDS):
            scale = load(scales, field * SWEEP, SWEEP)
            if field < fields:
                _put(histograms, field * size + x, sums - positives >> field * FIELD_BITS, scale, is_first)
                if is_first or first // words <= field <= last // words:
                    _put(histograms, (fields + field) * size + x, positives >> field * FIELD_BITS, scale, is_first)


@subroutine
def _add_tile(matrix: np.ndarray, group: Any, weights: Any, t: int, counts: np.ndarray, histograms: np.ndarray) -> Any:
    """Add tile t to the `counts` of a `group` of features, and fetch their `histograms` into the cache meanwhile.

    Returns what `_unpack` needs to know of the tile.
    """
    (lines, coming, levels, level_bins), (edges, tiles, packed, _, width) = group, weights
    size = histograms.shape[3] * len(width)
    start, stop, words, boosters = tiles[t, 0], tiles[t, 1], len(width), len(edges) - 1
    edge = 0  # the next to be reached
    while edge <= boosters and edges[edge] <= start:
        edge += 1
    first_booster = max(edge - 1, 0)
    for first in range(start, stop, STRIP):
        rows, strip = min(STRIP, stop - first), (levels, level_bins, packed[first:])
        for j in range(TOGETHER):
            at, centre = located(lines, j), lines[j, 6]
            for corner, line in enumerate(at):
                coming[6 * j + corner] = line + first + STRIP
            for i in range(0, rows, BLOCK):
                taken = level_of(matrix, respond(matrix, at, first + i) - centre)
                store(levels, (j * STRIP + i) // 4, reinterpret(taken, np.int64))
        for ahead in range(2 * (first - start), min(2 * (first - start + STRIP), histograms.size), 16):
            prefetch(histograms, ahead)
        row = 0
        while row < rows:
            while edge <= boosters and edges[edge] == first + row:
                _change_class(counts, size, _field_of(edge - 1, boosters, words), _field_of(edge, boosters, words))
                edge += 1
            end = (min(edges[edge] - first, rows) if edge <= boosters else rows) & -4
            if row & 3 or end <= row:  # next to an edge, rows go singly
                _add_row(strip, _fours(levels, row), row & -4, row & 3, width, counts)
                row += 1
            else:
                _add_fours(strip, row, end, width, counts, (matrix, coming))
                row = end
    return t == 0, first_booster, min(edge, boosters) - 1, 0 < edge <= boosters


@kernel
def fill(matrix: np.ndarray, nodes: np.ndarray, bins: np.ndarray, weights: Any, histograms: np.ndarray) -> None:
    """Fill int32 `histograms` (features, 2, fields, bins, words) with the weights of negative and positive rows.

    `weights` holds the `edges` between which each booster's class lies, the tiles, what `pack` made of them, and a
    `width` tuple of one item per word.
    """
    _, tiles, _, scales, width = weights
    scratch = aligned_scratch(2 * TOGETHER * MOST_BINS * len(width), np.int64)
    scratch[:] = 0
    counts = scratch.reshape(2, TOGETHER, -1)  # the weights of all rows, and of the positive ones
    lines, level_bins = np.empty((TOGETHER, 7), np.int64), aligned_scratch(TOGETHER * LEVELS, np.uint8)
    levels = aligned_scratch(TOGETHER * STRIP // 4, np.int64)  # four rows to a word
    group = lines, np.empty(lines.size, np.int64), levels, level_bins
    for t in range(len(tiles)):
        for first in range(0, len(nodes), TOGETHER):
            locate_group(matrix, nodes, first, lines)
            for j in range(TOGETHER):
                k = min(first + j, len(nodes) - 1)
                for level in range(0, LEVELS, BLOCK):
                    store(level_bins, j * LEVELS + level, load(bins, k * LEVELS + level, BLOCK))
            own = histograms[first : first + TOGETHER]
            tile = _add_tile(matrix, group, weights, t, counts, own)
            for j in range(len(own)):
                _unpack(counts, j, bins[first + j, SIDE], tile, scales[t], width, own[j])
        scratch[:] = 0  # the last group may have had stand-ins


@kernel
def find_lower_bounds(
    histograms: np.ndarray, wide: np.ndarray, width: tuple[int, ...], one_sided: bool, bounds: np.ndarray
) -> None:
    """Fill int32 `bounds` (features, fields * words) with a bound under each feature's errors, by booster.

    No threshold inside a bin can do better than to get the whole bin right. `wide` may be one feature's, for all.
    """
    words, fields, candidates = len(width), histograms.shape[2], np.empty(SWEEP, np.int32)
    size = histograms.shape[3] * words
    for k in range(len(histograms)):
        for field in range(fields):
            at, own = (k * 2 * fields + field) * size, min(k, len(wide) - 1) * size
            # A balance is the positive less the negative weight of the bins so far.
            negatives = balance = low = high = repeat(np.int32(0), SWEEP)
            for x in range(0, size, SWEEP):
                negative, positive = load(histograms, at + x, SWEEP), load(histograms, at + fields * size + x, SWEEP)
                is_wide = convert(load(wide, own + x, SWEEP), np.int32)
                gains = running_total(positive - negative, width)
                before = balance + gains - (positive - negative)
                low, high = minimum(low, before - (negative & is_wide)), maximum(high, before + (positive & is_wide))
                balance, negatives = balance + repeat_last(gains, width), negatives + negative
            negatives = repeat_last(running_total(negatives, width), width)
            store(candidates, 0, negatives + (low if one_sided else minimum(low, balance - high)))
            bound = load(candidates, 0, width)
            for x in range(words, SWEEP, words):
                bound = minimum(bound, load(candidates, x, width))
            store(bounds, (k * fields + field) * words, bound)
