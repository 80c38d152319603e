"""Responses of the features that stumps use, and the coarse bins that they fall into.

A *table* is int16 or int32 (entries, padded rows), C-contiguous. For images its entries are the corners of the
integral image, modulo the type's range, which leaves any response that fits the type exact. For columns an entry
holds one column's ranks. A *feature* is a row of six int32: a filter's corners, which count 1, -1, -2, 2, 1 and -1
times, or a column's number and then -1s.
"""

from typing import Any

import numpy as np

from distboost.kernels.compiler import inline, kernel
from distboost.kernels.lanes import BLOCK, convert, largest, load, maximum, minimum, repeat, total, where

ZERO_BINS = 8
"""A fifth of all responses are 0. They take turns among several bins, so that no add waits for the one before."""
TURNS = (np.arange(BLOCK) % ZERO_BINS).astype(np.int16)
PROBES = 8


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


@inline
def bin_of(r: Any, fine: int, coarse: int, side: int) -> Any:
    """Bins in the order of the responses: `side` of them below zero, then ZERO_BINS, then `side` above.

    Bins are 2**fine wide near zero, where responses crowd, and 2**coarse wide further out. The bin of a response
    only ever rises with it, so any shifts give a right answer; good ones give it sooner.
    """
    below = r < 0
    size = where(below, r ^ -1, r - 1)
    step = convert(minimum(minimum(size >> fine, (size >> coarse) + side // 2), side - 1), np.int16)
    signed = where(below, step ^ -1, where(r == 0, load(TURNS, 0, BLOCK), step + ZERO_BINS))
    return signed + side


@inline
def single_valued(b: int, fine: int, side: int) -> bool:
    """Whether bin b can hold only one response."""
    reach = side // 2 if fine == 0 else 0
    return side - reach <= b < side + ZERO_BINS + reach


@kernel
def choose_shifts(table: np.ndarray, features: np.ndarray, side: int, shifts: np.ndarray) -> None:
    """Fill int32 `shifts` (features, 2) with widths for `bin_of` that suit a few blocks of each feature's rows."""
    blocks = table.shape[1] // BLOCK
    for k in range(len(features)):
        at = locate(table, features, k)
        sums, counts, tops = repeat(np.int32(0), BLOCK), repeat(np.int32(0), BLOCK), repeat(np.int32(0), BLOCK)
        for probe in range(PROBES):
            r = convert(respond(table, at, probe * blocks // PROBES * BLOCK), np.int32)
            size = maximum(r, r * -1)
            sums += size
            counts += minimum(size, 1)
            tops = maximum(tops, size)
        mean = total(convert(sums, np.int64)) // max(total(counts), 1)
        fine = 0
        while (side << fine) < mean * 1.5:
            fine += 1
        coarse = fine
        while (side << coarse) < largest(tops) * 1.6:
            coarse += 1
        shifts[k, 0], shifts[k, 1] = fine, coarse
