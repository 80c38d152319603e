"""Choosing the windows to train on, out of the millions that the photos hold.

A short pilot run learns from the objects and from random background. It then scans the photos, and the background that
it mistakes for objects joins the rows. It also tells which flips leave the objects what they are.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np
from msgspec import structs

from distboost.boosting.protocols import Threads
from distboost.model.detector import VOTE_UNIT, Detector
from distboost.model.document import DetectorKeys
from distboost.model.forest import Forest
from distboost.runs.detection.geometry import all_objects
from distboost.runs.detection.variants import Flips, Variant, variant_of
from distboost.runs.side_models import side_training
from distboost.types.dataset import Dataset, Split, TrainingData, evenly
from distboost.types.fixed_point import LEAF_UNIT
from distboost.types.photos import Photo
from distboost.types.settings import Settings

PILOT: dict[str, Any] = {"rounds": 96, "depth": 4, "filters": 48, "sample": 2000, "learning_rate": 0.4, "batch": 8}
PILOT_PHOTOS, PILOT_LEAD = 100, -3 * LEAF_UNIT
WINDOWS, PILOT_WINDOWS = (50_000, 100_000, 100_000), (8000, 24_000, 0)
"""The most windows of objects, of random background, and of background that fools the pilot."""
VARIANTS, VARIANTS_A_PHOTO = 1000, 24
"""Few photos are each seen several times, up to so many variants."""
NOISE = 12 * LEAF_UNIT
"""What is added at most to a window's rank. The hardest background alone would be mostly objects that lack a box."""
WINDOWS_AN_OBJECT = 18
"""About so many windows show each object."""
FLIP_TOLERANCE = 0.2
"""A flip is used if it lowers the objects' mean lead by less than this share of the leads' standard deviation."""


@dataclass(frozen=True, eq=False)
class Cutouts:
    """Cut-out windows.

    Attributes:
        split: their channels, their classes with 0 for the background, and as groups their photos' indices.
        offsets: (n, 4), how far each edge of an object lies from its window's, in the votes' unit.
    """

    split: Split
    offsets: np.ndarray

    def take(self, rows: np.ndarray) -> "Cutouts":
        """Select some rows."""
        return Cutouts(self.split.take(rows), self.offsets[rows])


