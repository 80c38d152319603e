"""The boosting loop: the same for stumps and trees, filters and columns, threads, Ray and GPUs."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from distboost.boosting.protocols import Executor, History, Learner, Record


def boost(
    learner: Learner,
    executor: Executor,
    history: list[np.ndarray],
    saved: History,
    go_on: Callable[[], bool],
    may_stop: Callable[[], bool],
) -> Iterator[Record]:
    """Add a round result to the empty `history` each round, and yield the boosters' record of it.

    The `saved` results of an earlier run are replayed in place of a search. The boosters may lag behind the search,
    but are waited for where their records `may_stop` the run.
    """
    search = partial(executor.search, history)
    while go_on() and not (history and learner.finished(history[-1])):
        number = len(history)
        result = saved[number] if number < len(saved) else learner.choose(history, search)
        history.append(result)
        yield from executor.records(history, wait=may_stop())
    yield from executor.records(history, wait=True)
