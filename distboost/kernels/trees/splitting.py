"""Growing one tree on binned features, a level at a time, without a return to Python.

A *histogram* holds, for each bin, one vector with the int16 sums of the gradients and then of the hessians. The sums
are exact, and gains are worked out from them in a fixed order.
"""

from typing import Any

import numpy as np

from distboost.kernels.compiler import inline, kernel
from distboost.kernels.random import TREES, stream
from distboost.kernels.trees.levels import (
    TOGETHER,
    choose_features,
    descend,
    group_of,
    last_bin,
    merge_bins,
    merged_count,
)
from distboost.kernels.vectors import aligned_scratch, convert, float_total, load, prefetch, repeat, store

UNMERGED = ((0, 0),) * TOGETHER


@inline
def _fill(bins: np.ndarray, lines: Any, mergings: Any, node: Any, both: Any, histograms: Any, stride: int) -> None:
    """Add a `node`'s rows to the histograms of TOGETHER features. It is (order, pairs in that order, start, stop)."""
    order, pairs, start, stop = node
    for p in range(start, stop):
        row, pair = np.int64(order[np.uint64(p)]), load(pairs, p * len(both), both)
        for j in range(TOGETHER):
            merged = (np.int64(bins[np.uint64(lines[j] + row)]) + mergings[j][0]) >> mergings[j][1]
            at = j * stride + merged * len(both)
            store(histograms, at, load(histograms, at, both) + pair)


@inline
def _best_bin(histograms: np.ndarray, at: int, count: int, width: Any, l2: np.float32) -> tuple[np.float32, int]:
    """Find the bin after which a split gains most, and clear the histogram.

    The gain is (Σ gradients)² / (Σ hessians + l2), summed over the classes and both sides.
    """
    size, both = len(width), width + width
    whole = repeat(np.int16(0), both)
    for b in range(at, at + 2 * size * count, 2 * size):
        whole += load(histograms, b, both)
        store(histograms, b, whole)
    last, best, best_bin = at + 2 * size * (count - 1), np.float32(-1), 0
    gradient = convert(load(histograms, last, width), np.float32)
    hessian = convert(load(histograms, last + size, width), np.float32) + l2
    for b in range(count - 1):
        g = convert(load(histograms, at + 2 * size * b, width), np.float32)
        h = convert(load(histograms, at + 2 * size * b + size, width), np.float32)
        other_g, other_h, h = gradient - g, hessian - h, h + l2
        gain = float_total((g * g * other_h + other_g * other_g * h) / (h * other_h))
        if gain > best:
            best, best_bin = gain, b
    for b in range(at, at + 2 * size * count, 2 * size):
        store(histograms, b, repeat(np.int16(0), both))
    return best, best_bin


@inline
def _sort_by_node(
    nodes: np.ndarray, pairs: np.ndarray, both: Any, starts: np.ndarray, order: Any, ordered: Any
) -> None:
    """Sort the rows and their pairs by node. Node k then has the positions starts[k]:starts[k + 1]."""
    for k in range(len(starts)):
        starts[k] = 0
    for row in range(len(order)):
        starts[np.uint64(nodes[row] + 2)] += 1
    for k in range(2, len(starts)):
        starts[k] += starts[k - 1]
    for row in range(len(order)):
        slot = np.uint64(nodes[row] + 1)
        order[np.uint64(starts[slot])] = row
        store(ordered, starts[slot] * len(both), load(pairs, row * len(both), both))
        starts[slot] += 1


@kernel
def grow_tree(binned: Any, pairs: np.ndarray, width: Any, search: Any, splits: np.ndarray, reached: np.ndarray) -> None:
    """Grow a tree on the first rows of a working set, whose `pairs` come from `quantise_gradients`.

    `binned` is uint8 bins (features, padded rows) and each feature's number of bins. `search` is as in `levels`. int64
    `splits` (nodes, 2) gets each node's feature and the last bin that goes left, and uint8 `reached` the leaf of every
    row of the working set.
    """
    (bins, bin_counts), (seed, number, tried, l2, rows_a_cut), both = binned, search, width + width
    state = stream(seed, TREES, number)
    flat, rows, n, stride = bins.reshape(-1), len(pairs), bins.shape[1], bin_counts.max() * len(both)
    histograms, ordered = aligned_scratch(TOGETHER * stride, np.int16), aligned_scratch(pairs.size, np.int16)
    order, features, gains = np.empty(rows, np.uint32), np.arange(len(bins)), np.empty(len(splits), np.float32)
    histograms[:], gains[:], reached[:], splits[:], nodes, tried = 0, -1, 0, 0, 1, min(tried, len(bins))
    while nodes <= len(splits):
        starts = np.empty(nodes + 2, np.int64)
        _sort_by_node(reached, pairs, both, starts, order, ordered)
        choose_features(features, tried, state, nodes)
        for first in range(0, tried, TOGETHER):
            last = min(first + TOGETHER, tried) - 1
            a, b, c, d = group = group_of(features, first, last)
            lines, level = (a * n, b * n, c * n, d * n), (state, nodes, rows, rows_a_cut)
            mergings = merge_bins(group, bin_counts, level)
            for k in range(nodes):
                if starts[k] == starts[k + 1]:
                    continue
                for j in range(last + 1, min(last + 1 + TOGETHER, tried)):
                    for row in range(64 * k, rows, 64 * nodes):
                        prefetch(flat, features[j] * n + row)
                own, node = (order, ordered, starts[k], starts[k + 1]), nodes - 1 + k
                if rows_a_cut:
                    _fill(flat, lines, mergings, own, both, histograms, stride)
                else:  # a constant, so that the merging vanishes
                    _fill(flat, lines, UNMERGED, own, both, histograms, stride)
                for j in range(TOGETHER):
                    count = merged_count(bin_counts[group[j]], mergings[j])
                    gain, merged = _best_bin(histograms, j * stride, count, width, np.float32(l2))
                    if gain > gains[node]:
                        gains[node], splits[node, 0], splits[node, 1] = gain, group[j], last_bin(merged, mergings[j])
        descend(bins, splits, nodes, reached)
        nodes *= 2
