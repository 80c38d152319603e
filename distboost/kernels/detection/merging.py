"""Non-maximum suppression, in which the boxes of one object are averaged."""

from typing import Any

import numpy as np

from distboost.kernels.compiler import kernel


@kernel
def merge_boxes(boxes: np.ndarray, weights: np.ndarray, order: Any, limits: Any, merged: np.ndarray) -> int:
    """Fill `merged` with a row for each object: its box, its best window's index, and its windows' total weight.

    `boxes` (n, 4) are sorted by their left edges, so that only near ones are compared. `order` lists them best first,
    with for each the range of those that may touch it. The best box that is left becomes an object. `limits` are the
    overlaps with it above which a box is averaged in, and above which it is suppressed. Returns the number of objects.
    """
    (best_first, starts, stops), (averaged, suppressed) = order, limits
    free, count = np.ones(len(boxes), np.bool_), 0
    for best in best_first:
        if not free[best]:
            continue
        own, sums = boxes[best], merged[count]
        sums[:], area = 0, (own[2] - own[0]) * (own[3] - own[1])
        for k in range(starts[best], stops[best]):
            other = boxes[k]
            shared = max(min(own[2], other[2]) - max(own[0], other[0]), 0)
            shared *= max(min(own[3], other[3]) - max(own[1], other[1]), 0)
            union = area + (other[2] - other[0]) * (other[3] - other[1]) - shared
            if free[k] and shared > averaged * union:
                for side in range(4):
                    sums[side] += weights[k] * other[side]
                sums[5] += weights[k]
            free[k] &= shared <= suppressed * union
        for side in range(4):
            sums[side] /= sums[5]
        sums[4], count = best, count + 1
    return count
