"""Cleaning annotated boxes: converting them to the upright photo's pixels, clipping them, and sorting them."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from distboost.data.cells import Coded
from distboost.data.labels import encode
from distboost.data.readers.boxes.annotations import Annotation
from distboost.types.dataset import Label
from distboost.types.errors import DistboostError
from distboost.types.photos import Photo

UNNAMED = "object"
"""The class of boxes that name none."""
FINE_SIDE = 6600
"""Up to this side, YOLO's six decimals hold hundredths of a pixel. Larger photos' boxes are rounded to tenths."""
SAME_SHAPE = 0.01
"""A photo counts as resized if its two sides were scaled alike, to within this share."""
LEAST_PIXELS = 1.5
"""Some edge of a set's boxes must be at least this. Shares of a side reach 1, or overshoot it a little."""

CUT = "boxes that reach past the photo's edge are cut there"
FLAT = "boxes with no area inside the photo are left out"
SWAPPED = "boxes whose corners are the wrong way round are mended"
TWICE = "boxes that repeat another are left out"
TURNED = "photos that were labelled without their EXIF rotation have their boxes turned upright"
SCALED = "photos that were labelled at another size have their boxes scaled"
MISSTATED = "photos whose size is not the stated one have their boxes taken as written"


class Repairs:
    """Counts what was mended, with the first photo of each kind."""

    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        self._first: dict[str, str] = {}

    def add(self, what: str, photo: str, count: int = 1) -> None:
        """Count some repairs of one photo."""
        if count:
            self._counts[what] += int(count)
            self._first.setdefault(what, photo)

    def notes(self) -> list[str]:
        """Write a line for each kind of repair."""
        return [f"{what[0].upper()}{what[1:]}: {n:,}, as in {self._first[what]}." for what, n in self._counts.items()]


def check_in_pixels(annotations: Iterable[Annotation]) -> None:
    """Refuse a set whose boxes should be in pixels, but all lie in the first pixel, as shares of a side would."""
    boxed = [annotation for annotation in annotations if annotation.boxes and not annotation.relative]
    largest = max((max(box.edges) for annotation in boxed for box in annotation.boxes), default=0)
    if 0 < largest < LEAST_PIXELS:
        raise DistboostError(
            f"{boxed[0].source}: no box reaches past {largest:g}, so they seem to be shares of the photo's size; this "
            "format needs pixels"
        )


def in_pixels(annotation: Annotation, shape: tuple[int, int], orientation: int, repairs: Repairs) -> np.ndarray:
    """Give an annotation's boxes (n, 4) in the pixels of its upright photo, which has this EXIF `orientation`."""
    boxes = np.array([box.edges for box in annotation.boxes], np.float64).reshape(-1, 4)
    height, width = shape
    stated, name = annotation.size, str(annotation.photo)
    corner = np.array([width, height] * 2)
    if annotation.relative:
        return boxes * corner
    if stated == shape or min(stated) <= 0 or not len(boxes):
        return boxes
    if stated == (width, height) and orientation in (5, 6, 7, 8):
        repairs.add(TURNED, name)
        boxes = boxes[:, [1, 0, 3, 2]]
        if orientation in (6, 7):
            boxes[:, [0, 2]] = width - boxes[:, [2, 0]]
        if orientation in (7, 8):
            boxes[:, [1, 3]] = height - boxes[:, [3, 1]]
        return boxes
    scales = corner / (stated[::-1] * 2)
    if abs(scales[0] / scales[1] - 1) <= SAME_SHAPE:
        repairs.add(SCALED, name)
        return boxes * scales
    if (boxes > corner + 1).any():
        raise DistboostError(
            f"{annotation.source}: its boxes are for a photo {stated[1]:g} wide and {stated[0]:g} high, but {name} is "
            f"{width} wide and {height} high"
        )
    repairs.add(MISSTATED, name)
    return boxes


def mended(photo: Photo, repairs: Repairs) -> Photo:
    """Round a photo's boxes, cut them at its edge, drop those that are flat or repeated, and sort them."""
    name = str(photo.pixels) if isinstance(photo.pixels, Path) else photo.name
    written = photo.boxes.round(2 if max(photo.shape) <= FINE_SIDE else 1)
    ordered = np.sort(written.reshape(-1, 2, 2), axis=1).reshape(-1, 4)
    inside = ordered.clip(0, photo.shape[::-1] * 2) + 0.0  # adding 0.0 turns -0.0 into 0.0
    kept = (inside[:, 2:] > inside[:, :2]).all(1)
    rows = np.unique(np.column_stack([inside, photo.labels, photo.ignored])[kept], axis=0)
    repairs.add(SWAPPED, name, (ordered != written)[kept].any(1).sum())
    repairs.add(CUT, name, (inside != ordered)[kept].any(1).sum())
    repairs.add(FLAT, name, (~kept).sum())
    repairs.add(TWICE, name, kept.sum() - len(rows))
    return replace(photo, boxes=rows[:, :4].copy(), labels=rows[:, 4].astype(np.int32), ignored=rows[:, 5] != 0)


def classes_in(photos: Iterable[Photo]) -> set[int]:
    """Find the classes that have a box which is not ignored."""
    return {label for photo in photos for label in photo.labels[~photo.ignored].tolist()}


def with_classes(
    photos: Sequence[Photo], own_classes: Sequence[Label], model_classes: Sequence[Label], source: str = "the photos"
) -> tuple[Photo, ...]:
    """Renumber the photos' labels to a model's classes, refusing objects of any other class.

    An ignored box of another class is left with no class. Where the model has only one, that comes to the same as
    having it.
    """
    used = sorted(classes_in(photos))
    indices = {str(label): index for index, label in enumerate(model_classes)}
    no_class = 0 if len(model_classes) == 1 else -1
    known = [indices.get(str(label), no_class) for label in own_classes]
    numbers = np.array([*known, no_class], np.int32)  # the last is for the label -1
    if used:
        numbers[used] = encode(Coded.of(own_classes[index] for index in used), model_classes, source)
    renumbered = []
    for photo in photos:
        labels = numbers[photo.labels]
        order = np.lexsort((photo.ignored, labels, *photo.boxes.T[::-1]))
        renumbered.append(replace(photo, boxes=photo.boxes[order], labels=labels[order], ignored=photo.ignored[order]))
    return tuple(renumbered)
