"""From the user's photos, with or without boxes, to `Photo`s.

Only `read_pixels` reads past a file's header, but for `skip_bad`, which tries every picture whole beforehand.
"""

import hashlib
import os
import re
import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from distboost.data.boxes import UNNAMED, Repairs, classes_in, in_pixels, mended, with_classes as with_classes
from distboost.data.cells import listed
from distboost.data.labels import alike, looks
from distboost.data.options import Source
from distboost.data.readers.boxes.annotations import Annotation
from distboost.data.readers.boxes.formats import has_boxes as has_boxes, read_annotations
from distboost.data.readers.boxes.layout import TEST, TRAIN, VALIDATION, pictures_in, shared_steps
from distboost.data.readers.decoding import picture_header, picture_size
from distboost.data.readers.folders import natural, picture_files
from distboost.data.readers.formats import locate
from distboost.data.readers.parts import reading, report_faults
from distboost.data.readers.pictures import as_array, whole_array, whole_picture, whole_white
from distboost.data.rows import HOLDOUT
from distboost.types.dataset import Label, hold_out
from distboost.types.errors import DistboostError
from distboost.types.photos import Photo, PhotoSet

INTEGER = re.compile("0|-?[1-9][0-9]{0,17}")

Parts = dict[str, list[Annotation]]


def read_photos(
    path: Path,
    test: Path | None = None,
    holdout: float | None = None,
    seed: int = 0,
    *,
    skip_bad: bool = False,
    limit: int | None = None,
) -> PhotoSet:
    """Read photos with boxes to train on, with their own parts, those of `test`, or else a holdout by photo.

    A validation part serves as the test part where there is no other, and no holdout is asked for. Of the training
    photos, the first `limit` are kept.
    """
    Source(str(path), holdout=holdout)  # which checks its range
    notes: list[str] = []
    parts = _read_parts(path, notes)
    if test:
        if parts[TEST]:
            notes.append(f"{path}: its own test part is left out for {test}.")
        parts[TEST] = _part_to_test(_read_parts(test, notes))
    if holdout and parts[TEST]:
        raise DistboostError(f"{path}: --holdout applies only where there is no test part and no --test")
    trained = {os.path.realpath(annotation.photo) for annotation in parts[TRAIN]}
    unseen = [annotation for annotation in parts[VALIDATION] if os.path.realpath(annotation.photo) not in trained]
    if seen := len(parts[VALIDATION]) - len(unseen):
        notes.append(f"{path}: validation photos that are also training photos serve only to train: {seen:,}.")
    if seen := sum(os.path.realpath(annotation.photo) in trained for annotation in parts[TEST]):
        notes.append(f"{test or path}: test photos that are also training photos flatter the model: {seen:,}.")
    parts[VALIDATION] = unseen
    if unseen and not parts[TEST] and not holdout:
        notes.append(f"{path} has no test part, so its validation part is used for testing.")
        parts[VALIDATION], parts[TEST] = [], unseen

    photos = _photo_set(parts, notes, skip_bad)
    notes += [
        f"The labels {listed(twins)} look alike, but are separate classes." for twins in alike(photos.classes, looks)
    ]
    if not parts[TEST] and (fraction := HOLDOUT if holdout is None else holdout):
        count, photos = len(photos.train), _held_out(photos, fraction, seed)
        notes.append(
            f"{path} has no test part, so {len(photos.test):,} of its {count:,} photos are held out for testing; "
            "--holdout changes that."
        )
    photos = replace(photos, train=photos.train[:limit])
    if not (learnt := classes_in(photos.train)):
        raise DistboostError(f"{path}: no training photo has a box to learn from")
    if unlearnt := [label for index, label in enumerate(photos.classes) if index not in learnt]:
        notes.append(f"These classes are in no training photo, and cannot be learnt: {listed(unlearnt)}.")
    return replace(photos, notes=tuple(notes))


def read_test_photos(path: Path, *, skip_bad: bool = False) -> PhotoSet:
    """Read only the photos to judge a model on, as `test`: the test part, else the validation part, else all."""
    notes: list[str] = []
    parts = _read_parts(path, notes)
    if not parts[TEST] and not parts[VALIDATION]:
        count = len(parts[TRAIN])
        notes.append(f"{path} has no test part, so all {count:,} photos count, even any that the model trained on.")
    photos = _photo_set({TEST: _part_to_test(parts)}, notes, skip_bad)
    if not photos.test:
        raise DistboostError(f"{path}: none of its photos can be read")
    return replace(photos, notes=tuple(notes))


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
        for file in files:
            try:
                photos.append(_bare(str(file), file, _header(file, skip_bad)[0]))
            except DistboostError as error:
                faults.append(str(error))
    for note in report_faults(faults, skip_bad and bool(photos)):
        if say:
            say(note)
    return photos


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
    repairs, codes = Repairs(), dict[Label, int]()
    for index, (own_boxes, own_labels) in enumerate(zip(boxes, photos if labels is None else labels, strict=True)):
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


def photos_fingerprint(photo_set: PhotoSet) -> str:
    """Hash the classes, parts, boxes and the photos' content, but not their names, place or format of annotation."""
    parts = photo_set.train, photo_set.validation, photo_set.test
    digest = hashlib.sha256(ascii((photo_set.classes, [len(part) for part in parts])).encode())
    for photo in (photo for part in parts for photo in part):
        digest.update(
            ascii((photo.shape, photo.boxes.tolist(), photo.labels.tolist(), photo.ignored.tolist())).encode()
        )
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


