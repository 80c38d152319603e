"""Choosing the shape, the sizes and the channels of the windows from the training photos' boxes."""

import math
from collections.abc import Sequence

import numpy as np

from distboost.features.channel_sets import Recipe
from distboost.features.channels import Step
from distboost.features.windows import CELL, OCTAVE, SMALLEST_CELL, Geometry
from distboost.types.dataset import ImageSchema
from distboost.types.fixed_point import LEAF_UNIT
from distboost.types.photos import Photo

SHAPES = ((4, 16), (5, 13), (6, 11), (7, 9), (8, 8), (9, 7), (11, 6), (13, 5), (16, 4))
"""The rows and columns of cells that an object may fill."""
OVERHANG = 1.3
"""An object of another shape is at most so many times as long as its window's."""
RARELY_SMALLER, FEW_OBJECTS, SMALLER = 0.02, 4, 1.3
"""Sizes start 1 + FEW_OBJECTS / n times (at most SMALLER) below all but this share of each class's n objects."""
LARGER = 1.5
"""The largest window is at most so many times the largest object."""
LEAST_PRIOR = -12
"""In bits."""


def choose_geometry(photos: Sequence[Photo], colour: bool, white: float) -> Geometry:
    """Take the shape of the median box, and levels for all but the very smallest."""
    boxes, labels = all_objects(photos)
    tallness = np.median((boxes[:, 3] - boxes[:, 1]) / (boxes[:, 2] - boxes[:, 0]))
    cells = min(SHAPES, key=lambda shape: max(shape[0] / shape[1] / tallness, tallness * shape[1] / shape[0]))
    sides = cell_sides(boxes, cells)
    by_class = [sides[labels == label] for label in np.unique(labels)]
    least = min(float(np.quantile(own, RARELY_SMALLER)) / min(1 + FEW_OBJECTS / len(own), SMALLER) for own in by_class)
    cell = max(round(least, 2), SMALLEST_CELL)
    widest = Geometry(cells, cell, 16 * len(OCTAVE), colour, _steps(colour))
    levels = max(int(np.sum(widest.cell_sides() <= LARGER * sides.max())), 1)
    return Geometry(cells, cell, levels, colour, widest.steps, white)


def size_priors(photos: Sequence[Photo], geometry: Geometry, classes: int) -> tuple[tuple[int, ...], ...]:
    """Tell how much rarer each class is at each level than at its commonest, as a score.

    An object counts fully at its own level, and half as much for each level further away. Scores are rounded
    to quarters of a bit, so that the last bit of `log2` cannot change a model.
    """
    boxes, labels = all_objects(photos)
    levels = np.arange(geometry.levels)
    nearest = np.searchsorted(geometry.cell_sides()[:-1] * math.sqrt(OCTAVE[1]), cell_sides(boxes, geometry.cells))
    counts = np.zeros((geometry.levels, classes))
    np.add.at(counts, (nearest, labels), 1)
    smoothed = np.ldexp(counts, -np.abs(levels[:, None] - levels)[..., None]).sum(1) + 1e-30
    bits = np.rint(4 * np.log2(smoothed / smoothed.max(0))).clip(4 * LEAST_PRIOR) / 4
    return tuple(map(tuple, (bits * LEAF_UNIT).astype(int).tolist()))


def all_objects(photos: Sequence[Photo]) -> tuple[np.ndarray, np.ndarray]:
    """Give the boxes that are not ignored, and their labels."""
    boxes = np.vstack([photo.boxes[~photo.ignored] for photo in photos])
    return boxes, np.concatenate([photo.labels[~photo.ignored] for photo in photos])


def cell_sides(boxes: np.ndarray, cells: tuple[int, int]) -> np.ndarray:
    """Give the side of the cells at which each box best fills so many `cells`."""
    across, down = ((boxes[:, 2:] - boxes[:, :2]) / cells[::-1]).T
    return np.maximum(np.sqrt(across * down), np.maximum(across, down) / OVERHANG)


def window_shaped(boxes: np.ndarray, geometry: Geometry) -> np.ndarray:
    """Give each box the windows' shape, and a size within theirs, about its own middle."""
    sides = cell_sides(boxes, geometry.cells).clip(geometry.cell / math.sqrt(OCTAVE[1]))
    middles, half = (boxes[:, :2] + boxes[:, 2:]) / 2, np.outer(sides, geometry.cells[::-1]) / 2
    return np.hstack([middles - half, middles + half])


def _steps(colour: bool) -> tuple[Step, ...]:
    """Give the steps that make one element for each cell: of the pixels, the hues, and the edges in two scalings."""
    side = 16
    r = Recipe(ImageSchema((side * CELL, side * CELL), colour=colour), side * CELL)
    gradients = r.add("gradients", r.grey)
    r.name(r.shrunk(r.grey, side), "pixels")
    r.name(r.hues and r.shrunk(r.hues, side), "colour")
    r.name(r.shrunk(r.add("normalise", gradients, size=7, gain=64, offset=4), side), "edges")
    r.name(r.add("compress", r.shrunk(gradients, side, shift=1)), "contrast")
    return r.channels().steps
