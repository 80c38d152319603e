"""Discrete AdaBoost: what one class's booster does with the stump that won a round."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from distboost.boosting.protocols import CHECK_EVERY, BoosterStep, History, Record, Threads
from distboost.boosting.stumps.rows import ALWAYS, NEVER, NOTHING, Rows, StumpRows
from distboost.kernels.stumps.scan import balance_categories
from distboost.kernels.stumps.weights import reweight, vote
from distboost.kernels.vectors import aligned_zeros, read_only
from distboost.types.errors import DistboostError
from distboost.types.fixed_point import UNIT

PERFECT = 20.0
"""A perfect stump outweighs all before it by this much."""
DRIFT = "the row weights do not match the rounds so far: the checkpoint is damaged, or a node computes wrongly"


def factors(error: int, total: int, rate: float) -> tuple[float, float]:
    """Give what wrong and right rows are multiplied by, which also brings their sum to UNIT.

    At a learning `rate` of 1 they are ½ / ε and ½ / (1 - ε).
    """
    if not error:
        return 1.0, 1.0
    if rate == 1:
        return UNIT / 2 / error, UNIT / 2 / (total - error)
    ratio = float(f"{((total - error) / error) ** rate:.10g}")  # the last bit of a power differs between machines
    return ratio * UNIT / (total - error + ratio * error), UNIT / (total - error + ratio * error)


class StumpBooster:
    """The booster of one class against the rest. A worker's copy has no `scored` rows, and keeps only the weights.

    Attributes:
        weights: float64 (padded rows,), which sum to about UNIT.
        positives, negatives: the integer sums of the weights of the class's rows, and of the others.
        finished: whether it has had a perfect stump.
    """

    def __init__(self, label: int, job: StumpRows, weights: np.ndarray, scored: Sequence[Rows]) -> None:
        self.label, self.weights, self.finished = label, weights, False
        self._job, self._scored, self._alpha_sum = job, scored, 0.0
        self._scores = [aligned_zeros(rows.labels.shape, np.float64) for rows in scored]
        nowhere = (0,) * 6
        self._reweight(job.train.matrix, (nowhere, NEVER, False), (1.0, 1.0))
        self._errors = self._vote([rows.matrix for rows in scored], nowhere, NEVER, 0.0)

    def accept(self, stump: tuple[Any, ...]) -> BoosterStep:
        """Apply this booster's RESULT record, after checking its error against the booster's own weights."""
        _, _, error, total, cut, flipped, corners = stump
        if error == NOTHING:
            return BoosterStep(math.nan if self.finished else 0.5, 0.0, math.nan, *self._errors)  # type: ignore[arg-type]
        job, members = self._job, 0
        feature = tuple(corners.tolist())
        constant = cut in (ALWAYS, NEVER)
        matrices = [rows.matrix for rows in (job.train, *self._scored)]
        own_total = self.positives + self.negatives
        on_categories = job.codes is not None and job.codes[feature[0]] and not constant
        if on_categories:  # a matrix of one entry says who is in the set
            chosen = self.category_balances(feature[0]) > 0
            matrices = [read_only(chosen.astype(matrix.dtype)[matrix[None, feature[0]]]) for matrix in matrices]
            members = sum(1 << code for code in np.flatnonzero(chosen).tolist())
            feature = (0, *feature[1:])
        own_error, below = self._reweight(matrices[0], (feature, cut, bool(flipped)), factors(error, total, job.rate))
        if (own_error, own_total) != (error, total):
            raise DistboostError(DRIFT)
        self.finished = error == 0
        if self.finished:
            alpha = self._alpha_sum + PERFECT
        else:  # the last bit of a logarithm differs between machines
            alpha = round(job.rate * math.log((total - error) / error) / 2, 10)
        self._alpha_sum += alpha
        threshold = math.copysign(math.inf, cut) if constant else (below + cut) / 2
        sign = -1 if flipped else 1
        self._errors = self._vote(matrices[1:], feature, cut if constant else math.ceil(threshold), sign * alpha)
        if flipped and job.codes is None:  # a filter has no polarity: it is used reversed
            error, alpha, sign = total - error, -alpha, 1
        return BoosterStep(error / total, alpha, threshold, self._errors[0], self._errors[1], sign, members)

    def category_balances(self, entry: int) -> np.ndarray:
        """Give the positive less the negative weight of each category of an entry."""
        train, codes = self._job.train, self._job.codes
        assert codes is not None
        return balance_categories(train.matrix[entry], train.labels, self.label, self.weights, codes[entry])

    def comparable_scores(self, part: int) -> np.ndarray:
        """Give the scores of one part of the `scored` rows: raw on a table, and else over the sum of the absolute α."""
        total = self._alpha_sum if self._job.codes is None else 1
        return self._scores[part][: self._scored[part].count] / (total or 1)

    def _reweight(self, matrix: np.ndarray, stump: tuple[Any, int, bool], by: tuple[float, float]) -> tuple[int, int]:
        rows = matrix, self._job.train.labels
        error, self.positives, self.negatives, below = reweight(rows, stump, self.label, by, self.weights)
        return error, below

    def _vote(self, matrices: list[np.ndarray], feature: tuple[int, ...], cut: int, alpha: float) -> list[float]:
        """Add a vote to the scores, and give the training error and the test error."""
        errors = [math.nan] * 3
        for part, rows in enumerate(self._scored):
            if rows.count:
                wrong = vote((matrices[part], rows.labels), feature, cut, self.label, alpha, self._scores[part])
                errors[part] = wrong / rows.count
        return errors[:2]


class StumpBoosters:
    """Some classes' boosters in one process, with their weights side by side."""

    def __init__(self, which: range, job: StumpRows, scored: Sequence[Rows], pool: Threads) -> None:
        self.weights = aligned_zeros((len(which), len(job.weights)), np.float64)
        self.weights[:] = job.weights
        own = zip(which, self.weights, strict=True)
        self.members = [StumpBooster(job.labels[b], job, weights, scored) for b, weights in own]
        self._which, self._parts, self._pool, self.done = which, len(scored), pool, 0

    def advance(self, results: History) -> list[Record]:
        return [self._accept(result) for result in results]

    def _accept(self, result: np.ndarray) -> Record:
        stumps = result[self._which.start : self._which.stop].tolist()
        steps = self._pool.map(lambda b: self.members[b].accept(stumps[b]), range(len(stumps)), self.weights.size)
        self.done += 1
        held_out = range(1, self._parts) if self.done % CHECK_EVERY == 0 else ()
        return Record(tuple(steps), tuple(map(self._comparable_scores, held_out)))

    def _comparable_scores(self, part: int) -> np.ndarray:
        return np.array([member.comparable_scores(part) for member in self.members], np.float32)
