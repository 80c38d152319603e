"""The softmax loss of the trees' booster: how much each row weighs, and which way it pulls each class.

Scores are logits in bits. A row's *pulls* are int32 (lanes,): its label less its probabilities, times a factor. Each
row's are worked out with +, * and / alone, which round the same everywhere, and threads only sum them as integers.

A *handicap* is taken from the score of each row's own class. It keeps the hardest rows at about even odds, so that
the margins go on growing once all rows are right, as AdaBoost's do.
"""

from typing import Any

import numpy as np

from distboost.kernels.chance import SAMPLES, stream, uniform
from distboost.kernels.compiler import inline, kernel
from distboost.kernels.lanes import (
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
from distboost.kernels.trees import CLASSES, add_leaf
from distboost.vocabulary.model import LEAF_UNIT

PLACES = np.arange(CLASSES, dtype=np.int32)
FAR = 2**30
PAIR = 2 * CLASSES
"""The pulls of CLASSES classes and then their sizes, as the search for splits reads them."""


@inline
def _power_of_two(score: Any) -> Any:
    """About 2**(score / LEAF_UNIT), for scores up to 0, and never a denormal."""
    score = maximum(score, -60 * LEAF_UNIT) * (2**23 // LEAF_UNIT) + (127 << 23)
    fraction = convert(score & 2**23 - 1, np.float32) * 2.0**-23
    return reinterpret(score & -(2**23), np.float32) * (fraction * (fraction * 0.344 + 0.656) + 1.0)


@inline
def margin(scores: np.ndarray, row: int, label: int, classes: int) -> int:
    """The lead of the row's own class over the best other; negative just where the argmax is wrong."""
    rival = repeat(np.int32(-FAR), CLASSES)
    for c in range(0, classes, CLASSES):
        lane = load(PLACES, 0, CLASSES) + c
        score = load(scores, row * scores.shape[1] + c, CLASSES) + convert(lane < label, np.int32)
        rival = maximum(rival, where((lane != label) & (lane < classes), score, -FAR))
    return scores[row, np.uint64(label)] - largest(rival)


@inline
def _odds(
    scores: np.ndarray, row: int, label: int, classes: int, lead: int, handicap: int, odds: np.ndarray
) -> tuple[Any, Any]:
    """Fill `odds` with those of the other classes. Returns their sum, and the odds of the row's own."""
    own = scores[row, np.uint64(label)] - handicap
    top = max(own, own + handicap - lead)
    others = repeat(np.float32(0), CLASSES)
    for c in range(0, classes, CLASSES):
        lane = load(PLACES, 0, CLASSES) + c
        score = where(lane == label, own, load(scores, row * scores.shape[1] + c, CLASSES))
        power = where(lane < classes, _power_of_two(minimum(score - top, 0)), 0.0)
        store(odds, c, power)
        others += where(lane == label, 0.0, power)
    return float_total(others), odds[np.uint64(label)]


@kernel
def weigh_rows(
    scores: np.ndarray, labels: np.ndarray, classes: int, handicap: int, masses: np.ndarray
) -> tuple[int, int]:
    """Fill float32 `masses` with each row's probability of a wrong class. Returns the least margin and the errors."""
    odds, least, errors = np.empty(scores.shape[1], np.float32), FAR, 0
    for row in range(len(labels)):
        lead = margin(scores, row, labels[row], classes)
        others, own = _odds(scores, row, labels[row], classes, lead, handicap, odds)
        masses[row] = others / (others + own)
        least, errors = min(least, lead), errors + (lead < 0)
    return least, errors


@kernel
def prioritise(masses: np.ndarray, seed: int, draw: int, keys: np.ndarray) -> float:
    """Fill int64 `keys` with the bits of float32 mass / uniform, above the row's number. Returns the whole mass."""
    state, whole = stream(seed, SAMPLES, draw), 0.0
    for row in range(len(masses)):
        keys[row] = (np.int64(np.float32(masses[row] / uniform(state, row)).view(np.int32)) << 32) + row
        whole += masses[row]
    return whole


@kernel
def pull(
    scores: np.ndarray,
    labels: np.ndarray,
    classes: int,
    handicap: int,
    factors: np.ndarray,
    leaves: np.ndarray,
    places: np.ndarray,
    pulls: np.ndarray,
) -> int:
    """Add each row's leaf to its scores, and fill its `pulls`, times its factor. Returns the errors."""
    odds, errors = np.empty(scores.shape[1], np.float32), 0
    for row in range(len(labels)):
        label = labels[row]
        add_leaf(scores, row, leaves, places[row])
        lead = margin(scores, row, label, classes)
        others, own = _odds(scores, row, label, classes, lead, handicap, odds)
        share = np.float32(1) / (others + own)
        for c in range(0, classes, CLASSES):
            is_own = load(PLACES, 0, CLASSES) + c == label
            size = where(is_own, others, load(odds, c, CLASSES)) * share
            weight = minimum(size * factors[row], FAR)
            store(pulls, row * pulls.shape[1] + c, convert(where(is_own, weight, weight * -1.0), np.int32))
        errors += lead < 0
    return errors


@kernel
def count_errors(scores: np.ndarray, labels: np.ndarray, classes: int, leaves: np.ndarray, places: np.ndarray) -> int:
    """Add each row's leaf to its scores, and count the rows that are then wrong."""
    errors = 0
    for row in range(len(labels)):
        add_leaf(scores, row, leaves, places[row])
        errors += margin(scores, row, labels[row], classes) < 0
    return errors


@kernel
def sum_pulls(pulls: np.ndarray, places: np.ndarray, sums: np.ndarray) -> None:
    """Add each row's pulls, and their sizes, to its leaf in int64 `sums` (2, leaves, lanes)."""
    lanes = pulls.shape[1]
    for row in range(len(pulls)):
        for c in range(0, lanes, CLASSES):
            at, value = places[row] * lanes + c, load(pulls, row * lanes + c, CLASSES)
            store(sums, at, load(sums, at, CLASSES) + convert(value, np.int64))
            at += sums.shape[1] * lanes
            store(sums, at, load(sums, at, CLASSES) + convert(maximum(value, value * -1), np.int64))


@kernel
def narrow(pulls: np.ndarray, factors: np.ndarray, pairs: np.ndarray) -> int:
    """Fill int16 `pairs` (rows, 2 * lanes) from the first pulls times their factors. Returns the sum of all sizes.

    They are scaled so that the heaviest class just fits int16. Rounding the running sum, not each row, keeps it so.
    """
    lanes, scale, whole = pulls.shape[1], np.float32(0), 0
    for _ in range(2):  # once to find the scale
        heaviest = whole = 0
        for c in range(0, lanes, CLASSES):
            run, before = repeat(np.float32(0), CLASSES), repeat(np.int32(0), CLASSES)
            for row in range(len(factors)):
                value = load(pulls, row * lanes + c, CLASSES)
                run += convert(maximum(value, value * -1), np.float32) * factors[row]
                after = convert(run * scale, np.int32)
                size, before = convert(after - before, np.int16), after
                store(pairs, 2 * (row * lanes + c), where(value < 0, size * -1, size))
                store(pairs, 2 * (row * lanes + c) + CLASSES, size)
            heaviest, whole = max(heaviest, largest(reinterpret(run, np.int32))), whole + total(before)
        weight = float(np.int32(heaviest).view(np.float32))  # positive floats sort as their bits do
        scale = np.float32(32_000 / max(weight, 1.0))
    return whole
