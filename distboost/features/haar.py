"""Rectangle (Haar) filters over the channels of images."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from distboost.features.protocol import Features
from distboost.kernels.features.filters import draw_filters, find_corners
from distboost.kernels.vectors import read_only
from distboost.types.filters import FILTER, KINDS, LAYOUTS, STUMP_KINDS, Filter
from distboost.types.settings import CHANNELS

Pair = tuple[int, int]

LARGEST_GRID = 40
"""Trees see an image averaged down by a whole factor, to at most so many cells a side."""


class HaarFeatures(Features):
    """Filters of some `kinds`, with cell sides in the range `cell_size`, on images of `shape`.

    Stumps' filters lie on the pixels. Trees' filters lie on a grid, and run over the `channels` of that name.

    Attributes:
        scale: the pixels down and across that one cell of the grid averages.
        grid: the grid's height and width.
        kinds: int32 indices of the kinds of filter that fit into the grid.
    """

    def __init__(
        self, shape: Pair, channels: str | None = None, kinds: Sequence[str] = STUMP_KINDS, cell_size: Pair = (2, 10)
    ) -> None:
        self.shape, self.cell_size, self.channels = shape, cell_size, CHANNELS[channels or "pixels"]
        self.scale = tuple(math.ceil(side / LARGEST_GRID) if channels else 1 for side in shape)
        self.grid = height, width = shape[0] // self.scale[0], shape[1] // self.scale[1]
        fits = (LAYOUTS * cell_size[0] <= self.grid).sum(1) == 2
        self.kinds = np.array([k for k, kind in enumerate(KINDS) if kind in kinds and fits[k]], np.int32)
        self.entries, self.parameters = self.channels * (height + 1) * (width + 1), self.channels - 1 or None
        largest_cells = np.minimum(cell_size[1], self.grid // LAYOUTS[:2])
        self.dtype = np.int16 if 255 * largest_cells.prod(1).max() < np.iinfo(np.int16).max else np.int32

    def prepare(self, x: np.ndarray) -> np.ndarray:
        """Average the images down to the grid, rounding down, and give them a channel axis."""
        (height, width), (down, across) = self.grid, self.scale
        if down * across > 1:
            cells = x[:, : height * down, : width * across].reshape(len(x), height, down, width, across)
            x = (cells.sum(2, np.uint16).sum(3, np.uint32) // (down * across)).astype(np.uint8)
        return read_only(x)[..., None]

    def draw(self, seed: int, number: int, count: int) -> np.ndarray:
        return draw_filters(seed, number, count, self.kinds, self.cell_size, self.grid, self.channels)

    def nodes(self, features: np.ndarray) -> np.ndarray:
        return find_corners(features.ravel(), self.grid).reshape(features.shape)

    def compile(self, features: Sequence[Any], thresholds: np.ndarray) -> tuple[Features, np.ndarray]:
        filters = self.as_array(features)
        cells = np.column_stack([filters["height"], filters["width"]]) // LAYOUTS[filters["kind"]]
        nodes, largest_response = self.nodes(filters), 255 * cells.prod(1)
        nodes["cut"] = np.ceil(thresholds).clip(-largest_response, largest_response + 1)
        return HaarFeatures(self.shape, cell_size=(1, int(cells.max(initial=1)))), nodes

    def as_array(self, features: Sequence[Any]) -> np.ndarray:
        return np.array([(KINDS.index(f.kind), f.top, f.left, f.height, f.width, 0) for f in features], FILTER)

    def feature_at(self, corners: Sequence[int]) -> Filter:
        (top, left), (second, _), (bottom, right) = (divmod(corners[c], self.grid[1] + 1) for c in (0, 1, 5))
        return Filter("vertical" if second == top else "horizontal", top, left, bottom - top, right - left)

    def threshold(self, feature: Filter, cut: float) -> float:
        return math.copysign(255 * feature.height * feature.width // 2 + 1, cut) if math.isinf(cut) else cut

    def describe(self, feature: Any) -> str:
        return str(feature if isinstance(feature, Filter) else Filter(KINDS[feature["kind"]], *feature.item()[1:5]))

    def contain(self, filters: np.ndarray) -> np.ndarray:
        """Tell whether each FILTER has whole cells, and lies inside the grid and the channels."""
        kind, channel = filters["kind"], filters["channel"]
        inside = (kind >= 0) & (kind < len(KINDS)) & (channel >= 0) & (channel < self.channels)
        for axis, (start, size) in enumerate(
            [(filters["top"], filters["height"]), (filters["left"], filters["width"])]
        ):
            whole = (size > 0) & (size % LAYOUTS[kind % len(KINDS), axis] == 0)
            inside &= whole & (start >= 0) & (start <= self.grid[axis] - size)
        return inside

    def in_pixels(self, filters: np.ndarray) -> np.ndarray:
        """Move FILTERs from the grid to the image's pixels."""
        return (filters.ravel().view((np.int32, 6)) * np.array([1, *self.scale * 2, 1], np.int32)).view(FILTER)[:, 0]

    def spread(self, features: np.ndarray, amounts: np.ndarray) -> np.ndarray:
        top, left, height, width = map(self.in_pixels(features).__getitem__, ("top", "left", "height", "width"))
        changes, density = np.zeros(np.add(self.shape, 1)), amounts / (height * width)
        for rows, down in ((top, 1), (top + height, -1)):
            for columns, across in ((left, 1), (left + width, -1)):
                np.add.at(changes, (rows, columns), down * across * density)
        return changes.cumsum(0).cumsum(1)[:-1, :-1]

    def export(self, graph: Any, row: str) -> str:
        (height, width), (down, across), g = self.grid, self.scale, graph
        image = g.Reshape(g.cast(row, np.int32), [1, *self.shape])
        if down * across > 1:
            covered = g.Slice(image, [0, 0], [height * down, width * across], [1, 2])
            cells = g.Reshape(covered, [1, height, down, width, across])
            image = g.Div(g.ReduceSum(cells, [2, 4], keepdims=0), np.int32(down * across))
        channels = _export_channels(g, image, height, width) if self.channels > 1 else image
        return g.Reshape(g.CumSum(g.CumSum(g.Pad(channels, [0, 1, 1, 0, 0, 0]), 1), 2), [-1])


