"""The windows of a photo: a pyramid of scales, whose channels are made once for all the windows of a tile.

A *cell* is CELL x CELL pixels of one level of the pyramid, and one element of each channel. A *window* is the cells of
an object and CONTEXT more on every side. A window's *place* is (level, row, column), and its middle lies on that corner
of the level's cells. Cut out, its channels are one row for the trees: an image in which they lie one under another.
"""

import math
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Annotated, NamedTuple

import numpy as np
from msgspec import Meta, Struct
from numpy.lib.stride_tricks import sliding_window_view

from distboost.data import images
from distboost.features.channels import Channels, Program, Step, lay_out
from distboost.kernels.detection.resampling import FRACTION_BITS, resample
from distboost.kernels.detection.scan import LINES, PITCH
from distboost.kernels.features.channels import make_channels
from distboost.kernels.vectors import BLOCK, read_only
from distboost.types.dataset import ImageSchema

CELL, CONTEXT = 4, 2
OCTAVE = (1.0, 1.1892, 1.4142, 1.6818)
"""The scales of the levels of one octave."""
SMALLEST_CELL = 1.0
"""In a photo's pixels. A photo is enlarged at most CELL times."""
Cells = Annotated[int, Meta(ge=2, le=32)]


class Geometry(Struct, frozen=True):
    """The shape and the sizes of a detector's windows, and their channels.

    Attributes:
        cells: the rows and columns of cells that an object fills.
        cell: the side of a cell of the first level, in a photo's pixels.
        steps: make the channels from a level's pixels, which are in `colour` or grey.
        white: the value that becomes 255 in photos of over 8 bits.
    """

    cells: tuple[Cells, Cells]
    cell: Annotated[float, Meta(ge=SMALLEST_CELL, le=2**16)]
    levels: Annotated[int, Meta(ge=1, le=64)]
    colour: bool
    steps: Annotated[tuple[Step, ...], Meta(min_length=1, max_length=64)]
    white: Annotated[float, Meta(ge=255, le=2**32)] = 255.0

    @property
    def window(self) -> tuple[int, int]:
        """The rows and columns of cells in a window."""
        return self.cells[0] + 2 * CONTEXT, self.cells[1] + 2 * CONTEXT

    def cell_sides(self) -> np.ndarray:
        """Give the side of each level's cells, in a photo's pixels."""
        octaves, steps = np.divmod(np.arange(self.levels), len(OCTAVE))
        return self.cell * np.take(OCTAVE, steps) * 2**octaves

    def boxes(self, places: np.ndarray) -> np.ndarray:
        """Give the box that an object fills in each window of `places` (n, 3)."""
        middles, half = places[:, :0:-1], np.array(self.cells[::-1]) / 2
        return np.hstack([middles - half, middles + half]) * self.cell_sides()[places[:, :1]]

    def as_images(self) -> tuple[ImageSchema, Channels]:
        """Describe cut-out windows as images for the trees. Refuses steps whose channels do not fit the cells."""
        planes = _layout(self.steps, self.colour, self.window).planes
        if not ((planes["height"] == self.window[0]) & (planes["width"] == self.window[1])).all():
            raise ValueError("a channel does not have one element for each cell")
        shape = len(planes) * self.window[0], self.window[1]
        return ImageSchema(shape), Channels(shape, shape, (Step("image", name="windows"),), len(planes))


class Tile(NamedTuple):
    """Part of a level: the place of its first window, and its rows and columns of windows."""

    place: tuple[int, int, int]
    windows: tuple[int, int]


@lru_cache(256)
def _layout(steps: tuple[Step, ...], colour: bool, cells: tuple[int, int]) -> Program:
    return lay_out(steps, (3 if colour else 1, cells[0] * CELL, cells[1] * CELL))


