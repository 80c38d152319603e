"""The worker actors: sharding a search over those that are ready, while nodes come and go."""

import time
from collections.abc import Container, Sequence
from itertools import count
from typing import Any

from distboost.boosting.protocols import History, Request
from distboost.executors.ray.actors import WorkerActor
from distboost.executors.ray.handles import BATCH, TICK_SECONDS, ActorHandle, ActorLost, RunContext, await_calls
from distboost.executors.ray.nodes import living_nodes
from distboost.executors.ray.slots import WorkerSlot, plan_slots
from distboost.types.errors import DistboostError
from distboost.types.settings import Placement

MOST_BEHIND = 8
"""A worker that is behind by more rounds than this plus the job's lag replays them, while the others search."""
NODE_CHECK_SECONDS = 2.0


class WorkerActors:
    """The worker actors, one for each of the `slots` and more as nodes join."""

    def __init__(self, slots: Sequence[WorkerSlot], placement: Placement, context: RunContext) -> None:
        self._placement, self._context = placement, context
        self._numbers, self._nodes_checked = count(), time.monotonic()
        self.actors = [self._start_worker(slot) for slot in slots]
        self._most_behind = MOST_BEHIND + context.lag
        self._failed_nodes: set[str] = set()
        self._newcomers: set[ActorHandle] = set()
        self._warm_up: Request | None = None

    def _start_worker(self, slot: WorkerSlot) -> ActorHandle:
        name = f"worker {next(self._numbers)}"
        return ActorHandle(name, WorkerActor, self._placement.device, slot, self._context)

    def search(self, history: History, request: Request) -> list[Any]:
        """Shard a search over the ready workers. A lost shard is shared out again, to the same result."""
        if not history and not self._warm_up:
            self._warm_up = request
        waiting, answers = [request], []
        asked: dict[ActorHandle, Request] = {}
        while waiting or asked:
            idle = [actor for actor in self.actors if not actor.call]
            ready = [actor for actor in idle if len(history) - actor.done <= self._most_behind]
            if waiting and ready:
                shards = waiting.pop().shards([actor.slot.share for actor in ready])
                for actor, shard in zip(ready, shards, strict=True):
                    if len(shard):
                        actor.send_rounds("search", history, len(history), shard)
                        asked[actor] = shard
            self.poll(history, 0 if asked else TICK_SECONDS / 5, skip=asked)
            for actor, answered in await_calls(asked, TICK_SECONDS):
                answer = self._collect(actor, answered)
                if answer is not None:
                    answers.append(answer)
                    actor.losses = 0
                    if actor in self._newcomers:
                        self._newcomers.remove(actor)
                        self._context.say(f"The {actor.name} has caught up, and searches from round {len(history) + 1}")
                    del asked[actor]
                elif actor not in self.actors or actor.method != "search":
                    waiting.append(asked.pop(actor))
        return answers

    def behind(self, history: History) -> bool:
        """Tell whether all workers have more than a batch of rounds to replay."""
        return all(len(history) - actor.done > BATCH + self._most_behind for actor in self.actors)

    def poll(self, history: History, seconds: float, skip: Container[ActorHandle] = ()) -> None:
        """Look for new nodes, and help along the workers that are starting or catching up. Waits up to `seconds`."""
        if time.monotonic() - self._nodes_checked > NODE_CHECK_SECONDS:
            self._find_new_nodes()
        for actor, answered in await_calls([actor for actor in self.actors if actor not in skip], seconds):
            self._collect(actor, answered)
            if actor.method == "load" and not actor.call and self._warm_up:
                self._newcomers.add(actor)
                actor.send_rounds("search", [], 0, self._warm_up.small())  # so that nobody waits while it compiles
        for actor in self.actors:
            if not actor.call and len(history) - actor.done > self._most_behind:
                actor.send_rounds("replay", history, len(history))

    def _collect(self, actor: ActorHandle, answered: bool) -> Any:
        """Give a call's result, or drop a worker that is lost for good."""
        try:
            return actor.collect(answered)
        except DistboostError as error:
            # A node that is set up wrongly stops a run that has not begun, so that the user can mend it.
            misconfigured = not self._warm_up and not isinstance(error, ActorLost)
            if misconfigured or self._context.failure:
                raise
            self.actors.remove(actor)
            self._failed_nodes.add(actor.slot.node.id)
            actor.close()
            if not self.actors:
                self._find_new_nodes()
            if not self.actors:
                raise
            self._context.say(f"Going on without {error}. Its shard goes to the other workers")
            return None

    def _find_new_nodes(self) -> None:
        """Start workers on nodes that have joined."""
        self._context.check_head()
        placement = self._placement
        taken = self._failed_nodes | {actor.slot.node.id for actor in self.actors}
        wanted = placement.workers and placement.workers - len(self.actors)
        nodes = [node for node in living_nodes() if node.id not in taken]
        for slot in plan_slots(nodes, wanted, placement.threads, placement.device):
            self.actors.append(self._start_worker(slot))
            self._context.say(f"A node has joined: starting {self.actors[-1].name}")
        self._nodes_checked = time.monotonic()
