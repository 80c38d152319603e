"""Finding photos' files, and reading their pixels.

Listing photos reads only their headers, unless `skip_bad` asks for every picture to be decoded beforehand.
"""

import hashlib
import os
from collections.abc import Callable, Sequence
from itertools import chain
from pathlib import Path

import numpy as np

from distboost.data.readers.boxes.formats import has_boxes, read_annotations
from distboost.data.readers.boxes.layout import pictures_in
from distboost.data.readers.decoding import picture_header
from distboost.data.readers.folders import picture_files
from distboost.data.readers.formats import locate
from distboost.data.readers.parts import reading, report_faults
from distboost.data.readers.pictures import whole_array, whole_picture, whole_white
from distboost.types.errors import DistboostError
from distboost.types.photos import Photo, PhotoSet


def read_white(photo: Photo) -> float:
    """Find the value that would become 255, if this photo were the only one."""
    return whole_white(photo.pixels if isinstance(photo.pixels, np.ndarray) else str(photo.pixels), photo.name)


def read_pixels(photo: Photo, white: float = 0) -> np.ndarray:
    """Give a photo's upright pixels: uint8 (h, w), or (h, w, 3) if some are not grey.

    In a photo of over 8 bits `white` becomes 255, unless the photo needs more bits than that.
    """
    if isinstance(photo.pixels, np.ndarray):
        return photo.pixels if photo.pixels.dtype == np.uint8 else whole_array(photo.pixels, photo.name, white)
    pixels = whole_picture(str(photo.pixels), white)
    if pixels.shape[:2] != photo.shape:
        raise DistboostError(f"{photo.pixels}: its size is not the one that its header gave; save it again")
    return pixels


def list_photos(
    paths: Sequence[Path], *, skip_bad: bool = False, say: Callable[[str], None] | None = None
) -> list[Photo]:
    """List the photos to predict on, with no boxes: files, all in folders, and those that annotation files name."""
    photos, faults = [], []
    for path in paths:
        for file in _photo_files(path, skip_bad):
            try:
                photos.append(bare_photo(str(file), file, read_header(file, skip_bad)[0]))
            except DistboostError as error:
                faults.append(str(error))
    for note in report_faults(faults, skip_bad and bool(photos)):
        if say:
            say(note)
    return photos


def _photo_files(path: Path, skip_bad: bool) -> list[Path]:
    """List the picture files that one input stands for."""
    if not os.path.exists(path):  # noqa: PTH110
        raise DistboostError(f"{path}: no such file or folder")
    if not skip_bad and _holds_rows(path):
        raise DistboostError(f"{path}: holds arrays or a table, but a detector takes picture files")
    if path.is_dir():
        files = pictures_in(path) if has_boxes(path) else list(map(Path, picture_files(path)))
    elif has_boxes(path):
        files = list(dict.fromkeys(annotation.photo for annotation in read_annotations(path, [])))
    elif path.is_file():
        files = [path]
    else:
        raise DistboostError(f"{path}: is a pipe or a device; save the photo as a file")
    if not files:
        raise DistboostError(f"{path}: holds no pictures")
    return files


def photos_fingerprint(photo_set: PhotoSet) -> str:
    """Hash the classes, parts, boxes and the photos' content, but not their names, place or format of annotation."""
    parts = photo_set.train, photo_set.validation, photo_set.test
    digest = hashlib.sha256(ascii((photo_set.classes, [len(part) for part in parts])).encode())
    for photo in chain(*parts):
        annotation = photo.shape, photo.boxes.tolist(), photo.labels.tolist(), photo.ignored.tolist()
        digest.update(ascii(annotation).encode())
        if isinstance(photo.pixels, np.ndarray):
            digest.update(np.ascontiguousarray(photo.pixels).data)
        else:
            with reading(photo.pixels, "a picture"), photo.pixels.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


def _holds_rows(path: Path) -> bool:
    """Tell whether a path is in a format that only classifiers read, such as a table or a store."""
    try:
        return locate(str(path.absolute()))[1] not in ("picture", "folder") and not has_boxes(path)
    except DistboostError:
        return False


def read_header(file: Path, try_whole: bool) -> tuple[tuple[int, int], int]:
    """Give a picture's upright size and its EXIF orientation. A file that was cut short fails only if read whole."""
    if try_whole:
        whole_picture(str(file))
    return picture_header(str(file))


def bare_photo(name: str, pixels: Path | np.ndarray, shape: tuple[int, int]) -> Photo:
    """Make a photo that has no boxes."""
    return Photo(name, pixels, shape, np.empty((0, 4)), np.empty(0, np.int32), np.empty(0, bool))
