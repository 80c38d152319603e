"""The histograms of a lone booster, from one add of 32 bits for each row and feature.

With no other booster's weight beside it, a histogram can have a bin for every level and still fit the first-level
cache, which saves planning bins and looking them up. The adds are bound by their stores, and the responses by their
loads, so the two are taken in turns, and the levels wait in a small ring.
"""

from typing import Any

import numpy as np

from distboost.kernels.compiler import inline, kernel, subroutine
from distboost.kernels.features.responses import respond
from distboost.kernels.stumps.bins import LEVELS, SIDE, ZEROS, level_of
from distboost.kernels.stumps.histograms import SWEEP, TOGETHER, locate_group, located
from distboost.kernels.vectors import BLOCK, aligned_scratch, load, prefetch, reinterpret, repeat, store

SINGLE = 32
"""On either side of zero, so many levels hold one response each."""
WIDE_LEVELS = np.full((1, LEVELS, 1), -1, np.int8)
"""What `plan_bins` calls `wide`, where each level is a bin."""
WIDE_LEVELS[:, SIDE - SINGLE : SIDE + ZEROS + SINGLE] = 0
SHARE = BLOCK // TOGETHER
"""Rows that are added for each block of one feature's levels."""
LEAD, RING = 2 * BLOCK, 4 * BLOCK
"""Rows by which the levels run ahead of the adds, and rows in the ring."""
AHEAD = 256
"""Rows by which prefetching runs ahead of the levels."""


@kernel
def copy_rows(matrix: np.ndarray, rows: np.ndarray, copy: np.ndarray) -> None:
    """Set `copy = matrix[:, rows]`, for uint32 `rows`."""
    for entry in range(len(matrix)):
        source, target = matrix[entry], copy[entry]
        for i in range(len(rows)):
            target[i] = source[rows[i]]


@inline
def _note_levels(matrix: np.ndarray, lines: np.ndarray, j: int, i: int, ring: np.ndarray, place: int) -> None:
    """Put feature j's levels of the block at row i into its ring, at a `place` that counts round."""
    at = located(lines, j)
    for line in at:
        prefetch(matrix, line + i + AHEAD)
    levels = level_of(matrix, respond(matrix, at, i) - lines[j, 6])
    store(ring, j * RING + (place & RING - 1), reinterpret(levels, np.uint16))


@subroutine
def _add_tile(
    matrix: np.ndarray, lines: np.ndarray, start: int, stop: int, weights: Any, ring: np.ndarray, counts: np.ndarray
) -> None:
    """Add the rows from `start` to `stop` to the `counts` of TOGETHER features, whose corners have these `lines`."""
    for i in range(start, start + LEAD, BLOCK):
        for j in range(TOGETHER):
            _note_levels(matrix, lines, j, min(i, stop - BLOCK), ring, i)
    for i in range(start, stop, BLOCK):
        later = min(i + LEAD, stop - BLOCK)
        for j in range(TOGETHER):
            _note_levels(matrix, lines, j, later, ring, i + LEAD)
            row, place = i + j * SHARE, (i & RING - 1) + j * SHARE
            for u in range(SHARE):
                weight = weights[np.uint64(row + u)]
                for k in range(TOGETHER):
                    counts[np.uint64(k * LEVELS) + ring[np.uint64(k * RING + place + u)]] += weight


@kernel
def fill_levels(
    matrix: np.ndarray, nodes: np.ndarray, tiles: np.ndarray, weights: np.ndarray, histograms: np.ndarray
) -> None:
    """Fill int32 `histograms` (features, 2, 1, LEVELS, 1) with the int32 `weights` of negative and positive rows.

    A tile is (start, stop, 1 if its rows are positive and else 0), in whole blocks.
    """
    counts, ring = aligned_scratch(TOGETHER * LEVELS, np.int32), aligned_scratch(TOGETHER * RING, np.uint16)
    lines = np.empty((TOGETHER, 7), np.int64)
    counts[:], histograms.reshape(-1)[:] = 0, 0
    for t in range(len(tiles)):
        start, stop, side = tiles[t, 0], tiles[t, 1], tiles[t, 2]
        for first in range(0, len(nodes), TOGETHER):
            locate_group(matrix, nodes, first, lines)
            _add_tile(matrix, lines, start, stop, weights, ring, counts)
            for j in range(TOGETHER):
                at = (2 * (first + j) + side) * LEVELS
                for x in range(0, LEVELS, SWEEP):
                    if first + j < len(nodes):
                        store(histograms, at + x, load(histograms, at + x, SWEEP) + load(counts, j * LEVELS + x, SWEEP))
                    store(counts, j * LEVELS + x, repeat(np.int32(0), SWEEP))
