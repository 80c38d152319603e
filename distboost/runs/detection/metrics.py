"""Running a detector over many photos, and scoring what it finds."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np

from distboost.data.options import Source
from distboost.data.photos import read_pixels, read_test_photos, with_classes
from distboost.model.detector import Detector
from distboost.runs.average_precision import judge_detections
from distboost.runs.detection.options import checked_path, is_boxed
from distboost.types.errors import DistboostError
from distboost.types.photos import Detections, Photo
from distboost.types.settings import usable_cores


def find_all(find: Callable[[np.ndarray], Detections], photos: Sequence[Photo], threads: int) -> Iterator[Detections]:
    """Read each photo and `find` its objects, in order. Only a few photos are begun ahead of the one that is wanted."""
    with ThreadPoolExecutor(threads) as pool:
        begun: deque[Future[Detections]] = deque()
        for photo in photos:
            begun.append(pool.submit(lambda own: find(read_pixels(own)), photo))
            if len(begun) > 2 * threads:
                yield begun.popleft().result()
        yield from (future.result() for future in begun)


def judge_photos(detector: Detector, photos: Sequence[Photo], threads: int) -> tuple[dict[str, Any], list[Detections]]:
    """Give a detector's figures on some photos, and all that it finds in each, however unlikely."""
    found = list(find_all(partial(detector.detect, threshold=0), photos, threads))
    return judge_detections(photos, found, detector.classes, detector.keys.threshold), found


def evaluate_detector(
    detector: Detector, source: Source, invert: bool, say: Callable[[str], None] | None
) -> dict[str, Any]:
    """Give a detector's figures on the data's test part; on all of it if it has no parts."""
    if invert or not is_boxed(source):
        cause = "--invert does not apply to a detector" if invert else "has no boxes to score a detector on"
        raise DistboostError(f"{source.data}: {cause}")
    photos = read_test_photos(checked_path(source), skip_bad=source.skip_bad)
    for note in photos.notes if say else ():
        say(note)  # type: ignore[misc]
    test = with_classes(photos.test, photos.classes, detector.classes)
    return judge_photos(detector, test, usable_cores())[0]
