"""Variants of a training photo, flipped and a little changed, and what each of their windows should be called."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from distboost.data.photos import read_pixels
from distboost.features.windows import Geometry, Pyramid, resampled
from distboost.runs.detection.geometry import window_shaped
from distboost.types.photos import Photo, areas, intersections, overlaps

SHOWS, MISSES = 0.6, 0.4
"""A window shows an object if their overlap is above the first, and is background if all are below the second."""
STRETCH, LIGHT = 0.15, 0.15
"""The largest change of a variant's sides and of its brightness, as shares."""
KEPT_BYTES = 2**27
"""Of a variant's channels, between scanning them and cutting windows out."""
NEAR = np.indices((3, 5, 5)).reshape(3, -1).T - (1, 2, 2)
"""The levels, rows and columns about an object's nearest window among which its others lie."""


class Flips(NamedTuple):
    """Whether a photo is mirrored left to right, turned upside down, and mirrored in its diagonal."""

    across: bool = False
    down: bool = False
    diagonal: bool = False


@dataclass(frozen=True, eq=False)
class Variant:
    """A photo, perhaps flipped and a little changed, with its boxes moved to match."""

    pyramid: Pyramid
    geometry: Geometry
    photo: Photo
    boxes: np.ndarray

    def objects(self) -> tuple[np.ndarray, np.ndarray]:
        """Give the places (n, 3) of the windows that show an object, and the index of the box that each shows."""
        sides = self.geometry.cell_sides()[: self.pyramid.levels]
        shaped = window_shaped(self.boxes, self.geometry)
        limits = np.array([self.pyramid.windows(level) for level in range(len(sides))])
        places, owners = [np.zeros((0, 3), int)], [np.zeros(0, int)]
        for k in np.flatnonzero(~self.photo.ignored):
            box = shaped[k]
            levels = np.abs(sides * self.geometry.cells[1] - (box[2] - box[0])).argmin() + NEAR[:, 0]
            exists = (levels >= 0) & (levels < len(sides))
            levels = levels.clip(0, len(sides) - 1)
            cells = np.rint((box[1::-1] + box[:1:-1]) / 2 / sides[levels, None]).astype(int) + NEAR[:, 1:]
            near = np.column_stack([levels, cells])[exists & ((cells >= 0) & (cells < limits[levels])).all(1)]
            rivals = np.flatnonzero(intersections(box[None], shaped)[0])
            shared = overlaps(self.geometry.boxes(near), shaped[rivals])
            own = shared[:, rivals == k][:, 0]
            places.append(near[(own > SHOWS) & (own == shared.max(1))])
            owners.append(np.full(len(places[-1]), k))
        return np.vstack(places), np.concatenate(owners)

    def are_background(self, places: np.ndarray) -> np.ndarray:
        """Tell whether each window is far from every object, and outside the boxes that are ignored."""
        windows, shaped = self.geometry.boxes(places), window_shaped(self.boxes, self.geometry)
        far, ignored = np.ones(len(places), bool), self.boxes[self.photo.ignored]
        step = 2**20 // (len(shaped) + 1) + 1
        for first in range(0, len(places), step):
            some = windows[first : first + step]
            outside = (intersections(some, ignored) < areas(some)[:, None] / 2).all(1)
            far[first : first + step] = (overlaps(some, shaped) < MISSES).all(1) & outside
        return far

    def random_places(self, count: int, random: np.random.RandomState) -> np.ndarray:
        """Draw windows. Each level gets a share that goes with its side and not its area, or large ones would lack."""
        windows = np.array([self.pyramid.windows(level) for level in range(self.pyramid.levels)])
        ends = np.cumsum(windows.sum(1))
        levels = np.searchsorted(ends, random.randint(ends[-1], size=count, dtype=np.int64), "right")
        cells = (random.random_sample((count, 2)) * windows[levels]).astype(int)
        return np.unique(np.column_stack([levels, cells]), axis=0)


def variant_of(photo: Photo, geometry: Geometry, flips: Flips, random: np.random.RandomState | None = None) -> Variant:
    """Read a photo and flip it. With `random`, it is also stretched, and made lighter or darker."""
    pixels = np.atleast_3d(read_pixels(photo, geometry.white))
    boxes = photo.boxes.copy()
    if flips.across:
        pixels = pixels[:, ::-1]
        boxes[:, ::2] = pixels.shape[1] - boxes[:, 2::-2]
    if flips.down:
        pixels = pixels[::-1]
        boxes[:, 1::2] = pixels.shape[0] - boxes[:, :0:-2]
    if flips.diagonal:
        pixels, boxes = pixels.swapaxes(0, 1), boxes[:, [1, 0, 3, 2]]
    if random:
        stretch = 1 + random.uniform(-STRETCH, STRETCH, 2)
        light = 1 + random.uniform(-LIGHT, LIGHT)
        height, width = np.ceil(pixels.shape[:2] * stretch).astype(int).tolist()
        pixels = resampled(pixels, (height, width), (0, 0), (1 / stretch).tolist())
        pixels = (np.arange(256) * light).clip(0, 255).astype(np.uint8).take(pixels)
        boxes *= np.tile(stretch[::-1], 2)
    return Variant(Pyramid(pixels, geometry, spare=KEPT_BYTES), geometry, photo, boxes)
