"""What goes on around the loop: its history, its clock, and the rules that stop it."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from distboost.boosting.loop import boost
from distboost.boosting.protocols import CHECK_EVERY, Executor, History, Learner, Record
from distboost.model.calibration import fit_temperature
from distboost.model.model import Model
from distboost.model.stumps import by_class
from distboost.types.dataset import Split
from distboost.types.settings import Settings


@dataclass(frozen=True)
class Check:
    """The figures of all boosters together after a round; NaN where there are no such rows.

    `validation_loss` is the log loss at the temperature that suits the validation rows best.
    """

    round: int
    seconds: float
    test_error: float
    validation_error: float
    validation_loss: float


class Training:
    """The state of one run of the loop. It stops after `best_rounds`, if the data has settled them beforehand.

    Attributes:
        history: the round results so far.
        records: what the boosters made of them, which may be fewer.
        checks: the errors on the test and the validation rows, every CHECK_EVERY rounds.
        replayed: the rounds that came from a checkpoint.
        seconds, replay_seconds: the time spent on new rounds, and on those.
    """

    def __init__(self, learner: Learner, settings: Settings, best_rounds: int | None = None) -> None:
        self.learner, self.settings, self._best_rounds = learner, settings, best_rounds or math.inf
        self.history: list[np.ndarray] = []
        self.records: list[Record] = []
        self.checks: list[Check] = []
        self._best: Check | None = None
        self._clock: list[float] = []
        self._out_of_patience, self._temperature, self.replayed = False, 0.0, 0
        self.seconds = self.replay_seconds = 0.0

    @property
    def stopped_early(self) -> bool:
        """Whether it is known that more rounds would not help."""
        return self._out_of_patience or len(self.records) >= self._best_rounds

    @property
    def rounds(self) -> int:
        """The rounds that the model gets: all so far, or after an early stop the best."""
        return self._best.round if self._best and self._out_of_patience else len(self.records)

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
            self._clock.append(now - start - self.replay_seconds)
            required = done < max(len(saved), 1)
            in_time = required or now - start + 2 * slowest + executor.backlog(self.history) < time_limit
            return done < min(self.settings.rounds, self._best_rounds) and in_time

        for record in boost(self.learner, executor, self.history, saved, go_on, self._may_stop):
            self.seconds = time.perf_counter() - start - self.replay_seconds if len(self.history) > len(saved) else 0.0
            self.records.append(replace(record, scores=()) if record.scores else record)
            if record.scores:
                self._check(record)
            for watch in watchers:
                watch()
            if self._out_of_patience:
                break

    def _may_stop(self) -> bool:
        """Tell whether a check is due that ends the run, unless the records not yet seen have a lower loss."""
        done, best = len(self.history), self._best.round if self._best else CHECK_EVERY
        if done % CHECK_EVERY or not len(self.learner.held_out[1]):
            return False
        return done >= best + (self.settings.patience or 0)

    def _check(self, record: Record) -> None:
        """Note the held-out figures, and stop once the validation loss has not fallen for long enough."""
        test, validation = self.learner.held_out
        number, loss = len(self.records), math.nan
        scores = list(map(_for_each_class, record.scores))
        test_error = record.steps[0].test_error if scores[0] is None else _error(scores[0], test)
        if len(validation):
            self._temperature, loss = fit_temperature(scores[1], validation.y, validation.weights, self._temperature)
        seconds = self._clock[number] if number < len(self._clock) else self.seconds
        check = Check(number, seconds, test_error, _error(scores[1], validation), loss)
        self.checks.append(check)
        if len(validation):
            if self._best is None or loss < self._best.validation_loss:
                self._best = check
            self._out_of_patience = number - self._best.round >= (self.settings.patience or 0)

    def assemble(self, rounds: int | None = None) -> Model:
        """Build the model of the first `rounds`, or else of its own."""
        return self.learner.assemble(self.history[: rounds or self.rounds], self.records[: rounds or self.rounds])


def _for_each_class(scores: Any) -> Any:
    """Turn a lone booster's scores (1, n) into those of its two classes. Other scores, and None, stay as they are."""
    return by_class(scores).T if scores is not None and len(scores) == 1 and scores.size else scores


def _error(scores: np.ndarray, rows: Split) -> float:
    """Give the share of some rows that their `scores` (classes, n) get wrong, or NaN if there are none."""
    return float(np.mean(scores.argmax(0) != rows.y)) if len(rows) else math.nan
