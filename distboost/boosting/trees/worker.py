"""The search of a shard for one level of a tree."""

import numpy as np

from distboost.boosting.roles import Follower, Query, reduce
from distboost.boosting.trees.booster import TreeBooster
from distboost.kernels.lanes import aligned_zeros
from distboost.kernels.splits import BINS, find_splits
from distboost.kernels.trees import route

CUT = 2
"""The field of a reply after COST and NUMBER."""


class TreeWorker(Follower[TreeBooster]):
    def search(self, query: Query) -> np.ndarray:
        booster, splits = self._boosters, query.splits
        assert splits is not None
        table, pairs, nodes = booster.pool.table, booster.pairs, len(splits) + 1
        places = np.empty(len(pairs), np.int16)
        route(table, splits, 0, len(places), places)

        def search(part: slice) -> np.ndarray:
            sums, reply = aligned_zeros((nodes, BINS, pairs.shape[1]), np.int16), np.empty((nodes, 3), np.int64)
            sample = places, pairs, booster.sampled, booster.damping
            find_splits(table, query.candidates[part], query.first + part.start, *sample, sums, reply)
            return reply

        return reduce(self._crew.split(search, len(query.candidates), len(query.candidates) * len(pairs)))
