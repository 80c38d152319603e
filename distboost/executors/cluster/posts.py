"""The driver's hold on one actor: its call in flight, and its replacement when it dies or hangs."""

import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import ray
from ray.exceptions import RayError, RayTaskError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from distboost.executors.addresses import ANSWER_SECONDS, silence_of
from distboost.executors.cluster.seats import Seat
from distboost.vocabulary.errors import DistboostError

BATCH = 100
"""The most choices in one call, which bounds the memory of a replay."""
TICK_SECONDS = 0.25
PULSE_SECONDS = 2.0
"""An actor whose call takes longer is asked whether it is alive,"""
HUNG_SECONDS = 10.0
"""and has so long to answer,"""
START_SECONDS = 60.0
"""or so long if its process is yet to start."""
NEWS_SECONDS = 15.0
LIVES = 3
"""An actor that is lost so often, with no work done in between, is given up."""


class Lost(DistboostError):
    """An actor is gone for good, through no fault in how its node was set up."""


@dataclass
class Brief:
    """What all posts of a run share."""

    address: str
    job: ray.ObjectRef
    size: int
    """The job's, in bytes."""
    version: str
    say: Callable[[str], None]
    silence: str | None = None
    """Why the head is taken for lost."""

    def check_head(self) -> None:
        """To call before asking the head anything: Ray would wait a minute for it, and then end the process."""
        self.silence = self.silence or silence_of(self.address, ANSWER_SECONDS)
        if self.silence:
            raise DistboostError(f"{self.address}: the head is lost: {self.silence}")


@cache
def _remote(kind: type) -> Any:
    return ray.remote(kind)


class Post:
    def __init__(self, name: str, kind: type, part: object, seat: Seat, brief: Brief) -> None:
        self.name, self.seat, self.losses = f"{name} on {seat.node.name}", seat, 0
        self._kind, self._part, self._brief = kind, part, brief
        self._start()

    def _start(self) -> None:
        seat, brief = self.seat, self._brief
        here = NodeAffinitySchedulingStrategy(seat.node.id, soft=False)
        place = {"num_cpus": seat.cpus, "num_gpus": seat.gpus, "scheduling_strategy": here}
        self._actor = _remote(self._kind).options(max_concurrency=2, enable_task_events=False, **place).remote()
        self._started = False
        self.done = 0
        """The choices that it has been sent."""
        self.ask("load", brief.version, [brief.job], seat.threads, self._part)

    def ask(self, method: str, *arguments: object) -> None:
        self.method, self._pulse = method, None
        self.call: ray.ObjectRef | None = getattr(self._actor, method).remote(*arguments)
        self._asked = self._heard = self._reported = time.monotonic()

    def feed(self, method: str, history: Sequence[np.ndarray], stop: int, *arguments: object) -> None:
        """Call `method` with the choices before `stop` that the actor has not seen, or a batch of them."""
        choices = np.array(history[self.done : min(stop, self.done + BATCH)])
        self.done += len(choices)
        self.ask(method, choices, *arguments)

    def collect(self, answered: bool) -> Any:
        """The call's result. None while it is still in flight, or if the actor was lost and is being replaced."""
        if not answered:
            return self._listen()
        assert self.call
        try:
            result = ray.get(self.call)
        except RayTaskError as error:
            cause = error.cause
            plain = isinstance(cause, DistboostError | ImportError)
            raise DistboostError(f"{self.name}: {cause if plain else repr(cause)}") from error
        except RayError:
            return self._replace("died")
        self.call, self._started = None, True
        return result

    def _listen(self) -> None:
        now = time.monotonic()
        if self._pulse and ray.wait([self._pulse], timeout=0)[0]:
            self._pulse, self._heard, self._started = None, now, True
        elif not self._pulse and now - self._heard > PULSE_SECONDS:
            self._pulse, self._heard = self._actor.pulse.remote(), now
        elif self._started and now - self._heard > HUNG_SECONDS:
            return self._replace(f"has not answered for {HUNG_SECONDS:g} s")
        elif now - self._heard > START_SECONDS:
            raise Lost(
                f"{self.name}: did not start within {START_SECONDS:g} s; see with `ray status` whether the node is "
                "alive and its CPUs are free"
            )
        if now - self._reported > NEWS_SECONDS:
            self._reported = now
            hint = "; a node's first run compiles its kernels" if self.method == "load" else ""
            self._brief.say(f"Waiting for {self.name} to {self.method}: {now - self._asked:.0f} s{hint}")

    def _replace(self, fate: str) -> None:
        self._brief.check_head()
        self.close()
        self.losses += 1
        if not any(node["Alive"] and node["NodeID"] == self.seat.node.id for node in ray.nodes()):
            raise Lost(f"{self.name}: its node is lost")
        if self.losses >= LIVES:
            raise Lost(f"{self.name}: {fate}, {LIVES} times in a row; see whether the node is out of memory")
        self._brief.say(f"The {self.name} {fate}; starting another")
        self._start()

    def close(self) -> None:
        if not self._brief.silence:
            ray.kill(self._actor)


def await_calls(posts: Iterable[Post], seconds: float) -> list[tuple[Post, bool]]:
    """Wait at most so long for all calls in flight. Gives each busy post, and whether its call has ended."""
    busy = {post.call: post for post in posts if post.call}
    ended = set(ray.wait(list(busy), num_returns=len(busy), timeout=seconds)[0]) if busy else set()
    return [(post, call in ended) for call, post in busy.items()]
