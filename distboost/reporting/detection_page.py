"""A detector's page: its figures, precision against recall, and its worst mistakes on their photos."""

import base64
from collections.abc import Iterator, Sequence
from heapq import nsmallest
from typing import Any, NamedTuple

import numpy as np

from distboost.data.marking import small_jpeg
from distboost.data.photos import read_pixels
from distboost.reporting.charts import Chart, share_chart
from distboost.reporting.pages import render
from distboost.runs.average_precision import FALSE, OVERLAPS, match, missed
from distboost.types.dataset import Label
from distboost.types.photos import Detections, Photo, areas, overlaps

MOST_MISTAKES, MOST_CHARTS = 12, 24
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
    nearest: tuple[np.ndarray, int, float] | None


class Crop(NamedTuple):
    """A part of a photo, by its place in pixels, as a JPEG file in Base64."""

    left: int
    top: int
    width: int
    height: int
    content: str


def render_detection_page(
    name: str,
    metrics: dict[str, Any],
    photos: Sequence[Photo],
    found: Sequence[Detections],
    classes: Sequence[Label],
    threshold: float,
) -> str:
    """Write the page on what was `found` in some photos, however unlikely. `name` is the data's.

    `metrics` has the figures that `judge_detections` gives for them. A run's `rounds`, `train_seconds` and `command` are
    shown if it has those too, and `judged` says which part the photos are, if not "test".
    """
    pairs = list(zip(photos, found, strict=True))
    misses = nsmallest(MOST_MISTAKES, (m for pair in pairs for m in _misses(*pair, threshold)), lambda m: m.rank)
    alarms = nsmallest(MOST_MISTAKES, (m for pair in pairs for m in _alarms(*pair, threshold)), lambda m: m.rank)
    per_class = metrics.get("per_class", [])
    present = [index for index, own in enumerate(per_class) if own["objects"]]
    charted = sorted(nsmallest(MOST_CHARTS, present, lambda index: per_class[index]["ap50"]))
    return render(
        "detection.html",
        data=name,
        run=metrics,
        part=metrics.get("judged", "test"),
        photos=len(photos),
        classes=[str(label) for label in classes],
        threshold=threshold,
        fitting=OVERLAPS[0],
        curves={index: _chart(per_class[index]) for index in charted},
        uncharted=len(present) - len(charted),
        misses=[(mistake, _crop(mistake)) for mistake in misses],
        alarms=[(mistake, _crop(mistake)) for mistake in alarms],
    )


def _chart(figures: dict[str, Any]) -> Chart:
    point = [] if figures["precision"] is None else [(figures["recall"], figures["precision"])]
    return share_chart("recall", "precision", {"all thresholds": figures["curve"], "as predicted": point})


def _reaching(detections: Detections, threshold: float) -> Detections:
    return Detections(*(field[detections.probabilities >= threshold] for field in detections))


def _misses(photo: Photo, detections: Detections, threshold: float) -> Iterator[Mistake]:
    """Yield the objects that are not found. The worst has the least probability and, among equals, is the largest."""
    shown = _reaching(detections, threshold)
    for index in np.flatnonzero(missed(photo, shown)):
        box, label = photo.boxes[index], int(photo.labels[index])
        fits = (overlaps(box[None], detections.boxes)[0] >= OVERLAPS[0]) & (detections.labels == label)
        probability = float(detections.probabilities[fits].max()) if fits.any() else None
        rank = probability or 0, -float(areas(box[None])[0])
        yield Mistake(rank, photo, box, label, probability, _nearest(box, shown.boxes, shown.labels))


def _alarms(photo: Photo, detections: Detections, threshold: float) -> Iterator[Mistake]:
    """Yield the false alarms. The worst is the surest."""
    shown, counted = _reaching(detections, threshold), ~photo.ignored
    for index in np.flatnonzero(match(photo, shown) == FALSE):
        box, probability = shown.boxes[index], float(shown.probabilities[index])
        nearest = _nearest(box, photo.boxes[counted], photo.labels[counted])
        yield Mistake((-probability, 0), photo, box, int(shown.labels[index]), probability, nearest)


def _nearest(box: np.ndarray, others: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, int, float] | None:
    shares = overlaps(box[None], others)[0]
    if shares.max(initial=0) < NEAR:
        return None
    return others[shares.argmax()], int(labels[shares.argmax()]), float(shares.max())


def _crop(mistake: Mistake) -> Crop:
    """Cut out a square round the mistake, moved or cut to lie inside the photo."""
    start, end, extent = mistake.box[:2], mistake.box[2:], np.array(mistake.photo.shape[::-1])
    sides = np.minimum(np.ceil(CONTEXT * max(*(end - start), 8)), extent).astype(int)
    left, top = np.rint((start + end - sides) / 2).clip(0, extent - sides).astype(int).tolist()
    width, height = sides.tolist()
    content = small_jpeg(read_pixels(mistake.photo)[top : top + height, left : left + width], CROP_SIDE)
    return Crop(left, top, width, height, base64.b64encode(content).decode())
