"""Rectangle (Haar) filters, and the records in which kernels read them."""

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
STUMP_KINDS = KINDS[:2]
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

FILTER = np.dtype([(field, np.int32) for field in ("kind", "top", "left", "height", "width", "channel")])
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

    def __str__(self) -> str:
        return f"{self.kind} {self.height}x{self.width} at {self.top},{self.left}"
