"""The exact search of a shard of a table's columns.

Columns come back every round, so sorting them once pays. Lower bounds do not: late in training on a noisy table all
columns are nearly alike, and none can be ruled out.
"""

import math
from dataclasses import dataclass

import numpy as np

from distboost.boosting.protocols import SearchRequest, Threads, partition, reduce
from distboost.boosting.stumps.booster import StumpBoosters
from distboost.boosting.stumps.rows import BEST_SPLIT, Rows, constant_split
from distboost.kernels.stumps.scan import scan
from distboost.types.fixed_point import quantise_error


@dataclass
class ColumnWorker:
    """Scans the `sorted_indices` of the training rows, which come from the kernel `sort_indices`."""

    train: Rows
    sorted_indices: tuple[np.ndarray, np.ndarray]
    boosters: StumpBoosters
    pool: Threads

    def search(self, request: SearchRequest) -> np.ndarray:
        members, columns = self.boosters.members, request.candidates["corners"][:, 0].astype(np.int64)
        arrays = (self.train.matrix, self.train.labels), self.sorted_indices
        parts = partition(len(columns), [1] * (self.pool.threads // math.gcd(self.pool.threads, len(members))))

        def best(task: tuple[slice, int]) -> tuple[int, ...]:
            part, booster = task[0], members[task[1]]
            totals = booster.positives, booster.negatives
            if not booster.finished:
                error, index, cut, flipped = scan(*arrays, columns[part], (booster.label, booster.weights, *totals))
                if index >= 0:
                    return quantise_error(error), request.first + part.start + index, error, sum(totals), cut, flipped
            return constant_split(*totals, booster.finished)

        tasks = [(part, b) for part in parts for b in range(len(members))]
        splits = self.pool.map(best, tasks, len(columns) * self.boosters.weights.size)
        return reduce(list(np.array(splits, BEST_SPLIT).reshape(len(parts), -1)))
