"""Obvious, slow versions of what distboost computes. Nothing here comes from the package."""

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


def votes(x, stump):
    if isinstance(stump.feature, int):
        return np.where(x[:, stump.feature] > stump.threshold, 1, -1)
    return np.where(response(x, *vars(stump.feature).values()) >= stump.threshold, 1, -1)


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


def channels(images):
    _, height, width = images.shape
    edged = np.pad(images.astype(int), ((0, 0), (1, 1), (1, 1)), mode="edge")

    def filtered(kernel):
        return sum(factor * edged[:, i : i + height, j : j + width] for (i, j), factor in np.ndenumerate(kernel))

    sobel, curve = np.outer([1, 2, 1], [-1, 0, 1]), np.outer([0, 1, 0], [-1, 2, -1])
    dx, dy = filtered(sobel) // 4, filtered(sobel.T) // 4
    both = np.minimum(abs(dx), abs(dy))
    straight = [(abs(d) - both) * (d * sign > 0) for d in (dx, dy) for sign in (1, -1)]
    slanted = [both * (dx * u > 0) * (dy * v > 0) for u in (1, -1) for v in (1, -1)]
    return [images, *straight, *slanted, abs(filtered(curve)) // 2, abs(filtered(curve.T)) // 2]


def tree_scores(images, forest):
    down, across = (-(-side // 40) for side in images.shape[1:])
    windows = np.lib.stride_tricks.sliding_window_view(images, (down, across), (1, 2))[:, ::down, ::across]
    maps, sums = channels(windows.sum((3, 4), int) // (down * across)), 0
    for filters, thresholds, leaves in zip(forest.filters.tolist(), forest.thresholds, forest.leaves, strict=True):
        node = np.zeros(len(images), int)
        for k, (kind, *place, channel) in enumerate(filters):
            above = response(maps[channel], list(CELLS)[kind], *place) >= thresholds[k]
            node = np.where(node == k, 2 * k + 1 + above, node)
        sums = sums + leaves[node - len(filters)] / 1024
    return sums
