"""Responses of the features that stumps use.

A *table* is int16 or int32 (entries, padded rows), C-contiguous. For images its entries are the corners of the
integral image, modulo the type's range, which leaves any response that fits the type exact. For columns an entry
holds one column's ranks. A *feature* is a row of six int32: a filter's corners, which count 1, -1, -2, 2, 1 and -1
times, or a column's number and then -1s.
"""

from typing import Any

import numpy as np

from distboost.kernels.compiler import inline
from distboost.kernels.lanes import BLOCK, load


@inline
def locate(table: np.ndarray, features: np.ndarray, k: int) -> tuple[Any, ...]:
    """Where feature k starts in the flat table, for `respond`."""
    f, n = features, table.shape[1]
    return f[k, 0] * n, f[k, 1] * n, f[k, 2] * n, f[k, 3] * n, f[k, 4] * n, f[k, 5] * n


@inline
def respond(table: np.ndarray, at: tuple[Any, ...], i: int) -> Any:
    """The responses of the block of rows that starts at i."""
    first = load(table, at[0] + i, BLOCK)
    if at[1] < 0:
        return first
    middle = load(table, at[3] + i, BLOCK) - load(table, at[2] + i, BLOCK)
    ends = first - load(table, at[1] + i, BLOCK) + load(table, at[4] + i, BLOCK) - load(table, at[5] + i, BLOCK)
    return ends + middle + middle
