"""The exact search of a shard of a table's columns.

Columns come back every round, so sorting them once pays. The filters' histograms would be too coarse: late in training
on a noisy table all columns are nearly alike, and only a bound that is within a few rows rules any out.
"""

import math

import numpy as np

from distboost.boosting.protocols import Threads, partition
from distboost.boosting.stumps.booster import StumpBooster, StumpBoosters
from distboost.boosting.stumps.rows import BEST_SPLIT, StumpRows, constant_split
from distboost.boosting.stumps.search import SearchRequest, reduce
from distboost.kernels.stumps.scan import scan
from distboost.types.fixed_point import quantise_error

Task = tuple[StumpBooster, np.ndarray, list[int]]
"""A booster, and the entries of numbers and of categories that one thread searches for it."""


class ColumnWorker:
    """Scans the sorted indices of the entries that are numbers, and weighs the categories of the rest."""

    def __init__(self, job: StumpRows, boosters: StumpBoosters, pool: Threads) -> None:
        self._job, self.boosters, self._pool = job, boosters, pool
        self._tasks: dict[tuple[int, int], list[Task]] = {}

    def search(self, request: SearchRequest) -> np.ndarray:
        first, count = shard = request.first, len(request)
        if shard not in self._tasks:
            self._tasks[shard] = self._share_out(first, count)
        splits = self._pool.map(self._best_split, self._tasks[shard], count * self.boosters.weights.size)
        step = len(self.boosters.members)
        if len(splits) == step:
            return np.array(splits, BEST_SPLIT)
        return reduce([np.array(splits[k : k + step], BEST_SPLIT) for k in range(0, len(splits), step)])

    def _share_out(self, first: int, count: int) -> list[Task]:
        """Cut some entries into as many parts as give every thread the same number of tasks."""
        assert self._job.codes is not None
        codes, members, threads = self._job.codes[first : first + count], self.boosters.members, self._pool.threads
        numbers, categories = first + np.flatnonzero(codes == 0), first + np.flatnonzero(codes)
        shares = [1] * (threads // math.gcd(threads, len(members)))
        parts = zip(partition(len(numbers), shares), partition(len(categories), shares), strict=True)
        return [(booster, numbers[one], categories[other].tolist()) for one, other in parts for booster in members]

    def _best_split(self, task: Task) -> tuple[int, ...]:
        booster, numbers, categories = task
        train = self._job.train
        positives, negatives = booster.positives, booster.negatives
        total = positives + negatives
        best = constant_split(positives, negatives, booster.finished)
        if booster.finished:
            return best
        state = booster.label, booster.weights, positives, negatives
        error, index, cut, flipped = scan((train.matrix, train.labels), self._job.sorted_indices, numbers, state)
        if index >= 0:
            best = min(best, (quantise_error(error), numbers.item(index), error, total, cut, flipped))
        for entry in categories:
            error = positives - int(booster.category_balances(entry).clip(min=0).sum())
            best = min(best, (quantise_error(error), entry, error, total, 1, 0))
        return best
