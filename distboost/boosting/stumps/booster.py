"""Discrete AdaBoost: what one class's booster does with the stump that won a round."""

import math
from collections.abc import Sequence

import numpy as np

from distboost.boosting.crew import Crew
from distboost.boosting.roles import CHECK_EVERY, Record, Step
from distboost.boosting.stumps.rows import ALWAYS, CUT, ERROR, FEATURE, FLIPPED, NEVER, NOTHING, TOTAL, Rows
from distboost.kernels.lanes import aligned_zeros
from distboost.kernels.weights import reweight, vote
from distboost.vocabulary.errors import DistboostError
from distboost.vocabulary.fixed_point import UNIT

PERFECT = 20.0
"""A perfect stump outweighs all before it by this much."""
DRIFT = "the row weights do not match the rounds so far: the checkpoint is damaged, or a node computes wrongly"


def factors(error: int, total: int) -> tuple[float, float]:
    """What wrong and right rows are multiplied by: ½ / ε and ½ / (1 - ε), which also brings the sum back to UNIT."""
    return (UNIT / 2 / error, UNIT / 2 / (total - error)) if error else (1.0, 1.0)


class StumpBooster:
    """With no `scored` rows it is a worker's copy, which keeps only the weights."""

    def __init__(self, label: int, train: Rows, weights: np.ndarray, scored: Sequence[Rows]) -> None:
        self.label, self.weights, self.finished = label, weights, False
        self._train, self._scored = train, scored
        self._scores = [aligned_zeros(rows.labels.shape, np.float64) for rows in scored]
        self._votes = 0.0
        nowhere = np.zeros((1, 6), np.int32)
        self._reweight(nowhere, NEVER, False, 1.0, 1.0)
        self._errors = self._vote(nowhere, NEVER, 0.0)

    def accept(self, stump: list[int]) -> Step:
        error, total, cut, flipped = stump[ERROR], stump[TOTAL], stump[CUT], bool(stump[FLIPPED])
        if error == NOTHING:
            return Step(math.nan if self.finished else 0.5, 0.0, math.nan, *self._errors)
        feature, own_total = np.array([stump[FEATURE:]], np.int32), self.positives + self.negatives
        own_error, below = self._reweight(feature, cut, flipped, *factors(error, total))
        if (own_error, own_total) != (error, total):
            raise DistboostError(DRIFT)
        self.finished = error == 0
        # The last bit of a logarithm differs between machines.
        alpha = self._votes + PERFECT if self.finished else round(math.log((total - error) / error) / 2, 10)
        self._votes += alpha
        if flipped:
            error, alpha = total - error, -alpha
        constant = cut in (ALWAYS, NEVER)
        threshold = math.copysign(math.inf, cut) if constant else (below + cut) / 2
        self._errors = self._vote(feature, cut if constant else math.ceil(threshold), alpha)
        return Step(error / total, alpha, threshold, *self._errors)

    def normalised_scores(self, part: int) -> np.ndarray:
        return self._scores[part][: self._scored[part].count] / (self._votes or 1)

    def _reweight(self, feature: np.ndarray, cut: int, flipped: bool, wrong: float, right: float) -> tuple[int, int]:
        error, self.positives, self.negatives, below = reweight(
            self._train.table, self._train.labels, feature, self.label, cut, flipped, wrong, right, self.weights
        )
        return error, below

    def _vote(self, feature: np.ndarray, cut: int, alpha: float) -> list[float]:
        """The training error and the test error, after this vote."""
        errors = [
            vote(rows.table, rows.labels, feature, self.label, cut, alpha, scores) / rows.count
            if rows.count
            else math.nan
            for rows, scores in zip(self._scored, self._scores, strict=True)
        ]
        return errors[:2] or [math.nan, math.nan]


class StumpBoosters:
    """Some classes' boosters in one process, with their weights side by side."""

    def __init__(
        self, which: range, labels: range, train: Rows, weights: np.ndarray, scored: Sequence[Rows], crew: Crew
    ) -> None:
        self.done = 0
        self.weights = aligned_zeros((len(which), len(weights)), np.float64)
        self.weights[:] = weights
        self.members = [StumpBooster(labels[b], train, row, scored) for b, row in zip(which, self.weights, strict=True)]
        self._which, self._parts, self._crew = which, len(scored), crew

    def advance(self, choice: np.ndarray) -> Record:
        stumps = choice[self._which.start : self._which.stop].tolist()
        steps = self._crew.map(lambda b: self.members[b].accept(stumps[b]), range(len(stumps)), self.weights.size)
        self.done += 1
        held_out = range(1, self._parts if self.done % CHECK_EVERY == 0 else 0)
        scores = [
            np.array([member.normalised_scores(part) for member in self.members], np.float32) for part in held_out
        ]
        return Record(tuple(steps), tuple(scores))