class Miner:
    """Cuts windows out of photos. What it cuts depends only on the photos' content, their order and the settings."""

    def __init__(self, keys: DetectorKeys, settings: Settings, pool: Threads) -> None:
        self._keys, self._settings, self._pool = keys, settings, pool
        self.geometry, self._classes = keys.geometry, keys.classes

    def mine(self, photos: Sequence[Photo], mirror: bool) -> tuple[Cutouts, Flips]:
        """Give the rows to train on, and the flips that they include: with `mirror`, at least left to right."""
        some = spread_evenly(photos, PILOT_PHOTOS)
        tried = [photo for photo in some[3::4] if not photo.ignored.all()]
        fitted = [photo for photo in some if photo not in tried]
        if all(photo.ignored.all() for photo in fitted):
            fitted, tried = some, []
        variants = max(len(fitted), min(4 * len(fitted), PILOT_PHOTOS))
        pilot = self._pilot(self._cut(fitted, variants, [Flips()], PILOT_WINDOWS))
        allowed = self._harmless_flips(pilot.forest, tried)
        allowed = allowed._replace(across=allowed.across or mirror)
        flips = [Flips(*some[::-1]) for some in product(*([False, True][: 1 + flip] for flip in allowed[::-1]))]
        variants = max(len(photos), min(VARIANTS_A_PHOTO * len(photos), VARIANTS))
        return self._cut(photos, variants, flips, WINDOWS, pilot), allowed

    def training_data(self, split: Split) -> TrainingData:
        """Make what a learner takes of some windows. All are fitted."""
        schema, channels = self.geometry.as_images()
        none = split.take(slice(0))
        dataset = Dataset(split, none, tuple(range(len(self._classes) + 1)), schema)
        return TrainingData(dataset, np.ones(len(split), bool), (none, none), channels, cascade=True)

    def train(self, split: Split, settings: Settings) -> Any:
        """Train a side model's forest."""
        return side_training(self.training_data(split), settings, self._pool.threads).assemble()

    def _pilot(self, rows: Cutouts) -> Detector:
        forest = self.train(rows.split, replace(self._settings, **PILOT))
        return Detector(forest, structs.replace(self._keys, least_lead=PILOT_LEAD))

    def _harmless_flips(self, forest: Forest, photos: Sequence[Photo]) -> Flips:
        """Find the flips after which the pilot knows the objects of photos that it has not seen about as well."""

        def leads(task: tuple[Photo, Flips]) -> np.ndarray:
            photo, flips = task
            variant = variant_of(photo, self.geometry, flips)
            places, owners = (array[evenly(len(array), 200)] for array in variant.objects())
            scores = forest.sums(variant.pyramid.cut(places))
            own = np.arange(len(places)), photo.labels[owners] + 1
            lead = scores[own]
            scores[own] = -math.inf
            return lead - scores.max(1)

        def all_leads(flips: Flips) -> np.ndarray:
            return np.concatenate([[], *self._pool.map(leads, [(photo, flips) for photo in photos])])

        def is_harmless(flips: Flips) -> bool:
            own = all_leads(flips)
            return bool(len(plain) and len(own) and own.mean() > plain.mean() - FLIP_TOLERANCE * plain.std())

        plain = all_leads(Flips())
        across = is_harmless(Flips(across=True))
        down = across and is_harmless(Flips(down=True))
        diagonal = down and is_harmless(Flips(diagonal=True))
        return Flips(across, down, diagonal)

    def _cut(
        self,
        photos: Sequence[Photo],
        variants: int,
        flips: Sequence[Flips],
        wanted: tuple[int, int, int],
        pilot: Detector | None = None,
    ) -> Cutouts:
        """Cut about the `wanted` numbers of objects' windows, random ones and hard ones from so many `variants`."""
        _, labels = all_objects(photos)
        counts = np.bincount(labels, minlength=len(self._classes)) * (WINDOWS_AN_OBJECT * variants / len(photos))
        shares = _fair_share(counts, wanted[0]) / counts.clip(1)
        random_each, hard_each = math.ceil(wanted[1] / variants), math.ceil(wanted[2] / variants)

        def cut(number: int) -> tuple[np.ndarray, ...]:
            turn, k = divmod(number, len(photos))
            random = np.random.RandomState([self._settings.seed, number])
            variant = variant_of(photos[k], self.geometry, flips[(k + turn) % len(flips)], random if turn else None)
            places, owners = variant.objects()
            kept = random.random_sample(len(places)) < shares[photos[k].labels[owners]]
            places, owners = places[kept], owners[kept]
            background = _background(variant, random_each, hard_each, pilot, random)
            objects, count = len(places), len(places) + len(background)
            y, offsets = np.zeros(count, np.int32), np.zeros((count, 4))
            y[:objects] = photos[k].labels[owners] + 1
            boxes = self.geometry.boxes(places)
            offsets[:objects] = (variant.boxes[owners] - boxes) / np.tile(boxes[:, 2:] - boxes[:, :2], 2) * VOTE_UNIT
            return variant.pyramid.cut(np.vstack([places, background])), y, np.full(count, k, np.int32), offsets

        x = np.empty((0, *self.geometry.as_images()[0].shape), np.uint8)
        others = []
        for first in range(0, variants, 4 * self._pool.threads):
            for windows, *rest in self._pool.map(cut, range(variants)[first : first + 4 * self._pool.threads]):
                x.resize((len(x) + len(windows), *x.shape[1:]), refcheck=False)  # in place, as a copy would be large
                x[len(x) - len(windows) :] = windows
                others.append(rest)
        y, groups, offsets = map(np.concatenate, zip(*others, strict=True))
        return Cutouts(Split(x, y, groups=groups), offsets)


def spread_evenly(photos: Sequence[Photo], most: int) -> list[Photo]:
    """Select at most so many photos, spread evenly over them all."""
    return [photos[k] for k in np.r_[evenly(len(photos), most)]]


def _background(
    variant: Variant, count: int, hard: int, pilot: Detector | None, random: np.random.RandomState
) -> np.ndarray:
    """Give the places of `count` random windows, less those near objects, and of `hard` ones that fool the pilot."""
    places = variant.random_places(count, random)
    places = places[variant.are_background(places)]
    if not pilot:
        return places
    found, scores, _ = pilot.scan(variant.pyramid)
    noise = random.randint(NOISE, size=len(found), dtype=np.int64)
    found = found[np.argsort(scores[:, 0] - scores[:, 1:].max(1) + noise, kind="stable")]
    return np.vstack([places, found[variant.are_background(found)][:hard]])


def _fair_share(counts: np.ndarray, total: int) -> float:
    """Give the most that one class may keep of its `counts`, if all together may keep `total`."""
    counts = np.sort(counts)
    return float(((total - np.cumsum(counts) + counts) / np.arange(len(counts), 0, -1)).max())
