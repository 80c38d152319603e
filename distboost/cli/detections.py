"""What `predict` writes for a detector, and its figures as the terminal shows them."""

import json
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext
from itertools import count
from pathlib import Path
from typing import Any

from rich.cells import cell_len, set_cell_size

from distboost.cli.prediction import DECIMALS
from distboost.cli.results import MOST_CLASSES, WORST_CLASSES
from distboost.cli.terminal import percent
from distboost.data.readers.boxes.coco import read_ids
from distboost.data.spreadsheets import write_csv
from distboost.reporting.pages import shortened
from distboost.types.dataset import Label
from distboost.types.files import replacing
from distboost.types.photos import Detections, Photo
from distboost.types.text import printable

HEADER = ("input", "label", "probability", "left", "top", "right", "bottom")
BOX_DECIMALS = 2
NAME_LENGTH = 32

Results = Iterable[tuple[Photo, Detections]]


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


def describe_detections(figures: dict[str, Any]) -> list[str]:
    """Lay out what `judge_detections` gives: the table first, so that the verdict stays in view."""
    lines, shown = [], figures["per_class"]
    if len(shown) > MOST_CLASSES:
        shown = sorted((own for own in shown if own["objects"]), key=lambda own: own["ap50"])[:WORST_CLASSES]
        lines.append(f"The {len(shown)} classes of least AP50 (metrics.json and evaluate --json have all):")
    rows = [("class", "objects", "AP50", "AP", "precision", "recall")]
    rows += [
        (
            shortened(printable(own["label"]), NAME_LENGTH),
            f"{own['objects']:,}",
            *("-" if own[key] is None else f"{own[key]:.3f}" for key in ("ap50", "ap")),
            *(percent(own[key]) for key in ("precision", "recall")),
        )
        for own in shown
    ]  # type: ignore[misc]
    name_width, *widths = (max(map(cell_len, column)) for column in zip(*rows, strict=True))
    lines += [" ".join([set_cell_size(name, name_width), *map(str.rjust, cells, widths)]) for name, *cells in rows]
    lines.append(
        f"At probability {figures['threshold']:.3g} or more: {figures['found']:,} of "
        f"{_counted(figures['objects'], 'object')} found in {_counted(figures['photos'], 'photo')}, with "
        f"{_counted(figures['false_alarms'], 'false alarm')}"
    )
    if figures["map50"] is None:
        return [*lines, "The photos hold no object, so there is no average precision."]
    return [*lines, f"mAP50 {figures['map50']:.4f}, mAP {figures['map']:.4f} over overlaps from 0.5 to 0.95"]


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


def _counted(number: int, thing: str) -> str:
    return f"{number:,} {thing}{'s' * (number != 1)}"
