"""A detector: trees that score every window of a photo, and the steps from those scores to boxes."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from distboost.features.windows import Pyramid
from distboost.kernels.detection.merging import merge_boxes
from distboost.kernels.detection.scan import LINES, PITCH, integrate_tile, scan_tile, score_survivors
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
STAGES = (192, 768, 4096)
"""After so many trees, the windows that are left are gathered into blocks anew."""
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


class Scanning(NamedTuple):
    """A detector as the scan's kernels take it. Each forest is (trees, leaves, width), with votes after the classes.

    Attributes:
        entries: the size of a tile's matrix.
        lines: where each line of the first window's integral images starts in a tile's matrix.
        early, later: the forest that reads the tile, and those that read copies of the windows that are left.
    """

    entries: int
    lines: np.ndarray
    early: tuple[Any, ...]
    later: list[tuple[Any, ...]]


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
        (entries, lines, early, later), classes = self._compiled, len(self.forest.classes)
        matrix, gathering = np.zeros((entries, 1), np.int16), (lines, self.forest.features.new_matrix(BLOCK))
        least, places, sums = self.keys.least_lead, [np.zeros((0, 3), np.int32)], [np.zeros((0, classes + 4), np.int32)]
        for tile in pyramid.tiles():
            most = tile.windows[0] * tile.windows[1]
            cells, scores = np.empty((most, 2), np.int32), np.empty((most, early[1].shape[2]), np.int32)
            integrate_tile(pyramid.channels(tile), matrix)
            start = np.array([0, *self.keys.priors[tile.place[0]]], np.int32)
            count = scan_tile(matrix, tile.windows, early, start, least, (cells, scores))
            for forest in later:
                count = score_survivors(matrix, gathering, forest, (classes, least), (cells[:count], scores[:count]))
            places.append(np.column_stack([np.zeros(count, np.int32), cells[:count]]) + np.array(tile.place, np.int32))
            sums.append(scores[:count, : classes + 4].copy())
        scores = np.vstack(sums)
        return Windows(np.vstack(places), scores[:, :classes], scores[:, classes:])

    @cached_property
    def _compiled(self) -> Scanning:
        forest, classes, (rows, _) = self.forest, len(self.forest.classes), self.keys.geometry.window
        count, width = self.keys.geometry.as_images()[1].stacked, class_width(classes + 4)
        planes = np.array([(LINES - 1, PITCH - 1, c * LINES * PITCH) for c in range(count)], PLANE)
        on_tile = find_corners(read_only(forest.splits).ravel(), read_only(planes)).reshape(forest.splits.shape)
        on_window = forest.features.nodes(forest.splits)
        on_tile["cut"] = on_window["cut"] = forest.thresholds
        leaves = aligned_zeros((*forest.leaves.shape[:2], padded_classes(classes + 4)), np.int16)
        leaves[..., :classes] = forest.leaves[..., :classes]
        if self.keys.votes:
            leaves[..., classes : classes + 4] = np.frombuffer(self.keys.votes, "<i2").reshape(len(leaves), -1, 4)
        early, *parts = (slice(*ends) for ends in pairwise([0, *(n for n in STAGES if n < forest.rounds), None]))
        later = [(on_window[part], leaves[part], width) for part in parts]
        lines = (planes["entry"][:, None] + PITCH * np.arange(rows + 1)).ravel()
        return Scanning(count * LINES * PITCH + BLOCK, lines, (on_tile[early], leaves[early], width), later)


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
