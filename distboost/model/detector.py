"""A detector: trees that score every window of a photo, and the steps from those scores to boxes."""

from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import NamedTuple

import numpy as np

from distboost.features.windows import Pyramid
from distboost.kernels.detection.merging import merge_boxes
from distboost.kernels.detection.scan import LINES, PITCH, integrate_tile, scan_tile
from distboost.kernels.features.filters import find_corners
from distboost.kernels.features.integrals import PLANE
from distboost.kernels.trees.routing import class_width, padded_classes
from distboost.kernels.vectors import BLOCK, aligned_zeros, read_only
from distboost.model.document import DetectorKeys
from distboost.model.file import write_model
from distboost.model.forest import Forest
from distboost.types.dataset import Label
from distboost.types.fixed_point import LEAF_UNIT
from distboost.types.photos import Detections

VOTE_UNIT = 8192
"""A leaf moves each edge of a box by a whole number of 1 / VOTE_UNIT of the box's width or height."""
AVERAGED, SUPPRESSED = 0.5, 0.4
"""The overlaps with an object's best box above which another is averaged in, and above which it is no other object."""
LEAST_SIDE = 0.1
"""Votes leave a box at least this share of its window's."""


class Windows(NamedTuple):
    """Windows that were not rejected: int32 `places` (n, 3), `scores` (n, 1 + classes) and `votes` (n, 4)."""

    places: np.ndarray
    scores: np.ndarray
    votes: np.ndarray


@dataclass(frozen=True, eq=False)
class Detector:
    """Finds objects in photos of any size.

    Attributes:
        forest: scores cut-out windows. Its class 0 is the background, and class k + 1 is the detector's class k.
        keys: all else that `model.json` holds.
    """

    forest: Forest
    keys: DetectorKeys

    @property
    def classes(self) -> tuple[Label, ...]:
        """The labels, sorted."""
        return self.keys.classes

    def save(self, path: str | PathLike[str]) -> None:
        """Write a `model.json`."""
        write_model(self.forest, Path(path), self.keys)

    def detect(self, pixels: np.ndarray, threshold: float | None = None) -> Detections:
        """Find the objects in a uint8 photo whose probability reaches the `threshold`, by default the model's own."""
        boxes, labels, evidence = self.find(pixels)
        probabilities = 1 / (1 + np.exp(-(self.keys.slope * evidence + self.keys.intercept).clip(-50, 50)))
        kept = probabilities >= (self.keys.threshold if threshold is None else threshold)
        return Detections(boxes[kept], labels[kept], probabilities[kept])

    def find(self, pixels: np.ndarray) -> Detections:
        """Find all likely objects, each with its uncalibrated evidence in place of a probability."""
        places, scores, votes = self.scan(Pyramid(pixels, self.keys.geometry))
        boxes = self.keys.geometry.boxes(places)
        sides = boxes[:, 2:] - boxes[:, :2]
        boxes += votes / VOTE_UNIT * np.tile(sides, 2)
        boxes[:, 2:] = np.maximum(boxes[:, 2:], boxes[:, :2] + LEAST_SIDE * sides)
        boxes = boxes.clip(0, pixels.shape[1::-1] * 2)
        second, best = np.sort(scores, 1)[:, -2:].T[..., None]
        leads = (scores - np.where(scores == best, second, best))[:, 1:] - self.keys.least_lead
        leads[(boxes[:, 2:] <= boxes[:, :2]).any(1)] = 0
        found = [np.zeros((0, 6))]
        for label in np.flatnonzero((leads > 0).any(0)):
            own = leads[:, label] > 0
            found.append(np.column_stack([objects := _merged(boxes[own], leads[own, label]), [label] * len(objects)]))
        objects = np.vstack(found)
        objects = objects[np.argsort(-objects[:, 4], kind="stable")]
        return Detections(objects[:, :4], objects[:, 5].astype(np.int32), objects[:, 4])

    def scan(self, pyramid: Pyramid) -> Windows:
        """Score every window of a photo, and give those that are not rejected on the way."""
        (planes, forest), classes = self._compiled, len(self.forest.classes)
        matrix, columns = np.zeros((planes * LINES * PITCH + BLOCK, 1), np.int16), forest[1].shape[2]
        places, scores = [np.zeros((0, 3), np.int32)], [np.zeros((0, columns), np.int32)]
        for tile in pyramid.tiles():
            most = tile.windows[0] * tile.windows[1]
            found = np.empty((most, 2), np.int32), np.empty((most, columns), np.int32)
            integrate_tile(pyramid.channels(tile), matrix)
            start = np.array([0, *self.keys.priors[tile.place[0]]], np.int32)
            count = scan_tile(matrix, tile.windows, forest, start, self.keys.least_lead, found)
            places.append(np.insert(found[0][:count], 0, 0, axis=1) + np.array(tile.place, np.int32))
            scores.append(found[1][:count].copy())
        sums = np.vstack(scores)
        return Windows(np.vstack(places), sums[:, :classes], sums[:, classes : classes + 4])

    @cached_property
    def _compiled(self) -> tuple[int, tuple[np.ndarray, np.ndarray, tuple[int, ...]]]:
        """The number of channels, and the forest as the scan takes it: on a tile, with the votes after the classes."""
        forest, classes = self.forest, len(self.forest.classes)
        count = self.keys.geometry.as_images()[1].stacked
        planes = np.array([(LINES - 1, PITCH - 1, c * LINES * PITCH) for c in range(count)], PLANE)
        trees = find_corners(read_only(forest.splits).ravel(), read_only(planes)).reshape(forest.splits.shape)
        trees["cut"] = forest.thresholds
        leaves = aligned_zeros((*forest.leaves.shape[:2], padded_classes(classes + 4)), np.int16)
        leaves[..., :classes] = forest.leaves[..., :classes]
        if self.keys.votes:
            leaves[..., classes : classes + 4] = np.frombuffer(self.keys.votes, "<i2").reshape(len(leaves), -1, 4)
        return count, (trees, leaves, class_width(classes + 4))


def _merged(boxes: np.ndarray, leads: np.ndarray) -> np.ndarray:
    """Merge the boxes of one class, whose windows pass the least lead by `leads`, into rows of box and evidence."""
    by_left = np.argsort(boxes[:, 0], kind="stable")
    boxes, weights, merged = boxes[by_left], leads[by_left] / LEAF_UNIT, np.empty((len(boxes), 6))
    starts = np.searchsorted(np.maximum.accumulate(boxes[:, 2]), boxes[:, 0])
    order = np.argsort(-weights, kind="stable"), starts, np.searchsorted(boxes[:, 0], boxes[:, 2])
    objects = merged[: merge_boxes(boxes, weights ** T["power"], order, (T["avg"], T["sup"]), merged)]
    return np.column_stack(
        [objects[:, :4], T["own"] * weights[objects[:, 4].astype(int)] + T["sum"] * objects[:, 5] ** T["root"]]
    )


T = dict(power=1, avg=0.55, sup=0.4, own=0, sum=1, root=0.5)
