"""The exact search of a shard on a GPU. The matrix and the row weights stay there; only filters and stumps cross."""

import numpy as np

from distboost.boosting.protocols import History
from distboost.boosting.stumps.booster import factors
from distboost.boosting.stumps.rows import BEST_SPLIT, NOTHING, StumpRows, constant_split
from distboost.boosting.stumps.search import SearchRequest, reduce
from distboost.kernels.cuda.device import require_gpu, require_gpu_memory


def require_room(matrix: np.ndarray, boosters: int, filters: int, workers: int = 1) -> None:
    """Refuse a job unless this machine has a GPU with the memory for so many `workers`, which share the `filters`."""
    require_gpu()
    from distboost.kernels.cuda.search import bytes_needed

    require_gpu_memory(workers * bytes_needed(matrix, boosters, -(-filters // workers)))


class GpuWorker:
    """A worker that is its own copy of the boosters, since their weights are on the card."""

    def __init__(self, job: StumpRows) -> None:
        require_room(job.train.matrix, len(job.labels), filters=1)
        from distboost.kernels.cuda.search import DeviceSearch, batch_size

        self.done = 0
        self._finished = np.zeros(len(job.labels), bool)
        self._batch = batch_size(len(job.labels))
        self._device = DeviceSearch(job.train.matrix, job.starts, job.weights, job.labels, job.one_sided)
        self._rate = job.rate

    @property
    def boosters(self) -> "GpuWorker":
        return self

    def advance(self, results: History) -> None:
        """Start to apply round results to the weights on the card."""
        for result in results:
            stumps = np.column_stack([result["corners"], result["cut"], result["flipped"]])
            sums = zip(result["error"].tolist(), result["total"].tolist(), strict=True)
            by = [(1, 1) if error == NOTHING else factors(error, total, self._rate) for error, total in sums]
            self._device.reweight(stumps, by)
            self._finished |= result["error"] == 0
            self.done += 1

    def search(self, request: SearchRequest) -> np.ndarray:
        batches = []
        for first in range(0, len(request.candidates), self._batch):
            found = self._device.search(request.candidates["corners"][first : first + self._batch]).tolist()
            splits = [self._split(b, request.first + first, *row) for b, row in enumerate(found)]
            batches.append(np.array(splits, BEST_SPLIT))
        return reduce(batches)

    def _split(
        self, booster: int, first: int, positives: int, negatives: int, cost: int, k: int, error: int, *stump: int
    ) -> tuple[int, ...]:
        constant = constant_split(positives, negatives, self._finished[booster])
        return min(constant, (cost, first + k, error, positives + negatives, *stump))
