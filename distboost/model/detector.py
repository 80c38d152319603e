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
MOST_SQUARES = 1024
"""Along one side of the grid by which boxes find their neighbours."""
LEAST_PIXELS = 0.5
"""A box must reach so far into the photo."""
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
        probabilities = self.keys.probabilities(evidence, labels)
        order = np.argsort(-probabilities, kind="stable")
        found = Detections(boxes[order], labels[order], probabilities[order])
        return found.reaching(self.keys.threshold if threshold is None else threshold)

    def find(self, pixels: np.ndarray) -> Detections:
        """Find all likely objects, each with its uncalibrated evidence in place of a probability."""
        places, scores, votes = self.scan(Pyramid(pixels, self.keys.geometry))
        second, best = np.sort(scores, 1)[:, -2:].T
        found = [np.zeros((0, 6))]
        for label, own in enumerate(scores.T[1:]):
            spare = own - np.where(own == best, second, best) - self.keys.least_lead
            windows = np.flatnonzero(spare > 0)
            boxes = self._boxes(places[windows], votes[windows]).clip(0, pixels.shape[1::-1] * 2)
            if (seen := (boxes[:, 2:] - boxes[:, :2] > LEAST_PIXELS).all(1)).any():
                objects = _merged(boxes[seen], spare[windows[seen]] / LEAF_UNIT)
                found.append(np.insert(objects, 5, label, axis=1))
        objects = np.vstack(found)
        objects = objects[np.argsort(-objects[:, 4], kind="stable")]
        return Detections(objects[:, :4], objects[:, 5].astype(np.int32), objects[:, 4])

    def _boxes(self, places: np.ndarray, votes: np.ndarray) -> np.ndarray:
        """Move the edges of some windows' boxes as their leaves vote."""
        boxes = self.keys.geometry.boxes(places)
        sides = boxes[:, 2:] - boxes[:, :2]
        boxes += votes / VOTE_UNIT * np.tile(sides, 2)
        boxes[:, 2:] = np.maximum(boxes[:, 2:], boxes[:, :2] + LEAST_SIDE * sides)
        return boxes

    def scan(self, pyramid: Pyramid) -> Windows:
        """Score every window of a photo, and give those that are not rejected on the way."""
        planes, forest = self._compiled
        classes, columns = len(self.forest.classes), forest[1].shape[2]
        matrix = np.zeros((planes * LINES * PITCH + BLOCK, 1), np.int16)
        places, scores = [np.zeros((0, 3), np.int32)], [np.zeros((0, classes + 4), np.int32)]
        for tile in pyramid.tiles():
            most = tile.windows[0] * tile.windows[1]
            found = np.empty((most, 2), np.int32), np.empty((most, columns), np.int32)
            integrate_tile(pyramid.channels(tile), matrix)
            start = np.array([0, *self.keys.priors[tile.place[0]]], np.int32)
            count = scan_tile(matrix, tile.windows, forest, start, self.keys.least_lead, found)
            places.append(np.insert(found[0][:count], 0, 0, axis=1) + np.array(tile.place, np.int32))
            scores.append(found[1][:count, : classes + 4].copy())
        sums = np.vstack(scores)
        return Windows(np.vstack(places), sums[:, :classes], sums[:, classes:])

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


def _merged(boxes: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Merge the boxes of one class into rows of box and evidence, which is the root of their total weight."""
    side = max(float(np.median(boxes[:, 2:] - boxes[:, :2])) / 2, boxes.max() / MOST_SQUARES)
    columns, rows = (boxes[:, 2:].max(0) / side).astype(int) + 1
    across, down = ((boxes[:, :2] + boxes[:, 2:]) / 2 / side).astype(int).T
    squares = down * columns + across
    order = np.argsort(squares, kind="stable")
    grid = side, columns, np.searchsorted(squares[order], np.arange(rows * columns + 1))
    boxes, weights = boxes[order], weights[order]
    merged = np.empty((len(boxes), 5))
    count = merge_boxes(boxes, weights, np.argsort(-weights, kind="stable"), grid, merged)
    objects = merged[:count]
    return np.column_stack([objects[:, :4], np.sqrt(objects[:, 4])])
