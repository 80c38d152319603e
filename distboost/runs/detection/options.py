"""A detector's settings, and the options that do not apply to one."""

from dataclasses import fields
from os import PathLike
from pathlib import Path
from typing import Any

from distboost.boosting.learners import with_defaults
from distboost.data.options import Source
from distboost.data.photo_sets import read_photos, read_test_photos
from distboost.data.readers.boxes.formats import names_boxes
from distboost.types.errors import DistboostError
from distboost.types.photos import PhotoSet
from distboost.types.settings import IMAGE_SAMPLES, Settings, flag, preset

PRESETS = {"fast": {"rounds": 2560, "sample": 8000}, "best": {"rounds": 8192}}
"""Where a detector's presets differ from a classifier's."""
DEFAULTS: dict[str, dict[str, Any]] = {
    "fast": {"depth": 4, "filters": 48, "learning_rate": 0.02, "batch": 8, "cell_size": (1, 6)},
    "best": {"depth": 5, "filters": 48, "learning_rate": 0.01, "batch": 8, "cell_size": (1, 6)},
}
"""What a detector takes where a setting is None, by preset."""
REFUSED = {
    "augment": "it flips and stretches the photos as far as they allow",
    "class_weight": "it gives rare classes their share of the windows",
    "validation": "it takes the data's validation part, or holds some photos out",
    "patience": "it does not stop early",
    "channels": "it has channels of its own",
}
READING, TRAINING = ("data", "skip_bad"), ("test", "holdout", "limit", "seed", "grey")
"""The fields of a `Source` that apply to photos with boxes: always, and only to training."""


def is_boxed(data: Any) -> bool:
    """Tell whether some data, a `Source` or a path, is photos with boxes."""
    data = data.data if isinstance(data, Source) else data
    return names_boxes(str(data)) if isinstance(data, str | PathLike) else isinstance(data, PhotoSet)


def detector_preset(name: str = "fast", **options: Any) -> Settings:
    """Give a preset's settings for a detector, with those of `options` that are not None in place of its own."""
    if name == "classic" or options.get("depth") == 0:
        raise DistboostError("a detector is made of trees, not stumps: use --preset fast or best, and no --depth 0")
    given = {key: value for key, value in options.items() if value is not None}
    return preset(name, **PRESETS.get(name, {}) | given)


def adapt(settings: Settings, device: str, source: str) -> Settings:
    """Fill in a detector's settings, and refuse those that do not apply to it."""
    if settings.preset == "classic" or device != "cpu":
        what = "--preset classic" if device == "cpu" else f"--device {device}"
        raise DistboostError(f"{source}: has boxes, and a detector is made of trees, but {what} is for stumps")
    for name, reason in REFUSED.items():
        if getattr(settings, name) != getattr(preset(settings.preset), name):
            raise DistboostError(f"{source}: has boxes, and {flag(name)} does not apply to a detector: {reason}")
    return with_defaults(settings, {"sample": IMAGE_SAMPLES[settings.preset]} | DEFAULTS[settings.preset])


def read_source(source: Source) -> PhotoSet:
    """Read photos with boxes to train on."""
    _check_options(source, READING + TRAINING)
    path = Path(source.data).expanduser()
    test = Path(source.test).expanduser() if source.test else None
    return read_photos(path, test, source.holdout, source.seed or 0, skip_bad=source.skip_bad, limit=source.limit)


def read_test_source(source: Source) -> PhotoSet:
    """Read photos with boxes to judge a detector on."""
    if source.data == Source.data:
        raise DistboostError("the model is a detector, so it needs DATA with boxes to be scored on")
    _check_options(source, READING)
    return read_test_photos(Path(source.data).expanduser(), skip_bad=source.skip_bad)


def _check_options(source: Source, allowed: tuple[str, ...]) -> None:
    """Refuse the options that are given but not `allowed`."""
    for name in (field.name for field in fields(source) if field.name not in allowed):
        if getattr(source, name) != getattr(Source, name):
            use = "training" if name in TRAINING else "tables or whole images, and not for photos with boxes"
            raise DistboostError(f"{source.data}: {flag(name)} is for {use}")
