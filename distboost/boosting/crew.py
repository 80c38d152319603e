"""The threads inside one worker. Kernels are serial and release the GIL, so these obey any CPU limit."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from itertools import accumulate, pairwise
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

WORTH_A_THREAD = 100_000
"""Rows times features that take about as long as waking a thread."""


def cut_up(count: int, shares: Sequence[float], step: int = 1) -> list[slice]:
    """Slices that cover `count` items in proportion to `shares`, cut at multiples of `step`."""
    ends = [min(round(count / step * share / sum(shares)) * step, count) for share in accumulate(shares[:-1])]
    return [slice(start, stop) for start, stop in pairwise([0, *ends, count])]


class Crew:
    def __init__(self, threads: int) -> None:
        self.threads = threads
        self._pool = ThreadPoolExecutor(max(threads - 1, 1), "distboost")

    def map(
        self, function: Callable[[Item], Result], items: Sequence[Item], work: float = float("inf")
    ) -> list[Result]:
        """`[function(item) for item in items]`, on the caller's thread and as many more as the `work` is worth."""
        results: list[Any] = [None] * len(items)
        waiting = iter(range(len(items)))

        def take() -> None:
            for index in waiting:
                results[index] = function(items[index])

        others = [self._pool.submit(take) for _ in range(min(self._hands(work), len(items)) - 1)]
        try:
            take()
        finally:
            others = [other for other in others if not other.cancel()]
            if others:
                wait(others)
        for other in others:
            other.result()
        return results

    def split(self, function: Callable[[slice], Result], count: int, work: float, step: int = 1) -> list[Result]:
        """Call `function` on slices of `count` items, one for each thread that the `work` is worth."""
        parts = cut_up(count, [1] * self._hands(work), step)
        return self.map(function, [part for part in parts if part.start < part.stop])

    def _hands(self, work: float) -> int:
        return int(max(1, min(self.threads, work / WORTH_A_THREAD)))

    def close(self) -> None:
        self._pool.shutdown()
