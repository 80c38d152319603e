"""Timing in a fresh process, and printing tables."""

import multiprocessing
import resource
import statistics
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from typing import Any


def alone(function: Callable[..., dict[str, Any]], *arguments: Any) -> dict[str, Any]:
    """The function's figures from a process of its own, with that process's peak memory as "MB"."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_with_memory, function, *arguments).result()


def _with_memory(function: Callable[..., dict[str, Any]], *arguments: Any) -> dict[str, Any]:
    figures = function(*arguments)
    return {"MB": megabytes(resource.getrusage(resource.RUSAGE_SELF))} | figures


def megabytes(usage: resource.struct_rusage) -> float:
    """Give a process's peak memory."""
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6


def seconds(call: Callable[[], Any], times: int = 1) -> float:
    """The median of so many calls."""
    spans = []
    for _ in range(times):
        start = time.perf_counter()
        call()
        spans.append(time.perf_counter() - start)
    return statistics.median(spans)


def heading(*names: str) -> None:
    print()
    row(*names)
    row(*["---"] * len(names))


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def figure(value: float) -> str:
    """Round to about three digits."""
    if value >= 100:
        return f"{value:,.0f}"
    if value >= 10:
        return f"{value:.1f}"
    return f"{value:.2f}" if value >= 1 else f"{value:.2g}"


def against(peer: float, ours: float) -> str:
    """A peer's time, and how many times ours it is."""
    return f"{figure(peer)} ({peer / ours:,.{0 if peer > 20 * ours else 1}f}×)"
