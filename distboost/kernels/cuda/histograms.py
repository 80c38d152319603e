"""Coarse histograms of ten boosters at a time on a GPU, and the bins in which the best threshold may lie.

A *pass* covers ten boosters. A *sheet* is uint32 (BINS, WARP): the histograms of three features for those ten, in 30
of its columns. A column lies in one bank of shared memory. Each thread of a warp takes a row, and cycles through the
columns from a different start, so the atomic adds of a warp never have a bank conflict, whatever the bins are.
Registers cannot be indexed, so the weights are stored already rotated: `coarse[10 * p + s, i]` is row i's weight for
booster `10 * p + (i + s) % 10`, in pass p.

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
"""The boosters in one pass."""
TRIO = 3
"""The features on one sheet."""
COLUMNS = TRIO * BOOSTERS
SHEET = BINS * WARP
SHEETS = 2
"""Sheets that a block fills from one reading of the weights: the 48 KB of shared memory that every card allows."""
FILLERS = 384
"""The threads in a block of `fill`."""
COARSE_BITS = 30
"""Histograms count in units of 2**COARSE_BITS, so that a whole booster's weight fits uint32."""


@rawkernel(device=True)
def _places(matrix: ndarray, features: ndarray, scales: ndarray, k: Any, i: Any, rotation: Any) -> Any:
    """Give row i's offsets in the sheet of features k, k + 1 and k + 2, for the first booster of a pass.

    The three are rotated, so that the offset of feature k + `rotation` comes first.
    """
    a = bin_of(respond(matrix, features, k, i), scales, k) * WARP
    b = bin_of(respond(matrix, features, k + 1, i), scales, k + 1) * WARP + BOOSTERS
    c = bin_of(respond(matrix, features, k + 2, i), scales, k + 2) * WARP + 2 * BOOSTERS
    if rotation == 1:
        a, b, c = b, c, a
    if rotation == 2:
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
    thread = np.int32(jit.threadIdx.x)
    lane = thread & WARP - 1
    if features[sheet * TRIO, 0] < 0:
        return
    counts = jit.shared_memory(np.uint32, SHEETS * SHEET)
    for at in range(thread, SHEETS * SHEET, FILLERS):
        counts[at] = np.uint32(0)
    jit.syncthreads()
    start = tiles[tile, 0] + thread // WARP * COLUMNS + lane
    rotation, first = lane // BOOSTERS, start % BOOSTERS
    for i in range(start, tiles[tile, 1] if lane < COLUMNS else 0, FILLERS // WARP * COLUMNS):
        a, b, c = _places(matrix, features, scales, sheet * TRIO, i, rotation)
        if SHEETS > 1:
            d, e, f = _places(matrix, features, scales, sheet * TRIO + TRIO, i, rotation)
        for s in jit.range(BOOSTERS, unroll=True):
            weight, column = coarse[p * BOOSTERS + s, i], first + s if first + s < BOOSTERS else first + s - BOOSTERS
            jit.atomic_add(counts, a + column, weight)
            jit.atomic_add(counts, b + column, weight)
            jit.atomic_add(counts, c + column, weight)
            if SHEETS > 1:
                jit.atomic_add(counts, SHEET + d + column, weight)
                jit.atomic_add(counts, SHEET + e + column, weight)
                jit.atomic_add(counts, SHEET + f + column, weight)
    jit.syncthreads()
    positive = np.int32(p * BOOSTERS + lane % BOOSTERS == tiles[tile, 2])
    for j in jit.range(SHEETS, unroll=True):
        for at in range(thread, SHEET, FILLERS):
            if counts[j * SHEET + at]:
                jit.atomic_add(histograms, (p, sheet + j, positive, at), counts[j * SHEET + at])


@rawkernel(device=True)
def _column(features: ndarray, totals: ndarray) -> Any:
    """Give this thread's feature and booster, and whether both exist. The grid is (sheets, passes) warps."""
    lane = np.int32(jit.threadIdx.x)
    k = np.int32(jit.blockIdx.x) * TRIO + lane // BOOSTERS
    booster = np.int32(jit.blockIdx.y) * BOOSTERS + lane % BOOSTERS
    return k, booster, lane < COLUMNS and booster < len(totals) and features[k, 0] >= 0


@rawkernel(device=True)
def _bin_weights(histograms: ndarray, b: Any) -> Any:
    """Give bin b's negative and positive weight in this thread's column, and 1 if a cut can fall inside it."""
    p, sheet, at = jit.blockIdx.y, jit.blockIdx.x, b * WARP + np.int32(jit.threadIdx.x)
    return np.int64(histograms[p, sheet, 0, at]), np.int64(histograms[p, sheet, 1, at]), np.int64(b != ZERO_BIN)


@rawkernel()
def find_lower_bounds(
    features: ndarray, histograms: ndarray, totals: ndarray, one_sided: bool, lower: ndarray, upper: ndarray
) -> None:
    """Fill int64 `lower` (boosters, features, 3): a lower bound on the error, the negative and the positive weight.

    No threshold inside a bin can do better than to get the whole bin right, which gives the lower bound. uint64
    `upper` (boosters,) is reduced to an upper bound on the best error: the error at the best edge between two bins,
    with all the weight that rounding lost counted as wrong.
    """
    k, booster, in_use = _column(features, totals)
    if not in_use:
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
    """Queue each pair of a booster and a feature whose lower bound lets it win or tie.

    An entry of int32 `queue` is (booster, feature, start, stop): the range of thresholds that must be tried exactly.
    `queued[0]` counts the entries.
    """
    k, booster, in_use = _column(features, totals)
    if not in_use:
        return
    upper_bound = (np.int64(upper[booster]) + ERROR_STEP) >> COARSE_BITS
    if lower[booster, k, 0] > upper_bound:
        return
    unflipped, flipped = (lower[booster, k, 1], lower[booster, k, 2])  # the errors of a cut at the start of the bin
    first = BINS
    last = -1
    for b in jit.range(BINS, unroll=32):
        negative, positive, inside = _bin_weights(histograms, b)
        if unflipped - inside * negative <= upper_bound or (
            not one_sided and flipped - inside * positive <= upper_bound
        ):
            first, last = min(first, b), b
        unflipped += positive - negative
        flipped -= positive - negative
    if first <= last:
        entry = queue[jit.atomic_add(queued, 0, 1)]
        entry[0], entry[1] = booster, k
        entry[2], entry[3] = bin_start(first, scales, k), bin_start(last + 1, scales, k)
