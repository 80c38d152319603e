"""The exact search of a shard of a table's columns.

Columns come back every round, so sorting them once pays. Floors do not: late in training on a noisy table all
columns are nearly alike, and none can be ruled out.
"""

import numpy as np

from distboost.boosting.crew import Crew, cut_up
from distboost.boosting.roles import Follower, Query, reduce
from distboost.boosting.stumps.booster import StumpBoosters
from distboost.boosting.stumps.rows import Rows, constant_reply
from distboost.kernels.scan import scan
from distboost.vocabulary.fixed_point import grade

Walks = tuple[np.ndarray, np.ndarray]
"""As `distboost.kernels.scan.plan_walks` gives them."""


class ColumnWorker(Follower[StumpBoosters]):
    def __init__(self, train: Rows, walks: Walks, boosters: StumpBoosters, crew: Crew) -> None:
        super().__init__(boosters, crew)
        self._arrays = train.table, train.labels, *walks

    def search(self, query: Query) -> np.ndarray:
        members, columns = self._boosters.members, query.candidates[:, 0].astype(np.int64)
        work = len(members) * len(columns) * len(members[0].weights)
        parts = cut_up(len(columns), [1] * (self._crew.threads // np.gcd(self._crew.threads, len(members))))

        def best(task: tuple[slice, int]) -> list[int]:
            part, booster = task[0], members[task[1]]
            masses = booster.positives, booster.negatives
            if not booster.finished:
                error, place, cut, flipped = scan(*self._arrays, columns[part], booster.label, booster.weights, *masses)
                if place >= 0:
                    return [grade(error), query.first + part.start + place, error, sum(masses), cut, flipped]
            return constant_reply(*masses, booster.finished)

        replies = self._crew.map(best, [(part, b) for part in parts for b in range(len(members))], work)
        return reduce(list(np.array(replies).reshape(len(parts), len(members), -1)))
