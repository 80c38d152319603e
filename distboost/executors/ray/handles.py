"""The driver's handle of one actor: its call in flight, and its replacement when it dies or hangs."""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import ray
from ray.exceptions import RayError, RayTaskError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from distboost.boosting.protocols import History, stack
from distboost.executors.addresses import check_head
from distboost.executors.ray.slots import WorkerSlot
from distboost.types.errors import DistboostError, StoreNotFound

BATCH = 100
"""The most round results in one call, which bounds the memory of a replay."""
TICK_SECONDS = 0.25
"""The longest wait for calls, between checks of the actors' health."""
HEARTBEAT_SECONDS = 2.0
"""An actor whose call takes longer than this is sent a heartbeat."""
HUNG_SECONDS = 10.0
"""An actor that does not answer a heartbeat within this time is replaced."""
START_SECONDS = 60.0
"""An actor whose process does not start within this time is given up."""
REPORT_SECONDS = 15.0
"""The time between messages about a long call."""
MAX_RESTARTS = 3
"""An actor that is lost so often, with no work done in between, is given up."""


class ActorLost(DistboostError):
    """An actor is gone for good, through no fault in how its node was set up."""


@dataclass
class RunContext:
    """What all actor handles of a run share."""

    address: str
    job: ray.ObjectRef
    lag: int
    """The rounds that may pass between two searches."""
    version: str
    say: Callable[[str], None]
    failure: DistboostError | None = None
    """Set once the head is taken for lost."""

    def check_head(self) -> None:
        """Stop the run if the head is lost, and remember that it is."""
        if self.failure:
            raise self.failure
        try:
            check_head(self.address)
        except DistboostError as error:
            self.failure = error
            raise


@cache
def _remote(kind: type) -> Any:
    return ray.remote(kind)


class ActorHandle:
    """The driver's handle of an actor of class `kind`, in a `slot`. `part` is the last argument of its `load`.

    Attributes:
        call: the call in flight, or None.
        method: the name of the last call.
        done: the number of round results that the actor has been sent.
        losses: how often the actor was lost since it last did some work.
    """

    def __init__(self, name: str, kind: type, part: object, slot: WorkerSlot, context: RunContext) -> None:
        self.name = f"{name} on {slot.node.name}"
        self.slot, self.losses = slot, 0
        self._kind, self._part, self._context = kind, part, context
        self._start()

    def _start(self) -> None:
        """Start the actor's process on its node, and have it load the job."""
        slot, context = self.slot, self._context
        on_node = NodeAffinitySchedulingStrategy(slot.node.id, soft=False)
        resources = {"num_cpus": slot.cpus, "num_gpus": slot.gpus, "scheduling_strategy": on_node}
        self._actor = _remote(self._kind).options(max_concurrency=2, enable_task_events=False, **resources).remote()
        self._started = False
        self.done = 0
        self._start_call("load", context.version, [context.job], slot.threads, self._part)

    def _start_call(self, method: str, *arguments: object) -> None:
        """Call a method of the actor, without waiting for it."""
        self.method, self._heartbeat = method, None
        self.call: ray.ObjectRef | None = getattr(self._actor, method).remote(*arguments)
        self._asked = self._heard = self._reported = time.monotonic()

    def send_rounds(self, method: str, history: History, stop: int, *arguments: object) -> None:
        """Call `method` with the results before `stop` that the actor has not seen, or a batch of them."""
        results = history[self.done : min(stop, self.done + BATCH + self._context.lag)]
        self.done += len(results)
        self._start_call(method, stack(results) if results else np.zeros(0), *arguments)

    def collect(self, answered: bool) -> Any:
        """Give the call's result: None while it is in flight, or if the actor was lost and is being replaced."""
        if not answered:
            return self._check_alive()
        assert self.call
        try:
            result = ray.get(self.call)
        except RayTaskError as error:
            cause = error.cause
            plain = isinstance(cause, DistboostError | ImportError)
            refusal = StoreNotFound if isinstance(cause, StoreNotFound) else DistboostError
            raise refusal(f"{self.name}: {cause if plain else repr(cause)}") from error
        except RayError:
            return self._replace("died")
        self.call, self._started = None, True
        return result

    def _check_alive(self) -> None:
        """Check by heartbeats that the actor of a long call is alive."""
        now = time.monotonic()
        if self._heartbeat and ray.wait([self._heartbeat], timeout=0)[0]:
            self._heartbeat, self._heard, self._started = None, now, True
        elif not self._heartbeat and now - self._heard > HEARTBEAT_SECONDS:
            self._heartbeat, self._heard = self._actor.heartbeat.remote(), now
        elif self._started and now - self._heard > HUNG_SECONDS:
            return self._replace(f"has not answered for {HUNG_SECONDS:g} s")
        elif now - self._heard > START_SECONDS:
            raise ActorLost(
                f"{self.name}: did not start within {START_SECONDS:g} s; see with `ray status` whether the node is "
                "alive and its CPUs are free"
            )
        if now - self._reported > REPORT_SECONDS:
            self._reported = now
            hint = "; a node's first run compiles its kernels" if self.method == "load" else ""
            self._context.say(f"Waiting for {self.name} to {self.method}: {now - self._asked:.0f} s{hint}")

    def _replace(self, cause: str) -> None:
        """Start another actor in place of a lost one, unless that is hopeless."""
        self._context.check_head()
        self.close()
        self.losses += 1
        if not any(node["Alive"] and node["NodeID"] == self.slot.node.id for node in ray.nodes()):
            raise ActorLost(f"{self.name}: its node is lost")
        if self.losses >= MAX_RESTARTS:
            raise ActorLost(
                f"{self.name}: {cause}, {MAX_RESTARTS} times in a row; see whether the node is out of memory"
            )
        self._context.say(f"The {self.name} {cause}; starting another")
        self._start()

    def close(self) -> None:
        """End the actor."""
        if not self._context.failure:
            ray.kill(self._actor)


def await_calls(handles: Iterable[ActorHandle], seconds: float) -> list[tuple[ActorHandle, bool]]:
    """Wait up to `seconds` for all calls in flight. Gives each busy handle, and whether its call has ended."""
    busy = {handle.call: handle for handle in handles if handle.call}
    ended = set(ray.wait(list(busy), num_returns=len(busy), timeout=seconds)[0]) if busy else set()
    return [(handle, call in ended) for call, handle in busy.items()]


def close_all(handles: Iterable[ActorHandle]) -> None:
    """End these actors."""
    for handle in handles:
        handle.close()
