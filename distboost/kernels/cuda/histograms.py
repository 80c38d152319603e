"""Coarse histograms of ten boosters at a time on a GPU, and the bins that their lower bounds leave open.

A *sheet* is uint32 (BINS, WARP): the histograms of three features for ten boosters, in 30 of its columns. A column
lies in one bank of shared memory. Each thread of a warp takes a row and goes round the columns from a start of its
own, so no two adds of a warp ever meet in a bank, whatever the bins are. Registers cannot be indexed, so the weights
are stored ready turned: `coarse[10 * p + s, i]` is row i's weight for booster `10 * p + (i + s) % 10`.

Weights are rounded down and a lower bound only adds weights, so it is never above the error that it bounds.
"""

from typing import Any

import numpy as np
from cupy import ndarray
from cupyx import jit

from distboost.kernels.cuda.device import rawkernel
from distboost.kernels.cuda.responses import BINS, WARP, ZERO_BIN, bin_of, bin_start, respond
from distboost.types.fixed_point import ERROR_STEP

BOOSTERS = 10
TRIO = 3
COLUMNS = TRIO * BOOSTERS
SHEET = BINS * WARP
SHEETS = 2
"""Sheets that a block fills from one reading of the weights: the 48 KB of shared memory that every card allows."""
FILLERS = 384
COARSE_BITS = 30
"""Histograms count in units of 2**COARSE_BITS, so that a whole booster's weight fits uint32."""


@rawkernel(device=True)
def _places(matrix: ndarray, features: ndarray, scales: ndarray, k: Any, i: Any, turn: Any) -> Any:
    """Where row i goes on the sheet of features k, k + 1 and k + 2, for booster 0, starting with feature k + `turn`."""
    a = bin_of(respond(matrix, features, k, i), scales, k) * WARP
    b = bin_of(respond(matrix, features, k + 1, i), scales, k + 1) * WARP + BOOSTERS
    c = bin_of(respond(matrix, features, k + 2, i), scales, k + 2) * WARP + 2 * BOOSTERS
    if turn == 1:
        a, b, c = b, c, a
    if turn == 2:
        a, b, c = c, a, b
    return a, b, c


@rawkernel()
def fill(
    matrix: ndarray, features: ndarray, scales: ndarray, tiles: ndarray, coarse: ndarray, histograms: ndarray
) -> None:
    """Add to uint32 `histograms` (passes, sheets, 2, SHEET) the weights of negative rows and of positive rows.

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
    turn, own = t // BOOSTERS, start % BOOSTERS
    for i in range(start, tiles[tile, 1] if t < COLUMNS else 0, FILLERS // WARP * COLUMNS):
        a, b, c = _places(matrix, features, scales, sheet * TRIO, i, turn)
        if SHEETS > 1:
            d, e, f = _places(matrix, features, scales, sheet * TRIO + TRIO, i, turn)
        for s in jit.range(BOOSTERS, unroll=True):
            weight, column = coarse[p * BOOSTERS + s, i], own + s if own + s < BOOSTERS else own + s - BOOSTERS
            jit.atomic_add(counts, a + column, weight)
            jit.atomic_add(counts, b + column, weight)
            jit.atomic_add(counts, c + column, weight)
            if SHEETS > 1:
                jit.atomic_add(counts, SHEET + d + column, weight)
                jit.atomic_add(counts, SHEET + e + column, weight)
                jit.atomic_add(counts, SHEET + f + column, weight)
    jit.syncthreads()
    positive = np.int32(p * BOOSTERS + t % BOOSTERS == tiles[tile, 2])
    for j in jit.range(SHEETS, unroll=True):
        for at in range(x, SHEET, FILLERS):
            if counts[j * SHEET + at]:
                jit.atomic_add(histograms, (p, sheet + j, positive, at), counts[j * SHEET + at])


@rawkernel(device=True)
def _column(features: ndarray, totals: ndarray) -> Any:
    """In a grid of (sheets, passes) warps: this thread's feature and booster, and whether there are such."""
    t = np.int32(jit.threadIdx.x)
    k = np.int32(jit.blockIdx.x) * TRIO + t // BOOSTERS
    booster = np.int32(jit.blockIdx.y) * BOOSTERS + t % BOOSTERS
    return k, booster, t < COLUMNS and booster < len(totals) and features[k, 0] >= 0


@rawkernel(device=True)
def _bin_weights(histograms: ndarray, b: Any) -> Any:
    """Give bin b's negative and positive weight in this thread's column, and 1 if a cut can fall inside it."""
    p, sheet, at = jit.blockIdx.y, jit.blockIdx.x, b * WARP + np.int32(jit.threadIdx.x)
    return np.int64(histograms[p, sheet, 0, at]), np.int64(histograms[p, sheet, 1, at]), np.int64(b != ZERO_BIN)


@rawkernel()
def find_lower_bounds(
    features: ndarray, histograms: ndarray, totals: ndarray, one_sided: bool, lower: ndarray, upper: ndarray
) -> None:
    """Fill int64 `lower` (boosters, features, 3) with a bound under the errors, and both sides' weights.

    No threshold inside a bin can do better than to get the whole bin right. uint64 `upper` (boosters,) is
    lowered to an error that is reached for sure: that at the best edge between bins, if all that rounding lost is
    wrong too.
    """
    k, booster, real = _column(features, totals)
    if not real:
        return
    negatives = np.int64(0)
    balance, low, high, low_edge, high_edge = negatives, negatives, negatives, negatives, negatives
    for b in jit.range(BINS, unroll=32):
        negative, positive, inside = _bin_weights(histograms, b)
        low, high = min(low, balance - inside * negative), max(high, balance + inside * positive)
        balance += positive - negative  # positive less negative weight so far
        negatives += negative
        low_edge, high_edge = min(low_edge, balance), max(high_edge, balance)
    positives = negatives + balance
    bound, edge = negatives + low, negatives + low_edge
    if not one_sided:
        bound, edge = min(bound, positives - high), min(edge, positives - high_edge)
    lower[booster, k, 0], lower[booster, k, 1], lower[booster, k, 2] = bound, negatives, positives
    weight = np.int64(totals[booster, 0] + totals[booster, 1])
    jit.atomic_min(upper, booster, np.uint64(weight - ((negatives + positives - edge) << COARSE_BITS)))


@rawkernel()
def open_bins(
    features: ndarray,
    scales: ndarray,
    histograms: ndarray,
    totals: ndarray,
    one_sided: bool,
    lower: ndarray,
    upper: ndarray,
    queue: ndarray,
    queued: ndarray,
) -> None:
    """Put on int32 `queue` (booster, feature, least cut, end of the cuts) for each pair that may win or tie."""
    k, booster, real = _column(features, totals)
    if not real:
        return
    upper_bound = (np.int64(upper[booster]) + ERROR_STEP) >> COARSE_BITS
    if lower[booster, k, 0] > upper_bound:
        return
    upright, flipped = (lower[booster, k, 1], lower[booster, k, 2])  # the errors of a cut at the start of the bin
    first = BINS
    last = -1
    for b in jit.range(BINS, unroll=32):
        negative, positive, inside = _bin_weights(histograms, b)
        if upright - inside * negative <= upper_bound or (not one_sided and flipped - inside * positive <= upper_bound):
            first, last = min(first, b), b
        upright += positive - negative
        flipped -= positive - negative
    if first <= last:
        entry = queue[jit.atomic_add(queued, 0, 1)]
        entry[0], entry[1] = booster, k
        entry[2], entry[3] = bin_start(first, scales, k), bin_start(last + 1, scales, k)
