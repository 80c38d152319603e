"""The steps that make channels, as ONNX operators that give just what the kernel does.

Each step reads and writes uint8 (planes, height, width * n), in which the n images lie side by side in each element. An
axis of their own would make onnxruntime slow on one image. The float32 values in between are whole numbers below 2**24
times a power of two, and so exact.
"""

from typing import Any

import numpy as np

from distboost.features.channels import Channels, Program, Step, cell_spans

Shape = tuple[int, int, int]


def export_channels(g: Any, images: str, channels: Channels, program: Program) -> list[str]:
    """Add the ONNX operators that turn uint8 `images` into each named step's planes, all (planes, height, width, n)."""
    if channels.covered != channels.grid:
        down, across = (
            np.eye(cells, dtype=np.float32).repeat(cell_spans(side, cells)[1], 1)
            for side, cells in zip(channels.covered, channels.grid, strict=True)
        )
        covered = _join(g, g.Slice(images, [0, 0], list(channels.covered), [1, 2]))
        sums = _part(g, _multiply(g, g.cast(covered, np.float32), down, across), len(across))
        images = _round_down(g, g.Div(sums, np.outer(down.sum(1), across.sum(1))[..., None]))
    made = [_join(g, images)]
    for step in channels.steps[1:]:
        made.append(_EXPORTS[step.operation](g, made[step.source], step, program.shapes[step.source]))
    return [_part(g, made[k], program.shapes[k][2]) for k, step in enumerate(channels.steps) if step.name]


def _part(g: Any, planes: str, width: int) -> str:
    """Give the images an axis of their own, as (planes, height, width, n)."""
    return g.Reshape(planes, [0, 0, width, -1])


def _join(g: Any, planes: str) -> str:
    """Undo `_part`."""
    return g.Reshape(planes, [0, 0, -1])


def _take(g: Any, planes: str, places: np.ndarray, axis: int, shape: Shape) -> str:
    """Pick some lines (axis 1) or columns (axis 2) of planes of a `shape`. Beyond the edge, it is repeated."""
    return _join(g, g.Gather(_part(g, planes, shape[2]), places.clip(0, shape[axis] - 1), axis=axis))


def _round_down(g: Any, values: str) -> str:
    """Round float32 down into 0..255, as uint8. The Cast drops the fraction far sooner than Floor does."""
    return g.cast(g.Clip(values, np.float32(0), np.float32(255)), np.uint8)


def _multiply(g: Any, planes: str, down: np.ndarray, across: np.ndarray) -> str:
    """Give `down @ plane @ across.T` for each float32 plane of each image."""
    return _join(g, g.MatMul(across, _part(g, g.MatMul(down, planes), across.shape[1])))


def _mix(g: Any, planes: str, weights: np.ndarray, shape: Shape) -> str:
    """Give sums of float32 planes, by `weights` (sums, planes). MatMul does so far sooner than Conv or ReduceSum."""
    return g.Reshape(g.MatMul(weights.astype(np.float32), g.Flatten(planes)), [len(weights), shape[1], -1])


def _shift_down(g: Any, values: str, shift: int) -> str:
    """Give int16 `values >> shift`, cut to 0..255, as uint8."""
    return _round_down(g, g.Mul(g.cast(values, np.float32), np.float32(0.5**shift)))


def _neighbours(g: Any, planes: str, axis: int, shape: Shape) -> tuple[str, ...]:
    """Give each element's neighbours before and after it along an `axis`, with the edge repeated."""
    return tuple(_take(g, planes, np.arange(shape[axis]) + move, axis, shape) for move in (-1, 1))


