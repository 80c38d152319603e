"""The softmax loss of the trees' booster: how much each row weighs, and its gradients.

Scores are logits in bits. A row's *gradients* are int32 (padded classes,): its one-hot label less its probabilities,
which points downhill, times the row's importance weight. As in Gentle AdaBoost, a *hessian* is its gradient's absolute
value. Each row's are worked out with +, * and / alone, which round the same everywhere, and are summed as integers.

A *margin offset* is taken from the score of each row's own class. It keeps the hardest rows at about even odds, so
that the margins go on growing once all rows are right, as AdaBoost's do.
"""

from typing import Any

import numpy as np

from distboost.kernels.compiler import inline, kernel
from distboost.kernels.random import SAMPLES, stream, uniform
from distboost.kernels.trees.routing import CLASSES, add_leaf
from distboost.kernels.vectors import (
    absolute,
    convert,
    float_total,
    largest,
    load,
    maximum,
    minimum,
    reinterpret,
    repeat,
    store,
    total,
    where,
)
from distboost.types.fixed_point import LEAF_UNIT

INDICES = np.arange(CLASSES, dtype=np.int32)
FAR = 2**30
PAIR = 2 * CLASSES
"""The gradients of CLASSES classes and then their hessians, as the search for splits reads them."""


@inline
def _power_of_two(score: Any) -> Any:
    """Approximate 2**(score / LEAF_UNIT), for scores up to 0, and never by a denormal."""
    score = maximum(score, -60 * LEAF_UNIT) * (2**23 // LEAF_UNIT) + (127 << 23)
    fraction = convert(score & 2**23 - 1, np.float32) * 2.0**-23
    return reinterpret(score & -(2**23), np.float32) * (fraction * (fraction * 0.344 + 0.656) + 1.0)


@inline
def margin(scores: np.ndarray, row: int, label: int, classes: int) -> int:
    """Give the lead of the row's own class over the best other, which is negative just where the argmax is wrong."""
    rival = repeat(np.int32(-FAR), CLASSES)
    for c in range(0, classes, CLASSES):
        class_indices = load(INDICES, 0, CLASSES) + c
        score = load(scores, row * scores.shape[1] + c, CLASSES) + convert(class_indices < label, np.int32)
        rival = maximum(rival, where((class_indices != label) & (class_indices < classes), score, -FAR))
    return scores[row, np.uint64(label)] - largest(rival)


@inline
def _odds(
    scores: np.ndarray, row: int, label: int, classes: int, own_margin: int, offset: int, odds: np.ndarray
) -> tuple[Any, Any]:
    """Fill `odds` with those of the other classes. Returns their sum, and the odds of the row's own."""
    own = scores[row, np.uint64(label)] - offset
    top = max(own, own + offset - own_margin)
    others = repeat(np.float32(0), CLASSES)
    for c in range(0, classes, CLASSES):
        class_indices = load(INDICES, 0, CLASSES) + c
        score = where(class_indices == label, own, load(scores, row * scores.shape[1] + c, CLASSES))
        power = where(class_indices < classes, _power_of_two(minimum(score - top, 0)), 0.0)
        store(odds, c, power)
        others += where(class_indices == label, 0.0, power)
    return float_total(others), odds[np.uint64(label)]


@kernel
def weigh_rows(
    scores: np.ndarray, labels: np.ndarray, classes: int, offset: int, weights: np.ndarray
) -> tuple[int, int]:
    """Fill float32 `weights` with each row's probability of a wrong class. Returns the least margin and the errors."""
    odds, least, errors = np.empty(scores.shape[1], np.float32), FAR, 0
    for row in range(len(labels)):
        own_margin = margin(scores, row, labels[row], classes)
        others, own = _odds(scores, row, labels[row], classes, own_margin, offset, odds)
        weights[row] = others / (others + own)
        least, errors = min(least, own_margin), errors + (own_margin < 0)
    return least, errors


@kernel
def prioritise(weights: np.ndarray, seed: int, draw: int, keys: np.ndarray) -> float:
    """Fill int64 `keys` with the bits of float32 mass / uniform, above the row's number. Returns the whole mass."""
    state, whole = stream(seed, SAMPLES, draw), 0.0
    for row in range(len(weights)):
        keys[row] = (np.int64(np.float32(weights[row] / uniform(state, row)).view(np.int32)) << 32) + row
        whole += weights[row]
    return whole


@kernel
def update_gradients(loss: Any, leaves: np.ndarray, leaf_indices: np.ndarray, gradients: np.ndarray) -> int:
    """Add each row's leaf to its scores, and fill its `gradients`, times its factor. Returns the errors."""
    scores, labels, classes, offset, factors = loss
    odds, errors = np.empty(scores.shape[1], np.float32), 0
    for row in range(len(labels)):
        label = labels[row]
        add_leaf(scores, row, leaves, leaf_indices[row])
        own_margin = margin(scores, row, label, classes)
        others, own = _odds(scores, row, label, classes, own_margin, offset, odds)
        share = np.float32(1) / (others + own)
        for c in range(0, classes, CLASSES):
            is_own = load(INDICES, 0, CLASSES) + c == label
            hessian = where(is_own, others, load(odds, c, CLASSES)) * share
            weight = minimum(hessian * factors[row], FAR)
            store(gradients, row * gradients.shape[1] + c, convert(where(is_own, weight, weight * -1.0), np.int32))
        errors += own_margin < 0
    return errors


@kernel
def count_errors(
    scores: np.ndarray, labels: np.ndarray, classes: int, leaves: np.ndarray, leaf_indices: np.ndarray
) -> int:
    """Add each row's leaf to its scores, and count the rows that are then wrong."""
    errors = 0
    for row in range(len(labels)):
        add_leaf(scores, row, leaves, leaf_indices[row])
        errors += margin(scores, row, labels[row], classes) < 0
    return errors


@kernel
def sum_gradients(gradients: np.ndarray, leaf_indices: np.ndarray, sums: np.ndarray) -> None:
    """Add each row's gradients and hessians to its leaf in int64 `sums` (2, leaves, padded classes)."""
    width = gradients.shape[1]
    for row in range(len(gradients)):
        for c in range(0, width, CLASSES):
            at, value = leaf_indices[row] * width + c, load(gradients, row * width + c, CLASSES)
            store(sums, at, load(sums, at, CLASSES) + convert(value, np.int64))
            at += sums.shape[1] * width
            store(sums, at, load(sums, at, CLASSES) + convert(absolute(value), np.int64))


@kernel
def quantise_gradients(gradients: np.ndarray, factors: np.ndarray, pairs: np.ndarray) -> int:
    """Fill int16 `pairs` (rows, 2 * padded classes) from the first gradients times their factors.

    They are scaled so that the heaviest class just fits int16. Rounding the running sum, not each row, keeps it so.
    Returns the sum of all hessians.
    """
    width, scale, whole = gradients.shape[1], np.float32(0), 0
    for _ in range(2):  # once to find the scale
        heaviest = whole = 0
        for c in range(0, width, CLASSES):
            run, before = repeat(np.float32(0), CLASSES), repeat(np.int32(0), CLASSES)
            for row in range(len(factors)):
                value = load(gradients, row * width + c, CLASSES)
                run += convert(absolute(value), np.float32) * factors[row]
                after = convert(run * scale, np.int32)
                hessian, before = convert(after - before, np.int16), after
                store(pairs, 2 * (row * width + c), where(value < 0, hessian * -1, hessian))
                store(pairs, 2 * (row * width + c) + CLASSES, hessian)
            heaviest, whole = max(heaviest, largest(reinterpret(run, np.int32))), whole + total(before)
        weight = float(np.int32(heaviest).view(np.float32))  # positive floats sort as their bits do
        scale = np.float32(32_000 / max(weight, 1.0))
    return whole
