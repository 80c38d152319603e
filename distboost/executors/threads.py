"""Local mode: the workers and the boosters on the threads of this process."""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np

from distboost.boosting.protocols import History, Job, Record, SearchRequest, Worker
from distboost.executors.thread_pool import ThreadPool
from distboost.types.settings import Placement, usable_cores

LAG = 3
"""Rounds that the boosters may be behind a GPU: enough to keep it busy, and few enough to stop on time."""


class ThreadExecutor:
    """Runs `workers` shards, of `threads` threads each, and all boosters in this process."""

    name = "threads"

    def __init__(self, job: Job, placement: Placement) -> None:
        self.workers = placement.workers or 1
        self.threads = placement.threads or max(1, usable_cores() // self.workers)
        self._shards, self._everyone = ThreadPool(self.workers), ThreadPool(self.workers * self.threads)
        self._pools = [self._everyone] if self.workers == 1 else [ThreadPool(self.threads) for _ in range(self.workers)]
        self._boosters = job.boosters(range(job.booster_count), self._everyone)
        self._workers = [job.worker(pool, placement.device, beside=self._boosters) for pool in self._pools]
        # Workers on the CPU read the boosters' own weights. A GPU has a copy, so the boosters can run beside it.
        self._beside = None if placement.device == "cpu" else ThreadPoolExecutor(1, "distboost-boosters")
        self._pending: deque[Future[Record]] = deque()
        self._handed = 0

    def search(self, history: History, request: SearchRequest) -> list[np.ndarray]:
        def ask(task: tuple[Worker, SearchRequest]) -> np.ndarray:
            worker, shard = task
            for result in history[worker.boosters.done :]:
                worker.boosters.advance(result)
            return worker.search(shard)

        tasks = zip(self._workers, request.shards([1] * self.workers), strict=True)
        return self._shards.map(ask, [task for task in tasks if len(task[1].candidates)])

    def records(self, history: History, wait: bool) -> Iterator[Record]:
        if self._beside is None:
            for result in history[self._boosters.done :]:
                yield self._boosters.advance(result)
            return
        self._pending.extend(self._beside.submit(self._boosters.advance, result) for result in history[self._handed :])
        self._handed = len(history)
        while self._pending and (wait or len(self._pending) > LAG or self._pending[0].done()):
            yield self._pending.popleft().result()

    def close(self) -> None:
        if self._beside:
            self._beside.shutdown(cancel_futures=True)
        for pool in (self._shards, self._everyone, *self._pools):
            pool.close()