class Pyramid:
    """One photo at every level. It holds the photo halved again and again, and makes one tile at a time.

    Tiles that are asked for again are not made again, as far as they fit into `spare` bytes.

    Attributes:
        levels: those of the geometry whose objects are not far larger than the photo.
    """

    def __init__(self, pixels: np.ndarray, geometry: Geometry, spare: int = 0) -> None:
        self._spare, self._kept = spare, dict[Tile, np.ndarray]()
        self._geometry = geometry
        self._halved = [read_only(_in_colours(pixels, geometry.colour))]
        self._sides = geometry.cell_sides().tolist()
        window = geometry.window
        self._most = LINES - window[0], PITCH - window[1]
        largest = 2 * max(pixels.shape[0] / geometry.cells[0], pixels.shape[1] / geometry.cells[1])
        self.levels = max(sum(side <= largest for side in self._sides), 1)

    def windows(self, level: int) -> tuple[int, int]:
        """Count a level's rows and columns of windows. Their middles cover the photo."""
        height, width = (int(side / self._sides[level]) + 1 for side in self._halved[0].shape[:2])
        return height, width

    def tiles(self) -> Iterator[Tile]:
        """Yield the tiles of all levels."""
        for level in range(self.levels):
            (rows, columns), (down, across) = self.windows(level), self._most
            for top in range(0, rows, down):
                for left in range(0, columns, across):
                    yield Tile((level, top, left), (min(down, rows - top), min(across, columns - left)))

    def channels(self, tile: Tile) -> np.ndarray:
        """Give a tile's channels, as uint8 (planes, rows, columns)."""
        if tile in self._kept:
            return self._kept[tile]
        channels = self._make(tile)
        if channels.nbytes <= self._spare:
            self._kept[tile], self._spare = channels, self._spare - channels.nbytes
        return channels

    def _make(self, tile: Tile) -> np.ndarray:
        geometry = self._geometry
        level, *first = tile.place
        cells = tile.windows[0] + geometry.window[0] - 1, tile.windows[1] + geometry.window[1] - 1
        octave = max(math.frexp(self._sides[level] / CELL * OCTAVE[1])[1] - 1, 0)
        step = self._sides[level] / CELL / 2**octave
        corner = [(at - side / 2) * CELL * step for at, side in zip(first, geometry.window, strict=True)]
        pixels = resampled(self._octave(octave), (cells[0] * CELL, cells[1] * CELL), corner, (step, step))

        program = _layout(geometry.steps, geometry.colour, cells)
        assert program.arguments
        steps, weights, buffer, scratch = program.arguments
        space = np.empty(buffer, np.int16), np.empty(scratch, np.int16), np.empty(len(weights), np.int64)
        channels = np.empty(len(program.planes) * cells[0] * cells[1] + BLOCK, np.uint8)
        make_channels(pixels.ravel(), steps, weights, space, channels)
        return channels[:-BLOCK].reshape(-1, *cells)

    def _octave(self, octave: int) -> np.ndarray:
        while len(self._halved) <= octave:
            height, width = self._halved[-1].shape[:2]
            self._halved.append(resampled(self._halved[-1], (-(-height // 2), -(-width // 2)), (0, 0), (2, 2)))
        return self._halved[octave]

    def cut(self, places: np.ndarray) -> np.ndarray:
        """Cut out the windows at `places` (n, 3), as images for the trees."""
        window = self._geometry.window
        rows = np.zeros((len(places), *self._geometry.as_images()[0].shape), np.uint8)
        for tile in self.tiles():
            within = places - tile.place
            if len(own := np.flatnonzero(((within >= 0) & (within < (1, *tile.windows))).all(1))):
                views = sliding_window_view(self.channels(tile), window, (1, 2)).transpose(1, 2, 0, 3, 4)
                rows[own] = views[within[own, 1], within[own, 2]].reshape(len(own), -1, window[1])
        return rows


def resampled(pixels: np.ndarray, shape: Sequence[int], corner: Sequence[float], steps: Sequence[float]) -> np.ndarray:
    """Give `shape` pixels of `steps` (down, across) each, from a `corner` (top, left) of `pixels` (h, w, colours)."""
    out, unit = np.empty((*shape, pixels.shape[2]), np.uint8), 2**FRACTION_BITS
    start = tuple(round((at + step / 2 - 0.5) * unit) for at, step in zip(corner, steps, strict=True))
    resample(read_only(pixels), start, tuple(round(step * unit) for step in steps), (0,) * pixels.shape[2], out)
    return read_only(out)


def _in_colours(pixels: np.ndarray, colour: bool) -> np.ndarray:
    """Give a photo a last axis of three colours, or of one."""
    pixels = pixels.reshape(*pixels.shape[:2], -1)
    if colour == (pixels.shape[2] == 3):
        return pixels
    return np.atleast_3d(images.scaled(pixels[None], 255, colour)[0])
