"""Fitting the settings to the data, and making the learner that they ask for."""

from dataclasses import replace
from typing import Any

from distboost.boosting.protocols import Learner, Threads
from distboost.boosting.stumps.learner import StumpLearner
from distboost.boosting.trees.learner import TreeLearner
from distboost.types.dataset import Dataset, ImageSchema, TrainingData
from distboost.types.errors import DistboostError
from distboost.types.settings import Settings, flag, preset

EXACT_SIDE = 40
"""Stumps see an image of up to so many pixels a side as it is."""
IMAGE_OPTIONS = ("cell_size", "one_sided", "channels", "kinds", "mirror")

ON_IMAGES: dict[str, dict[str, Any]] = {
    "classic": {"learning_rate": 0.3, "batch": 16, "augment": 0, "patience": 200},
    "fast": {"depth": 5, "filters": 24, "learning_rate": 0.2, "batch": 16, "augment": 0, "patience": 1000},
    "best": {"depth": 5, "filters": 32, "learning_rate": 0.2, "batch": 16, "augment": 7, "patience": 3000},
}
ON_TABLES: dict[str, dict[str, Any]] = {
    "classic": {"learning_rate": 0.1, "batch": 1, "augment": 0, "patience": 200},
    "fast": {"depth": 6, "learning_rate": 0.15, "batch": 2, "augment": 0, "patience": 50},
    "best": {"depth": 6, "learning_rate": 0.04, "batch": 4, "augment": 0, "patience": 200},
}
"""What trees take where a setting is None, by preset."""


def adapt(settings: Settings, dataset: Dataset, device: str, source: str) -> Settings:
    """Fill in the settings that depend on the data, and refuse those that cannot apply to it or to the device."""
    schema = dataset.schema
    defaults: dict[str, Any]
    if device != "cpu" and (settings.trees or not isinstance(schema, ImageSchema)):
        what = "trees" if settings.trees else "tables"
        raise DistboostError(f"--device {device} has kernels only for stumps on filters (--preset classic), not {what}")
    if isinstance(schema, ImageSchema):
        exact = {"cell_size": (2, 10)} if max(schema.shape) <= EXACT_SIDE else {}
        defaults = ON_IMAGES[settings.preset] if settings.trees else exact
    else:
        usual = preset(settings.preset)
        for name in (*IMAGE_OPTIONS, *(("augment",) * bool(settings.augment) if settings.trees else ("filters",))):
            if getattr(settings, name) not in (getattr(usual, name), (2, 10)):
                raise DistboostError(
                    f"{source}: is a table, but {flag(name)} needs images; if its columns are pixels, add --size HxW"
                )
        defaults = (
            ON_TABLES[settings.preset] | {"filters": max(4, min(schema.width // 2, 64))} if settings.trees else {}
        )
    defaults = {"learning_rate": 1.0, "patience": 200} | defaults
    return replace(settings, **{name: value for name, value in defaults.items() if getattr(settings, name) is None})


def new_learner(data: TrainingData, settings: Settings, pool: Threads, local_gpus: int = 0) -> Learner:
    """Prepare the data for the learner that some adapted settings ask for."""
    return TreeLearner(data, settings, pool) if settings.trees else StumpLearner(data, settings, local_gpus)
