"""A stump booster's row weights: float64 that sum to about UNIT, rounded up to int64 wherever they are summed.

Integer sums are the same in any order, and rounding up keeps every row in sight: an error of 0 is a perfect stump.
Weights are only ever multiplied, which gives the same bits on every machine. Padding rows weigh 0 and have label -1.
"""

from typing import Any

import numpy as np

from distboost.kernels.compiler import inline, kernel
from distboost.kernels.features.responses import locate, respond
from distboost.kernels.vectors import BLOCK, ceil, convert, largest, load, maximum, repeat, store, total, where
from distboost.types.fixed_point import LIGHTEST


@inline
def quantise(weights: Any) -> Any:
    """Round a vector of weights up to int64."""
    return convert(ceil(weights), np.int64)


@kernel
def reweight(
    rows: Any, stump: Any, label: int, factors: tuple[float, float], weights: np.ndarray
) -> tuple[int, int, int, int]:
    """Multiply each row's weight by the first of `factors` if `(response >= cut) != flipped` is wrong, else the second.

    Returns the old weight of the wrong rows, the new weights of the positive and of the negative rows, and the
    largest response below the cut.
    """
    (matrix, labels), (corners, cut, flipped), (if_wrong, if_right) = rows, stump, factors
    at = locate(matrix, corners)
    erred, positive, both = repeat(0, BLOCK), repeat(0, BLOCK), repeat(0, BLOCK)
    below = convert(repeat(np.iinfo(matrix.dtype).min, BLOCK), matrix.dtype)
    for i in range(0, matrix.shape[1], BLOCK):
        r = respond(matrix, at, i)
        y = load(labels, i, BLOCK)
        above = convert(r, np.int32) >= cut
        wrong = above ^ (y == label) ^ flipped
        below = where(above, below, maximum(below, r))
        old = load(weights, i, BLOCK)
        new = where(y >= 0, maximum(old * where(wrong, if_wrong, if_right), LIGHTEST), 0.0)
        store(weights, i, new)
        erred += where(wrong, quantise(old), 0)
        positive += where(y == label, quantise(new), 0)
        both += quantise(new)
    return total(erred), total(positive), total(both) - total(positive), largest(below)


@kernel
def vote(rows: Any, corners: Any, cut: int, label: int, alpha: float, scores: np.ndarray) -> int:
    """Add alpha to the scores of rows whose response reaches the cut, take it from the rest, and count the errors."""
    matrix, labels = rows
    at = locate(matrix, corners)
    errors = repeat(np.int32(0), BLOCK)
    for i in range(0, matrix.shape[1], BLOCK):
        y = load(labels, i, BLOCK)
        score = load(scores, i, BLOCK) + where(convert(respond(matrix, at, i), np.int32) >= cut, alpha, -alpha)
        store(scores, i, score)
        errors += convert(((score > 0.0) ^ (y == label)) & (y >= 0), np.int32)
    return total(errors)