def _windows(size: int, side: int) -> np.ndarray:
    """Give the matrix that sums the `size` elements around each of a line's, with the edge repeated."""
    taps = (np.arange(side)[:, None] + np.arange(size) - size // 2).clip(0, side - 1)
    return np.array([np.bincount(line, minlength=side) for line in taps], np.float32)


def _convolve(g: Any, planes: str, step: Step, shape: Shape) -> str:
    filters = np.reshape(step.weights, (-1, shape[0], step.size, step.size)) * 0.5**step.shift

    def to_bytes(sums: str) -> str:
        sums = g.Add(sums, np.float32(step.offset))
        return _round_down(g, g.Abs(g.Floor(sums)) if step.gain else sums)

    if step.size == step.stride == 1:
        return to_bytes(_mix(g, g.cast(planes, np.float32), filters[:, :, 0, 0], shape))
    padded = g.Pad(_part(g, planes, shape[2]), [0, step.size // 2, step.size // 2, 0] * 2, mode="edge")
    by_image = g.cast(g.Transpose(padded, perm=[3, 0, 1, 2]), np.float32)
    sums = g.Conv(by_image, filters.astype(np.float32), strides=[step.stride] * 2)
    return _join(g, g.Transpose(to_bytes(sums), perm=[1, 2, 3, 0]))


def _gradients(g: Any, planes: str, step: Step, shape: Shape) -> str:
    centre = g.cast(planes, np.int16)
    twice = g.Add(centre, centre)
    (left, right), (above, below) = (_neighbours(g, centre, axis, shape) for axis in (2, 1))
    across, down = g.Add(left, right), g.Add(above, below)

    def slopes(smoothed: str, axis: int) -> tuple[str, str]:
        """Give the Sobel gradient's positive and negative part. It is rounded down, so the second is rounded up."""
        before, after = _neighbours(g, smoothed, axis, shape)
        gradient = g.Sub(after, before)
        return _shift_down(g, gradient, 2), _shift_down(g, g.Sub(np.int16(3), gradient), 2)

    (east, west), (south, north) = slopes(g.Add(down, twice), 2), slopes(g.Add(across, twice), 1)
    both = g.Min(g.Add(east, west), g.Add(south, north))
    straight = [g.Sub(part, g.Min(part, both)) for part in (east, west, south, north)]
    slanted = [g.Min(one, other) for one in (east, west) for other in (south, north)]
    curved = [_shift_down(g, g.Abs(g.Sub(twice, sums)), 1) for sums in (across, down)]
    by_plane = g.Concat(*straight, *slanted, *curved, axis=1)
    return g.Reshape(by_plane, [10 * shape[0], shape[1], -1])


def _normalise(g: Any, planes: str, step: Step, shape: Shape) -> str:
    values, area = g.cast(planes, np.float32), step.size**2
    total = g.Min(_mix(g, values, np.ones((1, shape[0])), shape), np.float32(32767 // step.size))
    windows = (_windows(step.size, side) for side in shape[1:])
    box = g.Add(_multiply(g, total, *windows), np.float32(step.offset * area))
    factor = g.Min(g.Floor(g.Div(np.float32(step.gain * 512 * area), box)), np.float32(32767))
    return _round_down(g, g.Mul(values, g.Mul(factor, np.float32(1 / 512))))


def _halve(g: Any, planes: str, step: Step, shape: Shape) -> str:
    sums = g.cast(planes, np.int16)
    for axis in (1, 2):
        even = np.arange(0, shape[axis], 2)
        sums = g.Add(_take(g, sums, even, axis, shape), _take(g, sums, even + 1, axis, shape))
    return _shift_down(g, sums, step.shift)


def _compress(g: Any, planes: str, step: Step, shape: Shape) -> str:
    values = g.cast(planes, np.float32)
    steep = g.Mul(values, np.float32(8))
    middle = g.Add(g.Add(values, values), np.float32(36))
    flat = g.Add(g.Mul(values, np.float32(0.5)), np.float32(128))
    return _round_down(g, g.Min(steep, middle, flat))


_EXPORTS = {
    "convolve": _convolve,
    "gradients": _gradients,
    "normalise": _normalise,
    "halve": _halve,
    "compress": _compress,
}
