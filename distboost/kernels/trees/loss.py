"""The softmax loss of the trees' booster: how much each row weighs, and its gradients.

Scores are logits in bits. A row's *odds* are float32 (padded classes,): each other class's probability over that of
its own, and 0 for its own. Its *gradients* are its one-hot label less its probabilities, which points downhill. As in
Gentle AdaBoost, a *hessian* is its gradient's absolute value. Everything is worked out with +, * and / in a fixed
order, which rounds the same everywhere. `width` is as in `distboost.kernels.trees.routing`.

A *margin offset* is taken from the score of each row's own class. It keeps the hardest rows in play, so that the
margins go on growing once all rows are right, as AdaBoost's do.
"""

from typing import Any

import numpy as np

from distboost.kernels.compiler import inline, kernel
from distboost.kernels.random import SAMPLES, between, stream, uniform
from distboost.kernels.vectors import (
    absolute,
    aligned_scratch,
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

INDICES = np.arange(16, dtype=np.int32)
FAR = 2**30
MOST_BITS = 40
"""Odds are kept between 2**-MOST_BITS and 2**MOST_BITS, far from float32's slow denormals and from its infinity."""


@inline
def power_of_two(score: Any) -> Any:
    """Give 2**(score / LEAF_UNIT) to within 1e-4, for a vector of int32, within MOST_BITS."""
    score = minimum(maximum(score, -MOST_BITS * LEAF_UNIT), MOST_BITS * LEAF_UNIT) * (2**23 // LEAF_UNIT) + (127 << 23)
    fraction = convert(score & 2**23 - 1, np.float32) * 2.0**-23
    curve = ((fraction * 0.0780245 + 0.2260672) * fraction + 0.6958335) * fraction + 1.0
    return reinterpret(score & -(2**23), np.float32) * curve


@inline
def largest_positive(values: Any) -> Any:
    """Give the largest of a vector of float32 that are not negative. Such floats sort as their bits do."""
    return np.int32(largest(reinterpret(values, np.int32))).view(np.float32)


@inline
def _margin(scores: np.ndarray, row: int, label: int, classes: int, width: Any) -> int:
    """Give the lead of the row's own class over the best other, which is negative just where the argmax is wrong."""
    rival = repeat(np.int32(-FAR), width)
    for c in range(0, classes, len(width)):
        indices = load(INDICES, 0, width) + c
        score = load(scores, row * scores.shape[1] + c, width) + convert(indices < label, np.int32)
        rival = maximum(rival, where((indices != label) & (indices < classes), score, -FAR))
    return scores[np.uint64(row), np.uint64(label)] - largest(rival)


@kernel
def weigh_rows(scores: np.ndarray, labels: np.ndarray, loss: Any, odds: np.ndarray, weights: np.ndarray) -> int:
    """Fill the rows' `odds`, and multiply float32 `weights` by their probabilities of a wrong class.

    `loss` is (classes, width, margin offset). Rows of weight 0 do not count. Returns the least margin.
    """
    (classes, width, offset), least = loss, FAR
    for row in range(len(labels)):
        own, others = scores[row, np.uint64(labels[row])] - offset, repeat(np.float32(0), width)
        for c in range(0, classes, len(width)):
            indices, at = load(INDICES, 0, width) + c, row * scores.shape[1] + c
            is_other = (indices != labels[row]) & (indices < classes)
            ratios = where(is_other, power_of_two(load(scores, at, width) - own), 0.0)
            store(odds, at, ratios)
            others += ratios
        if weights[row]:
            least, against = min(least, _margin(scores, row, labels[row], classes, width)), float_total(others)
            weights[row] *= against / (against + np.float32(1))
    return least


@kernel
def prioritise(weights: np.ndarray, seed: int, draw: int, rows: np.ndarray, priorities: np.ndarray) -> None:
    """Fill float32 `priorities` with each weight over a uniform number that depends only on the draw and the row."""
    state = stream(seed, SAMPLES, draw)
    for i in range(len(weights)):
        priorities[i] = weights[i] / uniform(state, rows[i])


@kernel
def count_errors(leaves: np.ndarray, reached: np.ndarray, rows: Any, loss: Any, errors: np.ndarray) -> None:
    """Add some trees' `leaves` to the scores of `rows` (scores, labels), and count the wrong rows after each tree."""
    (scores, labels), (classes, width, _) = rows, loss
    for t in range(len(leaves)):
        wrong = 0
        for row in range(len(labels)):
            for c in range(0, classes, len(width)):
                at = row * scores.shape[1] + c
                leaf = load(leaves, (t * leaves.shape[1] + reached[t, row]) * scores.shape[1] + c, width)
                store(scores, at, load(scores, at, width) + convert(leaf, np.int32))
            wrong += _margin(scores, row, labels[row], classes, width) < 0
        errors[t] = wrong


@kernel
def quantise_gradients(sample: Any, state: int, width: Any, pairs: np.ndarray) -> int:
    """Fill int16 `pairs` (rows, 2, width) with the gradients and hessians of a `sample` of (odds, labels, factors).

    Classes beyond one vector are added to it with random signs, a count sketch, so that splitting costs the same for
    any number. The heaviest class just fits int16, and rounding the running sum, not each row, keeps it so. Returns
    the sum of all hessians.
    """
    (odds, labels, factors), size = sample, len(width)
    count, classes = len(factors), odds.shape[1]
    exact, signs = aligned_scratch(2 * count * size, np.float32), np.ones(classes, np.float32)
    for c in range(size, classes):
        signs[c] = 2 * between(state, c, 0, 1) - 1
    heaviest = repeat(np.float32(0), width)
    for row in range(count):
        others = gradient = hessian = repeat(np.float32(0), width)
        for c in range(0, classes, size):
            others += load(odds, row * classes + c, width)
        against = float_total(others)
        factor = factors[row] / (against + np.float32(1))
        for c in range(0, classes, size):
            is_own = load(INDICES, 0, width) + c == labels[row]
            value = where(is_own, against, load(odds, row * classes + c, width) * -1.0) * factor
            gradient, hessian = gradient + value * load(signs, c, width), hessian + absolute(value)
        store(exact, 2 * row * size, gradient)
        store(exact, (2 * row + 1) * size, hessian)
        heaviest += hessian
    scale = np.float32(32_000) / max(largest_positive(heaviest), np.float32(1e-30))
    before = repeat(np.int32(0), width)
    for half in range(2):
        running, before = repeat(np.float32(0), width), repeat(np.int32(0), width)
        for at in range(half * size, 2 * count * size, 2 * size):
            value = load(exact, at, width)
            running += absolute(value)
            after = convert(running * scale, np.int32)
            rounded, before = convert(after - before, np.int16), after
            store(pairs, at, where(value < 0, rounded * -1, rounded))
    return total(before)
