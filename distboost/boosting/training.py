"""One training run in memory, from a data set to a model: what goes on around the loop."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from distboost.boosting.calibration import calibrate
from distboost.boosting.classifier import Classifier
from distboost.boosting.loop import boost
from distboost.boosting.roles import Learner, Record, Team
from distboost.boosting.stumps.features import Stored
from distboost.boosting.stumps.learner import StumpLearner
from distboost.vocabulary.dataset import Dataset, ImageSchema, hold_out
from distboost.vocabulary.errors import DistboostError
from distboost.vocabulary.filters import fitting_kinds
from distboost.vocabulary.model import Model, grid_of
from distboost.vocabulary.settings import Settings, flag


@dataclass(frozen=True)
class Check:
    """The error of all boosters together; NaN where there are no such rows."""

    round: int
    seconds: float
    test_error: float
    validation_error: float


def check_settings(dataset: Dataset, settings: Settings, device: str, source: str) -> None:
    """Refuse settings that cannot apply to this data or this device."""
    schema = dataset.schema
    if device != "cpu" and (settings.depth or not isinstance(schema, ImageSchema)):
        what = "trees" if settings.depth else "tables"
        raise DistboostError(f"--device {device} has kernels only for stumps on filters (--preset classic), not {what}")
    if isinstance(schema, ImageSchema):
        grid = grid_of(schema.shape)[0] if settings.depth else schema.shape
        if not len(fitting_kinds(settings.kinds, settings.cell_size[0], grid)):
            raise DistboostError(
                f"{source}: images of {schema.shape[0]}x{schema.shape[1]} are too small for any filter with cells of "
                f"{settings.cell_size[0]} pixels or more (--cell-size)"
            )
        return
    for name in ("depth", "filters", "cell_size", "one_sided"):
        if getattr(settings, name) != getattr(Settings, name):
            what = "trees (--preset fast or best, --depth) need" if name == "depth" else f"{flag(name)} needs"
            raise DistboostError(f"{source}: is a table, but {what} images; if its columns are pixels, add --size HxW")


class Training:
    def __init__(self, dataset: Dataset, settings: Settings, threads: int = 1, stored: Stored | None = None) -> None:
        self.dataset, self.settings = dataset, settings
        self.history: list[np.ndarray] = []
        self.records: list[Record] = []
        self.checks: list[Check] = []
        self.stopped_early = False
        self.replayed = 0
        self.seconds = self.replay_seconds = 0.0
        held = hold_out(dataset.train.y, settings.validation, settings.seed) if settings.validation else None
        if held is not None and not held.any():
            raise DistboostError(f"--validation {settings.validation} leaves no row to validate on")
        self.rows = np.arange(len(dataset.train)) if held is None else np.flatnonzero(~held)
        self.validation = dataset.train.take(slice(0) if held is None else held)
        self._held_out = dataset.test, self.validation
        self._best: Check | None = None
        self.learner: Learner
        if settings.depth:
            from distboost.boosting.trees.learner import TreeLearner

            self.learner = TreeLearner(dataset, self.rows, self._held_out, settings, threads)
        else:
            self.learner = StumpLearner(dataset, self.rows, self._held_out, settings, stored)

    def rehearse(self, team: Team) -> None:
        """Search once for nothing, so that every worker has compiled its kernels before the clock starts."""
        self.learner.choose(0, partial(team.search, []))

    def run(
        self,
        team: Team,
        saved: Sequence[np.ndarray] = (),
        time_limit: float = math.inf,
        *watchers: Callable[[], None],
    ) -> None:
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

        for record in boost(self.learner, team, self.history, saved, go_on):
            self.seconds = time.perf_counter() - start - self.replay_seconds if len(self.history) > len(saved) else 0.0
            self.records.append(replace(record, scores=()) if record.scores else record)
            if record.scores:
                self._check(record.scores)
            for watch in watchers:
                watch()
            if self.stopped_early:
                break

    def _check(self, scores: Sequence[np.ndarray]) -> None:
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

    def finish(self, threads: int = 1) -> tuple[Classifier, float]:
        """The model of the rounds so far, or of the best round after an early stop, and its training error."""
        rounds = self._best.round if self._best and self.stopped_early else len(self.records)
        boosters, forest = self.learner.assemble(self.history[:rounds], self.records[:rounds])
        classifier = Classifier(Model(self.dataset.classes, self.dataset.schema, rounds, boosters, forest))
        train = self.dataset.train
        scores = classifier.score_rows(train.x, threads)
        trained_on = not len(self.validation)
        rows = self.rows if trained_on else np.setdiff1d(np.arange(len(train)), self.rows)
        temperature = calibrate(classifier.model, train, scores, rows, trained_on, self.settings.filters)
        classifier.model = replace(classifier.model, temperature=temperature)
        return classifier, float(np.mean((scores.argmax(1) != train.y)[self.rows]))
