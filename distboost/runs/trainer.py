"""The one trainer behind the commands, `distboost.train` and the estimators: from data to a model."""

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from distboost.boosting.learners import adapt, adapt_to_channels, new_learner
from distboost.boosting.protocols import History, Learner
from distboost.data.options import Source, SourceOrPath, as_source
from distboost.data.sources import read_dataset
from distboost.data.store import fingerprint, integral_chunks
from distboost.executors.selection import find_cluster, start_executor
from distboost.executors.thread_pool import ThreadPool
from distboost.features.channels import Channels
from distboost.kernels.cuda.device import require_gpu
from distboost.model.baseline import no_worse_than_commonest
from distboost.model.calibration import fit_temperature
from distboost.model.model import Model
from distboost.model.predictor import Classifier
from distboost.model.views import usual_views
from distboost.runs.channel_choice import choose_channels
from distboost.runs.checkpoint import Checkpoint
from distboost.runs.display import Display
from distboost.runs.pilots import Pilots
from distboost.runs.side_models import CrossValidation, calibration_mask
from distboost.runs.training import Training
from distboost.types.dataset import Dataset, ImageSchema, TrainingData, check_classes, count_codes, evenly, hold_out
from distboost.types.errors import DistboostError
from distboost.types.photos import PhotoSet
from distboost.types.settings import Placement, Settings

Data = Dataset | PhotoSet | SourceOrPath

LEAST_TO_HOLD_OUT = 5000
"""From so many rows on, trees hold some out, and need no side models."""
CALIBRATION_ROWS, STOPPING_ROWS = (1 / 25, 250, 1500), (1 / 10, 500, 20_000)
"""The share of rows that trees hold out of images and of a table, and the least and the most."""
JUDGED_ROWS, JUDGED_SCORES, JUDGED_TREES = 200_000, 2**24, 2**29
"""The most rows on which the training error is taken; and rows times classes, and rows times rounds and views."""
VIEWS_GAIN = 0.02
"""The share of the log loss that views must save, as they make predicting five times as slow."""


class BaseTrainer(ABC):
    """Reads the data, starts the executor and runs the loop. It writes no file of a run.

    Everything that can be refused is refused on construction, such as data that is not that of a `saved` run.

    Attributes:
        source: where the data came from, or None if it was handed over in memory.
        name: what messages call the data.
        asked, settings: the settings as they were given, and with all that depends on the data filled in.
        data: what the learner was given.
        training: the state of the loop.
        early_end: what to say of a run that ends by itself before its last round.
        facts: after `boost`, what `metrics.json` says of the executor.
    """

    settings: Settings
    data: TrainingData
    learner: Learner
    training: Training
    early_end = "The log loss on held-out rows was least after round {}, so the model ends there."

    def __init__(
        self,
        data: Data,
        settings: Settings,
        placement: Placement,
        display: Display | None = None,
        saved: Checkpoint | None = None,
    ) -> None:
        self._started = time.perf_counter()
        self.display = display = display or Display()
        self.asked, self.placement = settings, placement
        self.threads = placement.local_threads()
        with display.working("Looking for a cluster"):
            self._address = find_cluster(placement, display.say)
        source = None if isinstance(data, Dataset | PhotoSet) else as_source(data)
        self.source = replace(source, seed=settings.seed) if source and source.seed is None else source
        self.name = source.data if source else "the data"
        self._pool = ThreadPool(self.threads)
        self._read(self.source, data)
        if saved and self.fingerprint != saved.fingerprint:
            raise DistboostError(f"{self.name}: has changed, or is not the data on which this run began")
        self._prepare(saved)

    @property
    @abstractmethod
    def fingerprint(self) -> str:
        """A hash of the data."""

    @abstractmethod
    def _read(self, source: Source | None, data: Any) -> None:
        """Read the `source`, or without one keep the `data`."""

    @abstractmethod
    def _prepare(self, saved: Checkpoint | None) -> None:
        """Set the `settings`, the `data`, the `learner` and the `training`."""

    def boost(self, saved: History = (), time_limit: float = math.inf, save: Callable[[], None] = lambda: None) -> None:
        """Replay the `saved` history and train on. `save` is called before the first round, and after each."""
        with self.display.working("Starting the workers (a first run compiles their kernels)"):
            executor = start_executor(self.learner, self.placement, self._address, self.display.say)
        with closing(executor), closing(self._pool):
            with self.display.working("Compiling the search, in a first run"):
                self.learner.warm_up(partial(executor.search, []))
            startup_seconds = time.perf_counter() - self._started
            save()
            with self.display.watching(self.training, time_limit) as show:
                self.training.run(executor, saved, time_limit, show, save)
        self.facts = {"executor": executor.name, "workers": executor.workers, "startup_seconds": startup_seconds}


