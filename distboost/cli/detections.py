"""What `distboost predict` writes for a detector."""

import json
import sys
from argparse import Namespace
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import nullcontext
from itertools import count
from pathlib import Path

import numpy as np

from distboost.cli.prediction import DECIMALS, class_index
from distboost.data.photos import list_photos
from distboost.data.readers.boxes.coco import read_ids
from distboost.data.readers.parts import Progress
from distboost.data.spreadsheets import write_csv
from distboost.model.detector import Detector
from distboost.reporting.drawing import Drawings
from distboost.runs.detection.metrics import find_all
from distboost.types.dataset import Label
from distboost.types.errors import DistboostError
from distboost.types.files import check_not_input, replacing
from distboost.types.photos import Detections, Photo
from distboost.types.settings import flag, usable_cores
from distboost.types.text import counted

HEADER = ("input", "label", "probability", "left", "top", "right", "bottom")
BOX_DECIMALS = 2
MOST_NAMED = 20
"""The most classes whose totals are told at the end."""
REFUSED = {
    "probabilities": "each object has one class, and that class's probability",
    "invert": "it takes photos as they are",
    **dict.fromkeys(("label", "drop", "header"), "it takes photos, and no tables"),
}

Results = Iterable[tuple[Photo, Detections]]


def predict_objects(detector: Detector, options: Namespace, progress: Progress, say: Callable[[str], None]) -> None:
    """Write the objects in each photo of the inputs, and its marked copy if asked, a photo at a time."""
    for name, reason in REFUSED.items():
        if getattr(options, name) is not None:
            raise DistboostError(f"{options.model}: is a detector, and {flag(name)} does not apply to one: {reason}")
    classes, thresholds = detector.classes, _thresholds(detector, options.threshold)
    inputs = [Path(name).expanduser() for name in options.inputs]
    photos = list_photos(inputs, skip_bad=bool(options.skip_bad), say=say)
    if options.out:
        check_not_input(options.out, *(photo.name for photo in photos))
    drawings = options.draw and Drawings(options.draw, photos, classes)
    totals = np.zeros(len(classes), np.int64)

    def find(pixels: np.ndarray) -> Detections:
        found = detector.detect(pixels, thresholds.min())
        return found.reaching(thresholds[found.labels])

    def results() -> Results:
        each = find_all(find, photos, detector.keys.geometry.white, usable_cores(), progress)
        for photo, found in zip(photos, each, strict=True):
            np.add.at(totals, found.labels, 1)
            if drawings:
                drawings.save(photo, found)
            yield photo, found

    named_json = options.out and options.out.suffix.lower() == ".json"
    match options.format or ("coco" if named_json else "csv"):
        case "csv":
            write_detections_csv(options.out, results(), classes, photos)
        case "counts":
            write_counts(options.out, results(), classes, photos)
        case "coco":
            write_detections_coco(options.out, results(), classes, inputs)
    sys.stdout.flush()
    each = ", ".join(f"{total:,} {label}" for label, total in zip(classes, totals.tolist(), strict=True))
    found = f"Found {counted(int(totals.sum()), 'object')} in {counted(len(photos), 'photo')}"
    say(f"{found}: {each}" if 1 < len(classes) <= MOST_NAMED else found)
    if drawings:
        say(f"Wrote marked copies to {options.draw}")


def _thresholds(detector: Detector, asked: tuple[str | None, float] | None) -> np.ndarray:
    """Give each class's least probability: the model's own, unless --threshold sets it for that class or for all."""
    thresholds = np.full(len(detector.classes), float(detector.keys.threshold))
    if asked:
        name, least = asked
        thresholds[slice(None) if name is None else class_index(name, list(map(str, detector.classes)))] = least
    return thresholds


def write_detections_csv(
    path: Path | None, results: Results, classes: Sequence[Label], photos: Iterable[Photo] = ()
) -> None:
    """Write a row for each object as it comes, to `path` or standard output.

    Knowing the `photos` beforehand lets a file with names beyond ASCII be marked as UTF-8 for Excel.
    """
    rows = (
        (photo.name, classes[label], probability, *box)
        for photo, detections in results
        for label, probability, box in _rounded(detections)
    )
    write_csv(path, HEADER, rows, [*classes, *(photo.name for photo in photos)])


def write_counts(path: Path | None, results: Results, classes: Sequence[Label], photos: Iterable[Photo] = ()) -> None:
    """Write a row for each photo, even one with no object, with a column for each class's number of objects."""
    rows = ((photo.name, *np.bincount(found.labels, minlength=len(classes)).tolist()) for photo, found in results)
    write_csv(path, ["input", *map(str, classes)], rows, [*classes, *(photo.name for photo in photos)])


def write_detections_coco(
    path: Path | None, results: Results, classes: Sequence[Label], inputs: Sequence[Path] = ()
) -> None:
    """Write COCO's list of results as they come, to `path` or standard output.

    If the `inputs` are one COCO annotation file, the ids are its own. Otherwise photos and classes count from 1.
    """
    ids = read_ids(inputs[0]) if len(inputs) == 1 and inputs[0].suffix.lower() == ".json" else None
    images, categories = ({str(file): own for file, own in ids.images.items()}, ids.categories) if ids else ({}, {})
    taken = set(map(str, categories.values()))
    unused = (number for number in count(1) if str(number) not in taken)
    category_ids = [categories[str(label)] if str(label) in categories else next(unused) for label in classes]
    entries = (
        {
            "image_id": images.get(photo.name, place),
            "category_id": category_ids[label],
            "bbox": [left, top, round(right - left, BOX_DECIMALS), round(bottom - top, BOX_DECIMALS)],
            "score": probability,
            "file_name": photo.name,
            "category_name": classes[label],
        }
        for place, (photo, detections) in enumerate(results, 1)
        for label, probability, (left, top, right, bottom) in _rounded(detections)
    )
    with replacing(path) if path else nullcontext() as file:
        for text in _json_list(entries):
            if file:
                file.write(text.encode())
            else:
                sys.stdout.write(text)


def _rounded(detections: Detections) -> Iterator[tuple[int, float, list[float]]]:
    probabilities, boxes = detections.probabilities.round(DECIMALS), detections.boxes.round(BOX_DECIMALS)
    return zip(detections.labels.tolist(), probabilities.tolist(), boxes.tolist(), strict=True)


def _json_list(entries: Iterable[object]) -> Iterator[str]:
    """Spell a list with an entry on each line. Nothing is given until the first entry is there."""
    before = "[\n"
    for entry in entries:
        yield before + json.dumps(entry, allow_nan=False)
        before = ",\n"
    yield "[]\n" if before == "[\n" else "\n]\n"
