"""Non-maximum suppression, in which the boxes of one object are averaged."""

from typing import Any

import numpy as np

from distboost.kernels.compiler import inline, kernel

AVERAGED, SUPPRESSED = 0.55, 0.4
"""The overlaps with an object's best box above which another is averaged in, and above which it is no other object."""
INSIDE = 0.85
"""Nor is a box another object if more than this share of it lies inside the best box."""


@inline
def _area(box: np.ndarray) -> float:
    return (box[2] - box[0]) * (box[3] - box[1])


@inline
def _absorb(best: np.ndarray, box: np.ndarray, weight: float, sums: np.ndarray) -> bool:
    """Add a box to an object's `sums` if it is near enough to the `best` one. Tells whether it is suppressed."""
    across, down = min(best[2], box[2]) - max(best[0], box[0]), min(best[3], box[3]) - max(best[1], box[1])
    shared = max(across, 0) * max(down, 0)
    union = _area(best) + _area(box) - shared
    if shared > AVERAGED * union:
        for side in range(4):
            sums[side] += weight * box[side]
        sums[4] += weight
    return shared > SUPPRESSED * union or shared > INSIDE * _area(box)


@kernel
def merge_boxes(boxes: np.ndarray, weights: np.ndarray, best_first: np.ndarray, grid: Any, merged: np.ndarray) -> int:
    """Fill `merged` with a row for each object, its box and its boxes' total weight, and count the objects.

    The best box that is left becomes an object, and is compared only with boxes whose middles lie near it. For that,
    `boxes` (n, 4) are sorted by the square that holds their middle. The `grid` is the squares' side, their number in a
    row, and the index at which each square's boxes start.
    """
    (side, columns, starts), free, count = grid, np.ones(len(boxes), np.bool_), 0
    for k in best_first:
        if not free[k]:
            continue
        best, sums = boxes[k], merged[count]
        for field in range(5):
            sums[field] = 0
        for row in range(int(best[1] / side), int(best[3] / side) + 1):
            first, last = row * columns + int(best[0] / side), row * columns + int(best[2] / side)
            for other in range(starts[first], starts[last + 1]):
                if free[other] and _absorb(best, boxes[other], weights[other], sums):
                    free[other] = False
        for edge in range(4):
            sums[edge] /= sums[4]
        count += 1
    return count
