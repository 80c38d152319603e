"""Boosters that run in the driver's own process."""

import time
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor

from distboost.boosting.protocols import CHECK_EVERY, History, Job, Record, Threads

LAG = 3
"""Rounds that the boosters may be behind a GPU: enough to keep it busy, and few enough to stop on time."""
TIME_SHARE, LONGEST_WAIT = 1 / 25, 5.0
"""Boosters that no search waits for take about this share of the time, and report at least every so many seconds."""


class DriverBoosters:
    """All of a job's boosters, in the driver's process.

    They keep in step with the search, or run `beside` it on a thread, or if the job lets them lag, take many rounds at
    a time. `cost` is the seconds that the last rounds took.
    """

    def __init__(self, job: Job, pool: Threads, beside: bool = False) -> None:
        self.boosters = job.boosters(range(job.booster_count), pool)
        self._lagging = job.lag > 0
        self._beside = ThreadPoolExecutor(1, "distboost-boosters") if beside else None
        self._pending: deque[Future[list[Record]]] = deque()
        self._handed, self._due, self.cost = 0, 0.0, 0.0

    def records(self, history: History, wait: bool) -> Iterator[Record]:
        """Do what `Executor.records` does."""
        if self._lagging and not wait and (len(history) % CHECK_EVERY or time.perf_counter() < self._due):
            return
        start = time.perf_counter()
        new = history[self._handed :]
        self._handed = len(history)
        if self._beside is None:
            yield from self.boosters.advance(new)
            self.cost = time.perf_counter() - start
            self._due = start + min(self.cost / TIME_SHARE, LONGEST_WAIT + 2 * self.cost)
            return
        self._pending.append(self._beside.submit(lambda: list(self.boosters.advance(new))))
        while self._pending and (wait or len(self._pending) > LAG or self._pending[0].done()):
            yield from self._pending.popleft().result()

    def close(self) -> None:
        """End the thread beside the search, if there is one."""
        if self._beside:
            self._beside.shutdown(cancel_futures=True)
