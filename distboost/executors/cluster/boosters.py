"""The booster actors, which follow the search in batches."""

import time
from collections.abc import Iterator, Sequence

import numpy as np

from distboost.boosting.crew import cut_up
from distboost.boosting.roles import Record
from distboost.executors.cluster import actors
from distboost.executors.cluster.posts import BATCH, Brief, Post, await_calls
from distboost.executors.cluster.seats import Node, Seat

MOST_ACTORS = 10
CALL_SECONDS = 0.08
"""Between batches, for each actor: a call takes a core from the search for some milliseconds."""
LAG_SECONDS = 1.0
"""The search pauses for a batch that takes longer, so that a run can end soon after its last search."""


class BoosterPosts:
    """All actors work on the same batch, and the next begins when its records are out."""

    def __init__(self, count: int, node: Node, threads: int, brief: Brief) -> None:
        groups = [range(count)[part] for part in cut_up(count, [1] * min(count, MOST_ACTORS))]
        seat = Seat(node, max(1, threads // len(groups)))
        self.posts = [Post(f"booster {n}", actors.Booster, which, seat, brief) for n, which in enumerate(groups)]
        self.done = self._stop = 0
        """The batch is `history[done:_stop]`."""
        self._parts: dict[Post, list[Record]] = {}
        self._begun = 0.0

    def behind(self, history: Sequence[np.ndarray]) -> bool:
        """Whether the loop should pause for them. It does not for one that is starting or catching up."""
        if self.done == self._stop or any(post.call and post.method != "advance" for post in self.posts):
            return False
        return time.monotonic() - self._begun > LAG_SECONDS or len(history) - self._stop >= BATCH

    def tend(self, history: Sequence[np.ndarray], seconds: float) -> Iterator[Record]:
        """Hand out what is due, wait at most so long, and yield the batch's records if it is complete."""
        self._feed(history, at_once=seconds > 0)
        for post, answered in await_calls(self.posts, seconds):
            if records := post.collect(answered):
                self._parts[post], post.losses = records, 0
        if len(self._parts) == len(self.posts):
            parts, self.done = [self._parts.pop(post) for post in self.posts], self._stop
            self._feed(history, at_once=False)
            yield from map(Record.join, zip(*parts, strict=True))

    def _feed(self, history: Sequence[np.ndarray], at_once: bool) -> None:
        now, waiting = time.monotonic(), min(len(history) - self.done, BATCH)
        due = at_once or waiting == BATCH or now - self._begun > CALL_SECONDS * len(self.posts)
        if self.done == self._stop and waiting and due:
            self._stop, self._begun = self.done + waiting, now
        for post in self.posts:
            if not post.call and post.done < self.done:
                post.feed("replay", history, self.done)
            elif not post.call and post.done < self._stop:
                post.feed("advance", history, self._stop)
