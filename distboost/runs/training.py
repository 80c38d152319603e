"""What goes on around the loop: its history, its clock, and the rules that stop it."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from distboost.boosting.loop import boost
from distboost.boosting.protocols import Executor, History, Learner, Record
from distboost.model.model import Model
from distboost.types.dataset import Split
from distboost.types.settings import Settings


@dataclass(frozen=True)
class Check:
    """The error of all boosters together after a round. It is NaN where there are no such rows."""

    round: int
    seconds: float
    test_error: float
    validation_error: float


class Training:
    """The state of one run of the loop.

    Attributes:
        history: the round results so far.
        records: what the boosters made of them, which may be fewer.
        checks: the errors on the test and the validation rows, every CHECK_EVERY rounds.
        replayed: the rounds that came from a checkpoint.
        seconds, replay_seconds: the time spent on new rounds, and on those.
    """

    def __init__(self, learner: Learner, settings: Settings, held_out: tuple[Split, Split]) -> None:
        self.learner, self.settings, self._held_out, self.validation = learner, settings, held_out, held_out[1]
        self.history: list[np.ndarray] = []
        self.records: list[Record] = []
        self.checks: list[Check] = []
        self._best: Check | None = None
        self.stopped_early, self.replayed, self.seconds, self.replay_seconds = False, 0, 0.0, 0.0

    def warm_up(self, executor: Executor) -> None:
        """Search once for nothing, so that every worker has compiled its kernels before the clock starts."""
        self.learner.choose(0, partial(executor.search, []))

    def run(self, executor: Executor, saved: History, time_limit: float, *watchers: Callable[[], None]) -> None:
        """Replay the `saved` history and go on from there. The `watchers` are called after each record."""
        start = last = time.perf_counter()
        slowest, self.replayed = 0.0, len(saved)

        def go_on() -> bool:
            nonlocal last, slowest
            now, done = time.perf_counter(), len(self.history)
            slowest, last = max(now - last, 0.9 * slowest), now
            if done <= len(saved):
                self.replay_seconds = now - start
            backlog = (done - len(self.records)) * (now - start) / max(done, 1)  # what lagging boosters may yet take
            in_time = done < max(len(saved), 1) or now - start + 2 * slowest + backlog < time_limit
            return done < self.settings.rounds and in_time

        for record in boost(self.learner, executor, self.history, saved, go_on):
            self.seconds = time.perf_counter() - start - self.replay_seconds if len(self.history) > len(saved) else 0.0
            self.records.append(replace(record, scores=()) if record.scores else record)
            if record.scores:
                self._check(record.scores)
            for watch in watchers:
                watch()
            if self.stopped_early:
                break

    def _check(self, scores: Sequence[np.ndarray]) -> None:
        """Note the held-out errors, and stop once the validation error has not fallen for long enough."""
        errors = [
            float(np.mean((rows[0] > 0 if len(rows) == 1 else rows.argmax(0)) != part.y)) if len(part) else math.nan
            for rows, part in zip(scores, self._held_out, strict=True)
        ]
        check = Check(len(self.records), self.seconds, *errors)
        self.checks.append(check)
        if len(self.validation):
            if self._best is None or check.validation_error < self._best.validation_error:
                self._best = check
            self.stopped_early = check.round - self._best.round >= self.settings.patience

    def assemble(self) -> Model:
        """Build the model of the rounds so far, or of the best round after an early stop."""
        rounds = self._best.round if self._best and self.stopped_early else len(self.records)
        return self.learner.assemble(self.history[:rounds], self.records[:rounds])
