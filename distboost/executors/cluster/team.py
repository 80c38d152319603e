"""A job's workers and boosters as Ray actors, which read its arrays from the object store."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack

import numpy as np
import ray

from distboost.boosting.crew import Crew
from distboost.boosting.roles import Learner, Query, Record
from distboost.data.memory import require_memory
from distboost.executors.cluster.actors import installed_version
from distboost.executors.cluster.boosters import BoosterPosts
from distboost.executors.cluster.connection import connected
from distboost.executors.cluster.nodes import await_free_nodes, check_store
from distboost.executors.cluster.posts import BATCH, TICK_SECONDS, Brief, Post
from distboost.executors.cluster.seats import Node, Seat, plan_seats
from distboost.executors.cluster.workers import WorkerPosts
from distboost.vocabulary.errors import DistboostError
from distboost.vocabulary.settings import Placement

POLL_SECONDS = 0.02
MOST_TO_A_UNIT = 8
"""Workers that may share one CPU or GPU. Each is a process."""


class RayTeam:
    executor = "ray"

    def __init__(
        self, learner: Learner, size: int, placement: Placement, address: str, say: Callable[[str], None]
    ) -> None:
        """`size` is the job's, in bytes."""
        with ExitStack() as stack:
            stack.enter_context(connected(address))
            nodes = await_free_nodes(placement.device, address, say)
            home = next(node for node in nodes if node.id == ray.get_runtime_context().get_node_id())
            seats = _seats(nodes, placement, address, say)
            for node in (home, *(seat.node for seat in seats)):
                check_store(node, size)
            require_memory(size, "putting the data in the object store")
            brief = Brief(address, ray.put(learner.job), size, installed_version(), say)
            learner.job = ray.get(brief.job)  # frees the driver's own copy

            self._workers = WorkerPosts(seats, placement, brief)
            stack.callback(_close, self._workers.posts)
            if learner.job.booster_count > 1:  # compile their kernels once, into this node's cache
                learner.job.boosters(range(1), Crew(1))
            threads = placement.threads or home.cpus or placement.local_threads()
            self._boosters = BoosterPosts(learner.job.booster_count, home, threads, brief)
            stack.callback(_close, self._boosters.posts)
            say(
                f"Ray cluster at {address}: {_several(len(seats), 'worker')} with "
                f"{_several(sum(seat.threads for seat in seats), 'thread')} on "
                f"{_several(len({seat.node for seat in seats}), 'node')}, and "
                f"{_several(len(self._boosters.posts), 'booster actor')}"
            )
            while any(post.call for post in self._workers.posts + self._boosters.posts):
                self._workers.tend((), TICK_SECONDS)
                list(self._boosters.tend((), TICK_SECONDS))
            self._stack, self._tended = stack.pop_all(), 0.0
            self.workers = len(seats)

    def search(self, history: Sequence[np.ndarray], query: Query) -> list[np.ndarray]:
        replies = self._workers.search(history, query)
        self.workers = len(self._workers.posts)
        return replies

    def records(self, history: Sequence[np.ndarray], wait: bool) -> Iterator[Record]:
        workers, boosters = self._workers, self._boosters
        if time.monotonic() - self._tended > POLL_SECONDS or len(history) % BATCH == 0:
            self._tended = time.monotonic()
            yield from boosters.tend(history, 0)
        while (wait and boosters.done < len(history)) or boosters.behind(history):
            workers.tend(() if wait else history, 0)
            yield from boosters.tend(history, TICK_SECONDS)
        while not wait and workers.behind(history):  # in a replay
            workers.tend(history, TICK_SECONDS)

    def close(self) -> None:
        self._stack.close()


def _seats(nodes: Sequence[Node], placement: Placement, address: str, say: Callable[[str], None]) -> list[Seat]:
    unit = "free CPU" if placement.device == "cpu" else "free GPU"
    units = sum(node.units(placement.device) for node in nodes)
    if (placement.workers or 0) > MOST_TO_A_UNIT * units:
        raise DistboostError(
            f"{address}: {_several(units, unit)} cannot serve --workers {placement.workers}; lower it, or add nodes"
        )
    seats = plan_seats(nodes, placement.workers, placement.threads, placement.device)
    if placement.device == "cpu" and any(seat.threads > seat.cpus for seat in seats):
        say(f"Threads must share the cluster's {_several(units, unit)}: lower --workers or --threads, or add nodes")
    return seats


def _several(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def _close(posts: Sequence[Post]) -> None:
    for post in posts:
        post.close()