def _read_parts(path: Path, notes: list[str]) -> Parts:
    """Sort annotations into parts, with each photo once in a part. Data with only one part is all for training."""
    annotations = read_annotations(path, notes)
    named = {annotation.part for annotation in annotations}
    if TRAIN in named and (stray := [annotation for annotation in annotations if annotation.part is None]):
        notes.append(f"{path}: annotations that are in no part are left out: {len(stray):,}, as in {stray[0].source}.")
        annotations = [annotation for annotation in annotations if annotation.part]
    parts: dict[str, dict[Path, Annotation]] = {TRAIN: {}, VALIDATION: {}, TEST: {}}
    for annotation in annotations:
        part = parts[annotation.part if annotation.part and len(named) > 1 else TRAIN]
        first = part.setdefault(annotation.photo, annotation)
        if first.boxes != annotation.boxes:
            if first.source != annotation.source:
                raise DistboostError(
                    f"{first.source} and {annotation.source} give {first.photo} different boxes; remove one, or name "
                    "the file to read"
                )
            part[first.photo] = replace(first, boxes=first.boxes + annotation.boxes)
    return {name: list(part.values()) for name, part in parts.items()}


def _part_to_test(parts: Parts) -> list[Annotation]:
    return parts[TEST] or parts[VALIDATION] or parts[TRAIN]


def _photo_set(parts: Parts, notes: list[str], skip_bad: bool) -> PhotoSet:
    """Read the photos' headers, mend their boxes and find their classes."""
    repairs, codes, faults = Repairs(), dict[str, int](), []
    photos: dict[str, list[Photo]] = {TRAIN: [], VALIDATION: [], TEST: []}
    for part, annotations in parts.items():
        for name, annotation in _by_name(annotations):
            try:
                if not os.path.isfile(annotation.photo):  # noqa: PTH113
                    raise DistboostError(f"{annotation.source}: its photo {annotation.photo.name!r} is not there")
                shape, orientation = _header(annotation.photo, skip_bad)
                boxes = in_pixels(annotation, shape, orientation, repairs)
            except DistboostError as error:
                faults.append(str(error))
                continue
            labels = [
                -1 if box.ignored and not box.label else codes.setdefault(box.label or UNNAMED, len(codes))
                for box in annotation.boxes
            ]
            ignored = np.array([box.ignored for box in annotation.boxes], bool)
            photo = Photo(name, annotation.photo, shape, boxes, np.array(labels, np.int32), ignored)
            photos[part].append(mended(photo, repairs))
    notes += report_faults(faults, skip_bad) + repairs.notes()
    own = list(codes)
    used = [own[index] for index in classes_in(photo for part in photos.values() for photo in part)]
    classes: tuple[Label, ...] = tuple(sorted(map(int, used)) if all(map(INTEGER.fullmatch, used)) else sorted(used))
    train, validation, test = (with_classes(part, own, classes) for part in photos.values())
    return PhotoSet(train, validation, test, classes)


def _header(file: Path, try_whole: bool) -> tuple[tuple[int, int], int]:
    """Give a picture's upright size and its EXIF orientation. A file that was cut short fails only if read whole."""
    if try_whole:
        whole_picture(str(file))
    return picture_header(str(file))


def _by_name(annotations: list[Annotation]) -> list[tuple[str, Annotation]]:
    """Name photos by their path from the folder that they share, and sort them by it."""
    steps = [annotation.photo.absolute().parts for annotation in annotations]
    shared = shared_steps(path[:-1] for path in steps)
    named = zip(("/".join(path[shared:]) for path in steps), annotations, strict=True)
    return sorted(named, key=lambda pair: (natural(pair[0]), pair[0]))


def _held_out(photos: PhotoSet, fraction: float, seed: int) -> PhotoSet:
    """Hold a share of the photos out, but leave every class a photo to train on."""
    held = hold_out(np.zeros(len(photos.train), np.int32), fraction, seed % 2**32)
    present = [classes_in([photo]) for photo in photos.train]
    for label in sorted(classes_in(photos.train)):
        holders = [index for index, labels in enumerate(present) if label in labels]
        if held[holders].all():
            held[holders[0]] = False
    train, test = (tuple(photos.train[index] for index in np.flatnonzero(mask)) for mask in (~held, held))
    return replace(photos, train=train, test=test)


def _bare(name: str, pixels: Path | np.ndarray, shape: tuple[int, int]) -> Photo:
    return Photo(name, pixels, shape, np.empty((0, 4)), np.empty(0, np.int32), np.empty(0, bool))


def _from_memory(image: Any, name: str) -> Photo:
    if isinstance(image, str | os.PathLike):
        return _bare(os.fspath(image), Path(image), picture_size(os.fspath(image)))
    with reading(name, "a photo"):
        pixels = whole_array(image, name)
    is_deep = (given := as_array(image)).dtype != np.uint8  # then its scale depends on the other photos
    return _bare(name, given if is_deep else pixels, (pixels.shape[0], pixels.shape[1]))


def _box_array(boxes: Any, name: str) -> np.ndarray:
    with reading(name, "boxes"):
        edges = np.asarray(boxes, np.float64)
    if edges.size and (edges.ndim != 2 or edges.shape[1] != 4):
        raise DistboostError(f"{name}: the shape is {edges.shape}, and not (n, 4): left, top, right and bottom")
    if not np.isfinite(edges).all():
        raise DistboostError(f"{name}: some edges are NaN or infinite")
    return edges.reshape(-1, 4)


def _label_list(labels: Any, count: int, name: str) -> list[Label]:
    array = np.asarray(labels, object)
    if array.shape != (count,):
        raise DistboostError(f"{name}: the shape is {array.shape}, but the photo has {count:,} boxes")
    values = [label.item() if isinstance(label, np.generic) else label for label in array]
    if not all(isinstance(label, Label) and label == label for label in values):
        raise DistboostError(f"{name}: labels must be text or numbers, with none missing")
    return values
