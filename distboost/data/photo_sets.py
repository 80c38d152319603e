"""From annotation files to the `Photo`s that a detector trains and is tested on."""

import os
import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from distboost.data.boxes import UNNAMED, Repairs, check_in_pixels, classes_in, in_pixels, mended, with_classes
from distboost.data.cells import listed
from distboost.data.labels import look_alike_notes
from distboost.data.options import Source
from distboost.data.photos import read_header
from distboost.data.readers.boxes.annotations import Annotation
from distboost.data.readers.boxes.formats import read_annotations
from distboost.data.readers.boxes.layout import TEST, TRAIN, VALIDATION, common_prefix_length
from distboost.data.readers.folders import natural
from distboost.data.readers.parts import report_faults
from distboost.data.rows import HOLDOUT
from distboost.types.dataset import Label, hold_out
from distboost.types.errors import DistboostError
from distboost.types.photos import Photo, PhotoSet

INTEGER = re.compile("0|-?[1-9][0-9]{0,17}")

AnnotationsByPart = dict[str, list[Annotation]]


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
    _check_overlap(parts, path, test or path, notes)
    if parts[VALIDATION] and not parts[TEST] and not holdout:
        notes.append(f"{path} has no test part, so its validation part is used for testing.")
        parts[VALIDATION], parts[TEST] = [], parts[VALIDATION]

    photos = _photo_set(parts, notes, skip_bad)
    notes += look_alike_notes(photos.classes)
    if not parts[TEST] and (fraction := HOLDOUT if holdout is None else holdout):
        count = len(photos.train)
        photos = _held_out(photos, fraction, seed)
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


def _read_parts(path: Path, notes: list[str]) -> AnnotationsByPart:
    """Sort annotations into parts, with each photo once in a part. Data with only one part is all for training."""
    annotations = read_annotations(path, notes)
    check_in_pixels(annotations)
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


def _check_overlap(parts: AnnotationsByPart, path: Path, test_path: Path, notes: list[str]) -> None:
    """Take training photos out of the validation part, and note any in the test part."""
    trained = {os.path.realpath(annotation.photo) for annotation in parts[TRAIN]}
    unseen = [annotation for annotation in parts[VALIDATION] if os.path.realpath(annotation.photo) not in trained]
    if seen := len(parts[VALIDATION]) - len(unseen):
        notes.append(f"{path}: validation photos that are also training photos serve only to train: {seen:,}.")
    if seen := sum(os.path.realpath(annotation.photo) in trained for annotation in parts[TEST]):
        notes.append(f"{test_path}: test photos that are also training photos flatter the model: {seen:,}.")
    parts[VALIDATION] = unseen


def _part_to_test(parts: AnnotationsByPart) -> list[Annotation]:
    return parts[TEST] or parts[VALIDATION] or parts[TRAIN]


def _photo_set(parts: AnnotationsByPart, notes: list[str], skip_bad: bool) -> PhotoSet:
    """Read the photos' headers, mend their boxes and find their classes."""
    repairs, faults = Repairs(), []
    codes: dict[str, int] = {}  # the classes' names, in order of first appearance
    photos: dict[str, list[Photo]] = {TRAIN: [], VALIDATION: [], TEST: []}
    for part, annotations in parts.items():
        for name, annotation in _by_name(annotations):
            try:
                if not os.path.isfile(annotation.photo):  # noqa: PTH113
                    raise DistboostError(f"{annotation.source}: its photo {annotation.photo.name!r} is not there")
                shape, orientation = read_header(annotation.photo, skip_bad)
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
    numbered = all(map(INTEGER.fullmatch, used))
    classes: tuple[Label, ...] = tuple(sorted(map(int, used)) if numbered else sorted(used))
    train, validation, test = (with_classes(part, own, classes) for part in photos.values())
    return PhotoSet(train, validation, test, classes)


def _by_name(annotations: list[Annotation]) -> list[tuple[str, Annotation]]:
    """Name photos by their path from the folder that they share, and sort them by it."""
    paths = [annotation.photo.absolute().parts for annotation in annotations]
    shared = common_prefix_length(path[:-1] for path in paths)
    named = zip(("/".join(path[shared:]) for path in paths), annotations, strict=True)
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
