"""Running a detector over many photos, and scoring what it finds."""

import math
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from distboost.data.boxes import with_classes
from distboost.data.options import Source
from distboost.data.photos import read_pixels
from distboost.data.readers.parts import Progress
from distboost.model.detector import Detector
from distboost.runs.average_precision import judge_detections
from distboost.runs.detection.options import read_test_source
from distboost.types.errors import DistboostError
from distboost.types.photos import Detections, Photo
from distboost.types.settings import usable_cores

PIXELS_AT_ONCE = 100_000_000
"""Large photos get fewer threads, so that memory does not grow with the machine's cores."""


class Findings(NamedTuple):
    """Some `photos`, all that was `found` in each however unlikely, and the `figures` of `judge_detections`."""

    photos: Sequence[Photo]
    found: Sequence[Detections]
    figures: dict[str, Any]


def find_all(
    find: Callable[[np.ndarray], Detections],
    photos: Sequence[Photo],
    white: float,
    threads: int,
    progress: Progress | None = None,
) -> Iterator[Detections]:
    """Read each photo and `find` its objects, in order. Only a few are begun ahead of the one that is wanted."""
    largest = max((math.prod(photo.shape) for photo in photos), default=1)
    threads = max(min(threads, PIXELS_AT_ONCE // largest), 1)
    with ThreadPoolExecutor(threads) as pool:
        begun: deque[Future[Detections]] = deque()
        for done in range(len(photos)):
            for photo in photos[done + len(begun) : done + 2 * threads]:
                begun.append(pool.submit(lambda own: find(read_pixels(own, white)), photo))
            found = begun.popleft().result()
            if progress:
                progress(done + 1, len(photos))
            yield found


def judge_photos(
    detector: Detector, photos: Sequence[Photo], threads: int, progress: Progress | None = None
) -> Findings:
    """Run a detector over photos that have its classes, and compare what it finds with their boxes."""
    find = partial(detector.detect, threshold=0)
    found = list(find_all(find, photos, detector.keys.geometry.white, threads, progress))
    return Findings(photos, found, judge_detections(photos, found, detector.classes, detector.keys.threshold))


def evaluate_detector(
    detector: Detector, source: Source, invert: bool, progress: Progress | None, say: Callable[[str], None] | None
) -> dict[str, Any]:
    """Give a detector's figures on the data's test part; on all of it if it has no parts."""
    if invert:
        raise DistboostError("--invert does not apply to a detector, which takes photos as they are")
    photos = read_test_source(source)
    if say:
        for note in photos.notes:
            say(note)
    test = with_classes(photos.test, photos.classes, detector.classes, source.data)
    return judge_photos(detector, test, usable_cores(), progress).figures
