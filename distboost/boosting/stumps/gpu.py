"""The exact search of a shard on a GPU. The table and the row weights stay there; only filters and stumps cross."""

from typing import TYPE_CHECKING

import numpy as np

from distboost.boosting.roles import Query, reduce
from distboost.boosting.stumps.booster import factors
from distboost.boosting.stumps.rows import CUT, ERROR, FEATURE, FLIPPED, NOTHING, TOTAL, constant_reply
from distboost.kernels.cuda import require_gpu, require_gpu_memory

if TYPE_CHECKING:
    from distboost.boosting.stumps.learner import StumpJob

STUMP = [*range(FEATURE, FEATURE + 6), CUT, FLIPPED]


def require_room(job: "StumpJob", filters: int, workers: int = 1) -> None:
    """Refuse a job unless this machine has a GPU with the memory for so many `workers`, which share the `filters`."""
    require_gpu()
    from distboost.kernels.cuda_search import bytes_needed

    require_gpu_memory(workers * bytes_needed(job.train.table, job.booster_count, -(-filters // workers)))


class GpuWorker:
    def __init__(self, job: "StumpJob") -> None:
        require_room(job, filters=1)
        from distboost.kernels.cuda_search import DeviceSearch, batch_size

        self.done = 0
        self._finished, self._batch = np.zeros(job.booster_count, bool), batch_size(job.booster_count)
        self._device = DeviceSearch(job.train.table, job.starts, job.weights, job.labels, job.one_sided)

    def advance(self, choice: np.ndarray) -> None:
        sums = choice[:, [ERROR, TOTAL]].tolist()
        self._device.reweight(choice[:, STUMP], [(1, 1) if e == NOTHING else factors(e, total) for e, total in sums])
        self._finished |= choice[:, ERROR] == 0
        self.done += 1

    def search(self, query: Query) -> np.ndarray:
        replies = []
        for first in range(0, len(query.candidates), self._batch):
            results = self._device.search(query.candidates[first : first + self._batch]).tolist()
            replies.append(np.array([self._reply(b, query.first + first, *row) for b, row in enumerate(results)]))
        return reduce(replies)

    def _reply(
        self, booster: int, first: int, positives: int, negatives: int, cost: int, k: int, error: int, *stump: int
    ) -> list[int]:
        constant = constant_reply(positives, negatives, self._finished[booster])
        return min(constant, [cost, first + k, error, positives + negatives, *stump])
