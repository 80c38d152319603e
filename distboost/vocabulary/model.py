"""A trained model, as plain data."""

from dataclasses import dataclass

import numpy as np

from distboost.vocabulary.dataset import Label, Schema
from distboost.vocabulary.filters import Filter

LEAF_UNIT = 1024
"""A leaf's values are whole numbers of 1 / LEAF_UNIT."""
LARGEST_GRID = 40


@dataclass(frozen=True)
class Stump:
    """Votes +1 where a filter's response is at least the threshold, or a column's value is above it; else -1."""

    feature: Filter | int
    threshold: float
    weight: float
    """Signed, and normalised: the absolute weights of a booster sum to 1."""
    round: int
    """From 1."""
    error: float
    """ε, the weighted error in its round. Above ½ for a stump that is used reversed."""
    alpha: float
    """The weight before normalising."""


@dataclass(frozen=True)
class Booster:
    label: Label
    stumps: tuple[Stump, ...]


@dataclass(frozen=True, eq=False)
class Forest:
    """Complete trees of one depth, shared by all classes.

    Node i has the children 2i + 1 and 2i + 2, and an image goes to the second where the response is at least the
    threshold. Filters lie on the grid of `grid_of`.
    """

    channels: str
    filters: np.ndarray
    """int32 (trees, 2**depth - 1, 6), with the fields of `distboost.vocabulary.filters`."""
    thresholds: np.ndarray
    """int32 (trees, 2**depth - 1)."""
    leaves: np.ndarray
    """int16 (trees, 2**depth, classes)."""


def grid_of(shape: tuple[int, int]) -> tuple[tuple[int, int], tuple[int, int]]:
    """The grid on which trees see an image of `shape`, and how many pixels down and across a place of it averages."""
    down, across = (-(-side // LARGEST_GRID) for side in shape)
    return (shape[0] // down, shape[1] // across), (down, across)


@dataclass(frozen=True, eq=False)
class Model:
    classes: tuple[Label, ...]
    schema: Schema
    rounds: int
    boosters: tuple[Booster, ...] = ()
    """One for each class, or with two classes one for the second; none where there is a forest."""
    forest: Forest | None = None
    temperature: float = 1.0
    """Probabilities are the softmax of scores / temperature."""


def boosted_classes(classes: int) -> range:
    """The classes that get a booster of stumps."""
    return range(1, 2) if classes == 2 else range(classes)
