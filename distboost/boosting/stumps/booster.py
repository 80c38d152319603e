"""Discrete AdaBoost: what one class's booster does with the stump that won a round."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from distboost.boosting.protocols import CHECK_EVERY, Record, Step, Threads
from distboost.boosting.stumps.rows import ALWAYS, NEVER, NOTHING, Rows
from distboost.kernels.stumps.weights import reweight, vote
from distboost.kernels.vectors import aligned_zeros
from distboost.types.errors import DistboostError
from distboost.types.fixed_point import UNIT

PERFECT = 20.0
"""A perfect stump outweighs all before it by this much."""
DRIFT = "the row weights do not match the rounds so far: the checkpoint is damaged, or a node computes wrongly"


def factors(error: int, total: int) -> tuple[float, float]:
    """Give what wrong and right rows are multiplied by: ½ / ε and ½ / (1 - ε), which also brings the sum to UNIT."""
    return (UNIT / 2 / error, UNIT / 2 / (total - error)) if error else (1.0, 1.0)


class StumpBooster:
    """The booster of one class against the rest. A worker's copy has no `scored` rows, and keeps only the weights.

    Attributes:
        weights: float64 (padded rows,), which sum to about UNIT.
        positives, negatives: the integer sums of the weights of the class's rows, and of the others.
        finished: whether it has had a perfect stump.
    """

    def __init__(self, label: int, train: Rows, weights: np.ndarray, scored: Sequence[Rows]) -> None:
        self.label, self.weights, self.finished = label, weights, False
        self._train, self._scored = train, scored
        self._scores = [aligned_zeros(rows.labels.shape, np.float64) for rows in scored]
        self._alpha_sum = 0.0
        nowhere = (0,) * 6
        self._reweight((nowhere, NEVER, False), (1.0, 1.0))
        self._errors = self._vote(nowhere, NEVER, 0.0)

    def accept(self, stump: tuple[Any, ...]) -> Step:
        """Apply this booster's RESULT record, after checking its error against the booster's own weights."""
        _, _, error, total, cut, flipped, corners = stump
        if error == NOTHING:
            return Step(math.nan if self.finished else 0.5, 0.0, math.nan, *self._errors)
        feature, own_total = tuple(corners.tolist()), self.positives + self.negatives
        own_error, below = self._reweight((feature, cut, bool(flipped)), factors(error, total))
        if (own_error, own_total) != (error, total):
            raise DistboostError(DRIFT)
        self.finished = error == 0
        # The last bit of a logarithm differs between machines.
        alpha = self._alpha_sum + PERFECT if self.finished else round(math.log((total - error) / error) / 2, 10)
        self._alpha_sum += alpha
        if flipped:
            error, alpha = total - error, -alpha
        constant = cut in (ALWAYS, NEVER)
        threshold = math.copysign(math.inf, cut) if constant else (below + cut) / 2
        self._errors = self._vote(feature, cut if constant else math.ceil(threshold), alpha)
        return Step(error / total, alpha, threshold, *self._errors)

    def normalised_scores(self, part: int) -> np.ndarray:
        """Give the scores of one part of the `scored` rows, over the sum of the absolute α."""
        return self._scores[part][: self._scored[part].count] / (self._alpha_sum or 1)

    def _reweight(self, stump: tuple[Any, int, bool], by: tuple[float, float]) -> tuple[int, int]:
        rows = self._train.matrix, self._train.labels
        error, self.positives, self.negatives, below = reweight(rows, stump, self.label, by, self.weights)
        return error, below

    def _vote(self, feature: tuple[int, ...], cut: int, alpha: float) -> list[float]:
        """Add a vote to the scores, and give the training error and the test error."""
        errors = [
            vote((rows.matrix, rows.labels), feature, cut, self.label, alpha, scores) / (rows.count or math.nan)
            for rows, scores in zip(self._scored, self._scores, strict=True)
        ]
        return errors[:2] or [math.nan, math.nan]


class StumpBoosters:
    """Some classes' boosters in one process, with their weights side by side."""

    def __init__(
        self, which: range, labels: range, train: Rows, weights: np.ndarray, scored: Sequence[Rows], pool: Threads
    ) -> None:
        self.done = 0
        self.weights = aligned_zeros((len(which), len(weights)), np.float64)
        self.weights[:] = weights
        self.members = [StumpBooster(labels[b], train, row, scored) for b, row in zip(which, self.weights, strict=True)]
        self._which, self._parts, self._pool = which, len(scored), pool

    def advance(self, result: np.ndarray) -> Record:
        stumps = result[self._which.start : self._which.stop].tolist()
        steps = self._pool.map(lambda b: self.members[b].accept(stumps[b]), range(len(stumps)), self.weights.size)
        self.done += 1
        held_out = range(1, self._parts if self.done % CHECK_EVERY == 0 else 0)
        scores = [
            np.array([member.normalised_scores(part) for member in self.members], np.float32) for part in held_out
        ]
        return Record(tuple(steps), tuple(scores))
