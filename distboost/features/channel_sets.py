"""The sets of channels that `--channels` names, as steps for images of one shape."""

import math
from typing import Any

import numpy as np
from msgspec.structs import replace

from distboost.features.channels import Channels, Step
from distboost.types.dataset import ImageSchema

LUMINANCE, HUES = (38, 75, 15), (128, -128, 0, 64, 64, -128)
"""Of red, green and blue, in 128ths. The hues are red against green, and yellow against blue."""
LARGEST_CHANNEL = 32
"""Channels that ignore the lighting are halved until no side is longer."""
SMALLEST_HALVED = 12
"""A side of fewer pixels is not halved."""
TEXTURE = "contrast"
"""The name of the channels that show faint edges."""


class Recipe:
    """A list of steps in the making, for images that are averaged down to at most `side` pixels a side.

    Attributes:
        grey, hues: the steps that give those planes; `hues` is None for grey images.
    """

    def __init__(self, schema: ImageSchema, side: int) -> None:
        height, width = (math.ceil(own / math.ceil(own / side)) for own in schema.shape)
        self._shape, self._grid = schema.shape, (height, width)
        self._steps, self._sides = [Step("image")], [self._grid]
        self.grey, self.hues = 0, None
        if schema.colour:
            self.grey = self.add("convolve", 0, weights=LUMINANCE, shift=7)
            self.hues = self.add("convolve", 0, weights=HUES, shift=7, offset=128)

    def add(self, operation: Any, source: int, **options: Any) -> int:
        """Add a step, and give its index."""
        self._steps.append(Step(operation, source, **options))
        stride = 2 if operation == "halve" else options.get("stride", 1)
        self._sides.append(tuple(math.ceil(side / stride) for side in self._sides[source]))  # type: ignore[arg-type]
        return len(self._steps) - 1

    def shrunk(self, source: int, largest: int, shift: int = 2) -> int:
        """Halve a step's planes until no side is above `largest`. A `shift` below 2 keeps more of the first sum."""
        while max(self._sides[source]) > largest and min(self._sides[source]) >= SMALLEST_HALVED:
            source, shift = self.add("halve", source, shift=shift), 2
        return source

    def name(self, step: int | None, name: str) -> None:
        """Make a step's planes channels."""
        if step is not None:
            self._steps[step] = replace(self._steps[step], name=name)

    def channels(self) -> Channels:
        """Give the finished list."""
        return Channels(self._shape, self._grid, tuple(self._steps))


def channel_set(name: str, schema: ImageSchema, side: int, learned: list[dict[str, Any]] | None = None) -> Channels:
    """Build the channels of that name. `learned` holds the options of the convolutions for the set "learned"."""
    r = Recipe(schema, side)
    if name in ("pixels", "gradients"):
        r.name(r.grey, "pixels")
        r.name(r.hues, "colour")
        r.name(r.add("gradients", r.grey) if name == "gradients" else None, "edges")
        return r.channels()
    half = LARGEST_CHANNEL // 2
    gradients = r.add("gradients", r.grey)
    edges = r.add("normalise", gradients, size=7, gain=64, offset=4)
    hues = r.hues and r.shrunk(r.hues, half)
    r.name(hues, "colour")
    if name == "normalised":
        r.name(r.add("normalise", r.shrunk(r.grey, LARGEST_CHANNEL), size=9, gain=96, offset=2), "pixels")
        r.name(r.shrunk(edges, LARGEST_CHANNEL), "edges")
        return r.channels()
    r.name(r.shrunk(r.grey, half), "pixels")
    r.name(r.shrunk(edges, half), "edges")
    r.name(r.add("compress", r.shrunk(gradients, half, shift=1)), TEXTURE)
    if hues and not learned:
        r.name(r.add("compress", r.add("gradients", hues)), "colour edges")
    if not hues:  # in their place, finer pixels and the edges of dark parts
        r.name(r.shrunk(r.grey, LARGEST_CHANNEL), "pixels")
        r.name(r.shrunk(r.add("gradients", r.add("compress", r.grey)), half, shift=1), TEXTURE)
    for options in learned or ():
        patterns = r.add("convolve", 0, **options)
        gain = int(np.size(options["weights"]) // options["size"] ** 2 // (3 if schema.colour else 1)) * 48
        r.name(r.shrunk(r.add("normalise", patterns, gain=gain, offset=gain // 16), half // 2), "patterns")
    return r.channels()


def shows_texture(channels: Channels) -> bool:
    """Tell whether some channels are of a set for images in which texture matters: "rich" or "learned"."""
    return any(step.name == TEXTURE for step in channels.steps)


def format1_channels(name: str, schema: ImageSchema) -> Channels:
    """Build the channels that trees of format 1 knew by name. They left out the pixels past the last whole cell."""
    (height, down), (width, across) = ((side // math.ceil(side / 40), math.ceil(side / 40)) for side in schema.shape)
    return Channels((height * down, width * across), (height, width), channel_set(name, schema, 40).steps)
