"""The exact search of a shard of a table's columns.

Columns come back every round, so sorting them once pays. Lower bounds do not: late in training on a noisy table all
columns are nearly alike, and none can be ruled out.
"""

import math
from dataclasses import dataclass

import numpy as np

from distboost.boosting.protocols import Threads, partition
from distboost.boosting.stumps.booster import StumpBoosters
from distboost.boosting.stumps.rows import BEST_SPLIT, StumpRows, constant_split
from distboost.boosting.stumps.search import SearchRequest, reduce
from distboost.kernels.stumps.scan import scan
from distboost.types.fixed_point import quantise_error


@dataclass
class ColumnWorker:
    """Scans the sorted indices of the entries that are numbers, and weighs the categories of the rest."""

    job: StumpRows
    boosters: StumpBoosters
    pool: Threads

    def search(self, request: SearchRequest) -> np.ndarray:
        members, job, first = self.boosters.members, self.job, request.first
        assert job.codes is not None
        codes, arrays = (
            job.codes[first : first + len(request)],
            ((job.train.matrix, job.train.labels), job.sorted_indices),
        )
        numbers, categories = first + np.flatnonzero(codes == 0), first + np.flatnonzero(codes)
        shares = [1] * (self.pool.threads // math.gcd(self.pool.threads, len(members)))
        parts = [
            (numbers[one], categories[other])
            for one, other in zip(*(partition(len(own), shares) for own in (numbers, categories)), strict=True)
        ]

        def best(task: tuple[tuple[np.ndarray, np.ndarray], int]) -> tuple[int, ...]:
            (scanned, weighed), booster = task[0], members[task[1]]
            totals = booster.positives, booster.negatives
            splits = [constant_split(*totals, booster.finished)]
            if not booster.finished:
                error, index, cut, flipped = scan(*arrays, scanned, (booster.label, booster.weights, *totals))
                splits += (
                    [(quantise_error(error), scanned[index], error, sum(totals), cut, flipped)] if index >= 0 else []
                )
                for entry in weighed.tolist():
                    error = booster.positives - int(booster.category_balances(entry).clip(min=0).sum())
                    splits.append((quantise_error(error), entry, error, sum(totals), 1, 0))
            return min(splits)

        tasks = [(part, b) for part in parts for b in range(len(members))]
        splits = self.pool.map(best, tasks, len(request) * self.boosters.weights.size)
        return reduce(list(np.array(splits, BEST_SPLIT).reshape(len(parts), -1)))
