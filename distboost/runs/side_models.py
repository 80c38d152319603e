"""Side models: quick trainings on a part of the rows, whose held-out rows tell what the real model cannot.

They choose the channels, the rounds of trees on a small table, and the temperature of a model that holds no rows out.
"""

import math
from contextlib import closing
from dataclasses import replace
from functools import cached_property

import numpy as np

from distboost.boosting.learners import new_learner
from distboost.executors.thread_pool import ThreadPool
from distboost.executors.threads import ThreadExecutor
from distboost.model.calibration import fit_temperature
from distboost.model.model import Model
from distboost.model.predictor import Classifier
from distboost.runs.training import Training
from distboost.types.dataset import FEW_ROWS, Split, TableSchema, TrainingData, evenly, hold_out, last_of_each_class
from distboost.types.settings import Placement, Settings

FOLDS, ENOUGH_HELD_OUT = 4, 150
"""Of so many folds, as many are tried as it takes to hold out so many rows."""
MOST_IMAGES, FILTER_SHARE, FEWEST_FILTERS, MOST_TREES = 30_000, 20, 50, 2000
"""A side model of images is cheap by its fewer filters or trees, and one of a table by its fewer rows."""
MOST_ROUNDS = 20_000
"""Of a side model that is to stop by itself."""
REPEATED = 5
"""Rows that occur so often on average are taken for true repeats, as of a few categories, and not for copies."""


def side_training(data: TrainingData, settings: Settings, threads: int) -> Training:
    """Train on this machine's threads, in silence."""
    with closing(ThreadPool(threads)) as pool:
        training = Training(new_learner(data, settings, pool), settings)
        with closing(ThreadExecutor(training.learner.job, Placement(threads=threads))) as executor:
            training.run(executor, (), math.inf)
    return training


class CrossValidation:
    """Side models for some folds of the rows that `data` fits. They are trained when first needed.

    With `stopping`, each stops early on its own fold.
    """

    def __init__(self, data: TrainingData, settings: Settings, threads: int, stopping: bool) -> None:
        self._data, self._settings, self._threads, self._stopping = data, settings, threads, stopping
        self._trainings: list[Training] = []

    @cached_property
    def _folds(self) -> tuple[Split, list[np.ndarray]]:
        """The rows in use, and the mask of each fold."""
        data, is_table = self._data, isinstance(self._data.dataset.schema, TableSchema)
        count = int(np.count_nonzero(data.fitted))
        most = max(FEW_ROWS, count // 4) if is_table and not self._stopping else MOST_IMAGES
        rows = data.dataset.train.take(evenly(data.fitted, most))
        rows = replace(rows, x=rows.x[:])
        if count > FEW_ROWS and not self._stopping:
            return rows, [calibration_mask(rows, 1 / FOLDS if is_table else 0.1, self._settings.seed, not is_table)]
        rows, units = _distinct(rows)
        return rows, _masks(rows.y, units, FOLDS if self._stopping else math.ceil(ENOUGH_HELD_OUT * FOLDS / len(rows)))

    def _train(self, settings: Settings) -> None:
        rows, masks = self._folds
        dataset = replace(self._data.dataset, train=rows, test=rows.take(slice(0)))
        for mask in masks:
            held_out = dataset.test, rows.take(mask) if self._stopping else dataset.test
            data = TrainingData(dataset, ~mask, held_out, self._data.channels, least_weight=self._data.least_weight)
            self._trainings.append(side_training(data, settings, self._threads))

    def best_rounds(self) -> int:
        """Give the rounds after which the folds' log loss was least, on average. It does not depend on --rounds."""
        self._train(replace(self._settings, rounds=MOST_ROUNDS))
        return math.ceil(np.mean([training.rounds for training in self._trainings] or [10]))

    def temperature(self, model: Model) -> float:
        """Find the temperature that suits the side models' held-out rows, and carry it over to the real `model`."""
        rows, masks = self._folds
        if not masks:  # each class has one row, which says nothing of the next
            return self._spread(model, rows.x)
        if not self._stopping:
            self._train(self._cheaper(model))
        scores = []
        for training, mask in zip(self._trainings, masks, strict=True):
            side = training.assemble(min(model.rounds, len(training.records)))
            fitted = rows.x[evenly(~mask, FEW_ROWS)]
            side = side if getattr(model, "normalised", True) else side.unnormalised()
            scores.append(self._scores(side, rows.x[mask]) * (self._spread(model, fitted) / self._spread(side, fitted)))
        held = rows.take(np.concatenate([np.flatnonzero(mask) for mask in masks]))
        return fit_temperature(np.concatenate(scores).T.copy(), held.y, held.weights)[0]

    def _cheaper(self, model: Model) -> Settings:
        """Give the settings of a side model that is like this one."""
        settings, filters = replace(self._settings, rounds=model.rounds), self._settings.filters or 0
        if isinstance(model.schema, TableSchema):
            return settings
        if settings.trees:
            return replace(settings, rounds=min(model.rounds, MOST_TREES))
        return replace(settings, filters=min(filters, max(filters // FILTER_SHARE, FEWEST_FILTERS)))

    def _scores(self, model: Model, x: np.ndarray) -> np.ndarray:
        return Classifier(model).score_rows(x, self._threads)

    def _spread(self, model: Model, x: np.ndarray) -> float:
        """Give the mean range of the rows' scores, by which one model's temperature carries over to another."""
        return float(np.ptp(self._scores(model, x), axis=1).mean()) or 1.0


def calibration_mask(rows: Split, fraction: float, seed: int, are_images: bool) -> np.ndarray:
    """Mask rows to calibrate on. Of images they are each class's last, as neighbouring files are often near copies."""
    if are_images and rows.groups is None:
        return last_of_each_class(rows.y, fraction)
    return hold_out(rows.y, fraction, seed, rows.groups)


def _distinct(rows: Split) -> tuple[Split, np.ndarray]:
    """Merge equal rows, unless they are true repeats. Gives the rows, and the unit that each is folded in."""
    if rows.groups is not None:
        return rows, np.unique(rows.groups, return_inverse=True)[1]
    merged, inputs = rows.merged()
    return (rows, np.arange(len(rows))) if len(rows) >= REPEATED * (inputs.max() + 1) else (merged, inputs)


def _masks(y: np.ndarray, units: np.ndarray, wanted: int) -> list[np.ndarray]:
    """Deal each class's units out to the folds in turn, and mask the `wanted` first. No class is held out whole."""
    count = units.max() + 1
    shuffled = np.random.RandomState(0).permutation(count)
    labels = np.zeros(count, int)
    labels[units] = y
    folds = np.empty(len(labels), int)
    folds[shuffled[np.argsort(labels[shuffled], kind="stable")]] = np.arange(len(labels)) % FOLDS
    masks = [folds[units] == fold for fold in range(min(wanted, FOLDS))]
    masks = [mask & np.isin(y, y[~mask]) for mask in masks]
    return [mask for mask in masks if mask.any()]
