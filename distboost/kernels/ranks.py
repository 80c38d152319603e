"""Ranking a table's columns, once, so that the search sees small integers in place of float64."""

import numpy as np

from distboost.kernels.compiler import kernel


@kernel
def rank_column(values: np.ndarray, order: np.ndarray, ranks: np.ndarray, thresholds: np.ndarray) -> tuple[int, int]:
    """Fill `ranks` with each value's rank among the distinct values, less an offset; `order` sorts the values.

    `thresholds[r]` lies midway between the values of ranks r and r + 1, and is below the upper one even where the
    two are adjacent floats. The offset puts a very common value, or else the median, at 0, which has a bin of its
    own. Returns the number of thresholds and the offset.
    """
    n = len(values)
    rank = run = longest = commonest = 0
    for i in range(n):
        if i and values[order[i]] != values[order[i - 1]]:
            low, high = values[order[i - 1]], values[order[i]]
            middle = low / 2 + high / 2
            thresholds[rank] = middle if low <= middle < high else low
            rank, run = rank + 1, 0
        run += 1
        if run > longest:
            longest, commonest = run, rank
        ranks[order[i]] = rank
    offset = commonest if longest > max(n // 32, 1) else np.int64(ranks[order[n // 2]])
    for i in range(n):
        ranks[i] -= offset
    return rank, offset  # type: ignore[return-value]
