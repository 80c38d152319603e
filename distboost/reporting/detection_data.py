"""What a detector's page needs of the photos and of what was found, as plain values that `report.json` can keep."""

import base64
from collections.abc import Callable, Iterator
from heapq import nsmallest
from typing import Any, NamedTuple

import numpy as np

from distboost.data.marking import small_jpeg
from distboost.data.photos import read_pixels
from distboost.model.detector import Detector
from distboost.reporting.report_data import FORMAT, data_name
from distboost.runs.average_precision import FALSE, OVERLAPS, match, missed
from distboost.runs.detection.metrics import Findings, judge_photos
from distboost.runs.detection.trainer import DetectorTrainer
from distboost.types.dataset import evenly
from distboost.types.photos import Detections, Photo, areas, overlaps

MOST_MISTAKES = 12
STAND_IN_PHOTOS = 50
"""The most training photos that take the place of missing test photos."""
CONTEXT, CROP_SIDE = 1.8, 280
"""A crop's side is so many times its box's longer side, and is kept in at most so many pixels."""
NEAR = 0.1
"""From this overlap, two boxes are taken to be about the same thing."""


class Mistake(NamedTuple):
    """A missed object or a false alarm.

    Attributes:
        rank: the lower, the worse.
        probability: of the false alarm; or of the surest detection that fits the missed object, if there is one.
        nearest: the box of the other kind that overlaps it most, with its class and that overlap, if any is near.
    """

    rank: tuple[float, float]
    photo: Photo
    box: np.ndarray
    label: int
    probability: float | None
    nearest: tuple[list[float], int, float] | None


def gather(trainer: DetectorTrainer, detector: Detector, test: Findings) -> dict[str, Any]:
    """Gather the data of `report.json`. Where there are no `test` photos, some training photos stand in."""
    train, shown = trainer.photos.train, test
    if not test.photos:
        stand_ins = [train[k] for k in np.r_[evenly(len(train), STAND_IN_PHOTOS)]]
        shown = judge_photos(detector, stand_ins, trainer.threads)
    return {
        "format": FORMAT,
        "data": data_name(trainer),
        "train_photos": len(train),
        "part": "test" if test.photos else "training",
        **describe_findings(shown),
    }


def describe_findings(findings: Findings) -> dict[str, Any]:
    """Give the `figures` of some findings, and their worst `misses` and false `alarms`."""
    return {"figures": findings.figures, "misses": _worst(_misses, findings), "alarms": _worst(_alarms, findings)}


def _worst(
    mistakes_in: Callable[[Photo, Detections, float], Iterator[Mistake]], findings: Findings
) -> list[dict[str, Any]]:
    """List the worst mistakes of one kind, each with the part of its photo that shows it."""
    pairs, threshold = zip(findings.photos, findings.found, strict=True), findings.figures["threshold"]
    mistakes = (mistake for photo, found in pairs for mistake in mistakes_in(photo, found, threshold))
    return [
        {
            "photo": mistake.photo.name,
            "box": mistake.box.round(2).tolist(),
            "label": mistake.label,
            "probability": mistake.probability,
            "nearest": mistake.nearest,
            "crop": _crop(mistake),
        }
        for mistake in nsmallest(MOST_MISTAKES, mistakes, lambda mistake: mistake.rank)
    ]


def _misses(photo: Photo, detections: Detections, threshold: float) -> Iterator[Mistake]:
    """Yield the objects that are not found. The worst has the least probability and, among equals, is the largest."""
    shown = detections.reaching(threshold)
    for index in np.flatnonzero(missed(photo, shown)):
        box, label = photo.boxes[index], int(photo.labels[index])
        fits = (overlaps(box[None], detections.boxes)[0] >= OVERLAPS[0]) & (detections.labels == label)
        probability = float(detections.probabilities[fits].max()) if fits.any() else None
        rank = probability or 0, -float(areas(box[None])[0])
        yield Mistake(rank, photo, box, label, probability, _nearest(box, shown.boxes, shown.labels))


def _alarms(photo: Photo, detections: Detections, threshold: float) -> Iterator[Mistake]:
    """Yield the false alarms. The worst is the surest."""
    shown, counted = detections.reaching(threshold), ~photo.ignored
    for index in np.flatnonzero(match(photo, shown) == FALSE):
        box, probability = shown.boxes[index], float(shown.probabilities[index])
        nearest = _nearest(box, photo.boxes[counted], photo.labels[counted])
        yield Mistake((-probability, 0), photo, box, int(shown.labels[index]), probability, nearest)


def _nearest(box: np.ndarray, others: np.ndarray, labels: np.ndarray) -> tuple[list[float], int, float] | None:
    shares = overlaps(box[None], others)[0]
    if shares.max(initial=0) < NEAR:
        return None
    return others[shares.argmax()].round(2).tolist(), int(labels[shares.argmax()]), float(shares.max())


def _crop(mistake: Mistake) -> dict[str, Any]:
    """Cut out a square round the mistake, moved or cut to lie inside the photo. Its `content` is JPEG in Base64."""
    start, end, extent = mistake.box[:2], mistake.box[2:], np.array(mistake.photo.shape[::-1])
    sides = np.minimum(np.ceil(CONTEXT * max(*(end - start), 8)), extent).astype(int)
    left, top = np.rint((start + end - sides) / 2).clip(0, extent - sides).astype(int).tolist()
    width, height = sides.tolist()
    content = small_jpeg(read_pixels(mistake.photo)[top : top + height, left : left + width], CROP_SIDE)
    return {"left": left, "top": top, "width": width, "height": height, "content": base64.b64encode(content).decode()}