def grey_spacing(images: np.ndarray) -> int:
    """Find what all pixels are multiples of: 255 in black and white images, whose few responses need their own bins."""
    spacing = 0
    for first in range(0, len(images), 64):
        if (spacing := math.gcd(spacing, *np.flatnonzero(np.bincount(images[first : first + 64].ravel())))) == 1:
            break
    return spacing or 1


def _export_channels(g: Any, image: str, height: int, width: int) -> str:
    """Add the operators that turn an int32 image (1, height, width) into its eleven channels."""
    edged, zero = g.Pad(image, [0, 1, 1, 0, 1, 1], mode="edge"), np.int32(0)

    def filtered(kernel: np.ndarray) -> str:
        terms = [
            g.Mul(g.Slice(edged, [i, j], [i + height, j + width], [1, 2]), np.int32(kernel[i, j]))
            for i, j in np.argwhere(kernel).tolist()
        ]
        return g.ReduceSum(g.Concat(*terms, axis=0), [0])

    sobel, curve = np.outer([1, 2, 1], [-1, 0, 1]), np.outer([0, 1, 0], [-1, 2, -1])
    # Div cuts towards zero, so the sums are made positive first.
    dx, dy = (g.Sub(g.Div(g.Add(filtered(k), np.int32(1024)), np.int32(4)), np.int32(256)) for k in (sobel, sobel.T))
    (east, west), (south, north) = ([g.Max(d, zero), g.Max(g.Neg(d), zero)] for d in (dx, dy))
    both = g.Min(g.Abs(dx), g.Abs(dy))
    straight = [g.Max(g.Sub(part, both), zero) for part in (east, west, south, north)]
    slanted = [g.Min(one, other) for one in (east, west) for other in (south, north)]
    curved = [g.Div(g.Abs(filtered(k)), np.int32(2)) for k in (curve, curve.T)]
    return g.Concat(image, *straight, *slanted, *curved, axis=0)
