"""Boosters that run in the driver's own process."""

import time
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor

from distboost.boosting.protocols import CHECK_EVERY, History, Job, Record, Threads

LAG = 3
"""Rounds that the boosters may be behind a GPU: enough to keep it busy, and few enough to stop on time."""
TIME_SHARE, LONGEST_WAIT = 1 / 25, 5.0
"""Boosters that may lag get about this share of the time, and pause for about this many seconds at most."""


class DriverBoosters:
    """All of a job's boosters, in the driver's process.

    They advance after every search, unless the job lets them lag, when they take many rounds at a time. With
    `background`, they advance on a thread of their own while a GPU searches.

    Attributes:
        cost: the seconds that the last batch of rounds took.
    """

    def __init__(self, job: Job, pool: Threads, background: bool = False) -> None:
        self.boosters = job.boosters(range(job.booster_count), pool)
        self._lagging = job.lag > 0
        self._background = ThreadPoolExecutor(1, "distboost-boosters") if background else None
        self._pending: deque[Future[list[Record]]] = deque()
        self._applied, self._due, self.cost = 0, 0.0, 0.0

    def records(self, history: History, wait: bool) -> Iterator[Record]:
        """Apply the rounds that are due, or with `wait` all of them, and yield the records that are ready."""
        start = time.perf_counter()
        is_due = len(history) % CHECK_EVERY == 0 and start >= self._due
        if self._lagging and not (wait or is_due):
            return
        new = history[self._applied :]
        self._applied = len(history)
        if self._background is None:
            yield from self.boosters.advance(new)
            self.cost = time.perf_counter() - start
            self._due = start + min(self.cost / TIME_SHARE, LONGEST_WAIT + 2 * self.cost)
            return
        self._pending.append(self._background.submit(lambda: list(self.boosters.advance(new))))
        while self._pending and (wait or len(self._pending) > LAG or self._pending[0].done()):
            yield from self._pending.popleft().result()

    def close(self) -> None:
        """End the background thread, if there is one."""
        if self._background:
            self._background.shutdown(cancel_futures=True)
