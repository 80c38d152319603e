"""Photos with boxes round their objects, and the objects that a detector finds.

A *box* is (left, top, right, bottom) in the pixels of the upright photo. The coordinates are those of the pixels'
edges, so that a box round a whole photo is (0, 0, width, height).
"""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from distboost.types.dataset import Label


@dataclass(frozen=True, eq=False)
class Photo:
    """One photo and its objects.

    Attributes:
        name: what the user calls it.
        pixels: its file, or uint8 (height, width) or (height, width, 3).
        shape: its height and width when upright.
        boxes: float64 (n, 4), each with some area and inside the photo.
        labels: int32 (n,), indices into the classes; -1 for an ignored box of no class.
        ignored: bool (n,), the crowd, difficult and ignored boxes, which count neither way.
    """

    name: str
    pixels: Path | np.ndarray
    shape: tuple[int, int]
    boxes: np.ndarray
    labels: np.ndarray
    ignored: np.ndarray


@dataclass(frozen=True, eq=False)
class PhotoSet:
    """Photos to train, to validate and to test on, of which the last two may be none.

    Attributes:
        classes: sorted, and all of one type. Background is not among them.
        notes: what a reader decided for the user and must say.
    """

    train: tuple[Photo, ...]
    validation: tuple[Photo, ...]
    test: tuple[Photo, ...]
    classes: tuple[Label, ...]
    notes: tuple[str, ...] = ()


class Detections(NamedTuple):
    """The objects found in one photo, surest first: float64 `boxes` (n, 4), `labels` (n,) and `probabilities` (n,)."""

    boxes: np.ndarray
    labels: np.ndarray
    probabilities: np.ndarray

    def reaching(self, least: float | np.ndarray) -> "Detections":
        """Keep the objects whose probability is at least this, which may differ for each."""
        return Detections(*(field[self.probabilities >= least] for field in self))


def areas(boxes: np.ndarray) -> np.ndarray:
    """Give the area of each box."""
    return (boxes[:, 2] - boxes[:, 0]) * (boxes[:, 3] - boxes[:, 1])


def intersections(boxes: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Give the area that each box shares with each of the `others`, as (boxes, others)."""
    sides = np.minimum(boxes[:, None, 2:], others[:, 2:]) - np.maximum(boxes[:, None, :2], others[:, :2])
    return sides[..., 0].clip(min=0) * sides[..., 1].clip(min=0)


def overlaps(boxes: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Give the intersection over union of each box with each of the `others`, as (boxes, others)."""
    shared = intersections(boxes, others)
    return shared / (areas(boxes)[:, None] + areas(others) - shared)
