"""A detector's settings, and the options that do not apply to one."""

from dataclasses import fields, replace
from os import PathLike
from pathlib import Path
from typing import Any

from distboost.data.locations import is_url
from distboost.data.options import Source
from distboost.data.photos import has_boxes, read_photos
from distboost.types.errors import DistboostError
from distboost.types.photos import PhotoSet
from distboost.types.settings import IMAGE_SAMPLES, Settings, flag, preset

ROUNDS = {"fast": 1536, "best": 6144}
DEFAULTS: dict[str, dict[str, Any]] = {
    "fast": {"depth": 4, "filters": 48, "learning_rate": 0.15, "batch": 8, "cell_size": (1, 6)},
    "best": {"depth": 5, "filters": 48, "learning_rate": 0.05, "batch": 8, "cell_size": (1, 6)},
}
"""What a detector takes where a setting is None, by preset."""
REFUSED = {
    "augment": "it flips and stretches the photos as far as they allow",
    "class_weight": "it gives rare classes their share of the windows",
    "validation": "it takes the data's validation part, or holds some photos out",
    "patience": "it does not stop early",
    "channels": "it has channels of its own",
}
READING = ("data", "test", "holdout", "limit", "seed", "grey", "skip_bad")
"""The fields of a `Source` that apply to photos with boxes."""


def is_boxed(data: Any) -> bool:
    """Tell whether some data, a `Source` or a path, is photos with boxes."""
    data = data.data if isinstance(data, Source) else data
    if isinstance(data, str | PathLike):
        return data != "mnist" and not is_url(str(data)) and has_boxes(Path(data).expanduser())
    return isinstance(data, PhotoSet)


def detector_preset(name: str | None = None, **options: Any) -> Settings:
    """Do what `preset` does, for a detector."""
    if name == "classic" or options.get("depth") == 0:
        raise DistboostError("a detector is made of trees, not stumps: use --preset fast or best")
    name = name or "fast"
    return preset(name, **options | {"rounds": options.get("rounds") or ROUNDS.get(name)})


def adapt(settings: Settings, device: str, source: str) -> Settings:
    """Fill in a detector's settings, and refuse those that do not apply to it."""
    if settings.preset == "classic" or device != "cpu":
        what = "--preset classic" if device == "cpu" else f"--device {device}"
        raise DistboostError(f"{source}: has boxes, and a detector is made of trees, but {what} is for stumps")
    for name, reason in REFUSED.items():
        if getattr(settings, name) != getattr(preset(settings.preset), name):
            raise DistboostError(f"{source}: has boxes, and {flag(name)} does not apply to a detector: {reason}")
    defaults: dict[str, Any] = {"sample": IMAGE_SAMPLES[settings.preset]} | DEFAULTS[settings.preset]
    return replace(settings, **{name: value for name, value in defaults.items() if getattr(settings, name) is None})


def checked_path(source: Source) -> Path:
    """Give the path of photos with boxes, and refuse the options that are for tables and for whole images."""
    for name in (field.name for field in fields(source) if field.name not in READING):
        if getattr(source, name) != getattr(Source, name):
            raise DistboostError(f"{source.data}: has boxes, but {flag(name)} is for tables or whole images")
    return Path(source.data).expanduser()


def read_source(source: Source) -> PhotoSet:
    """Read photos with boxes to train on."""
    test = Path(source.test).expanduser() if source.test else None
    photos = read_photos(checked_path(source), test, source.holdout, source.seed or 0, skip_bad=source.skip_bad)
    return replace(photos, train=photos.train[: source.limit])
