"""The one trainer behind the commands, `distboost.train` and the estimators: from data to a classifier."""

import math
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path

import numpy as np

from distboost.boosting.learners import check_settings, new_learner
from distboost.boosting.protocols import History
from distboost.data.sources import Source, read_dataset
from distboost.data.store import fingerprint, integral_chunks
from distboost.executors.selection import find_cluster, start_executor
from distboost.executors.thread_pool import ThreadPool
from distboost.kernels.cuda.device import require_gpu
from distboost.model.calibration import calibration_rows, fit_temperature
from distboost.model.predictor import Classifier
from distboost.runs.display import Display
from distboost.runs.training import Training
from distboost.types.dataset import Dataset, TrainingData, hold_out
from distboost.types.errors import DistboostError
from distboost.types.settings import Placement, Settings

Data = Dataset | Source | str | PathLike[str]


class Trainer:
    """Reads the data, starts the executor, runs the loop and calibrates the model. It writes no file of a run.

    Everything that can be refused is refused on construction, such as data that lacks the `expected` fingerprint.

    Attributes:
        source: where the data set came from, or None if it was handed over in memory.
        rows: the indices of the training part's rows that are trained on; the rest are for validation.
        training: the state of the loop.
        facts: after `boost`, what `metrics.json` says of the executor.
    """

    def __init__(
        self, data: Data, settings: Settings, placement: Placement, display: Display | None = None, expected: str = ""
    ) -> None:
        self.placement, self.display = placement, display = placement, display or Display()
        self.threads, self._started = placement.local_threads(), time.perf_counter()
        with display.working("Looking for a cluster"):
            self._address = find_cluster(placement, display.say)
        self.source: Source | None = None
        if isinstance(data, Dataset):
            dataset, name, stored = data, "the data", None
        else:
            self.source = data if isinstance(data, Source) else Source(str(data), seed=settings.seed)
            with display.working(f"Reading {self.source.data}") as progress:
                dataset, name = read_dataset(self.source, progress), self.source.data
            stored = partial(integral_chunks, dataset, Path(name))
        if expected and fingerprint(dataset) != expected:
            raise DistboostError(f"{name}: has changed since this run began, so the run cannot be resumed on it")
        check_settings(dataset.schema, settings, placement.device, name)
        if local_gpus := (placement.device == "cuda" and not self._address) * (placement.workers or 1):
            display.say(f"GPU: {require_gpu()}")
        for line in (*dataset.notes, f"{name}: {dataset.describe()}"):
            display.say(line)

        held = hold_out(dataset.train.y, settings.validation, settings.seed)
        if settings.validation and not held.any():
            raise DistboostError(f"--validation {settings.validation} leaves no row to validate on")
        self.dataset, self.rows, self._validation_rows = dataset, np.flatnonzero(~held), np.flatnonzero(held)
        rows = TrainingData(dataset, self.rows, (dataset.test, dataset.train.take(held)), stored)
        with display.working("Preparing the data and the kernels"), closing(ThreadPool(self.threads)) as pool:
            self.learner = new_learner(rows, settings, pool, local_gpus)
        self.training = Training(self.learner, settings, rows.held_out)

    def boost(self, saved: History = (), time_limit: float = math.inf, save: Callable[[], None] = lambda: None) -> None:
        """Replay the `saved` history and train on. `save` is called before the first round, and after each."""
        with self.display.working("Starting the workers (a first run compiles their kernels)"):
            executor = start_executor(self.learner, self.placement, self._address, self.display.say)
        with closing(executor):
            with self.display.working("Compiling the search, in a first run"):
                self.training.warm_up(executor)
            startup_seconds = time.perf_counter() - self._started
            save()
            with self.display.watching(self.training, time_limit) as show:
                self.training.run(executor, saved, time_limit, show, save)
        self.facts = {"executor": executor.name, "workers": executor.workers, "startup_seconds": startup_seconds}

    def finish(self) -> tuple[Classifier, float]:
        """Give the calibrated classifier of the rounds so far, or of the best round, and its training error."""
        train, model, validated = self.dataset.train, self.training.assemble(), len(self._validation_rows) > 0
        scores = Classifier(model).score_rows(train.x, self.threads)
        rows, counts = calibration_rows(train, self._validation_rows if validated else self.rows)
        fit = partial(fit_temperature, y=train.y[rows]) if validated else partial(self.learner.temperature, model, rows)
        temperature = fit(scores=scores[rows], counts=counts)
        train_error = float(np.mean((scores.argmax(1) != train.y)[self.rows]))
        return Classifier(replace(model, temperature=temperature)), train_error
