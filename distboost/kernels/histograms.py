"""Coarse histograms of up to twelve boosters in one pass over the rows, and the floors that they give.

A row's weights are cut down to 21 bits and packed three to a 64-bit word, so that one add of up to four words puts
the row into every booster's histogram. Booster `lane` of the pass has field `lane // words` of word `lane % words`.
Rows come in *tiles* of whole blocks, each scaled on its own to fill the 21 bits without overflow. A tile is positive
for one lane at most. Rounding is always down and a floor only adds masses, so it is never above the error it bounds.
"""

from typing import Any

import numpy as np

from distboost.kernels.compiler import inline, kernel
from distboost.kernels.lanes import BLOCK, convert, load, maximum, minimum, repeat, store, where
from distboost.kernels.responses import ZERO_BINS, bin_of, locate, respond, single_valued

FIELDS = 3
FIELD_BITS = 21
FIELD = 2**FIELD_BITS - 1
COARSE_BITS = 31
"""Histograms count in units of 2**COARSE_BITS, so that a whole booster's weight fits int32."""
TOGETHER = 4
"""Features whose histograms are filled together: their adds overlap, and they share the loads of the weights."""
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
def _unpack(counts: np.ndarray, scales: np.ndarray, own: int, width: tuple[int, ...], masses: np.ndarray) -> None:
    """Move one feature's packed `counts` of one tile, which is positive for lane `own`, into its `masses`."""
    words, fields, size = len(width), masses.shape[1], counts.size
    zero = (len(counts) - ZERO_BINS) // 2 * words
    for z in range(1, ZERO_BINS):
        add_to(counts, zero, load(counts, zero + z * words, width), width)
        store(counts, zero + z * words, repeat(0, width))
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
    shifts: np.ndarray,
    tiles: np.ndarray,
    packed: np.ndarray,
    scales: np.ndarray,
    width: tuple[int, ...],
    counts: np.ndarray,
    masses: np.ndarray,
) -> None:
    """Fill int32 `masses` (features, 2, fields, bins, words) with the weights of negative rows and of positive rows.

    `width` is a tuple of one item per word. int64 `counts` (TOGETHER, bins, words) is scratch. The bins of one block
    are worked out while the block before it is added, so that waiting for the table overlaps the adds.
    """
    words = len(width)
    size = masses.shape[3] * words
    side = (masses.shape[3] - ZERO_BINS) // 2
    bins = np.empty(TOGETHER * 2 * BLOCK, np.uint16)
    masses.reshape(-1)[:] = 0
    for t in range(len(tiles)):
        start, stop = tiles[t, 0], tiles[t, 1]
        for first in range(0, len(features), TOGETHER):
            for i in range(start, stop + BLOCK, BLOCK):
                for j in range(TOGETHER if i < stop else 0):
                    k = min(first + j, len(features) - 1)
                    b = bin_of(respond(table, locate(table, features, k), i), shifts[k, 0], shifts[k, 1], side)
                    store(bins, j * 2 * BLOCK + (i & BLOCK), convert(b * words + j * size, np.uint16))
                behind = i - BLOCK
                for u in range(max(start - behind, 0), min(stop - behind, BLOCK)):
                    row = load(packed, (behind + u) * words, width)
                    for j in range(TOGETHER):
                        add_to(counts, bins[np.uint64(j * 2 * BLOCK + (behind & BLOCK) + u)], row, width)
            for j in range(TOGETHER):
                if first + j < len(features):
                    _unpack(counts[j], scales[t], tiles[t, 2], width, masses[first + j])
                else:
                    counts[j] = 0


@kernel
def find_floors(
    masses: np.ndarray, shifts: np.ndarray, width: tuple[int, ...], one_sided: bool, floors: np.ndarray
) -> None:
    """Fill int32 `floors` (features, fields * words) with a bound under every stump's error, by feature and lane.

    No threshold inside a bin can do better than to get the whole bin right.
    """
    words, fields = len(width), masses.shape[2]
    size = masses.shape[3] * words
    side = (masses.shape[3] - ZERO_BINS) // 2
    for k in range(len(masses)):
        for field in range(fields):
            at = (k * 2 * fields + field) * size
            negatives = lead = low = high = repeat(np.int32(0), width)  # lead: positive less negative mass so far
            for b in range(masses.shape[3]):
                negative = load(masses, at + b * words, width)
                positive = load(masses, at + fields * size + b * words, width)
                if single_valued(b, shifts[k, 0], side):
                    low, high = minimum(low, lead), maximum(high, lead)
                else:
                    low, high = minimum(low, lead - negative), maximum(high, lead + positive)
                lead += positive - negative
                negatives += negative
            floor = negatives + low
            store(floors, (k * fields + field) * words, floor if one_sided else minimum(floor, negatives + lead - high))
