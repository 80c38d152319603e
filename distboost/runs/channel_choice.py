"""Choosing the channels, and the size at which images are seen, from the training rows alone."""

from dataclasses import replace
from typing import Any

import numpy as np

from distboost.features.channel_sets import channel_set
from distboost.features.channels import Channels
from distboost.features.haar import HaarFeatures
from distboost.features.learned import learn_filters
from distboost.runs.side_models import calibration_mask, side_training
from distboost.types.dataset import MAX_SIDE, Dataset, ImageSchema, TrainingData, evenly
from distboost.types.errors import DistboostError
from distboost.types.settings import Settings

STUMP_SIDE, TREE_SIDE, FINE_SIDE = 32, 64, 256
"""Larger images are averaged down to at most so many pixels a side."""
PILOT: dict[str, Any] = {"rounds": 64, "depth": 5, "filters": 48, "sample": 2000, "learning_rate": 0.5}
PILOT_ROWS, PILOT_PIXELS = 5000, 2**25
EASY = 0.08
"""A pilot whose error is lower has good enough channels. Those that ignore the lighting come first for that reason."""
HARD = 0.25
"""Where a pilot's error is higher, `best` learns filters. On easier images they only crowd out better channels."""


def choose_channels(
    dataset: Dataset, fitted: np.ndarray, settings: Settings, threads: int, source: str
) -> Channels | None:
    """Give the channels that the settings name, or for "auto" those on which a short pilot run does best."""
    schema = dataset.schema
    if not isinstance(schema, ImageSchema):
        return None
    if not settings.trees:
        options = [("pixels", MAX_SIDE if settings.cell_size else STUMP_SIDE)]
    else:
        names = ["normalised", "rich"] if settings.channels == "auto" else [settings.channels]
        options = [(name, TREE_SIDE) for name in names]
        options += [(names[-1], FINE_SIDE)] if settings.channels == "auto" and max(schema.shape) > TREE_SIDE else []
    sets = {option: channel_set(option[0], schema, option[1]) for option in options}
    options = [own for own in options if len(HaarFeatures(schema, sets[own], settings.kinds, settings.cell_size).kinds)]
    if not options:
        cells = f" with cells of {settings.cell_size[0]} pixels or more (--cell-size)" if settings.cell_size else ""
        height, width = schema.shape
        raise DistboostError(f"{source}: images of {height}x{width} are too small for any filter{cells}")
    if len(options) == 1 and options[0][0] != "learned":
        return sets[options[0]]

    most = min(PILOT_ROWS, PILOT_PIXELS // (schema.shape[0] * schema.shape[1]) + 200)
    rows = dataset.train.take(evenly(fitted, most))
    rows = replace(rows, x=rows.x[:])
    errors: dict[tuple[str, int], float] = {}
    held = calibration_mask(rows, 0.2, settings.seed, are_images=False)
    pilot = replace(settings, **PILOT, augment=0, mirror=False)
    for option in options if len(options) > 1 and held.any() else ():
        data = TrainingData(replace(dataset, train=rows), ~held, (rows.take(held), rows.take(slice(0))), sets[option])
        errors[option] = side_training(data, pilot, threads).records[-1].steps[0].test_error
        if errors[option] < EASY:
            break
    name, side = min(errors, key=errors.__getitem__, default=options[0])
    is_hard = name == "rich" and side == TREE_SIDE and errors.get((name, side), 0) > HARD
    if name == "learned" or (is_hard and settings.preset == "best"):
        images = HaarFeatures(schema, sets[name, side]).prepare(rows.x)
        return channel_set("learned", schema, side, learn_filters(images, settings.seed))
    return sets[name, side]
