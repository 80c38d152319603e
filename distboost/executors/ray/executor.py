"""A job's workers and boosters as Ray actors, which read its arrays from the object store."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from typing import Any

import ray

from distboost.boosting.protocols import History, Learner, Record, Request
from distboost.executors.driver_boosters import DriverBoosters
from distboost.executors.ray.actors import installed_version
from distboost.executors.ray.autoscaling import await_room
from distboost.executors.ray.boosters import BoosterActors
from distboost.executors.ray.connection import connected
from distboost.executors.ray.handles import BATCH, TICK_SECONDS, RunContext, close_all
from distboost.executors.ray.nodes import await_free_nodes
from distboost.executors.ray.slots import Node, WorkerSlot, plan_slots
from distboost.executors.ray.workers import WorkerActors
from distboost.executors.thread_pool import ThreadPool
from distboost.types.errors import DistboostError
from distboost.types.settings import Placement
from distboost.types.text import counted

POLL_SECONDS = 0.02
MOST_WORKERS_PER_UNIT = 8
"""The most workers that may share one CPU or GPU. Each is a process."""


class RayExecutor:
    """Starts the actors on the cluster at `address`, and ends them in `close`."""

    name = "ray"

    def __init__(self, learner: Learner, placement: Placement, address: str, say: Callable[[str], None]) -> None:
        with ExitStack() as stack:
            stack.enter_context(connected(address))
            await_room(placement, address, say)
            nodes = await_free_nodes(placement.device, address, say)
            driver_node = next(node for node in nodes if node.id == ray.get_runtime_context().get_node_id())
            slots = _slots(nodes, placement, address, say)
            context = RunContext(address, ray.put(learner.job), learner.job.lag, installed_version(), say)
            learner.job = job = ray.get(context.job)  # frees the driver's own copy

            self._workers = WorkerActors(slots, placement, context)
            stack.callback(close_all, self._workers.actors)
            if job.booster_count > 1:  # compile their kernels once, into this node's cache
                job.boosters(range(1), ThreadPool(1))
            pool = stack.enter_context(closing(ThreadPool(placement.local_threads())))
            self._driver_boosters = None if job.booster_count else DriverBoosters(job, pool)
            booster_threads = placement.threads or driver_node.cpus or pool.threads
            self._boosters = BoosterActors(job.booster_count, driver_node, booster_threads, context)
            stack.callback(close_all, self._boosters.actors)
            say(f"Ray cluster at {address}: {_describe(slots, len(self._boosters.actors))}")
            while any(actor.call for actor in self._workers.actors + self._boosters.actors):
                self._workers.poll((), TICK_SECONDS)
                list(self._boosters.poll((), TICK_SECONDS))
            self.workers = len(slots)
            self._polled, self._begun = 0.0, time.monotonic()
            self._stack = stack.pop_all()

    def search(self, history: History, request: Request) -> list[Any]:
        answers = self._workers.search(history, request)
        self.workers = len(self._workers.actors)
        return answers

    def records(self, history: History, wait: bool) -> Iterator[Record]:
        if self._driver_boosters:
            yield from self._driver_boosters.records(history, wait)
        else:
            yield from self._actor_records(history, wait)
        while not wait and self._workers.behind(history):  # in a replay
            self._workers.poll(history, TICK_SECONDS)

    def _actor_records(self, history: History, wait: bool) -> Iterator[Record]:
        """Poll the booster actors now and then. Block while they are far behind, or with `wait` until they are done."""
        boosters = self._boosters
        if time.monotonic() - self._polled > POLL_SECONDS or len(history) % BATCH == 0:
            self._polled = time.monotonic()
            yield from boosters.poll(history, 0)
        while (wait and boosters.done < len(history)) or boosters.behind(history):
            self._workers.poll(() if wait else history, 0)
            yield from boosters.poll(history, TICK_SECONDS)

    def backlog(self, history: History) -> float:
        if self._driver_boosters:
            return self._driver_boosters.cost
        round_seconds = (time.monotonic() - self._begun) / max(len(history), 1)
        return (len(history) - self._boosters.done) * round_seconds

    def close(self) -> None:
        self._stack.close()


def _describe(slots: Sequence[WorkerSlot], booster_actors: int) -> str:
    """Say how many workers, threads, nodes and booster actors a run has."""
    threads = counted(sum(slot.threads for slot in slots), "thread")
    nodes = counted(len({slot.node for slot in slots}), "node")
    boosters = f", and {counted(booster_actors, 'booster actor')}" if booster_actors else ""
    return f"{counted(len(slots), 'worker')} with {threads} on {nodes}{boosters}"


def _slots(nodes: Sequence[Node], placement: Placement, address: str, say: Callable[[str], None]) -> list[WorkerSlot]:
    """Plan the workers, and refuse more than the cluster can serve."""
    unit = "free CPU" if placement.device == "cpu" else "free GPU"
    units = sum(node.units(placement.device) for node in nodes)
    if (placement.workers or 0) > MOST_WORKERS_PER_UNIT * units:
        raise DistboostError(
            f"{address}: {counted(units, unit)} cannot serve --workers {placement.workers}; lower it, or add nodes"
        )
    slots = plan_slots(nodes, placement.workers, placement.threads, placement.device)
    if placement.device == "cpu" and any(slot.threads > slot.cpus for slot in slots):
        say(f"Threads must share the cluster's {counted(units, unit)}: lower --workers or --threads, or add nodes")
    return slots
