"""The detector's accuracy and speed, and dlib's HOG detector beside it. Prints the tables of docs/detection.md.

Run `PYTHONPATH=scripts python -m benchmarks.detection --data DIR` on an idle machine. `scan` needs dlib.
"""

import argparse
import math
import statistics
import time
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
from msgspec.structs import replace

import distboost
from benchmarks.measuring import against, alone, figure, heading, row, seconds
from distboost import Detector, Source, detector_preset
from distboost.data.boxes import with_classes
from distboost.data.photo_sets import read_test_photos
from distboost.data.photos import read_pixels
from distboost.data.readers.pictures import resize
from distboost.features.windows import OCTAVE, Pyramid
from distboost.model.detector import Windows
from distboost.runs.detection.metrics import judge_photos
from distboost.runs.detection.options import read_source
from distboost.types.photos import Photo
from distboost.types.settings import usable_cores

SETS = {
    "bccd": ("bccd", None),
    "bccd-10": ("bccd", 10),
    "faces": ("faces", None),
    "chess": ("chess", None),
    "cards": ("cards", None),
    "raccoon": ("raccoon", None),
}
"""Each row's folder, and the most training photos."""
PARTS = ("accuracy", "rejection", "scan")
NO_REJECTION = -(2**30)
PHOTO, REPEATS = (480, 640), 15


class Patient(Detector):
    """Sends every window through every tree. Only then does the least lead apply, so boxes are merged as usual."""

    @cached_property
    def _unhurried(self) -> Detector:
        return Detector(self.forest, replace(self.keys, least_lead=NO_REJECTION))

    def scan(self, pyramid: Pyramid) -> Windows:
        return self._unhurried.scan(pyramid)


def trained(data: Path, name: str, options: dict[str, Any]) -> Any:
    """Train on one of the SETS, on every core."""
    folder, limit = SETS[name]
    return distboost.train(Source(str(data / folder), limit=limit), detector_preset(**options))


def accuracy_of(data: Path, name: str, options: dict[str, Any]) -> dict[str, Any]:
    """The time runs from the files to the scored model. Compiling is not counted, once Numba's cache is filled."""
    start = time.perf_counter()
    metrics = trained(data, name, options).metrics
    return metrics | {"seconds": time.perf_counter() - start}


def accuracy(data: Path, names: list[str], options: dict[str, Any], seeds: int) -> None:
    few = Source(str(data / SETS[names[0]][0]), limit=1)
    distboost.train(few, detector_preset(rounds=8))  # fills Numba's cache
    heading("Data", "Classes", "Test photos", "`map50`", "Seeds", "`map`", "Seconds", "Peak MB")
    for name in names:
        runs = [alone(accuracy_of, data, name, options | {"seed": seed}) for seed in range(seeds)]
        mean = {key: statistics.mean(run[key] for run in runs) for key in ("map50", "map", "seconds", "MB")}
        each = ", ".join(f"{run['map50']:.3f}" for run in runs)
        scores = f"{mean['map50']:.3f}", each, f"{mean['map']:.3f}"
        row(name, len(runs[0]["per_class"]), runs[0]["photos"], *scores, figure(mean["seconds"]), figure(mean["MB"]))


def rejection(data: Path, names: list[str], options: dict[str, Any]) -> None:
    """Score one model as it is, and with every window going through every tree."""
    heading("Data", "`map50`", "with no early rejection", "Cost")
    for name in names:
        run = trained(data, name, options)
        patient = Patient(run.model.forest, run.model.keys)
        photos = _test_photos(data / SETS[name][0], run.model)
        early, never = (judge_photos(own, photos, usable_cores()).figures["map50"] for own in (run.model, patient))
        row(name, f"{early:.4f}", f"{never:.4f}", f"{never - early:+.4f}")


def scan(data: Path, options: dict[str, Any]) -> None:
    """Both learn the faces, and go from the pixels of each test photo to its boxes, in turn and on one thread.

    dlib has a single filter, and takes the photo in colour or in grey, whichever is faster.
    """
    import dlib

    settings = dlib.simple_object_detector_training_options()
    settings.add_left_right_image_flips, settings.C, settings.num_threads = True, 5, usable_cores()
    detector, peer = trained(data, "faces", options).model, _trained_dlib(dlib, data / "faces", settings)
    photos = [resize(read_pixels(photo), PHOTO) for photo in _test_photos(data / "faces", detector)]
    window = math.sqrt(peer.detection_window_height * peer.detection_window_width)
    heading("640 × 480: smallest object, pixels", "Trees", "distboost, ms", "dlib's HOG, ms")
    for doublings in 0, 1:
        smallest = window / 2**doublings
        ours, spans = _looking_from(detector, smallest), []
        for pixels in photos:
            grey = np.atleast_3d(pixels).mean(2).astype(np.uint8)
            calls = partial(ours.detect, pixels), partial(peer, pixels, doublings), partial(peer, grey, doublings)
            spans.append([1000 * seconds(call, REPEATS) for call in calls])
        own, *theirs = np.mean(spans, 0)
        row(f"{smallest:.0f}", ours.forest.rounds, figure(own), against(min(theirs), own))


def _trained_dlib(dlib: Any, folder: Path, settings: Any) -> Any:
    images, boxes = [], []
    for photo in read_test_photos(folder / "training.xml").test:
        images.append(read_pixels(photo).copy())
        edges = (photo.boxes.round() - (0, 0, 1, 1)).astype(int).tolist()  # dlib's last row and column are inside
        boxes.append([dlib.rectangle(*box) for box in edges])
    return dlib.train_simple_object_detector(images, boxes, settings)


def _test_photos(folder: Path, detector: Detector) -> tuple[Photo, ...]:
    photos = read_source(Source(str(folder)))
    return with_classes(photos.test, photos.classes, detector.classes)


def _looking_from(detector: Detector, smallest: float) -> Detector:
    """Make a detector look for all sizes, as dlib does, from objects of the area of a square of this side on."""
    cell = smallest / math.sqrt(math.prod(detector.keys.geometry.cells))
    levels = math.ceil(len(OCTAVE) * math.log2(min(PHOTO) / smallest)) + 1
    geometry = replace(detector.keys.geometry, cell=cell, levels=levels)
    return Detector(detector.forest, replace(detector.keys, geometry=geometry, priors=((0,),) * levels))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("parts", nargs="*", metavar="PART", help=f"some of {', '.join(PARTS)} (default: all)")
    add("--data", type=Path, required=True, help="the folder that holds each set's folder, such as bccd and faces")
    add("--only", action="append", choices=SETS, help="just these rows (default: all; for `rejection`, bccd)")
    add("--preset", choices=("fast", "best"), default="fast")
    add("--rounds", type=int, help="in place of the preset's, for a quick trial")
    add("--seeds", type=int, default=1, help="runs for each row of `accuracy`")
    given = parser.parse_args()
    if unknown := set(given.parts) - set(PARTS):
        parser.error(f"no part is called {unknown.pop()}")
    options = {"name": given.preset, "rounds": given.rounds}
    parts = {
        "accuracy": lambda: accuracy(given.data, given.only or list(SETS), options, given.seeds),
        "rejection": lambda: rejection(given.data, given.only or ["bccd"], options),
        "scan": lambda: scan(given.data, options),
    }
    try:
        for part in given.parts or PARTS:
            parts[part]()
    except distboost.DistboostError as error:
        parser.error(str(error))


if __name__ == "__main__":
    main()
