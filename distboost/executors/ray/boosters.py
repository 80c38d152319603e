"""The booster actors, which follow the search in batches."""

import time
from collections.abc import Iterator

from distboost.boosting.protocols import History, Record, even_parts
from distboost.executors.ray.actors import BoosterActor
from distboost.executors.ray.handles import BATCH, ActorHandle, RunContext, await_calls
from distboost.executors.ray.slots import Node, WorkerSlot

MOST_ACTORS = 10
CALL_SECONDS = 0.08
"""The pause between batches is this times the number of actors, as each call takes a core from the search."""
LAG_SECONDS = 1.0
"""The search pauses for a batch that takes longer, so that a run can end soon after its last search."""


class BoosterActors:
    """The booster actors. All work on one batch of rounds, and the next begins when its records are out.

    Attributes:
        done: the rounds whose records are out. The current batch is `history[done:_stop]`.
    """

    def __init__(self, count: int, node: Node, threads: int, context: RunContext) -> None:
        parts = even_parts(count, min(count, MOST_ACTORS)) if count else []
        groups = [range(count)[part] for part in parts]
        slot = WorkerSlot(node, max(1, threads // max(len(groups), 1)))
        self.actors = [
            ActorHandle(f"booster {n}", BoosterActor, which, slot, context) for n, which in enumerate(groups)
        ]
        self.done = self._stop = 0
        self._parts: dict[ActorHandle, list[Record]] = {}
        self._begun = 0.0

    def behind(self, history: History) -> bool:
        """Tell whether the loop should pause for them. It does not for one that is starting or catching up."""
        if self.done == self._stop or any(actor.call and actor.method != "advance" for actor in self.actors):
            return False
        return time.monotonic() - self._begun > LAG_SECONDS or len(history) - self._stop >= BATCH

    def poll(self, history: History, seconds: float) -> Iterator[Record]:
        """Send out the rounds that are due, wait up to `seconds`, and yield the batch's records if it is complete."""
        self._dispatch(history, at_once=seconds > 0)
        for actor, answered in await_calls(self.actors, seconds):
            if records := actor.collect(answered):
                self._parts[actor] = records
                actor.losses = 0
        if self._parts and len(self._parts) == len(self.actors):
            parts = [self._parts.pop(actor) for actor in self.actors]
            self.done = self._stop
            self._dispatch(history, at_once=False)
            yield from map(Record.join, zip(*parts, strict=True))

    def _dispatch(self, history: History, at_once: bool) -> None:
        """Begin the next batch if it is due, and send each idle actor the rounds that it lacks."""
        now = time.monotonic()
        waiting = min(len(history) - self.done, BATCH)
        due = at_once or waiting == BATCH or now - self._begun > CALL_SECONDS * len(self.actors)
        if self.done == self._stop and waiting and due:
            self._stop, self._begun = self.done + waiting, now
        for actor in self.actors:
            if not actor.call and actor.done < self.done:
                actor.send_rounds("replay", history, self.done)
            elif not actor.call and actor.done < self._stop:
                actor.send_rounds("advance", history, self._stop)
