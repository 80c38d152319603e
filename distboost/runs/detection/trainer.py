"""The trainer of a detector: the one loop, on windows that are cut out of photos."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np
from msgspec import structs

from distboost.boosting.learners import new_learner
from distboost.data.boxes import classes_in
from distboost.data.options import Source
from distboost.data.photos import photos_fingerprint, read_pixels, read_white
from distboost.model.detector import Detector
from distboost.model.document import DetectorKeys
from distboost.runs.checkpoint import Checkpoint
from distboost.runs.detection.calibration import calibrated
from distboost.runs.detection.geometry import choose_geometry, size_priors
from distboost.runs.detection.metrics import find_all
from distboost.runs.detection.mining import Cutouts, Miner, spread_evenly
from distboost.runs.detection.options import adapt, read_source
from distboost.runs.detection.votes import fit_votes
from distboost.runs.trainer import BaseTrainer
from distboost.runs.training import Training
from distboost.types.errors import DistboostError
from distboost.types.fixed_point import LEAF_UNIT
from distboost.types.photos import Photo, PhotoSet
from distboost.types.text import counted

LEAST_LEAD = -7 * LEAF_UNIT
"""A window is rejected once its best class is 2**7 times less likely than the background."""
LEAST_TO_HOLD_OUT, HELD_SHARE, MOST_HELD = 60, 10, 200
"""From so many photos on, one in HELD_SHARE is held out to calibrate on. Fewer are all fitted, beside a side model."""
TREES_AN_OBJECT, FEWEST_TREES = 32, 256
"""Few objects are soon learnt, and further trees would only slow the scan."""
SURVEYED = 50
"""The photos that tell whether there is colour, and how many bits."""
FLIP_NAMES = ("left to right", "upside down", "in the diagonal")


class DetectorTrainer(BaseTrainer):
    """Trains a detector on a `Source` with boxes, or on a `PhotoSet`.

    Attributes:
        photos: as they were read.
    """

    photos: PhotoSet
    early_end = "Ended after round {}: so few objects need no more trees."

    @cached_property
    def fingerprint(self) -> str:
        return photos_fingerprint(self.photos)

    def _read(self, source: Source | None, data: Any) -> None:
        self.settings = adapt(self.asked, self.placement.device, self.name)
        with self.display.working(f"Reading {self.name}"):
            self.photos = read_source(source) if source else data

    def _prepare(self, saved: Checkpoint | None) -> None:
        photos, say = self.photos, self.display.say
        objects = sum(int(np.sum(~photo.ignored)) for photo in photos.train)
        if not objects:
            raise DistboostError(f"{self.name}: the training photos have no box to learn from")
        train = f"{counted(len(photos.train), 'photo')} with {counted(objects, 'object')} to train on"
        classes = f"{len(photos.classes)} class" + "es" * (len(photos.classes) != 1)
        for line in (*photos.notes, f"{self.name}: {train} and {len(photos.test):,} to test; {classes}"):
            say(line)
        self._fitted, self._held = _parted(photos)
        some = spread_evenly(self._fitted, SURVEYED)
        colour = not (self.source and self.source.grey) and any(read_pixels(photo).ndim == 3 for photo in some)
        white = max(255.0, *map(read_white, some))
        geometry = choose_geometry(self._fitted, colour, white)
        settings = replace(self.settings, mirror=False)  # the miner flips the photos itself
        height, width = geometry.cells
        sides = geometry.cell_sides()[[0, -1]]
        sizes = " to ".join(f"{height * side:.0f}x{width * side:.0f}" for side in sides)
        say(f"Looking for objects of about {sizes} pixels")
        with self.display.working("Cutting out windows"), closing(self._pool):
            priors = size_priors(self._fitted, geometry, len(photos.classes))
            self._keys = DetectorKeys(photos.classes, geometry, priors, LEAST_LEAD)
            self._miner = Miner(self._keys, settings, self._pool)
            self._rows, flips = self._miner.mine(self._fitted, self.settings.mirror)
            self.data = self._miner.training_data(self._rows.split)
            self.learner = new_learner(self.data, settings, self._pool)
        if any(flips):
            say("Adding photos mirrored " + ", ".join(compress(FLIP_NAMES, flips)))
        self.training = Training(self.learner, settings, max(TREES_AN_OBJECT * objects, FEWEST_TREES))

    def finish(self) -> Detector:
        """Give the calibrated detector of the rounds so far."""
        side = detector = self._detector(self.training.assemble(), self._rows)
        if not (held := self._held):
            assert self._rows.split.groups is not None
            held = self._fitted[::3][:MOST_HELD]
            others = self._rows.take(np.flatnonzero(self._rows.split.groups % 3))
            if others.split.y.any() and not all(photo.ignored.all() for photo in held):
                settings = replace(self.training.settings, rounds=detector.forest.rounds)
                side = self._detector(self._miner.train(others.split, settings), others)
            else:
                held = self._fitted
        found = list(find_all(side.find, held, side.keys.geometry.white, self.threads))
        return Detector(detector.forest, calibrated(detector.keys, held, found))

    def _detector(self, forest: Any, rows: Cutouts) -> Detector:
        return Detector(forest, structs.replace(self._keys, votes=fit_votes(forest, rows)))


def _parted(photos: PhotoSet) -> tuple[Sequence[Photo], Sequence[Photo]]:
    """Give the photos to fit, and those to calibrate on if any can be spared."""
    train, held = photos.train, photos.validation
    if not held and len(train) >= LEAST_TO_HOLD_OUT:
        held = train[HELD_SHARE // 2 :: max(HELD_SHARE, len(train) // MOST_HELD)]
    spared = set(held)
    fitted = [photo for photo in train if photo not in spared]
    if all(photo.ignored.all() for photo in held) or classes_in(fitted) != classes_in(train):
        return train, ()
    return fitted, spread_evenly(held, MOST_HELD)
