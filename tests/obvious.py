"""Obvious, slow versions of what distboost computes. Nothing here comes from the package."""

from dataclasses import astuple
from itertools import pairwise

import numpy as np

CELLS = {
    "vertical": [[1], [-1]],
    "horizontal": [[1, -1]],
    "box": [[1]],
    "vertical3": [[1], [-2], [1]],
    "horizontal3": [[1, -2, 1]],
    "diagonal": [[1, -1], [-1, 1]],
}


def mask(shape, kind, top, left, height, width):
    cells, picture = np.array(CELLS[kind]), np.zeros(shape)
    cell = np.ones((height // cells.shape[0], width // cells.shape[1]))
    picture[top : top + height, left : left + width] = np.kron(cells, cell)
    return picture


def response(images, *place):
    return (images * mask(images.shape[1:], *place)).sum((1, 2))


def stump_planes(x):
    """The brightness and, in colour, the two hues."""
    if x.ndim == 3:
        return [x]
    return [x @ [38, 75, 15] >> 7, *(((x @ hue >> 7) + 128).clip(0, 255) for hue in ([128, -128, 0], [64, 64, -128]))]


def votes(x, stump):
    if not isinstance(stump.feature, int):
        *place, channel = astuple(stump.feature)
        return np.where(response(stump_planes(x)[channel], *place) >= stump.threshold, 1, -1)
    values = x[:, stump.feature]
    above = values > stump.threshold if stump.categories is None else np.isin(values, stump.categories)
    return np.where(np.where(np.isnan(values), bool(stump.missing_above), above), 1, -1) * stump.polarity


def scores(x, model):
    sums = np.array([sum((s.weight * votes(x, s) for s in b.stumps), np.zeros(len(x))) for b in model.boosters]).T
    return np.hstack([-sums, sums]) if len(model.boosters) == 1 else sums


def least_error(values, y, weights, one_sided):
    """Over every threshold of every row of `values`, the constant votes included."""
    least = 1.0
    for row in values:
        _, ranks = np.unique(row, return_inverse=True)
        positives, negatives = (np.bincount(ranks, weights * side) for side in (y > 0, y < 0))
        errors = np.r_[0, positives.cumsum()] + np.r_[negatives[::-1].cumsum()[::-1], 0]
        least = min(least, errors.min(), 1.0 if one_sided else 1 - errors.max())
    return least


def correlate(planes, kernel):
    """Over the last two axes, with the edges repeated."""
    margin, (height, width) = len(kernel) // 2, planes.shape[-2:]
    edged = np.pad(planes, [(0, 0)] * (planes.ndim - 2) + [(margin, margin)] * 2, mode="edge")
    return sum(factor * edged[..., i : i + height, j : j + width] for (i, j), factor in np.ndenumerate(kernel))


def gradients(plane):
    sobel, curve = np.outer([1, 2, 1], [-1, 0, 1]), np.outer([0, 1, 0], [-1, 2, -1])
    dx, dy = correlate(plane, sobel) // 4, correlate(plane, sobel.T) // 4
    both = np.minimum(abs(dx), abs(dy))
    straight = [(abs(d) - both) * (d * sign > 0) for d in (dx, dy) for sign in (1, -1)]
    slanted = [both * (dx * u > 0) * (dy * v > 0) for u in (1, -1) for v in (1, -1)]
    return [*straight, *slanted, abs(correlate(plane, curve)) // 2, abs(correlate(plane, curve.T)) // 2]


def follow(step, planes):
    """What a step of docs/formats.md makes of `planes` (planes, n, height, width)."""
    if step.operation == "gradients":
        return np.array([made for plane in planes for made in gradients(plane)])
    if step.operation == "convolve":
        filters = np.reshape(step.weights, (-1, len(planes), step.size, step.size))
        sums = np.array([sum(map(correlate, planes, own)) for own in filters])[..., :: step.stride, :: step.stride]
        sums = (sums >> step.shift) + step.offset
        return (abs(sums) if step.gain else sums).clip(0, 255)
    if step.operation == "normalise":
        box = correlate(planes.sum(0).clip(max=32767 // step.size), np.ones((step.size, step.size), int))
        factor = step.gain * 512 * step.size**2 // (box + step.offset * step.size**2)
        return (planes * factor.clip(max=32767) >> 9).clip(max=255)
    if step.operation == "halve":
        even = np.pad(planes, [(0, 0), (0, 0), *((0, side % 2) for side in planes.shape[2:])], mode="edge")
        return (sum(even[..., i::2, j::2] for i in (0, 1) for j in (0, 1)) >> step.shift).clip(max=255)
    return np.min([8 * planes, 2 * planes + 36, planes // 2 + 128], 0)


def channels(images, recipe):
    """A list with each channel, as (n, height, width)."""
    planes = np.moveaxis(images.reshape(*images.shape[:3], -1), 3, 0).astype(int)
    rows, columns = (np.arange(n + 1) * side // n for side, n in zip(recipe.covered, recipe.grid, strict=True))
    cells = [[planes[..., a:b, c:d].mean((2, 3)) for c, d in pairwise(columns)] for a, b in pairwise(rows)]
    made = [np.transpose(cells, (2, 3, 0, 1)).astype(int)]
    for step in recipe.steps[1:]:
        made.append(follow(step, made[step.source]))
    return [plane for step, planes in zip(recipe.steps, made, strict=True) if step.name for plane in planes]


def column_bins(x, entry):
    """The bins of an item of a model's `entries`."""
    values = x[:, entry["column"]]
    known = np.nan_to_num(values)
    bins = np.take(entry["bins"], known.astype(int)) if "bins" in entry else np.searchsorted(entry["edges"], known)
    return np.where(np.isnan(values), entry["missing"], bins)


def tree_scores(x, forest):
    if x.ndim == 2:
        maps = [column_bins(x, entry) for entry in forest.features.document()["entries"]]
    else:
        maps = channels(x, forest.features.channels)
    sums = 0
    for splits, thresholds, leaves in zip(forest.splits.tolist(), forest.thresholds, forest.leaves, strict=True):
        node = np.zeros(len(x), int)
        for k, split in enumerate(splits):
            own = maps[split] if x.ndim == 2 else response(maps[split[5]], list(CELLS)[split[0]], *split[1:5])
            node = np.where(node == k, 2 * k + 1 + (own >= thresholds[k]), node)
        sums = sums + leaves[node - len(splits), : len(forest.classes)] / 1024
    return sums
