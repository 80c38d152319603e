"""The parts that the loop joins, and the plain data that passes between them.

A *round result* is an array of records, whose meaning only the learner and its boosters know. The *history* is
the list of round results so far. Every booster and worker is a function of the job and the history, so anything that
is lost can be replayed.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Any, NamedTuple, Protocol

import numpy as np

from distboost.model.model import Model
from distboost.types.dataset import Label, Split

History = Sequence[np.ndarray]

CHECK_EVERY = 10
"""Boosters report their held-out scores after every so many rounds."""


def partition(count: int, shares: Sequence[float], step: int = 1) -> list[slice]:
    """Cover `count` items with slices in proportion to `shares`, cut at multiples of `step`."""
    ends = [min(round(count / step * share / sum(shares)) * step, count) for share in accumulate(shares[:-1])]
    return [slice(start, stop) for start, stop in pairwise([0, *ends, count])]


def even_parts(count: int, parts: int, step: int = 1) -> list[slice]:
    """Cover `count` items with so many slices of about one length, cut at multiples of `step`, less the empty ones."""
    return [part for part in partition(count, [1] * parts, step) if part.start < part.stop]


def stack(results: History) -> np.ndarray:
    """Copy round results into one array (rounds, records), sooner than NumPy would."""
    joined = bytearray().join([result.tobytes() for result in results])
    return np.frombuffer(joined, results[0].dtype).reshape(len(results), -1)


class Request(Protocol):
    """Work for the shards: filters for stumps to search, or rows for trees to score. Its length is their number."""

    def __len__(self) -> int: ...

    def shards(self, shares: Sequence[float]) -> Sequence["Request"]:
        """Make one request for each share, with work in proportion. A request may be left with none."""

    def small(self) -> "Request":
        """Make a request that takes little more than compiling its kernels."""


class BoosterStep(NamedTuple):
    """One booster's figures for one round. A figure that does not exist is NaN.

    `polarity` is as in `Stump`, and `members` has a bit for each category that votes +1.
    """

    error: float
    alpha: float
    threshold: float
    train_error: float
    test_error: float
    polarity: int = 1
    members: int = 0


@dataclass(frozen=True)
class Record:
    """What some boosters made of a round result.

    Attributes:
        steps: one for each booster.
        scores: every CHECK_EVERY rounds, floats (boosters or classes, rows) on the test and the validation rows.
            The first may be None where there is one booster, as its step has the test error.
    """

    steps: tuple[BoosterStep, ...]
    scores: tuple[Any, ...] = ()

    @staticmethod
    def join(parts: Sequence["Record"]) -> "Record":
        """Make the record of all boosters from those of their groups, in order."""
        scores = tuple(np.concatenate(rows) for rows in zip(*(part.scores for part in parts), strict=True))
        return Record(tuple(step for part in parts for step in part.steps), scores)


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

    def advance(self, results: History) -> Iterable[Record]:
        """Apply the next rounds' results, and give their records."""


class Worker(Protocol):
    """One shard. It follows the rounds through its `boosters`: the real ones, or a copy of what it needs of them."""

    @property
    def boosters(self) -> Any:
        """What follows the rounds, with `done` and `advance`."""

    def search(self, request: Any) -> Any:
        """Answer a `Request`, in a form that the learner knows."""


class Job(Protocol):
    """The arrays and settings that boosters and workers are made from. Nobody writes to them."""

    @property
    def booster_count(self) -> int:
        """How many boosters there are to share out; 0 for one that stays with the driver."""

    @property
    def lag(self) -> int:
        """How many rounds may pass between two searches; 0 if each round has one."""

    def boosters(self, which: range, pool: Threads) -> Boosters:
        """Make some of the boosters."""

    def worker(self, pool: Threads, device: str = "cpu", beside: Boosters | None = None) -> Worker:
        """Make a worker. `beside` all the boosters in one process, it reads their weights and keeps no copy."""


Search = Callable[[Request], list[Any]]


class Learner(Protocol):
    """The driver's side of one kind of weak classifier.

    Attributes:
        job: what the executor needs.
        names: those of the boosters.
        result_type: the records of a round result.
        held_out: the test rows and the validation rows whose scores the records hold.
    """

    job: Job
    names: Sequence[Label]
    result_type: np.dtype
    held_out: tuple[Split, Split]

    def warm_up(self, search: Search) -> None:
        """Search once for nothing, so that all kernels are compiled before the clock starts."""

    def choose(self, history: History, search: Search) -> np.ndarray:
        """Find the result of the round after the `history`."""

    def check(self, history: np.ndarray) -> bool:
        """Tell whether round results (rounds, records) from a file could be this learner's, and are safe to replay."""

    def finished(self, result: np.ndarray) -> bool:
        """Tell whether no later round could add anything."""

    def describe(self, result: np.ndarray) -> list[str]:
        """Say in words what each booster got."""

    def assemble(self, history: History, records: Sequence[Record]) -> Model:
        """Build the model of these rounds."""


class Executor(Protocol):
    """A job's workers and boosters, wherever they run."""

    name: str
    workers: int

    def search(self, history: History, request: Request) -> list[Any]:
        """Give each shard's answer, in any order, once it has followed the whole history."""

    def backlog(self, history: History) -> float:
        """Estimate the seconds that the boosters need to catch up."""

    def records(self, history: History, wait: bool) -> Iterator[Record]:
        """Hand the boosters the history, and yield the records not yet yielded, in order: all of them if `wait`."""

    def close(self) -> None:
        """End the threads or actors."""
