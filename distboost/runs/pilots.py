"""Pilots: runs of a few trees on a few of the training images, by which the presets adapt to the data."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from distboost.features.added_images import added_images
from distboost.features.channels import Channels
from distboost.runs.side_models import calibration_mask, side_training
from distboost.runs.training import Training
from distboost.types.dataset import Dataset, Split, TrainingData, evenly
from distboost.types.settings import Settings

PILOT: dict[str, Any] = {"rounds": 64, "depth": 5, "filters": 48, "sample": 2000, "learning_rate": 0.5, "mirror": False}
MOST_ROWS, MOST_PIXELS, HELD_SHARE = 5000, 2**25, 0.2
HARMFUL_RISE = 0.1
"""Added images harm if a pilot's error on them is higher by this much than on the originals, beyond chance."""


class Pilots:
    """Trains pilots on some of the rows that are `fitted`, and judges them on others."""

    def __init__(self, dataset: Dataset, fitted: np.ndarray, settings: Settings, threads: int) -> None:
        self._dataset, self._fitted, self._settings, self._threads = dataset, fitted, settings, threads

    @cached_property
    def rows(self) -> Split:
        """The rows in use, in memory."""
        height, width = self._dataset.train.x.shape[1:3]
        rows = self._dataset.train.take(evenly(self._fitted, min(MOST_ROWS, MOST_PIXELS // (height * width) + 200)))
        return replace(rows, x=rows.x[:])

    @cached_property
    def _held(self) -> np.ndarray:
        return calibration_mask(self.rows, HELD_SHARE, self._settings.seed, are_images=False)

    @property
    def can_judge(self) -> bool:
        """Whether any row can be held out."""
        return bool(self._held.any())

    def error(self, channels: Channels) -> float:
        """Give a pilot's error on the rows that it held out."""
        return self._train(channels, augment=0).records[-1].steps[0].test_error

    def copies_keep_their_class(self, channels: Channels) -> bool:
        """Tell whether added images can be told apart about as well as the originals.

        They cannot where a class is an exact position, or a pattern so fine that blending pixels wipes it out.
        """
        if not self.can_judge:
            return True
        model, held = self._train(channels, augment=1).assemble(), self.rows.take(self._held)
        originals = model.features.prepare(held.x)
        copies = added_images(originals, model.features, self._settings.seed, -1 - np.arange(len(held)))
        on_originals, on_copies = (np.mean(model.sums(x).argmax(1) != held.y) for x in (originals, copies))
        return bool(on_copies <= on_originals + HARMFUL_RISE + len(held) ** -0.5)

    def _train(self, channels: Channels, augment: int) -> Training:
        held_out = self.rows.take(self._held), self.rows.take(slice(0))
        data = TrainingData(replace(self._dataset, train=self.rows), ~self._held, held_out, channels)
        return side_training(data, replace(self._settings, **PILOT, augment=augment), self._threads)
