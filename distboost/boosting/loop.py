"""The boosting loop: the same for stumps and trees, filters and columns, threads, Ray and GPUs."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np

from distboost.boosting.roles import Learner, Record, Team


def boost(
    learner: Learner, team: Team, history: list[np.ndarray], saved: Sequence[np.ndarray], go_on: Callable[[], bool]
) -> Iterator[Record]:
    """Add a choice to the empty `history` each round, and yield the boosters' record of it.

    The `saved` choices of an earlier run are replayed in place of a search. The boosters may lag behind the search.
    """
    while go_on() and not (history and learner.finished(history[-1])):
        number = len(history)
        choice = saved[number] if number < len(saved) else learner.choose(number, partial(team.search, history))
        history.append(choice)
        yield from team.records(history, wait=False)
    yield from team.records(history, wait=True)
