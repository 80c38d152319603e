"""The threads inside one worker. Kernels are serial and release the GIL, so these obey any CPU limit."""

from collections import deque
from collections.abc import Callable, Sequence
from queue import SimpleQueue
from threading import Thread
from typing import Any, TypeVar

from distboost.boosting.protocols import even_parts

Item = TypeVar("Item")
Result = TypeVar("Result")

WORTH_A_THREAD = 100_000
"""Rows times features that take about as long as waking a thread."""


class ThreadPool:
    """A thread pool with less latency than that of `concurrent.futures`, as a round takes only milliseconds."""

    def __init__(self, threads: int) -> None:
        self.threads = threads
        self._calls: SimpleQueue[Callable[[], None] | None] = SimpleQueue()
        self._others: list[Thread] = []

    def map(
        self, function: Callable[[Item], Result], items: Sequence[Item], work: float = float("inf")
    ) -> list[Result]:
        """Give `[function(item) for item in items]`, on the caller's thread and as many more as the `work` is worth."""
        if len(items) == 1 or self.threads == 1 or work < 2 * WORTH_A_THREAD:
            return [function(item) for item in items]
        results: list[Any] = [None] * len(items)
        waiting = iter(range(len(items)))  # shared by the threads
        outcomes: SimpleQueue[BaseException | None] = SimpleQueue()

        def run_items() -> None:
            try:
                for index in waiting:
                    results[index] = function(items[index])
                outcomes.put(None)
            except BaseException as error:
                deque(waiting, maxlen=0)  # leaves nothing for the others to begin
                outcomes.put(error)

        others = max(min(self._threads_for(work), len(items)) - 1, 0)
        while len(self._others) < others:
            self._others.append(Thread(target=self._serve, daemon=True))
            self._others[-1].start()
        for _ in range(others):
            self._calls.put(run_items)
        run_items()
        for error in [outcomes.get() for _ in range(others + 1)]:
            if error:
                raise error
        return results

    def _serve(self) -> None:
        """Run calls from the queue until it gives None."""
        while call := self._calls.get():
            call()
            del call  # and with it the arrays that it holds

    def split(self, function: Callable[[slice], Result], count: int, work: float, step: int = 1) -> list[Result]:
        """Call `function` on slices of `count` items, one for each thread that the `work` is worth."""
        return self.map(function, even_parts(count, self._threads_for(work), step))

    def _threads_for(self, work: float) -> int:
        return int(max(1, min(self.threads, work / WORTH_A_THREAD)))

    def close(self) -> None:
        """End the threads."""
        for _ in self._others:
            self._calls.put(None)
        while self._others:
            self._others.pop().join()
