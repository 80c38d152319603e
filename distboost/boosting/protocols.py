"""The parts that the loop joins, and the plain data that passes between them.

A *round result* is an array of integer records, whose meaning only the learner and its boosters know. The *history* is
the list of round results so far. Every booster and worker is a function of the job and the history, so anything that
is lost can be replayed.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from typing import Any, NamedTuple, Protocol

import numpy as np

from distboost.model.model import Model
from distboost.types.dataset import Label

History = Sequence[np.ndarray]

CHECK_EVERY = 10
"""Boosters report their held-out scores after every so many rounds."""


def partition(count: int, shares: Sequence[float], step: int = 1) -> list[slice]:
    """Cover `count` items with slices in proportion to `shares`, cut at multiples of `step`."""
    ends = [min(round(count / step * share / sum(shares)) * step, count) for share in accumulate(shares[:-1])]
    return [slice(start, stop) for start, stop in pairwise([0, *ends, count])]


@dataclass(frozen=True)
class SearchRequest:
    """One search for the best splits: a round of stumps, or one level of a tree.

    Attributes:
        candidates: the NODEs to try.
        first: the number of the first candidate in the whole search.
        ancestors: the NODEs of the tree's levels above this one.
    """

    candidates: np.ndarray
    first: int = 0
    ancestors: np.ndarray | None = None

    def shards(self, shares: Sequence[float]) -> list["SearchRequest"]:
        """Make one request for each share, with candidates in proportion. A request may be left with none."""
        parts = partition(len(self.candidates), shares)
        return [replace(self, candidates=self.candidates[part], first=self.first + part.start) for part in parts]


def reduce(shard_splits: Sequence[np.ndarray]) -> np.ndarray:
    """Keep, for each booster or tree node, the split of least "cost"; a tie goes to the lowest candidate "number"."""
    if len(shard_splits) == 1:
        return shard_splits[0]
    stacked = np.array(shard_splits, shard_splits[0].dtype)
    winners = np.lexsort((stacked["number"], stacked["cost"]), axis=0)[0]
    return stacked[winners, np.arange(len(winners))]


class Step(NamedTuple):
    """One booster's figures for one round. A figure that does not exist is NaN."""

    error: float
    alpha: float
    threshold: float
    train_error: float
    test_error: float


@dataclass(frozen=True)
class Record:
    """What some boosters made of a round result.

    Attributes:
        steps: one for each booster.
        scores: every CHECK_EVERY rounds, float32 (boosters or classes, rows) on the test and the validation rows.
        leaves: a tree's, as int16 (leaves, classes).
    """

    steps: tuple[Step, ...]
    scores: tuple[np.ndarray, ...] = ()
    leaves: np.ndarray | None = None

    @staticmethod
    def join(parts: Sequence["Record"]) -> "Record":
        """Make the record of all boosters from those of their groups, in order."""
        scores = tuple(np.concatenate(rows) for rows in zip(*(part.scores for part in parts), strict=True))
        return Record(tuple(step for part in parts for step in part.steps), scores, parts[0].leaves)


class Threads(Protocol):
    """The threads of one process. `work` counts rows times features, and decides how many are worth waking."""

    threads: int

    def map(self, function: Callable[[Any], Any], items: Sequence[Any], work: float = ...) -> list[Any]:
        """Give `[function(item) for item in items]`."""

    def split(self, function: Callable[[slice], Any], count: int, work: float, step: int = 1) -> list[Any]:
        """Call `function` on slices that cover `count` items and begin at multiples of `step`, one for each thread."""


class Boosters(Protocol):
    """The row weights and scores of some boosters, after `done` rounds."""

    done: int

    def advance(self, result: np.ndarray) -> Record:
        """Apply the next round's result."""


class Worker(Protocol):
    """The search of one shard, with the row weights of its `boosters`: the real ones, or a copy."""

    @property
    def boosters(self) -> Any:
        """What keeps the weights, with `done` and `advance`."""

    def search(self, request: SearchRequest) -> np.ndarray:
        """Find the best split for each booster or tree node, as records that `reduce` takes."""


class Job(Protocol):
    """The arrays and settings that boosters and workers are made from. Nobody writes to them."""

    @property
    def booster_count(self) -> int:
        """How many boosters there are."""

    def boosters(self, which: range, pool: Threads) -> Boosters:
        """Make some of the boosters."""

    def worker(self, pool: Threads, device: str = "cpu", beside: Boosters | None = None) -> Worker:
        """Make a worker. `beside` all the boosters in one process, it reads their weights and keeps no copy."""


Search = Callable[[SearchRequest], list[np.ndarray]]


class Learner(Protocol):
    """The driver's side of one kind of weak classifier.

    Attributes:
        job: what the executor needs.
        names: those of the boosters.
        result_type: the records of a round result.
    """

    job: Job
    names: Sequence[Label]
    result_type: np.dtype

    def choose(self, number: int, search: Search) -> np.ndarray:
        """Find the result of round `number`, from 0."""

    def finished(self, result: np.ndarray) -> bool:
        """Tell whether no later round could add anything."""

    def describe(self, result: np.ndarray) -> list[str]:
        """Say in words what each booster got."""

    def assemble(self, history: History, records: Sequence[Record]) -> Model:
        """Build the model of these rounds."""

    def temperature(self, model: Any, rows: np.ndarray, scores: np.ndarray, counts: np.ndarray) -> float:
        """Calibrate the model on training `rows`, which have these `scores` and each stand for `counts` rows."""


class Executor(Protocol):
    """A job's workers and boosters, wherever they run."""

    name: str
    workers: int

    def search(self, history: History, request: SearchRequest) -> list[np.ndarray]:
        """Give each shard's best splits, under the weights that the whole history leads to."""

    def records(self, history: History, wait: bool) -> Iterator[Record]:
        """Hand the boosters the history, and yield the records not yet yielded, in order: all of them if `wait`."""

    def close(self) -> None:
        """End the threads or actors."""
