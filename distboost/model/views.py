"""Test-time augmentation: a model of images may average its sums over shifted and mirrored views of each image."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np


class View(NamedTuple):
    """An image that is read from so many pixels further down and across, with its edge repeated, and maybe mirrored."""

    down: int
    across: int
    mirrored: bool

    def sources(self, shape: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
        """Give the line and the column of an image of `shape` that each of the view's is taken from."""
        lines = (np.arange(shape[0]) + self.down).clip(0, shape[0] - 1)
        columns = (np.arange(shape[1]) + self.across).clip(0, shape[1] - 1)
        return lines, columns[::-1] if self.mirrored else columns

    def of(self, images: np.ndarray) -> np.ndarray:
        """Give this view of images (n, height, width[, 3])."""
        lines, columns = self.sources(images.shape[1:])
        return images.take(lines, 1).take(columns, 2)


def usual_views(shape: Sequence[int], mirror: bool) -> tuple[View, ...]:
    """Give four views besides the image itself, each shifted by about a 32nd of its sides."""
    down, across = (max(round(side / 32), 1) for side in shape)
    shifts = (down, across), (0, -across), (-down, across), (-down, 0)
    return tuple(View(*shift, mirror and k != 2) for k, shift in enumerate(shifts))


def export_mean(g: Any, rows: str, shape: Sequence[int], views: Sequence[View], sums: Callable[[str], str]) -> str:
    """Add the ONNX operators that give the mean of the `sums` of some rows and of their `views`."""
    if not views:
        return sums(rows)
    sources = [view.sources(shape) for view in views]
    each = [g.Gather(g.Gather(rows, lines, axis=1), columns, axis=2) for lines, columns in sources]
    all_sums = sums(g.Concat(rows, *each, axis=0))
    by_view = g.Concat([len(views) + 1], g.Shape(rows, end=1), g.Shape(all_sums, start=1), axis=0)
    total = g.ReduceSum(g.Reshape(all_sums, by_view, allowzero=1), [0], keepdims=0)
    return g.Div(total, float(len(views) + 1))
