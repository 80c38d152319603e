"""Choosing the channels, and the size at which images are seen, from the training rows alone."""

from distboost.features.channel_sets import channel_set
from distboost.features.channels import Channels
from distboost.features.haar import HaarFeatures
from distboost.features.learned import learn_filters
from distboost.runs.pilots import Pilots
from distboost.types.dataset import MAX_SIDE, ImageSchema
from distboost.types.errors import DistboostError
from distboost.types.settings import Settings

STUMP_SIDE, TREE_SIDE, FINE_SIDE = 32, 64, 256
"""Larger images are averaged down to at most so many pixels a side."""
EASY = 0.08
"""A pilot whose error is lower has good enough channels. Those that ignore the lighting come first for that reason."""
HEAD_START = 1.25
"""Otherwise they must beat `rich` by this factor, as that goes on gaining long after a pilot has ended."""
HARD = 0.25
"""Where a pilot's error is higher, `best` learns filters. On easier images they only crowd out better channels."""


def choose_channels(schema: ImageSchema, settings: Settings, pilots: Pilots, source: str) -> Channels:
    """Give the channels that the settings name, or for "auto" those on which a short pilot run does best."""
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

    errors: dict[tuple[str, int], float] = {}
    for option in options if len(options) > 1 and pilots.can_judge else ():
        errors[option] = pilots.error(sets[option])
        if errors[option] < EASY:
            break
    if len(errors) > 1:
        errors[options[0]] *= HEAD_START
    name, side = min(errors, key=errors.__getitem__, default=options[0])
    is_hard = name == "rich" and side == TREE_SIDE and errors.get((name, side), 0) > HARD
    if name == "learned" or (is_hard and settings.preset == "best"):
        images = HaarFeatures(schema, sets[name, side]).prepare(pilots.rows.x)
        return channel_set("learned", schema, side, learn_filters(images, settings.seed))
    return sets[name, side]
