"""Copies of photos with the objects that were found marked on them."""

import os
from collections.abc import Sequence
from pathlib import Path

from distboost.data.marking import FORMATS, Mark, Marked, marked, save_marked
from distboost.data.photos import read_pixels
from distboost.data.readers.boxes.layout import common_prefix_length
from distboost.reporting.pages import COLOURS, shortened
from distboost.types.dataset import Label
from distboost.types.errors import DistboostError
from distboost.types.photos import Detections, Photo
from distboost.types.text import printable

CLASS_COLOURS = (*COLOURS, "#56b4e9", "#f0e442", "#882255", "#332288", "#999933", "#44ddbb")
NAME_LENGTH = 24


def draw(photo: Photo, detections: Detections, classes: Sequence[Label]) -> Marked:
    """Give the upright photo as a Pillow image, with each box, its class and its probability. The surest lie on top."""
    from matplotlib import get_data_path  # its font has far more letters than Pillow's own

    names = [shortened(printable(label), NAME_LENGTH) for label in classes]
    marks = [
        Mark(box.tolist(), CLASS_COLOURS[label % len(CLASS_COLOURS)], f"{names[label]} {probability:.0%}")
        for box, label, probability in zip(*detections, strict=True)
    ]
    return marked(read_pixels(photo), marks[::-1], Path(get_data_path(), "fonts", "ttf", "DejaVuSans.ttf"))


class Drawings:
    """The folder that --draw names. Each copy has its photo's path from the folder that all the `photos` share.

    JPEG and PNG files keep their names, and others get ".png" added. A folder in which a copy would take the place of
    one of the photos is refused before anything is written.
    """

    def __init__(self, folder: Path, photos: Sequence[Photo], classes: Sequence[Label]) -> None:
        self._classes, self._paths = classes, _copy_paths(folder, photos)
        inputs = {_identity(photo.pixels) for photo in photos if isinstance(photo.pixels, Path)} - {None}
        for path in self._paths.values():
            if _identity(path) in inputs:
                raise DistboostError(f"{path}: is also an input, which would be lost; --draw into another folder")
        _make_folder(folder)

    def save(self, photo: Photo, detections: Detections) -> Path:
        """Write one photo's copy, and give its path."""
        path = self._paths[photo.name]
        _make_folder(path.parent)
        save_marked(draw(photo, detections, self._classes), path)
        return path


def _copy_paths(folder: Path, photos: Sequence[Photo]) -> dict[str, Path]:
    """Choose a path for each photo's name. No two differ only in letter case, which some disks ignore."""
    steps = {photo.name: Path(os.path.abspath(photo.name)).parts[1:] for photo in photos}  # noqa: PTH100
    shared = common_prefix_length(own[:-1] for own in steps.values())
    paths, taken = {}, set()
    for name, own in steps.items():
        path = folder.joinpath(*own[shared:])
        path = path if path.suffix.lower() in FORMATS else path.with_name(path.name + ".png")
        while str(path).casefold() in taken:
            path = path.with_stem(path.stem + "_")
        taken.add(str(path).casefold())
        paths[name] = path
    return paths


def _identity(path: Path) -> tuple[int, int] | None:
    """Give what all names and links of one file share, or None if there is no such file."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino


def _make_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise DistboostError(f"{folder}: cannot be made a folder: {error.strerror}") from error
