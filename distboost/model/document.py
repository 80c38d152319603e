"""The keys of `model.json`, with the types and ranges that msgspec checks. docs/formats.md describes them."""

import sys
from typing import Annotated, Literal

import numpy as np
from msgspec import Meta, Struct

from distboost.features.channels import Channels, Side
from distboost.features.windows import Geometry
from distboost.model.calibration import logistic
from distboost.types.dataset import MAX_CATEGORIES, MAX_CLASSES, MAX_COLUMNS, DateOrder, Label
from distboost.types.filters import Filter
from distboost.types.settings import LIMITS

Finite = Annotated[float, Meta(ge=-sys.float_info.max, le=sys.float_info.max)]
Positive = Annotated[float, Meta(gt=0, le=sys.float_info.max)]
Int16 = Annotated[int, Meta(ge=-(2**15), lt=2**15)]
Code = Annotated[int, Meta(ge=0, le=MAX_CATEGORIES)]
Round = Annotated[int, Meta(ge=0, le=LIMITS["rounds"][1])]


class StumpKeys(Struct):
    """A stump."""

    threshold: Finite
    weight: Finite
    filter: Filter | None = None
    column: int = -1
    round: Round | None = None
    error: Finite = 0.5
    alpha: Finite | None = None
    polarity: Literal[-1, 1] = 1
    missing_above: bool | None = None
    categories: tuple[Code, ...] | None = None


class BoosterKeys(Struct):
    """A booster of stumps."""

    label: Label
    stumps: list[StumpKeys]


class EntryKeys(Struct):
    """One way in which trees bin a column."""

    column: int
    missing: Code
    edges: Annotated[list[Finite], Meta(max_length=MAX_CATEGORIES)] = []
    bins: Annotated[list[Code], Meta(max_length=MAX_CATEGORIES)] | None = None


class TreeKeys(Struct):
    """A tree, as little-endian arrays."""

    features: bytes
    thresholds: bytes
    leaves: bytes


class ListedTreeKeys(Struct):
    """A tree of format 1."""

    filters: list[tuple[Int16, Int16, Int16, Int16, Int16, Int16]]
    thresholds: list[Int16]
    leaves: list[list[Int16]]


class DetectorKeys(Struct, frozen=True):
    """What a detector has besides its trees.

    Attributes:
        priors: (levels, classes), what each class's score begins with, as its objects come in some sizes only.
        least_lead: a window is rejected once its best class leads the background by less.
        votes: int16 (trees, leaves, 4), by which a leaf moves the left, top, right and bottom of a box.
        slope, intercepts: turn an object's evidence into the logit of its probability; one intercept for each class.
        threshold: the least probability of an object that is reported by default.
    """

    classes: Annotated[tuple[Label, ...], Meta(min_length=1, max_length=MAX_CLASSES)]
    geometry: Geometry
    priors: tuple[tuple[Annotated[int, Meta(ge=-(2**20), le=0)], ...], ...]
    least_lead: Annotated[int, Meta(ge=-(2**30), le=2**30)]
    votes: bytes = b""
    slope: Positive = 1.0
    intercepts: tuple[Finite, ...] = ()
    threshold: Annotated[float, Meta(ge=0, le=1)] = 0.5

    def __post_init__(self) -> None:
        if [len(level) for level in self.priors] != [len(self.classes)] * self.geometry.levels:
            raise ValueError("there is not one prior for each level and class")
        if self.intercepts and len(self.intercepts) != len(self.classes):
            raise ValueError("there is not one intercept for each class")

    def probabilities(self, evidence: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """Give the probability that each of some objects is there."""
        return logistic(self.slope * evidence + (np.take(self.intercepts, labels) if self.intercepts else 0))


class Document(Struct):
    """All keys but the trees, which are read one by one."""

    format: int
    classes: Annotated[tuple[Label, ...], Meta(min_length=2, max_length=MAX_CLASSES)]
    image_shape: tuple[Side, Side] | None = None
    colour: bool = False
    white: Positive = 255.0
    background: Literal["dark", "light"] | None = None
    resized: bool = False
    column_count: Annotated[int, Meta(ge=1, le=MAX_COLUMNS)] = 0
    columns: tuple[str, ...] | None = None
    categories: tuple[tuple[str, ...] | None, ...] | None = None
    dates: tuple[int, ...] = ()
    date_order: DateOrder | None = None
    label_column: str | None = None
    class_names: tuple[tuple[Label, str], ...] = ()
    rounds: Round | None = None
    temperature: Positive = 1.0
    intercepts: tuple[Finite, ...] | None = None
    views: Annotated[tuple[tuple[Int16, Int16, bool], ...], Meta(max_length=64)] = ()
    channels: Channels | Literal["pixels", "gradients"] | None = None
    entries: list[EntryKeys] = []
    normalised: bool = True
    boosters: list[BoosterKeys] = []
    detector: DetectorKeys | None = None
