"""Rectangle filters: their kinds, and the corners of the integral image that give their response."""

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
MOST_CORNERS = 9

KIND, TOP, LEFT, HEIGHT, WIDTH, CHANNEL = range(6)
"""Many filters are an int32 array whose last axis has these fields; KIND is an index into KINDS."""


@dataclass(frozen=True)
class Filter:
    """`top` and `left` count from 0; `height` and `width` are the whole filter's."""

    kind: str
    top: int
    left: int
    height: int
    width: int

    def __str__(self) -> str:
        return f"{self.kind} {self.height}x{self.width} at {self.top},{self.left}"

    def fields(self) -> tuple[int, ...]:
        return KINDS.index(self.kind), self.top, self.left, self.height, self.width, 0

    def reach(self) -> int:
        """No response of a stump's filter is further from 0."""
        return 255 * self.height * self.width // 2


def _corners(cells: np.ndarray) -> np.ndarray:
    factors = np.diff(np.diff(np.pad(cells, 1), axis=0), axis=1)
    along = np.argwhere(factors) if cells.shape[0] >= cells.shape[1] else np.argwhere(factors.T)[:, ::-1]
    corners = np.zeros((MOST_CORNERS, 3), np.int32)
    corners[: len(along)] = np.column_stack([along, factors[tuple(along.T)]])
    return corners


LAYOUTS = np.array([np.shape(cells) for cells in CELLS.values()], np.int32)
"""(kinds, 2): cells down and cells across."""
CORNERS = np.array([_corners(np.array(cells)) for cells in CELLS.values()])
"""(kinds, MOST_CORNERS, 3): cells down, cells across and the factor of each corner; unused corners have factor 0."""


def fitting_kinds(kinds: tuple[str, ...], smallest_cell: int, shape: tuple[int, int]) -> np.ndarray:
    """int32 numbers of those `kinds` that fit into `shape`."""
    fits = (LAYOUTS * smallest_cell <= shape).sum(1) == 2
    return np.array([number for number, kind in enumerate(KINDS) if kind in kinds and fits[number]], np.int32)


def fit_inside(filters: np.ndarray, shape: tuple[int, int], channels: int) -> np.ndarray:
    """Whether each filter has whole cells and lies inside an image of `shape` with so many channels."""
    filters = filters.astype(np.int64)
    kind, start, size = filters[..., KIND], filters[..., TOP : LEFT + 1], filters[..., HEIGHT : WIDTH + 1]
    whole = (size > 0) & (size % LAYOUTS[kind % len(KINDS)] == 0) & (start <= shape - size)
    return (filters >= 0).all(-1) & whole.all(-1) & (kind < len(KINDS)) & (filters[..., CHANNEL] < channels)


def table_type(cell_area: int) -> type:
    """The narrowest type in which the responses of two cells of this area, and a cut beyond them, are exact."""
    return np.int16 if 255 * cell_area < np.iinfo(np.int16).max else np.int32
