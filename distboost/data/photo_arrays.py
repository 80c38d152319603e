"""From the arrays, Pillow images and paths that Python code hands over to `Photo`s."""

import os
import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from distboost.data.boxes import UNNAMED, Repairs, classes_in, mended, with_classes
from distboost.data.cells import listed
from distboost.data.photos import bare_photo
from distboost.data.readers.decoding import as_array, picture_size
from distboost.data.readers.parts import reading
from distboost.data.readers.pictures import whole_array
from distboost.types.dataset import Label
from distboost.types.errors import DistboostError
from distboost.types.photos import Photo


def photos_from_arrays(
    images: Any, boxes: Any = None, labels: Any = None, classes: Sequence[Label] | None = None
) -> tuple[tuple[Photo, ...], tuple[Label, ...]]:
    """Make photos of arrays, Pillow images or paths, and give their classes. What is mended is told in a warning.

    Each photo has `boxes` (n, 4) and `labels` (n,), which are among the `classes` if those are given. Without labels,
    all objects are of one class.
    """
    one_array = isinstance(images, np.ndarray) and (images.ndim == 2 or (images.ndim == 3 and images.shape[2] <= 4))
    if one_array or isinstance(images, str | os.PathLike) or not hasattr(images, "__iter__"):
        raise DistboostError("images: give a list of photos, even for one")
    photos = [_from_memory(image, f"images[{index}]") for index, image in enumerate(images)]
    if boxes is None:
        return tuple(photos), tuple(classes if classes is not None else ())
    for what, given in ("boxes", boxes), ("labels", labels):
        if given is not None and (not hasattr(given, "__len__") or len(given) != len(photos)):
            raise DistboostError(f"{what}: there must be an entry for each of the {len(photos):,} photos")
    if labels is None and classes is not None and len(classes) > 1:
        raise DistboostError(f"labels: they are needed, as the model has {len(classes):,} classes")
    only_class = UNNAMED if classes is None else classes[0]
    repairs = Repairs()
    codes: dict[Label, int] = {}  # the labels, in order of first appearance
    given_labels = [None] * len(photos) if labels is None else labels
    for index, (own_boxes, own_labels) in enumerate(zip(boxes, given_labels, strict=True)):
        edges = _box_array(own_boxes, f"boxes[{index}]")
        names = [only_class] * len(edges) if labels is None else _label_list(own_labels, len(edges), f"labels[{index}]")
        numbers = np.array([codes.setdefault(name, len(codes)) for name in names], np.int32)
        photo = replace(photos[index], boxes=edges, labels=numbers, ignored=np.zeros(len(edges), bool))
        photos[index] = mended(photo, repairs)
    for note in repairs.notes():
        warnings.warn(note, stacklevel=2)
    own = list(codes)
    if classes is None:
        used = [own[index] for index in classes_in(photos)]
        if len({isinstance(label, str) for label in used}) > 1:
            raise DistboostError(f"labels: text and numbers are mixed: {listed(used)}")
        classes = sorted(np.array(used).tolist())  # all of one type
    return with_classes(photos, own, classes, "labels"), tuple(classes)


def _from_memory(image: Any, name: str) -> Photo:
    """Make a photo with no boxes of an array, a Pillow image or a path."""
    if isinstance(image, str | os.PathLike):
        return bare_photo(os.fspath(image), Path(image), picture_size(os.fspath(image)))
    with reading(name, "a photo"):
        pixels = whole_array(image, name)
    given = as_array(image)
    is_deep = given.dtype != np.uint8  # then its scale depends on the other photos
    return bare_photo(name, given if is_deep else pixels, (pixels.shape[0], pixels.shape[1]))


def _box_array(boxes: Any, name: str) -> np.ndarray:
    """Check one photo's boxes, and give them as float64 (n, 4)."""
    with reading(name, "boxes"):
        edges = np.asarray(boxes, np.float64)
    if edges.size and (edges.ndim != 2 or edges.shape[1] != 4):
        raise DistboostError(f"{name}: the shape is {edges.shape}, and not (n, 4): left, top, right and bottom")
    if not np.isfinite(edges).all():
        raise DistboostError(f"{name}: some edges are NaN or infinite")
    return edges.reshape(-1, 4)


def _label_list(labels: Any, count: int, name: str) -> list[Label]:
    """Check the labels of one photo's `count` boxes, and give them as plain Python values."""
    array = np.asarray(labels, object)
    if array.shape != (count,):
        raise DistboostError(f"{name}: the shape is {array.shape}, but the photo has {count:,} boxes")
    values = [label.item() if isinstance(label, np.generic) else label for label in array]
    if not all(isinstance(label, Label) and label == label for label in values):
        raise DistboostError(f"{name}: labels must be text or numbers, with none missing")
    return values
