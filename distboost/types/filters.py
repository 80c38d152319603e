"""Rectangle (Haar) filters and stumps, and the records in which kernels read them."""

from dataclasses import dataclass

import numpy as np

CELLS = {
    "vertical": [[1], [-1]],
    "horizontal": [[1, -1]],
    "box": [[1]],
    "vertical3": [[1], [-2], [1]],
    "horizontal3": [[1, -2, 1]],
    "diagonal": [[1, -1], [-1, 1]],
}
"""Each kind's equal cells, and what the pixels of each count for."""
KINDS = tuple(CELLS)
LAYOUTS = np.array([np.shape(cells) for cells in CELLS.values()], np.int32)
"""int32 (kinds, 2): the number of cells down and across."""

CORNER_FACTORS = np.array([1, -1, -2, 2, 1, -1], np.int32)
"""What a node's six corners count for."""
_VERTICAL = [(0, 0), (0, 1), (1, 0), (1, 1), (2, 0), (2, 1)]
_HORIZONTAL = [(across, down) for down, across in _VERTICAL]
_BOX = [(0, 0), (0, 1), (0, 0), (0, 0), (1, 1), (1, 0)]
CORNERS = np.array([_VERTICAL, _HORIZONTAL, _BOX, _VERTICAL, _HORIZONTAL, _HORIZONTAL], np.int32)
"""int32 (kinds, 6, 2): where each kind's corners lie, in cells down and across."""
SHIFTS = np.array([(0, 0), (0, 0), (0, 0), (1, 0), (0, 1), (1, 0)], np.int32)
"""int32 (kinds, 2). A kind of three or four cells is one of two cells, less a copy that is shifted by so many cells."""

FILTER = np.dtype([(field, "<i2") for field in ("kind", "top", "left", "height", "width", "channel")])
"""A filter, with its kind as an index into KINDS."""
NODE = np.dtype([("corners", np.int32, 6), ("shift", np.int32), ("cut", np.int32)])
"""A split as kernels read it: does a row's response to a feature reach the `cut`?

The response is the sum of six entries of the feature matrix, the `corners`, times CORNER_FACTORS. Where `shift` is not
0, the same sum of the entries so much further on is taken off. For a column the first corner is the response, and the
others are -1.
"""


@dataclass(frozen=True)
class Filter:
    """One filter. `top` and `left` count from 0; `height` and `width` are the whole filter's."""

    kind: str
    top: int
    left: int
    height: int
    width: int
    channel: int = 0


@dataclass(frozen=True)
class Stump:
    """A weak classifier, which votes its `polarity` on one side of a split and the opposite on the other.

    That side is where a filter's response reaches the threshold, a column's value is above it, or its category is one
    of `categories`.

    Attributes:
        feature: a filter, or a column's index.
        weight: α, normalised so that the absolute weights of a booster sum to at most 1.
        round: the round that added it, from 1.
        error: ε, the weighted error in its round. It is above ½ for a filter that is used reversed.
        alpha: the weight before normalising. It is negative for a filter that is used reversed.
        missing_above: whether a missing cell counts as on that side; None if the model takes none.
        categories: codes, for a column of categories.
    """

    feature: Filter | int
    threshold: float
    weight: float
    round: int
    error: float
    alpha: float
    polarity: int = 1
    missing_above: bool | None = None
    categories: tuple[int, ...] | None = None
