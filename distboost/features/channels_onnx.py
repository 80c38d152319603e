"""The steps that make channels, as ONNX operators that give just what the kernel does."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from distboost.features.channels import Channels, Program, Step, cell_spans


def export_channels(g: Any, images: str, channels: Channels, program: Program) -> list[str]:
    """Add the ONNX operators that turn `images` (n, colours, h, w) into each named step's planes, all as float32.

    Every value is a whole number below 2**24, and so exact.
    """
    if any(heights.max() > 1 for _, heights in map(cell_spans, channels.covered, channels.grid)):
        down, across = (
            np.eye(n, dtype=np.float32).repeat(cell_spans(side, n)[1], 0)
            for side, n in zip(channels.covered, channels.grid, strict=True)
        )
        covered = g.Slice(images, [0, 0], list(channels.covered), [2, 3])
        images = g.Floor(g.Div(g.MatMul(down.T, g.MatMul(covered, across)), np.outer(down.sum(0), across.sum(0))))
    made = [images]
    for step in channels.steps[1:]:
        made.append(_EXPORTS[step.operation](g, made[step.source], step, program.shapes[step.source]))
    return [planes for planes, step in zip(made, channels.steps, strict=True) if step.name]


def _separable(g: Any, planes: str, down: Sequence[int], across: Sequence[int], shape: tuple[int, int, int]) -> str:
    """Correlate each plane with the product of two lines of weights. For one plane MatMul is far quicker than Conv."""
    matrices = []
    for weights, side in zip((down, across), shape[1:], strict=True):
        taps = (np.arange(side)[:, None] + np.arange(len(weights)) - len(weights) // 2).clip(0, side - 1)
        matrices.append(np.array([np.bincount(line, weights, side) for line in taps], np.float32))
    return g.MatMul(matrices[0], g.MatMul(planes, matrices[1].T))


def _shifted(g: Any, values: str, shift: int) -> str:
    return g.Floor(g.Mul(values, np.float32(0.5**shift)))


def _convolve(g: Any, planes: str, step: Step, shape: tuple[int, int, int]) -> str:
    filters = np.reshape(step.weights, (-1, shape[0], step.size, step.size))
    margin = step.size // 2
    padded = g.Pad(planes, [0, 0, margin, margin] * 2, mode="edge") if margin else planes
    sums = g.Conv(padded, filters.astype(np.float32), strides=[step.stride] * 2)
    sums = g.Add(_shifted(g, sums, step.shift), np.float32(step.offset))
    return g.Clip(g.Abs(sums) if step.gain else sums, np.float32(0), np.float32(255))


def _gradients(g: Any, planes: str, step: Step, shape: tuple[int, int, int]) -> str:
    smooth, slope, curve = [1, 2, 1], [-1, 0, 1], [-1, 2, -1]
    single = g.Reshape(planes, [-1, 1, *shape[1:]])
    dx, dy = (_shifted(g, _separable(g, single, *lines, shape), 2) for lines in [(smooth, slope), (slope, smooth)])
    across, down = (_separable(g, single, *lines, shape) for lines in [([1], curve), (curve, [1])])
    (east, west), (south, north) = ([g.Relu(d), g.Relu(g.Neg(d))] for d in (dx, dy))
    both = g.Min(g.Abs(dx), g.Abs(dy))
    straight = [g.Relu(g.Sub(part, both)) for part in (east, west, south, north)]
    slanted = [g.Min(one, other) for one in (east, west) for other in (south, north)]
    curved = [_shifted(g, g.Abs(sums), 1) for sums in (across, down)]
    return g.Reshape(g.Concat(*straight, *slanted, *curved, axis=1), [-1, 10 * shape[0], *shape[1:]])


def _normalise(g: Any, planes: str, step: Step, shape: tuple[int, int, int]) -> str:
    total, area = g.Min(g.ReduceSum(planes, [1]), np.float32(32767 // step.size)), step.size**2
    ones = [1] * step.size
    box = g.Add(_separable(g, total, ones, ones, shape), np.float32(step.offset * area))
    factor = g.Min(g.Floor(g.Div(np.float32(step.gain * 512 * area), box)), np.float32(32767))
    return g.Min(_shifted(g, g.Mul(planes, factor), 9), np.float32(255))


def _halve(g: Any, planes: str, step: Step, shape: tuple[int, int, int]) -> str:
    even = g.Pad(planes, [0] * 6 + [shape[1] % 2, shape[2] % 2], mode="edge")
    means = g.AveragePool(even, kernel_shape=[2, 2], strides=[2, 2])
    return g.Min(_shifted(g, means, step.shift - 2), np.float32(255))


def _compress(g: Any, planes: str, step: Step, shape: tuple[int, int, int]) -> str:
    steep, middle = g.Mul(planes, np.float32(8)), g.Add(g.Add(planes, planes), np.float32(36))
    return g.Min(steep, middle, g.Add(_shifted(g, planes, 1), np.float32(128)))


_EXPORTS = {
    "convolve": _convolve,
    "gradients": _gradients,
    "normalise": _normalise,
    "halve": _halve,
    "compress": _compress,
}
