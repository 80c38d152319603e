"""The parts that the loop joins, and the plain data that passes between them.

A *choice* is a round's raw result: an integer array, whose meaning only the learner and its boosters know. The
*history* is the list of choices so far. Every booster and worker is a function of the job and the history, so
anything that is lost can be replayed.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Generic, NamedTuple, Protocol, TypeVar

import numpy as np

from distboost.boosting.crew import Crew, cut_up
from distboost.vocabulary.dataset import Label
from distboost.vocabulary.model import Booster, Forest

CHECK_EVERY = 10
"""Boosters report their held-out scores after every so many rounds."""

COST, NUMBER = 0, 1
"""A *reply* is int64 (slots, fields), a slot for each booster or tree node. It starts with these two fields."""


@dataclass(frozen=True)
class Query:
    """One search: a round of stumps, or one level of a tree."""

    candidates: np.ndarray
    first: int = 0
    """The number of the first candidate in the whole search."""
    splits: np.ndarray | None = None
    """The levels of the tree above this one."""

    def shards(self, shares: Sequence[float]) -> list["Query"]:
        """One query for each share, with candidates in proportion. A query may be left with none."""
        parts = cut_up(len(self.candidates), shares)
        return [replace(self, candidates=self.candidates[part], first=self.first + part.start) for part in parts]


def reduce(replies: Sequence[np.ndarray]) -> np.ndarray:
    """For each slot, the reply of least cost; a tie goes to the lowest candidate number."""
    if len(replies) == 1:
        return replies[0]
    stacked = np.array(replies)
    winners = np.lexsort((stacked[..., NUMBER], stacked[..., COST]), axis=0)[0]
    return stacked[winners, np.arange(len(winners))]


class Step(NamedTuple):
    """One booster's round. A figure that does not exist is NaN."""

    error: float
    alpha: float
    threshold: float
    train_error: float
    test_error: float


@dataclass(frozen=True)
class Record:
    """What some boosters made of a choice."""

    steps: tuple[Step, ...]
    scores: tuple[np.ndarray, ...] = ()
    """Every CHECK_EVERY rounds: float32 (boosters or classes, rows) on the test rows and on the validation rows."""
    leaves: np.ndarray | None = None

    @staticmethod
    def join(parts: Sequence["Record"]) -> "Record":
        """The record of all boosters, from those of their groups in order."""
        scores = tuple(np.concatenate(rows) for rows in zip(*(part.scores for part in parts), strict=True))
        return Record(tuple(step for part in parts for step in part.steps), scores, parts[0].leaves)


class Boosters(Protocol):
    done: int
    """Choices applied so far."""

    def advance(self, choice: np.ndarray) -> Record: ...


class Worker(Protocol):
    @property
    def done(self) -> int: ...

    def advance(self, choice: np.ndarray) -> None:
        """Bring the worker's copy of the row weights up to date."""

    def search(self, query: Query) -> np.ndarray: ...


Followed = TypeVar("Followed", bound=Boosters)


class Follower(Generic[Followed]):
    """What CPU workers share: their row weights are those of boosters, the real ones or a copy."""

    def __init__(self, boosters: Followed, crew: Crew) -> None:
        self._boosters, self._crew = boosters, crew

    @property
    def done(self) -> int:
        return self._boosters.done

    def advance(self, choice: np.ndarray) -> None:
        self._boosters.advance(choice)


class Job(Protocol):
    """The arrays and settings that boosters and workers are made from. Nobody writes to them."""

    @property
    def booster_count(self) -> int: ...

    def boosters(self, which: range, crew: Crew) -> Boosters: ...

    def worker(self, crew: Crew, device: str = "cpu", beside: Boosters | None = None) -> Worker:
        """A worker. `beside` all the boosters in one process, it reads their weights and keeps no copy."""


Search = Callable[[Query], list[np.ndarray]]


class Learner(Protocol):
    """The driver's side of one kind of weak classifier."""

    job: Job
    names: Sequence[Label]
    """Of the boosters."""

    def choose(self, number: int, search: Search) -> np.ndarray:
        """The choice of round `number`, from 0."""

    def finished(self, choice: np.ndarray) -> bool:
        """Whether no later round could add anything."""

    def describe(self, choice: np.ndarray) -> list[str]:
        """What each booster got, in words."""

    def assemble(
        self, history: Sequence[np.ndarray], records: Sequence[Record]
    ) -> tuple[tuple[Booster, ...], Forest | None]: ...


class Team(Protocol):
    """A job's workers and boosters, wherever they run."""

    executor: str
    workers: int

    def search(self, history: Sequence[np.ndarray], query: Query) -> list[np.ndarray]:
        """The shards' replies, with the weights that the whole history leads to."""

    def records(self, history: Sequence[np.ndarray], wait: bool) -> Iterator[Record]:
        """Hand the boosters the history, and yield the records not yet yielded, in order: all of them if `wait`."""

    def close(self) -> None: ...
