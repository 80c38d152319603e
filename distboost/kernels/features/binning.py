"""The feature matrix of a table: each value's bin among its column's edges, so that searches see small integers."""

import sys
from typing import Any

import numpy as np

from distboost.kernels.compiler import inline, kernel
from distboost.kernels.vectors import BLOCK, convert, load, store, where

BINNING = np.dtype([(field, np.int64) for field in ("column", "start", "count", "coded", "missing", "offset")])
"""One entry of the matrix: a value's bin, less the `offset`. A column may have several entries.

`start` and `count` pick its own among all edges. The bin is the number of them that lie below the value; or, if the
value is `coded` as a category, the one at that index. A missing value gets the bin `missing`.
"""
LARGEST = sys.float_info.max
FEW_EDGES = 48
"""Up to so many edges are counted, which is quicker than a search."""


@kernel
def rank_column(values: np.ndarray, order: np.ndarray, ranks: np.ndarray, edges: np.ndarray) -> tuple[int, int]:
    """Give each distinct value a bin of its own, and fill `ranks` with the bins less an offset. `order` sorts values.

    `edges[r]` lies midway between the values of ranks r and r + 1, and is below the upper one even where the two are
    adjacent floats. The offset puts a very common value, or else the median, at 0, which the scan skips. Infinite
    values stand for missing cells, and get an edge beyond all others. Returns the number of edges and the offset.
    """
    n = len(values)
    rank = run = longest = commonest = 0
    for i in range(n):
        if i and values[order[i]] != values[order[i - 1]]:
            low, high = values[order[i - 1]], values[order[i]]
            middle = low / 2 + high / 2
            edges[rank] = min(max(middle if low <= middle < high or high == np.inf else low, -LARGEST), LARGEST)
            rank, run = rank + 1, 0
        run += 1
        if run > longest:
            longest, commonest = run, rank
        ranks[order[i]] = rank
    offset = commonest if longest > max(n // 32, 1) else np.int64(ranks[order[n // 2]])
    for i in range(n):
        ranks[i] -= offset
    return rank, offset  # type: ignore[return-value]


@inline
def fill_bins(
    x: np.ndarray, binning: np.ndarray, edges: np.ndarray, space: Any, rows: np.ndarray, matrix: np.ndarray, first: int
) -> None:
    """Fill one block of a matrix, from its row `first` on, from up to BLOCK `rows` of float64 `x`.

    Each entry has a BINNING record. A short block is padded with its last row, unless the matrix is of a single row.
    """
    values, low = space
    for entry in range(len(binning)):
        own, span = binning[entry], binning[entry].count
        for i in range(BLOCK):
            values[i], low[i] = x[np.uint64(rows[min(i, len(rows) - 1)]), np.uint64(own.column)], own.start
        if own.coded:
            for i in range(BLOCK):
                low[i] += np.int64(edges[own.start + np.int64(values[i])]) if 0 <= values[i] < span else 0
            span = 0
        while span and own.count > FEW_EDGES:  # a binary search, whose steps are the same for the whole block
            half, span = (span + 1) >> 1, span >> 1
            for i in range(BLOCK):
                low[i] += half * (edges[np.uint64(low[i] + half - 1)] < values[i])
        bins, given = load(low, 0, BLOCK) - own.start, load(values, 0, BLOCK)
        for edge in range(own.start, own.start + span):
            bins += convert(given > edges[edge], np.int64)
        store(low, 0, where(given == given, bins, own.missing) - own.offset)
        if matrix.shape[1] == 1:
            matrix[entry, 0] = low[0]
        else:
            store(matrix, entry * matrix.shape[1] + first, convert(load(low, 0, BLOCK), matrix.dtype))
