"""What stumps, trees, explanations and the export need of a family of features."""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np

from distboost.kernels.features.matrix import fill_matrix
from distboost.kernels.vectors import BLOCK, aligned_zeros, padded
from distboost.types.filters import Filter

Feature = Filter | int
"""One feature as a model names it: a filter, or a column's index. An array of them holds FILTER records or indices."""


class Features(Protocol):
    """A family of features over one kind of input.

    Rows go through `prepare` and then into a feature matrix, from which a NODE gives a feature's responses.

    Attributes:
        entries: the length of the matrix's first axis.
        dtype: the matrix's type, int16 or int32.
        parameters: what the kernel `fill_matrix` needs to know of this family.
    """

    entries: int
    dtype: type
    parameters: Any

    def prepare(self, x: np.ndarray) -> np.ndarray:
        """Turn the rows of a `Split` into the read-only array that `fill_matrix` takes."""

    def draw(self, seed: int, number: int, count: int) -> np.ndarray:
        """Draw the candidate features of round `number`: `count` of them, or all where there is a fixed set."""

    def nodes(self, features: np.ndarray) -> np.ndarray:
        """Give each feature's NODE, with a cut of 0."""

    def compile(self, features: Sequence[Feature], thresholds: np.ndarray) -> tuple["Features", np.ndarray]:
        """Give the family with the smallest matrix that can apply these stumps, and their NODEs in it."""

    def as_array(self, features: Sequence[Feature]) -> np.ndarray:
        """Turn a model's features into an array of them."""

    def feature_at(self, corners: Sequence[int]) -> Feature:
        """Name the feature of the stump that has these corners."""

    def threshold(self, feature: Any, cut: float) -> float:
        """Turn a point between two responses into a threshold. An infinite one gives a constant vote's threshold."""

    def describe(self, feature: Any) -> str:
        """Name a feature, or an item of an array of them, for people."""

    def spread(self, features: np.ndarray, amounts: np.ndarray) -> np.ndarray:
        """Share out each feature's amount among the pixels or columns that it reads, as float64."""

    def export(self, graph: Any, row: str) -> str:
        """Add the ONNX operators that turn one input row into its int32 entries, and return their name."""

    def new_matrix(self, rows: int, odd: bool = False) -> np.ndarray:
        """Allocate a matrix. An `odd` number of blocks keeps one row's entries out of a single set of the cache."""
        return aligned_zeros((self.entries, padded(rows) | BLOCK * odd), self.dtype)

    def matrix(self, x: np.ndarray, rows: np.ndarray | None = None) -> np.ndarray:
        """Build the matrix of the rows of a `Split`, or of some `rows` of them."""
        rows = np.arange(len(x)) if rows is None else rows
        matrix = self.new_matrix(len(rows))
        fill_matrix(self.prepare(x), self.parameters, rows, 0, len(rows), matrix)
        return matrix
