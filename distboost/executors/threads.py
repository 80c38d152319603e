"""Local mode: the workers and the boosters on the threads of this process."""

from collections.abc import Iterator
from typing import Any

from distboost.boosting.protocols import History, Job, Record, Request
from distboost.executors.driver_boosters import DriverBoosters
from distboost.executors.thread_pool import ThreadPool
from distboost.types.settings import Placement, usable_cores


class ThreadExecutor:
    """Runs `workers` shards, of `threads` threads each, and all boosters in this process."""

    name = "threads"

    def __init__(self, job: Job, placement: Placement) -> None:
        self.workers = placement.workers or 1
        self.threads = placement.threads or max(1, usable_cores() // self.workers)
        self._shard_pool = ThreadPool(self.workers)
        booster_pool = ThreadPool(self.workers * self.threads)
        worker_pools = [booster_pool] if self.workers == 1 else [ThreadPool(self.threads) for _ in range(self.workers)]
        self._pools = [self._shard_pool, booster_pool, *worker_pools]
        # Workers on the CPU read the boosters' own weights. A GPU has a copy, so the boosters can run beside it.
        self._boosters = DriverBoosters(job, booster_pool, background=placement.device != "cpu")
        self._workers = [job.worker(pool, placement.device, self._boosters.boosters) for pool in worker_pools]

    def search(self, history: History, request: Request) -> list[Any]:
        for worker in self._workers:
            if worker.boosters.done < len(history):
                worker.boosters.advance(history[worker.boosters.done :])
        if self.workers == 1:
            return [self._workers[0].search(request)]
        shards = request.shards([1] * self.workers)
        tasks = [(worker, shard) for worker, shard in zip(self._workers, shards, strict=True) if len(shard)]
        return self._shard_pool.map(lambda task: task[0].search(task[1]), tasks)

    def records(self, history: History, wait: bool) -> Iterator[Record]:
        return self._boosters.records(history, wait)

    def backlog(self, history: History) -> float:
        return self._boosters.cost

    def close(self) -> None:
        self._boosters.close()
        del self._workers, self._boosters  # frees their scores and trees before the model takes its own memory
        for pool in self._pools:
            pool.close()
