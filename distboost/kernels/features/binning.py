"""The feature matrix of a table: each value's bin among its column's edges, so that searches see small integers."""

import numpy as np

from distboost.kernels.compiler import kernel
from distboost.kernels.vectors import BLOCK, convert, load, store

FEW_EDGES = 48
"""Up to so many edges are counted, which is quicker than a search."""


@kernel
def rank_column(values: np.ndarray, order: np.ndarray, ranks: np.ndarray, edges: np.ndarray) -> tuple[int, int]:
    """Give each distinct value a bin of its own, and fill `ranks` with the bins less an offset. `order` sorts values.

    `edges[r]` lies midway between the values of ranks r and r + 1, and is below the upper one even where the two are
    adjacent floats. The offset puts a very common value, or else the median, at 0, which the scan skips. Returns the
    number of edges and the offset.
    """
    n = len(values)
    rank = run = longest = commonest = 0
    for i in range(n):
        if i and values[order[i]] != values[order[i - 1]]:
            low, high = values[order[i - 1]], values[order[i]]
            middle = low / 2 + high / 2
            edges[rank] = middle if low <= middle < high else low
            rank, run = rank + 1, 0
        run += 1
        if run > longest:
            longest, commonest = run, rank
        ranks[order[i]] = rank
    offset = commonest if longest > max(n // 32, 1) else np.int64(ranks[order[n // 2]])
    for i in range(n):
        ranks[i] -= offset
    return rank, offset  # type: ignore[return-value]


@kernel
def fill_bins(
    x: np.ndarray, binning: np.ndarray, edges: np.ndarray, rows: np.ndarray, start: int, stop: int, matrix: np.ndarray
) -> None:
    """Fill the rows start:stop of a matrix from the same `rows` of float64 `x`, with a BINNING record for each entry.

    A value's bin is the number of its column's edges that lie below it, less the offset.
    """
    values, low = np.empty(BLOCK), np.empty(BLOCK, np.int64)
    for first in range(start, stop, BLOCK):
        for entry in range(len(binning)):
            own, span = binning[entry], binning[entry].count
            for i in range(BLOCK):
                values[i], low[i] = x[np.uint64(rows[min(first + i, len(rows) - 1)]), np.uint64(own.column)], own.start
            while span and own.count > FEW_EDGES:  # a binary search, whose steps are the same for the whole block
                half, span = (span + 1) >> 1, span >> 1
                for i in range(BLOCK):
                    low[i] += half * (edges[np.uint64(low[i] + half - 1)] < values[i])
            bins = load(low, 0, BLOCK) - (own.start + own.offset)
            for edge in range(own.start, own.start + span):
                bins += convert(load(values, 0, BLOCK) > edges[edge], np.int64)
            store(matrix, entry * matrix.shape[1] + first, convert(bins, matrix.dtype))
