"""A model's channels as data: a short list of steps, which the kernel, the ONNX export and the pages all follow."""

import math
from dataclasses import dataclass, replace
from typing import Annotated, Literal

import numpy as np
from msgspec import Meta, Struct

from distboost.kernels.features.channels import OPERATIONS, STEP, TOGETHER
from distboost.kernels.features.integrals import PLANE
from distboost.kernels.vectors import BLOCK, read_only
from distboost.types.dataset import MAX_SIDE

MOST_PLANES = 128
"""In one step, so that their sum fits int16."""
Side = Annotated[int, Meta(ge=1, le=MAX_SIDE)]


class Step(Struct, frozen=True, omit_defaults=True):
    """One operation on the planes that an earlier step made. docs/formats.md defines each.

    Attributes:
        source: the index of that step. The first step is the image, and has none.
        weights: a convolution's filters, flat from (filters, planes, size, size).
        name: what people call its planes, if they are channels; otherwise they only serve later steps.
    """

    operation: Literal["image", "convolve", "gradients", "normalise", "halve", "compress"]
    source: Annotated[int, Meta(ge=0)] = 0
    size: Literal[1, 3, 5, 7, 9] = 1
    stride: Literal[1, 2] = 1
    shift: Annotated[int, Meta(ge=0, le=15)] = 0
    gain: Annotated[int, Meta(ge=0, le=4096)] = 0
    offset: Annotated[int, Meta(ge=0, le=4096)] = 0
    weights: tuple[Annotated[int, Meta(ge=-128, le=128)], ...] = ()
    name: str = ""


class Channels(Struct, frozen=True, omit_defaults=True):
    """The `covered` top left part of an image is averaged down to the `grid`, and then goes through the `steps`.

    A detector's window is an image of so many channels, `stacked` one under another, and has no step but the image.
    """

    covered: tuple[Side, Side]
    grid: tuple[Side, Side]
    steps: Annotated[tuple[Step, ...], Meta(min_length=1, max_length=64)]
    stacked: Annotated[int, Meta(ge=1, le=MOST_PLANES)] = 1

    def lay_out(self, colour: bool) -> "Program":
        """Lay the steps out for images on the grid."""
        if self.stacked == 1:
            return lay_out(self.steps, (3 if colour else 1, *self.grid))
        if colour or len(self.steps) > 1 or self.grid[0] % self.stacked:
            raise ValueError("the stacked channels do not fit the image")
        return replace(lay_out(self.steps, (self.stacked, self.grid[0] // self.stacked, self.grid[1])), arguments=None)


@dataclass(frozen=True, eq=False)
class Program:
    """Steps laid out for the kernel `make_channels`, on images of one size.

    Attributes:
        shapes: (planes, height, width) of what each step makes.
        planes: a PLANE record for each channel, and `names` its name.
        entries: the corners of all the channels' integral images.
        arguments: the STEPs, their weights, and the sizes of buffer and scratch; None if the image is the one channel.
    """

    shapes: list[tuple[int, int, int]]
    planes: np.ndarray
    names: list[str]
    entries: int
    arguments: tuple[np.ndarray, np.ndarray, int, int] | None


def lay_out(steps: tuple[Step, ...], shape: tuple[int, int, int]) -> Program:
    """Give each step its place in memory, for images of `shape` (colours, height, width). Refuses unsound steps."""
    records = np.zeros(len(steps), STEP)
    shapes: list[tuple[int, int, int]] = []
    planes, names = [], []
    weights = [np.zeros(0, np.int16)]
    end = entries = scratch = 0
    for k, step in enumerate(steps):
        if (step.operation == "image") != (k == 0) or step.source > max(k - 1, 0):
            raise ValueError("the steps of the channels are out of order")
        given = count, height, width = shapes[step.source] if k else shape
        shapes.append(made := _made(step, given))
        output = made[1] * made[2] * bool(step.name)
        where = records["target"][step.source], *given, end, made[0]
        options = step.size, step.stride, step.shift, step.gain, step.offset, sum(map(len, weights))
        records[k] = OPERATIONS.index(step.operation), *where, *options, output
        end += made[0] * (made[1] * made[2] + BLOCK) + BLOCK
        padded = (height + step.size + 2) * (width + step.size + 2) + 8 * BLOCK
        scratch = max(scratch, 2 * padded * (count + TOGETHER if step.weights else 1))
        if step.weights:  # the filters that are summed together lie side by side
            filters = np.array(step.weights, np.int16).reshape(made[0], -1)
            filters = np.pad(filters, [(0, -len(filters) % TOGETHER), (0, 0)])
            weights.append(filters.reshape(-1, TOGETHER, filters.shape[1]).transpose(0, 2, 1).ravel())
        for _ in range(made[0] if step.name else 0):
            planes.append((made[1], made[2], entries))
            names.append(step.name)
            entries += (made[1] + 1) * (made[2] + 1)
    if not 0 < entries < 2**28:
        raise ValueError("there are no channels, or too many")
    plain = len(steps) == 1 and shape[0] == 1
    arguments = None if plain else (read_only(records), read_only(np.concatenate(weights)), end, scratch)
    return Program(shapes, read_only(np.array(planes, PLANE)), names, entries, arguments)


def _made(step: Step, given: tuple[int, int, int]) -> tuple[int, int, int]:
    """Give the shape of what a step makes from planes of the `given` shape."""
    count, height, width = given
    stride, sound = 1, not step.weights
    if step.operation == "convolve":
        count, spare = divmod(len(step.weights), count * step.size**2)
        stride = step.stride
        sound = count > 0 and not spare and step.gain <= 1
    elif step.operation == "normalise":
        sound = sound and step.offset > 0 and step.gain * 512 * step.size**2 < 2**24
    elif step.operation == "gradients":
        count *= 10
    elif step.operation == "halve":
        stride = 2
    if not sound or count > MOST_PLANES:
        raise ValueError(f"a step of the channels cannot {step.operation} as it says")
    return count, math.ceil(height / stride), math.ceil(width / stride)


def average_down(images: np.ndarray, channels: Channels) -> np.ndarray:
    """Average uint8 images (n, h, w, colours) down to the grid, rounding down. Cells differ by a pixel at most."""
    (tops, heights), (lefts, widths) = map(cell_spans, channels.covered, channels.grid)
    cells = np.empty((len(images), *channels.grid, images.shape[3]), np.uint8)
    step = 2**20 // images[:1].size + 1
    for first in range(0, len(images), step):
        part = images[first : first + step, : channels.covered[0], : channels.covered[1]]
        lines = np.zeros((len(part), len(tops), *part.shape[2:]), np.uint32)
        for i in range(heights.max()):
            lines += part[:, (tops + i).clip(max=part.shape[1] - 1)] * (i < heights)[:, None, None]
        pixels = np.outer(heights, widths).astype(np.uint32)[..., None]
        cells[first : first + step] = np.add.reduceat(lines, lefts, 2) // pixels
    return cells


def cell_spans(side: int, cells: int) -> tuple[np.ndarray, np.ndarray]:
    """Give the first pixel of each of the `cells` that share out a side, and its number of pixels."""
    edges = np.arange(cells + 1) * side // cells
    return edges[:-1], np.diff(edges)
