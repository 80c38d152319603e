"""The search of a shard for one level of a tree."""

from dataclasses import dataclass

import numpy as np

from distboost.boosting.protocols import SearchRequest, Threads, reduce
from distboost.boosting.trees.booster import TreeBooster
from distboost.kernels.trees.routing import route
from distboost.kernels.trees.splitting import BINS, find_splits
from distboost.kernels.vectors import aligned_zeros

BEST_SPLIT = np.dtype([(field, np.int64) for field in ("cost", "number", "cut")])
"""A node's best split, on the candidate of that `number`. The cost falls as the gain rises."""


@dataclass
class TreeWorker:
    """Searches the sample of its booster's working set."""

    boosters: TreeBooster
    pool: Threads

    def search(self, request: SearchRequest) -> np.ndarray:
        matrix, gradients, ancestors = self.boosters.working_set.matrix, self.boosters.gradients, request.ancestors
        assert ancestors is not None
        pairs, nodes, node_indices = gradients.pairs, len(ancestors) + 1, np.empty(len(gradients.pairs), np.int16)
        route(matrix, ancestors, 0, len(pairs), node_indices)

        def search(part: slice) -> np.ndarray:
            sums, best = aligned_zeros((nodes, BINS, pairs.shape[1]), np.int16), np.empty(nodes, BEST_SPLIT)
            sample = node_indices, pairs, gradients.sampled, gradients.l2
            find_splits(matrix, request.candidates[part], request.first + part.start, sample, sums, best)
            return best

        return reduce(self.pool.split(search, len(request.candidates), len(request.candidates) * len(pairs)))
