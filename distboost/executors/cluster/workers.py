"""The worker actors: sharding a search over those that are ready, while nodes come and go."""

import time
from collections.abc import Container, Sequence
from dataclasses import replace
from itertools import count

import numpy as np

from distboost.boosting.roles import Query
from distboost.executors.cluster import actors
from distboost.executors.cluster.nodes import check_store, living_nodes
from distboost.executors.cluster.posts import BATCH, TICK_SECONDS, Brief, Lost, Post, await_calls
from distboost.executors.cluster.seats import Seat, plan_seats
from distboost.vocabulary.errors import DistboostError
from distboost.vocabulary.settings import Placement

NEAR = 8
"""A worker that is more rounds behind catches up by itself, while the others search."""
REHEARSED = 16
"""A new worker first searches so many candidates for nothing, so that nobody waits while it compiles."""
SURVEY_SECONDS = 2.0


class WorkerPosts:
    def __init__(self, seats: Sequence[Seat], placement: Placement, brief: Brief) -> None:
        self._placement, self._brief = placement, brief
        self._numbers, self._surveyed = count(), time.monotonic()
        self.posts = [self._open(seat) for seat in seats]
        self._barred: set[str] = set()
        self._newcomers: set[Post] = set()
        self._rehearsal: Query | None = None

    def _open(self, seat: Seat) -> Post:
        return Post(f"worker {next(self._numbers)}", actors.Worker, self._placement.device, seat, self._brief)

    def search(self, history: Sequence[np.ndarray], query: Query) -> list[np.ndarray]:
        """A shard that is lost is cut up again. Replies are reduced by rule, so how they were cut leaves no trace."""
        if not history and not self._rehearsal:
            self._rehearsal = query
        waiting, replies = [query], []
        asked: dict[Post, Query] = {}
        while waiting or asked:
            ready = [post for post in self.posts if not post.call and len(history) - post.done <= NEAR]
            if waiting and ready:
                for post, shard in zip(ready, waiting.pop().shards([p.seat.share for p in ready]), strict=True):
                    if len(shard.candidates):
                        post.feed("search", history, len(history), shard)
                        asked[post] = shard
            self.tend(history, 0 if asked else TICK_SECONDS / 5, but=asked)
            for post, answered in await_calls(asked, TICK_SECONDS):
                reply = self._collect(post, answered)
                if reply is not None:
                    replies.append(reply)
                    self._welcome(post, len(history))
                    del asked[post]
                elif post not in self.posts or post.method != "search":
                    waiting.append(asked.pop(post))
        return replies

    def behind(self, history: Sequence[np.ndarray]) -> bool:
        return all(len(history) - post.done > BATCH for post in self.posts)

    def tend(self, history: Sequence[np.ndarray], seconds: float, but: Container[Post] = ()) -> None:
        """Bring on the workers that are starting or catching up, waiting at most so long, and look for new nodes."""
        if time.monotonic() - self._surveyed > SURVEY_SECONDS:
            self._survey()
        for post, answered in await_calls([post for post in self.posts if post not in but], seconds):
            self._collect(post, answered)
            if post.method == "load" and not post.call and self._rehearsal:
                self._newcomers.add(post)
                few = replace(self._rehearsal, candidates=self._rehearsal.candidates[:REHEARSED])
                post.feed("search", [], 0, few)
        for post in self.posts:
            if not post.call and len(history) - post.done > NEAR:
                post.feed("replay", history, len(history))

    def _collect(self, post: Post, answered: bool) -> np.ndarray | None:
        try:
            return post.collect(answered)
        except DistboostError as error:
            unfit_at_start = not self._rehearsal and not isinstance(error, Lost)  # better mended than done without
            if unfit_at_start or self._brief.silence:
                raise
            self.posts.remove(post)
            self._barred.add(post.seat.node.id)
            post.close()
            if not self.posts:
                self._survey()
            if not self.posts:
                raise
            self._brief.say(f"Going on without {error}. Its shard goes to the other workers")
            return None

    def _welcome(self, post: Post, rounds: int) -> None:
        post.losses = 0
        if post in self._newcomers:
            self._newcomers.remove(post)
            self._brief.say(f"The {post.name} has caught up, and searches from round {rounds + 1}")

    def _survey(self) -> None:
        self._brief.check_head()
        taken, placement = self._barred | {post.seat.node.id for post in self.posts}, self._placement
        wanted = placement.workers and placement.workers - len(self.posts)
        nodes = [node for node in living_nodes() if node.id not in taken]
        for seat in plan_seats(nodes, wanted, placement.threads, placement.device):
            try:
                check_store(seat.node, self._brief.size)
                self.posts.append(self._open(seat))
                self._brief.say(f"A node has joined: starting {self.posts[-1].name}")
            except DistboostError as error:
                self._barred.add(seat.node.id)
                self._brief.say(f"Going on without {error}")
        self._surveyed = time.monotonic()
