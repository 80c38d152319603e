"""Where a model looks: its features, what each counts for, and maps of that over the pixels."""

import sys
from collections.abc import Iterable

import numpy as np

from distboost.vocabulary.dataset import ImageSchema
from distboost.vocabulary.filters import HEIGHT, LEFT, TOP, WIDTH, Filter
from distboost.vocabulary.model import LEAF_UNIT, Forest, Model, Stump, grid_of


def varying(stumps: Iterable[Stump]) -> list[Stump]:
    """The stumps that look at their feature: all but the constant votes."""
    return [
        stump
        for stump in stumps
        if abs(stump.threshold) <= (stump.feature.reach() if isinstance(stump.feature, Filter) else _LARGEST_CUT)
    ]


_LARGEST_CUT = np.nextafter(sys.float_info.max, 0)


def filters_of(stumps: Iterable[Stump]) -> np.ndarray:
    """int32 (stumps, 6)."""
    return np.array([s.feature.fields() for s in stumps if isinstance(s.feature, Filter)], np.int32).reshape(-1, 6)


def in_pixels(filters: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """Trees' filters, which lie on the grid, as int32 (filters, 6) on the pixels of an image of `shape`."""
    down, across = grid_of(shape)[1]
    return filters.reshape(-1, 6) * np.array([1, down, across, down, across, 1], np.int32)


def swings(forest: Forest) -> np.ndarray:
    """float32 (trees, nodes, classes): what going right at a node adds to a score, and going left takes from it.

    A node stands for the mean of its children, so the swings along a path add up to its leaf less the root. Left out
    are what all classes gain alike, and splits with a side that no training row reached, whose leaves are all 0.
    """
    values = forest.leaves / np.float32(LEAF_UNIT)
    values -= values.mean(2, keepdims=True)
    levels, used = [], np.count_nonzero(forest.leaves, axis=2, keepdims=True) > 0
    while values.shape[1] > 1:
        left, right, both = values[:, ::2], values[:, 1::2], used[:, ::2] & used[:, 1::2]
        levels.append(np.where(both, (right - left) / 2, 0))
        values, used = np.where(both, (left + right) / 2, left + right), used[:, ::2] | used[:, 1::2]
    return np.concatenate(levels[::-1], axis=1)


def strengths(forest: Forest) -> np.ndarray:
    """The `swings`, halved at each level, as are the images that reach a node."""
    depth = forest.leaves.shape[1].bit_length() - 1
    return swings(forest) / np.repeat(2 ** np.arange(depth), 2 ** np.arange(depth)).astype(np.float32)[:, None]


def paint(filters: np.ndarray, amounts: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """float64 `shape`: each filter's amount, spread evenly over the pixels that it covers."""
    top, left, height, width = (filters[:, field] for field in (TOP, LEFT, HEIGHT, WIDTH))
    steps, density = np.zeros((shape[0] + 1, shape[1] + 1)), amounts / (height * width)
    for rows, down in ((top, 1), (top + height, -1)):
        for columns, across in ((left, 1), (left + width, -1)):
            np.add.at(steps, (rows, columns), down * across * density)
    return steps.cumsum(0).cumsum(1)[:-1, :-1]


def importances(model: Model) -> np.ndarray:
    """Each pixel's or column's share of all votes. Sums to 1, or to 0 if the model looks at nothing."""
    schema, stumps = model.schema, varying(stump for booster in model.boosters for stump in booster.stumps)
    weights = np.abs([stump.weight for stump in stumps])
    if not isinstance(schema, ImageSchema):
        shares = np.bincount(np.array([stump.feature for stump in stumps], int), weights, schema.width)
    elif model.forest:
        weights = np.abs(strengths(model.forest)).sum(2).ravel()
        shares = paint(in_pixels(model.forest.filters, schema.shape), weights, schema.shape)
    else:
        shares = paint(filters_of(stumps), weights, schema.shape)
    return shares.clip(min=0) / (shares.sum() or 1.0)
