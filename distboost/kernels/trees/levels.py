"""The steps of growing a tree's level that are the same for any number of classes.

A *search* is (seed, round, features to try at each level, l2, rows for each cut). The last is 0 to try every cut
between a feature's bins. Otherwise a level tries about one cut for each so many rows of its mean node, and at least
one: neighbouring bins are merged, from a random start. Small nodes then cannot pick the cut that noise favours.
"""

from typing import Any

import numpy as np

from distboost.kernels.compiler import inline
from distboost.kernels.random import between
from distboost.kernels.vectors import BLOCK, convert, load, store

TOGETHER = 4
"""Features whose histograms are filled together: their adds overlap, and they share the loads of the gradients."""


@inline
def choose_features(features: np.ndarray, tried: int, state: int, nodes: int) -> None:
    """Shuffle `tried` of the `features` to their front, for the level of so many `nodes`."""
    for j in range(tried):
        other = between(state, nodes * tried + j, j, len(features) - 1)
        features[j], features[other] = features[other], features[j]


@inline
def group_of(features: np.ndarray, first: int, last: int) -> Any:
    """Give TOGETHER features from the `first` on. The `last` stands in for any beyond it."""
    return features[first], features[min(first + 1, last)], features[min(first + 2, last)], features[last]


@inline
def _merging(feature: int, counts: np.ndarray, level: Any) -> Any:
    (state, nodes, rows, rows_a_cut), shift = level, np.int64(0)
    cuts = max(rows // (nodes * rows_a_cut), 1) if rows_a_cut else counts[feature]
    while cuts << (shift + 1) < counts[feature]:
        shift += 1
    return between(state, -256 * feature - nodes, 0, (1 << shift) - 1), shift


@inline
def merge_bins(group: Any, counts: np.ndarray, level: Any) -> Any:
    """Give a *merging* (offset, shift) for each feature of a `group`, by which bin b becomes (b + offset) >> shift.

    `counts` are all features' numbers of bins, and `level` is (random state, nodes, rows, rows for each cut).
    """
    a, b, c, d = group
    return (
        _merging(a, counts, level),
        _merging(b, counts, level),
        _merging(c, counts, level),
        _merging(d, counts, level),
    )


@inline
def merged_count(count: int, merging: Any) -> int:
    """Count the bins that are left of `count` after a `merging` of (offset, shift)."""
    return ((count - 1 + merging[0]) >> merging[1]) + 1


@inline
def last_bin(merged: Any, merging: Any) -> Any:
    """Give the last of the bins that went into a `merged` one, or into each of a vector."""
    return ((merged + 1) << merging[1]) - 1 - merging[0]


@inline
def descend(bins: np.ndarray, splits: np.ndarray, nodes: int, reached: np.ndarray) -> None:
    """Move each row from its node, among the level's `nodes`, to the child that its bin in the node's split says."""
    rows = bins.shape[1]
    for i in range(0, rows, BLOCK):
        current = convert(load(reached, i, BLOCK), np.int16)
        children = current + current
        for k in range(nodes):
            feature, last = splits[nodes - 1 + k, 0], splits[nodes - 1 + k, 1]
            above = convert(load(bins, feature * rows + i, BLOCK), np.int16) > last
            children += convert((current == k) & above, np.int16)
        store(reached, i, convert(children, np.uint8))
