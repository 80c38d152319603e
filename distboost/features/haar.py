"""Rectangle (Haar) filters over the channels of images."""

import math
from collections.abc import Sequence
from dataclasses import astuple
from typing import Any

import msgspec
import numpy as np

from distboost.features.channel_sets import shows_texture
from distboost.features.channels import Channels, average_down
from distboost.features.channels_onnx import export_channels
from distboost.features.protocol import Features
from distboost.kernels.features.filters import draw_filters, find_corners
from distboost.kernels.vectors import read_only
from distboost.types.dataset import ImageSchema
from distboost.types.filters import FILTER, KINDS, LAYOUTS, Filter, Stump
from distboost.types.settings import LARGEST_TREE_CELL

COARSE_SIDE = 16
"""By default, cells start at one element on an image that is no larger, and else at two."""


class HaarFeatures(Features):
    """Filters of some `kinds`, with cell sides in the range `cell_size`, on the `channels` of images.

    A filter's place and size count the elements of its own channel. By default the kinds are those of stumps: two
    cells and, in colour, also a box, as a difference of two cells cannot tell a red image from a green one.

    Attributes:
        program: the channels' layout.
        kinds: int32 indices of the kinds of filter that fit into every channel.
    """

    feature_type = FILTER

    def __init__(
        self,
        schema: ImageSchema,
        channels: Channels,
        kinds: Sequence[str] | None = None,
        cell_size: tuple[int, int] | None = None,
    ) -> None:
        if not (np.less_equal(channels.grid, channels.covered) & np.less_equal(channels.covered, schema.shape)).all():
            raise ValueError("the channels' grid is larger than the image")
        self.schema, self.channels = schema, channels
        kinds = kinds or KINDS[: 3 if schema.colour else 2]
        self.program = program = channels.lay_out(schema.colour)
        self.entries, self.parameters = program.entries, (program.planes, program.arguments)
        self._sides = sides = np.column_stack([program.planes["height"], program.planes["width"]])
        self.textured = shows_texture(channels)
        least = 2 if min(channels.grid[0] // channels.stacked, channels.grid[1]) > COARSE_SIDE else 1
        self._cells = np.full(sides.shape, cell_size or LARGEST_TREE_CELL)
        self._cells[:, 0] = cell_size[0] if cell_size else least
        fits = np.count_nonzero(LAYOUTS[:, None] * self._cells[:, :1] > sides, axis=(1, 2)) == 0
        self.kinds = np.array([k for k, kind in enumerate(KINDS) if kind in kinds and fits[k]], np.int32)
        largest_cells = np.minimum(self._cells.max(), sides.max(0) // LAYOUTS[:2])
        self.dtype = np.int16 if 255 * largest_cells.prod(1).max() < np.iinfo(np.int16).max else np.int32

    def prepare(self, x: np.ndarray) -> np.ndarray:
        """Give the images a channel axis, and average them down to the grid."""
        x = x if x.ndim == 4 else x[..., None]
        if x.shape[1:3] != self.channels.grid:
            x = average_down(x, self.channels) if len(x) else np.empty((0, *self.channels.grid, x.shape[3]), np.uint8)
        return read_only(x)

    def draw(self, seed: int, number: int, count: int) -> np.ndarray:
        return draw_filters(seed, number, count, self.kinds, read_only(self._cells), read_only(self.program.planes))

    def nodes(self, features: np.ndarray) -> np.ndarray:
        return find_corners(read_only(features).ravel(), read_only(self.program.planes)).reshape(features.shape)

    def bin_counts(self, features: np.ndarray) -> None:
        return None

    def contain(self, features: np.ndarray) -> np.ndarray:
        kind, channel = features["kind"], features["channel"]
        inside = (kind >= 0) & (kind < len(KINDS)) & (channel >= 0) & (channel < len(self._sides))
        spans = (features["top"], features["height"]), (features["left"], features["width"])
        for axis, (start, size) in enumerate(spans):
            cells, spare = np.divmod(size, LAYOUTS[:, axis].astype(np.int16).take(kind, mode="clip"))
            room = self._sides[:, axis].astype(np.int16).take(channel, mode="clip") - size
            inside &= (cells > 0) & (cells <= self._cells.max()) & (spare == 0) & (start >= 0) & (start <= room)
        return inside

    def stump_split(self, corners: Sequence[int], cut: float, members: int) -> dict[str, Any]:
        height, width = self.channels.grid  # that of all a stump's channels
        channel, origin = divmod(corners[0], (height + 1) * (width + 1))
        (top, left), (down, across) = divmod(origin, width + 1), divmod(max(corners) - corners[0], width + 1)
        kind = "box" if corners[2] == corners[0] else "vertical" if corners[1] - corners[0] <= width else "horizontal"
        largest = 255 * down * across // (1 if kind == "box" else 2)
        threshold = math.copysign(largest + 1, cut) if math.isinf(cut) else cut
        return {"feature": Filter(kind, top, left, down, across, channel), "threshold": threshold}

    def compile(self, stumps: Sequence[Stump]) -> tuple[Features, np.ndarray, np.ndarray]:
        named: Any = (stump.feature for stump in stumps)
        filters = np.array([(KINDS.index(f.kind), f.top, f.left, f.height, f.width, f.channel) for f in named], FILTER)
        cells = np.column_stack([filters["height"], filters["width"]]) // LAYOUTS[filters["kind"]]
        largest = _largest_responses(filters)
        cuts = np.ceil([stump.threshold for stump in stumps]).clip(-largest - 1, largest + 1)
        return HaarFeatures(self.schema, self.channels, cell_size=(1, int(cells.max(initial=1)))), filters, cuts

    def narrow(self, features: np.ndarray) -> tuple[Features, np.ndarray]:
        return self, features

    def varies(self, features: np.ndarray, cuts: np.ndarray) -> np.ndarray:
        return np.abs(cuts) <= _largest_responses(features)

    def on_input(self, features: np.ndarray, cuts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        filters = features.copy()
        height, width = self.channels.covered
        covered = height // self.channels.stacked, width
        for axis, (start, size) in enumerate([("top", "height"), ("left", "width")]):
            pixels, elements = covered[axis], self._sides[features["channel"], axis]
            filters[start] = features[start].astype(np.int64) * pixels // elements
            filters[size] = (features[start].astype(np.int64) + features[size]) * pixels // elements - filters[start]
        return filters, cuts

    def describe(self, feature: Any) -> str:
        kind, *place, channel = astuple(feature) if isinstance(feature, Filter) else feature.item()
        where = "{2}x{3} at {0},{1}".format(*place)
        name = self.program.names[channel]
        return f"{kind if isinstance(kind, str) else KINDS[kind]} {where}" + f" on {name}" * (name != "pixels")

    def spread(self, features: np.ndarray, amounts: np.ndarray) -> np.ndarray:
        top, left, height, width = (features[field].astype(np.int32) for field in ("top", "left", "height", "width"))
        shape, density = np.add(self.schema.shape, 1), amounts / (height * width)
        changes = np.zeros(shape.prod())
        for rows, down in ((top, 1), (top + height, -1)):
            for columns, across in ((left, 1), (left + width, -1)):
                changes += down * across * np.bincount(rows * shape[1] + columns, density, len(changes))
        return changes.reshape(shape).cumsum(0).cumsum(1)[:-1, :-1]

    def export(self, graph: Any, rows: str) -> str:
        g, entries = graph, []
        by_pixel = g.Reshape(g.Transpose(g.Flatten(rows)), [*self.schema.shape, 3 if self.schema.colour else 1, -1])
        for planes in export_channels(g, g.Transpose(by_pixel, perm=[2, 0, 1, 3]), self.channels, self.program):
            padded = g.cast(g.Pad(planes, [0, 1, 1, 0, 0, 0, 0, 0]), np.int32)
            entries.append(g.Flatten(g.cast(g.CumSum(g.CumSum(padded, 1), 2), self.dtype), axis=3))
        return g.Concat(*entries, axis=0)

    def document(self) -> dict[str, Any]:
        return {"channels": msgspec.to_builtins(self.channels)}


def _largest_responses(filters: np.ndarray) -> np.ndarray:
    """Bound the size of each filter's responses."""
    return 255 * filters["height"].astype(np.int64) * filters["width"] // np.where(filters["kind"] < 2, 2, 1)


def grey_spacing(images: np.ndarray) -> int:
    """Find what all pixels are multiples of: 255 in black and white images, whose few responses need their own bins."""
    spacing = 0
    for first in range(0, len(images), 64):
        if (spacing := math.gcd(spacing, *np.flatnonzero(np.bincount(images[first : first + 64].ravel())))) == 1:
            break
    return spacing or 1