class Trainer(BaseTrainer):
    """Trains a classifier. A stump on a table parts off no less than the share `least_weight` of the weight."""

    dataset: Dataset

    def __init__(self, *arguments: Any, least_weight: float = 0.0) -> None:
        self._least_weight = least_weight
        super().__init__(*arguments)

    @property
    def fingerprint(self) -> str:
        return fingerprint(self.dataset)

    def _read(self, source: Source | None, data: Any) -> None:
        if source:  # trees leave a store's images where they are
            with self.display.working(f"Reading {self.name}") as progress:
                data = read_dataset(source, progress, stream=self.asked.trees)
        self.dataset = data
        check_classes(self.name, len(data.classes))

    def _prepare(self, saved: Checkpoint | None) -> None:
        dataset, name, placement, display = self.dataset, self.name, self.placement, self.display
        self.settings = settings = adapt(self.asked, dataset, placement.device, name)
        if local_gpus := (placement.device == "cuda" and not self._address) * (placement.workers or 1):
            display.say(f"GPU: {require_gpu()}")
        for line in (*dataset.notes, f"{name}: {dataset.describe()}"):
            display.say(line)

        weighted = _balanced(dataset) if settings.class_weight else dataset
        stops_itself = settings.trees and not isinstance(dataset.schema, ImageSchema)
        held = _held_out(weighted, settings, stops_itself, bool(saved and saved.fits_all_rows))
        self._held = weighted.train.take(held)
        none = dataset.test.take(slice(0))
        held_out = dataset.test, self._held if settings.validation or stops_itself else none
        stored = partial(integral_chunks, dataset, Path(name)) if self.source else None
        with display.working("Preparing the data and the kernels"), closing(self._pool):
            channels = None
            if isinstance(dataset.schema, ImageSchema):
                pilots = Pilots(weighted, ~held, settings, self.threads)
                channels = saved.channels_for(dataset.schema) if saved else None
                channels = channels or choose_channels(dataset.schema, settings, pilots, name)
                self.settings = settings = self._suited(settings, channels, pilots)
            self.data = TrainingData(weighted, ~held, held_out, channels, stored, self._least_weight, not self._address)
            self.learner = new_learner(self.data, settings, self._pool, local_gpus)
            self._folds = CrossValidation(self.data, settings, self.threads, stops_itself)
            best_rounds = self._folds.best_rounds() if stops_itself and not len(self._held) else None
        self.training = Training(self.learner, settings, best_rounds)

    def _suited(self, settings: Settings, channels: Channels, pilots: Pilots) -> Settings:
        """Settle what the user left open and depends on the channels."""
        settings = adapt_to_channels(settings, self.asked, self.dataset, channels)
        if self.asked.augment is None and settings.augment and not pilots.copies_keep_their_class(channels):
            self.display.say("No images are added, as shifting or warping these seems to change their class.")
            return replace(settings, augment=0)
        return settings

    def finish(self) -> tuple[Classifier, float]:
        """Give the calibrated classifier of the rounds so far, or of the best round, and its training error."""
        model, train_error = self.assemble()
        return self.calibrate(model), train_error

    def assemble(self) -> tuple[Model, float]:
        """Do what `finish` does, but give a model that still lacks its temperature."""
        model = self._with_views(self.training.assemble())
        most = min(self._most_judged, JUDGED_TREES // max(model.rounds * (1 + len(model.views)), 1))
        fitted = self.data.dataset.train.take(evenly(self.data.fitted, most))
        return no_worse_than_commonest(model, fitted, self.threads)

    def _with_views(self, model: Model) -> Model:
        """Let `best` average over views, if it has learnt from shifted copies and that clearly helps held-out rows.

        Without texture, views did not help on any data tried, though a few held-out rows can make them seem to.
        """
        has_shifted_copies = self.settings.augment and model.features.textured
        if not (self.settings.preset == "best" and has_shifted_copies and len(self._held)):
            return model
        viewing = replace(model, views=usual_views(self._held.x.shape[1:3], self.settings.mirror))
        return viewing if self._fit_held(viewing)[1] < (1 - VIEWS_GAIN) * self._fit_held(model)[1] else model

    def _fit_held(self, model: Model) -> tuple[float, float]:
        """Give the best temperature for the held-out rows, and their log loss at it."""
        held = self._held.take(evenly(len(self._held), self._most_judged))
        return fit_temperature(Classifier(model).score_rows(held.x, self.threads).T, held.y, held.weights)

    def calibrate(self, model: Model) -> Classifier:
        """Fit the temperature, on the rows that were held out or else with side models."""
        temperature = self._fit_held(model)[0] if len(self._held) else self._folds.temperature(model)
        return Classifier(replace(model, temperature=temperature))

    @property
    def _most_judged(self) -> int:
        return min(JUDGED_ROWS, JUDGED_SCORES // len(self.dataset.classes))


def _balanced(dataset: Dataset) -> Dataset:
    """Weigh each training row by the inverse of its class's size."""
    train = dataset.train
    weights = len(train) / len(dataset.classes) / count_codes(train.y, len(dataset.classes)).clip(1)[train.y]
    return replace(dataset, train=replace(train, weights=weights if train.weights is None else weights * train.weights))


def _held_out(dataset: Dataset, settings: Settings, stops_itself: bool, fits_all_rows: bool) -> np.ndarray:
    """Mask the training rows that are not fitted: those to validate on, or a few on which trees are calibrated."""
    train = dataset.train
    if settings.validation or not settings.trees or len(train) < LEAST_TO_HOLD_OUT or fits_all_rows:
        held = hold_out(train.y, settings.validation, settings.seed, train.groups)
        if settings.validation and not held.any():
            raise DistboostError(f"--validation {settings.validation} leaves no row to validate on")
        return held
    share, least, most = STOPPING_ROWS if stops_itself else CALIBRATION_ROWS
    count = min(max(share * len(train), least), most)
    return calibration_mask(train, count / len(train), settings.seed, not stops_itself)
