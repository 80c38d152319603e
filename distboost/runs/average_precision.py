"""A detector's average precision, as COCO defines it and pycocotools computes it.

Every ignored box is treated as COCO treats a crowd: a detection that finds no object, and lies inside such a box of its
class or of none by at least the overlap asked for, counts neither way.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from distboost.types.dataset import Label
from distboost.types.photos import Detections, Photo, areas, intersections, overlaps

OVERLAPS = np.linspace(0.5, 0.95, 10)
RECALLS = np.linspace(0, 1, 101)
MOST_DETECTIONS = 100
"""COCO judges only the surest so many of each class in each photo."""
TRUE, FALSE, IGNORED = 1, 0, -1


def judge_detections(
    photos: Sequence[Photo], found: Sequence[Detections], classes: Sequence[Label], threshold: float
) -> dict[str, Any]:
    """Compare what was `found` in each photo with its objects. The result is ready for JSON.

    It has `map50` and `map`, the means over the classes that have objects; `photos`, `threshold` and `most_detections`;
    and in all and for each of `per_class`, the `objects`, with the `found`, `false_alarms`, `precision` and `recall` of
    the detections that reach the threshold, at an overlap of 0.5. A class also has its `label`, `ap50`, `ap` and a
    `curve` of [recall, precision]. A figure that is not defined is None.

    COCO's cap would keep a perfect detector from a perfect score where a photo holds over 100 objects of one class.
    There, `most_detections` is twice the most that any photo holds.
    """
    counts = np.zeros((len(photos), len(classes)), np.int64)
    for row, photo in zip(counts, photos, strict=True):
        row += np.bincount(photo.labels[~photo.ignored], minlength=len(classes))
    fullest = int(counts.max(initial=0))
    cap = MOST_DETECTIONS if fullest <= MOST_DETECTIONS else 2 * fullest

    judged = [_surest(detections, cap) for detections in found]
    matches = [_match(photo, detections, OVERLAPS)[0] for photo, detections in zip(photos, judged, strict=True)]
    outcomes = np.concatenate([np.empty((len(OVERLAPS), 0), np.int8), *matches], axis=1)
    labels = np.concatenate([[], *(detections.labels for detections in judged)])
    probabilities = np.concatenate([[], *(detections.probabilities for detections in judged)])
    order = np.argsort(-probabilities, kind="stable")

    per_class = []
    for index, (label, objects) in enumerate(zip(classes, counts.sum(0).tolist(), strict=True)):
        own = order[labels[order] == index]
        at_threshold = _tally(outcomes[0, own[probabilities[own] >= threshold]], objects)
        per_class.append({"label": label, **at_threshold, **_over_thresholds(outcomes[:, own], objects)})
    present = [figures for figures in per_class if figures["objects"]]
    return {
        "map50": float(np.mean([figures["ap50"] for figures in present])) if present else None,
        "map": float(np.mean([figures["ap"] for figures in present])) if present else None,
        "photos": len(photos),
        "threshold": float(threshold),
        "most_detections": cap,
        **_tally(outcomes[0, probabilities >= threshold], int(counts.sum())),
        "per_class": per_class,
    }


def match(photo: Photo, detections: Detections, least_overlap: float = 0.5) -> np.ndarray:
    """Give int8 (n,): 1 for each detection that finds an object, 0 for a false alarm, and -1 for an ignored one."""
    return _match(photo, detections, np.array([least_overlap]))[0][0]


def missed(photo: Photo, detections: Detections, least_overlap: float = 0.5) -> np.ndarray:
    """Mask the photo's boxes that count and that no detection finds."""
    return _match(photo, detections, np.array([least_overlap]))[1][0]


def _match(photo: Photo, detections: Detections, least_overlaps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Let each detection, surest first, take the free object of its class that it overlaps most.

    Returns the outcomes (overlaps, detections) and the mask of objects that stay free (overlaps, boxes).
    """
    boxes, least = detections.boxes, np.minimum(least_overlaps, 1 - 1e-10)
    same_class = (detections.labels[:, None] == photo.labels) | (photo.labels < 0)
    in_crowds = intersections(boxes, photo.boxes[photo.ignored]) * same_class[:, photo.ignored]
    covered = in_crowds.max(1, initial=0) / np.maximum(areas(boxes), np.finfo(float).tiny)
    outcomes = np.where(covered >= least[:, None], IGNORED, FALSE).astype(np.int8)

    shares = np.where(same_class & ~photo.ignored, overlaps(boxes, photo.boxes), -1)
    free, levels = np.tile(~photo.ignored, (len(least), 1)), np.arange(len(least))
    near = shares >= least.min()
    order = np.argsort(-detections.probabilities, kind="stable")
    for index in order[near.any(1)[order]]:
        candidates = np.flatnonzero(near[index])[::-1]  # of equal overlaps, pycocotools takes the last
        offered = np.where(free[:, candidates], shares[index, candidates], -1)
        best = offered.argmax(1)
        taken = offered[levels, best] >= least
        free[taken, candidates[best[taken]]] = False
        outcomes[taken, index] = TRUE
    return outcomes, free


def _surest(detections: Detections, most: int) -> Detections:
    """Keep the `most` surest detections of each class."""
    if len(detections.labels) <= most:
        return detections
    order = np.lexsort((-detections.probabilities, detections.labels))
    labels = detections.labels[order]
    kept = order[np.arange(len(order)) - np.searchsorted(labels, labels) < most]
    return Detections(*(field[kept] for field in detections))


def _tally(outcomes: np.ndarray, objects: int) -> dict[str, Any]:
    true, false = (int(np.count_nonzero(outcomes == kind)) for kind in (TRUE, FALSE))
    return {
        "objects": objects,
        "found": true,
        "false_alarms": false,
        "precision": true / (true + false) if true + false else None,
        "recall": true / objects if objects else None,
    }


def _over_thresholds(outcomes: np.ndarray, objects: int) -> dict[str, Any]:
    """Give a class's average precisions and its curve, from its `outcomes` (overlaps, detections), surest first."""
    if not objects:
        return {"ap50": None, "ap": None, "curve": []}
    precisions = np.zeros((len(OVERLAPS), len(RECALLS)))
    for row, own in zip(precisions, outcomes, strict=True):
        true = np.cumsum(own[own != IGNORED] == TRUE)
        best_from_here = np.maximum.accumulate((true / np.arange(1, len(true) + 1))[::-1])[::-1]
        row[:] = np.append(best_from_here, 0)[np.searchsorted(true / objects, RECALLS)]
    # The ends of each level stretch draw the same line as all of its points.
    ends = (np.diff(precisions[0], prepend=-1) != 0) | (np.diff(precisions[0], append=-1) != 0)
    curve = np.column_stack([RECALLS, precisions[0]])[ends].round(4)
    return {"ap50": float(precisions[0].mean()), "ap": float(precisions.mean()), "curve": curve.tolist()}
