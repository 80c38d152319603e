"""The responses of a block of rows to one feature.

A *feature matrix* is int16 or int32 (entries, padded rows), C-contiguous, so that one entry of a block of rows is one
vector. For images its entries are the corners of the channels' integral images, modulo the type's range, which leaves
any response that fits the type exact. For a table an entry holds the bins of one column.
"""

from typing import Any

import numpy as np

from distboost.kernels.compiler import inline
from distboost.kernels.vectors import BLOCK, load


@inline
def locate(matrix: np.ndarray, corners: Any) -> tuple[Any, ...]:
    """Find where each of six `corners` starts in the flat matrix, for `respond`."""
    c, n = corners, matrix.shape[1]
    return c[0] * n, c[1] * n, c[2] * n, c[3] * n, c[4] * n, c[5] * n


@inline
def respond(matrix: np.ndarray, at: tuple[Any, ...], i: int) -> Any:
    """Sum the located corners, times CORNER_FACTORS, for the block of rows that starts at i."""
    first = load(matrix, at[0] + i, BLOCK)
    if at[1] < 0:
        return first
    middle = load(matrix, at[3] + i, BLOCK) - load(matrix, at[2] + i, BLOCK)
    ends = first - load(matrix, at[1] + i, BLOCK) + load(matrix, at[4] + i, BLOCK) - load(matrix, at[5] + i, BLOCK)
    return ends + middle + middle


@inline
def respond_to_node(matrix: np.ndarray, at: tuple[Any, ...], shift: int, i: int) -> Any:
    """Give the responses to a NODE of any kind, whose corners are located `at`."""
    responses = respond(matrix, at, i)
    if shift:
        responses -= respond(matrix, at, i + shift * matrix.shape[1])
    return responses
