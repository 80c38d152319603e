"""Coarse histograms of ten boosters at a time on a GPU, and the bins that their floors leave open.

A *sheet* is uint32 (BINS, WARP): the histograms of three features for ten boosters, in 30 of its columns. A column
lies in one bank of shared memory. Each thread of a warp takes a row and goes round the columns from a start of its
own, so no two adds of a warp ever meet in a bank, whatever the bins are. Registers cannot be indexed, so the weights
are stored ready turned: `coarse[10 * p + s, i]` is row i's weight for booster `10 * p + (i + s) % 10`.

Weights are rounded down and a floor only adds masses, so it is never above the error that it bounds.
"""

from typing import Any

import numpy as np
from cupy import ndarray
from cupyx import jit

from distboost.kernels.cuda import rawkernel
from distboost.kernels.cuda_responses import BINS, WARP, ZERO_BIN, bin_of, bin_start, respond
from distboost.vocabulary.fixed_point import GRAIN

LANES = 10
TRIO = 3
COLUMNS = TRIO * LANES
SHEET = BINS * WARP
SHEETS = 2
"""Sheets that a block fills from one reading of the weights: the 48 KB of shared memory that every card allows."""
FILLERS = 384
COARSE_BITS = 30
"""Histograms count in units of 2**COARSE_BITS, so that a whole booster's weight fits uint32."""


@rawkernel(device=True)
def _places(table: ndarray, features: ndarray, scales: ndarray, k: Any, i: Any, turn: Any) -> Any:
    """Where row i goes on the sheet of features k, k + 1 and k + 2, for lane 0, starting with feature k + `turn`."""
    a = bin_of(respond(table, features, k, i), scales, k) * WARP
    b = bin_of(respond(table, features, k + 1, i), scales, k + 1) * WARP + LANES
    c = bin_of(respond(table, features, k + 2, i), scales, k + 2) * WARP + 2 * LANES
    if turn == 1:
        a, b, c = b, c, a
    if turn == 2:
        a, b, c = c, a, b
    return a, b, c


