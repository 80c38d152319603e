"""Fitting the settings to the data, and making the learner that they ask for."""

import math
from dataclasses import replace
from typing import Any

from distboost.boosting.protocols import Learner, Threads
from distboost.boosting.stumps.learner import STUMP_CELLS, StumpLearner
from distboost.boosting.trees.learner import TreeLearner
from distboost.boosting.trees.sampling import LARGEST
from distboost.features.channel_sets import shows_texture
from distboost.features.channels import Channels
from distboost.kernels.trees.levels import TOGETHER
from distboost.types.dataset import Dataset, ImageSchema, TrainingData
from distboost.types.errors import DistboostError
from distboost.types.settings import IMAGE_SAMPLES, Settings, flag, preset

EXACT_SIDE = 40
"""Stumps see an image of up to so many pixels a side as it is."""
IMAGE_OPTIONS = ("cell_size", "one_sided", "channels", "kinds", "mirror")

ON_IMAGES: dict[str, dict[str, Any]] = {
    "classic": {"learning_rate": 0.3, "batch": 16, "augment": 0, "patience": 200},
    "fast": {"depth": 5, "filters": 24, "learning_rate": 0.2, "batch": 16, "augment": 3, "patience": 1000},
    "best": {"depth": 5, "filters": 32, "learning_rate": 0.2, "batch": 16, "augment": 15, "patience": 3000},
}
ON_TABLES: dict[str, dict[str, Any]] = {
    "classic": {"learning_rate": 0.1, "batch": 1, "augment": 0, "patience": 200},
    "fast": {"depth": 6, "learning_rate": 0.15, "sample": 32_000, "batch": 2, "augment": 0, "patience": 50},
    "best": {"depth": 6, "learning_rate": 0.04, "sample": 32_000, "batch": 4, "augment": 0, "patience": 200},
}
"""What trees take where a setting is None, by preset."""
MOST_IMAGES = {"classic": 0, "fast": 180_000, "best": 1_600_000}
"""A preset adds fewer copies of each image where all images together would be more than so many."""
USUAL_PIXELS, WORKING_SET_BYTES = 32 * 32, 2**30
"""An image of more pixels counts as several. Nor do copies make the images of a working set take more memory."""
WITHOUT_TEXTURE = {"depth": 4, "augment": 7}
"""The most that a preset takes where texture does not matter. More only costs time there."""
SMALL_TABLE, LARGEST_RATE_FACTOR = 5000, 3
"""Beyond so many rows, the rate rises with their fourth root, up to that factor."""
DEEPER_FROM = (50_000, 200_000)
"""Trees get one more level from each of these counts of rows."""


def adapt(settings: Settings, dataset: Dataset, device: str, source: str) -> Settings:
    """Fill in the settings that depend on the data, and refuse those that cannot apply to it or to the device."""
    schema = dataset.schema
    defaults: dict[str, Any]
    if device != "cpu" and (settings.trees or not isinstance(schema, ImageSchema)):
        what = "trees" if settings.trees else "tables"
        raise DistboostError(f"--device {device} has kernels only for stumps on filters (--preset classic), not {what}")
    if isinstance(schema, ImageSchema):
        if settings.trees:
            defaults = {"sample": IMAGE_SAMPLES[settings.preset]} | ON_IMAGES[settings.preset]
        else:
            defaults = {"cell_size": STUMP_CELLS} if max(schema.shape) <= EXACT_SIDE else {}
    else:
        _refuse_image_options(settings, source)
        defaults = _on_table(settings.preset, len(dataset.train), schema.width) if settings.trees else {}
    return with_defaults(settings, {"learning_rate": 1.0, "patience": 200} | defaults)


def adapt_to_channels(adapted: Settings, asked: Settings, dataset: Dataset, channels: Channels) -> Settings:
    """Lower the settings of trees that were not `asked` for, by the images' number and size and by their texture."""
    if not adapted.trees:
        return adapted
    limits = [("augment", _room_for_copies(adapted, dataset, math.prod(channels.grid)))]
    limits += [] if shows_texture(channels) else WITHOUT_TEXTURE.items()
    for name, most in limits:
        if getattr(asked, name) is None:
            lowered: dict[str, Any] = {name: min(getattr(adapted, name), most)}
            adapted = replace(adapted, **lowered)
    return adapted


def _room_for_copies(settings: Settings, dataset: Dataset, pixels: int) -> int:
    """Count the copies of each image that fit the preset's time and memory, if images are seen with so many pixels."""
    most = MOST_IMAGES[settings.preset] * USUAL_PIXELS // max(pixels, USUAL_PIXELS)
    in_memory = WORKING_SET_BYTES // (pixels * math.prod(dataset.train.x.shape[3:]))
    if in_memory < LARGEST * (settings.sample or 0):
        most = min(most, in_memory)
    return max(most // (len(dataset.train) * (1 + settings.mirror)) - 1, 0)


def with_defaults(settings: Settings, defaults: dict[str, Any]) -> Settings:
    """Give each setting that is None its value in `defaults`."""
    return replace(settings, **{name: value for name, value in defaults.items() if getattr(settings, name) is None})


def _refuse_image_options(settings: Settings, source: str) -> None:
    """Refuse the settings that mean nothing on a table, unless they are as the preset has them."""
    names = list(IMAGE_OPTIONS)
    if not settings.trees:
        names.append("filters")
    elif settings.augment:
        names.append("augment")
    usual = preset(settings.preset)
    for name in names:
        if getattr(settings, name) not in (getattr(usual, name), STUMP_CELLS):
            advice = "if its columns are pixels, add --size HxW"
            raise DistboostError(f"{source}: is a table, but {flag(name)} needs images; {advice}")


def _on_table(name: str, rows: int, columns: int) -> dict[str, Any]:
    """Give a preset's settings for trees on a table. Many rows bear longer steps and deeper trees."""
    usual = ON_TABLES[name]
    factor = min(max(rows / SMALL_TABLE, 1) ** 0.25, LARGEST_RATE_FACTOR)
    return usual | {
        "learning_rate": round(usual["learning_rate"] * factor, 2),
        "depth": usual.get("depth", 0) + sum(rows >= least for least in DEEPER_FROM),
        "filters": TOGETHER * min(max(round(columns / 2 / TOGETHER), 1), 16),  # about half, in whole groups
    }


def new_learner(data: TrainingData, settings: Settings, pool: Threads, local_gpus: int = 0) -> Learner:
    """Prepare the data for the learner that some adapted settings ask for."""
    return TreeLearner(data, settings, pool) if settings.trees else StumpLearner(data, settings, local_gpus)
