"""What stumps, trees, explanations and the export need of a family of features."""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np

from distboost.kernels.features.matrix import fill_matrix
from distboost.kernels.vectors import aligned_zeros, padded
from distboost.types.filters import Stump


class Features(Protocol):
    """A family of features over one kind of input.

    Rows go through `prepare` and then into a feature matrix, from which a NODE gives a feature's responses. An array
    of features holds items of `feature_type`.

    Attributes:
        entries: the length of the matrix's first axis.
        dtype: the matrix's type, int16 or int32.
        parameters: what the kernel `fill_matrix` needs to know of this family.
        textured: whether these are filters on channels that show an image's fine texture.
    """

    entries: int
    dtype: type
    feature_type: np.dtype
    parameters: Any
    textured: bool = False

    def prepare(self, x: np.ndarray) -> np.ndarray:
        """Turn the rows of a `Split` into the read-only array that `fill_matrix` takes. Prepared rows stay so."""

    def draw(self, seed: int, number: int, count: int) -> np.ndarray:
        """Draw `count` candidate features for round `number`, or all that there are."""

    def nodes(self, features: np.ndarray) -> np.ndarray:
        """Give each feature's NODE, with a cut of 0."""

    def bin_counts(self, features: np.ndarray) -> np.ndarray | None:
        """Count each feature's responses if they are bins already, as a column's are."""

    def contain(self, features: np.ndarray) -> np.ndarray:
        """Tell whether each feature is one of the family's, so that no kernel can be led outside its matrix."""

    def stump_split(self, corners: Sequence[int], cut: float, members: int) -> dict[str, Any]:
        """Give the fields of a `Stump` that say where it splits, from a NODE's corners and a point between responses.

        An infinite `cut` gives a constant vote. `members` has a bit for each category that votes +1.
        """

    def compile(self, stumps: Sequence[Stump]) -> tuple["Features", np.ndarray, np.ndarray]:
        """Give the smallest family that can apply these stumps, their features in it, and their cuts."""

    def narrow(self, features: np.ndarray) -> tuple["Features", np.ndarray]:
        """Give the family with the smallest matrix that has these features of trees, and their numbers in it."""

    def varies(self, features: np.ndarray, cuts: np.ndarray) -> np.ndarray:
        """Tell whether each split can send some rows one way and some the other."""

    def on_input(self, features: np.ndarray, cuts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Give splits as people see them: filters in pixels, or columns; and thresholds, NaN for categories."""

    def describe(self, feature: Any) -> str:
        """Name a feature of `on_input` or of `stump_split`."""

    def spread(self, features: np.ndarray, amounts: np.ndarray) -> np.ndarray:
        """Share out an amount for each feature of `on_input` among the pixels or columns that it reads, as float64."""

    def export(self, graph: Any, rows: str) -> str:
        """Add the ONNX operators that turn input rows into their matrix (entries, n), and return its name."""

    def document(self) -> dict[str, Any]:
        """Give the keys of `model.json` from which the family is made again."""

    def new_matrix(self, rows: int) -> np.ndarray:
        """Allocate a matrix of whole blocks."""
        return aligned_zeros((self.entries, padded(rows)), self.dtype)

    def matrix(self, x: np.ndarray, rows: np.ndarray | None = None) -> np.ndarray:
        """Build the matrix of the rows of a `Split`, or of some `rows` of them."""
        rows = np.arange(len(x)) if rows is None else rows
        matrix = self.new_matrix(len(rows))
        fill_matrix(self.prepare(x), self.parameters, rows, matrix)
        return matrix