@rawkernel()
def fill(table: ndarray, features: ndarray, scales: ndarray, tiles: ndarray, coarse: ndarray, masses: ndarray) -> None:
    """Add to uint32 `masses` (passes, sheets, 2, SHEET) the weights of negative rows and of positive rows.

    The grid is (sheets / SHEETS, tiles, passes). A tile is (start, stop, the booster for which its rows are positive).
    """
    sheet, tile, p = np.int32(jit.blockIdx.x) * SHEETS, np.int32(jit.blockIdx.y), np.int32(jit.blockIdx.z)
    x = np.int32(jit.threadIdx.x)
    t = x & WARP - 1
    if features[sheet * TRIO, 0] < 0:
        return
    counts = jit.shared_memory(np.uint32, SHEETS * SHEET)
    for at in range(x, SHEETS * SHEET, FILLERS):
        counts[at] = np.uint32(0)
    jit.syncthreads()
    start = tiles[tile, 0] + x // WARP * COLUMNS + t
    turn, own = t // LANES, start % LANES
    for i in range(start, tiles[tile, 1] if t < COLUMNS else 0, FILLERS // WARP * COLUMNS):
        a, b, c = _places(table, features, scales, sheet * TRIO, i, turn)
        if SHEETS > 1:
            d, e, f = _places(table, features, scales, sheet * TRIO + TRIO, i, turn)
        for s in jit.range(LANES, unroll=True):
            weight, lane = coarse[p * LANES + s, i], own + s if own + s < LANES else own + s - LANES
            jit.atomic_add(counts, a + lane, weight)
            jit.atomic_add(counts, b + lane, weight)
            jit.atomic_add(counts, c + lane, weight)
            if SHEETS > 1:
                jit.atomic_add(counts, SHEET + d + lane, weight)
                jit.atomic_add(counts, SHEET + e + lane, weight)
                jit.atomic_add(counts, SHEET + f + lane, weight)
    jit.syncthreads()
    positive = np.int32(p * LANES + t % LANES == tiles[tile, 2])
    for j in jit.range(SHEETS, unroll=True):
        for at in range(x, SHEET, FILLERS):
            if counts[j * SHEET + at]:
                jit.atomic_add(masses, (p, sheet + j, positive, at), counts[j * SHEET + at])


@rawkernel(device=True)
def _column(features: ndarray, totals: ndarray) -> Any:
    """In a grid of (sheets, passes) warps: this thread's feature and booster, and whether there are such."""
    t = np.int32(jit.threadIdx.x)
    k = np.int32(jit.blockIdx.x) * TRIO + t // LANES
    booster = np.int32(jit.blockIdx.y) * LANES + t % LANES
    return k, booster, t < COLUMNS and booster < len(totals) and features[k, 0] >= 0


@rawkernel(device=True)
def _bin_masses(masses: ndarray, b: Any) -> Any:
    """The negative and the positive mass of bin b in this thread's column, and 1 if a cut can fall inside it."""
    p, sheet, at = jit.blockIdx.y, jit.blockIdx.x, b * WARP + np.int32(jit.threadIdx.x)
    return np.int64(masses[p, sheet, 0, at]), np.int64(masses[p, sheet, 1, at]), np.int64(b != ZERO_BIN)


@rawkernel()
def find_floors(
    features: ndarray, masses: ndarray, totals: ndarray, one_sided: bool, floors: ndarray, bars: ndarray
) -> None:
    """Fill int64 `floors` (boosters, features, 3) with a bound under every stump's error, and both sides' masses.

    No threshold inside a bin can do better than to get the whole bin right. uint64 `bars` (boosters,) is lowered to
    an error that is reached for sure: that at the best edge between bins, if all that rounding lost is wrong too.
    """
    k, booster, real = _column(features, totals)
    if not real:
        return
    negatives = np.int64(0)
    lead, low, high, low_edge, high_edge = negatives, negatives, negatives, negatives, negatives
    for b in jit.range(BINS, unroll=32):
        negative, positive, inside = _bin_masses(masses, b)
        low, high = min(low, lead - inside * negative), max(high, lead + inside * positive)
        lead += positive - negative  # positive less negative mass so far
        negatives += negative
        low_edge, high_edge = min(low_edge, lead), max(high_edge, lead)
    positives = negatives + lead
    floor, edge = negatives + low, negatives + low_edge
    if not one_sided:
        floor, edge = min(floor, positives - high), min(edge, positives - high_edge)
    floors[booster, k, 0], floors[booster, k, 1], floors[booster, k, 2] = floor, negatives, positives
    weight = np.int64(totals[booster, 0] + totals[booster, 1])
    jit.atomic_min(bars, booster, np.uint64(weight - ((negatives + positives - edge) << COARSE_BITS)))


@rawkernel()
def open_bins(
    features: ndarray,
    scales: ndarray,
    masses: ndarray,
    totals: ndarray,
    one_sided: bool,
    floors: ndarray,
    bars: ndarray,
    queue: ndarray,
    queued: ndarray,
) -> None:
    """Put on int32 `queue` (booster, feature, least cut, end of the cuts) for each pair that may win or tie."""
    k, booster, real = _column(features, totals)
    if not real:
        return
    bar = (np.int64(bars[booster]) + GRAIN) >> COARSE_BITS
    if floors[booster, k, 0] > bar:
        return
    upright, flipped = floors[booster, k, 1], floors[booster, k, 2]  # the errors of a cut at the start of the bin
    first = BINS
    last = -1
    for b in jit.range(BINS, unroll=32):
        negative, positive, inside = _bin_masses(masses, b)
        if upright - inside * negative <= bar or (not one_sided and flipped - inside * positive <= bar):
            first, last = min(first, b), b
        upright += positive - negative
        flipped -= positive - negative
    if first <= last:
        entry = queue[jit.atomic_add(queued, 0, 1)]
        entry[0], entry[1] = booster, k
        entry[2], entry[3] = bin_start(first, scales, k), bin_start(last + 1, scales, k)
