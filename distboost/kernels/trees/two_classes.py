"""Growing one tree for two classes. It is the tree that `grow_tree` gives, several times sooner.

The two classes have opposite gradients and equal hessians, so a row is one int32: a gradient in the high half and
the hessian in the low, from which no sum carries. A *histogram* is int32 (bins, nodes). It holds a whole level, so the
rows need no sorting, and the gains of LANES nodes are one vector.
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
from distboost.kernels.vectors import BLOCK, aligned_scratch, convert, load, repeat, store, where

LANES = 16
RUN = 16 * BLOCK
"""Rows whose cells are worked out at a time, so that they stay in the first-level cache."""


@inline
def _find_cells(bins: Any, start: int, reached: Any, merging: Any, span: int, cells: Any, at: int) -> None:
    """Fill int16 `cells`, from `at` on, with the places in a histogram of up to RUN rows."""
    for i in range(0, min(RUN, len(reached)), BLOCK):
        merged = (convert(load(bins, start + i, BLOCK), np.int16) + merging[0]) >> merging[1]
        store(cells, at + i, merged * span + convert(load(reached, i, BLOCK), np.int16))


@inline
def _fill(cells: np.ndarray, packed: np.ndarray, histograms: np.ndarray, stride: int) -> None:
    """Add up to RUN `packed` rows to the histograms of TOGETHER features."""
    for row in range(min(RUN, len(packed))):
        value = packed[np.uint64(row)]
        for j in range(TOGETHER):
            histograms[np.uint64(j * stride + np.uint16(cells[np.uint64(j * RUN + row)]))] += value


@inline
def _best_bins(histograms: np.ndarray, at: int, count: int, span: int, l2: np.float32) -> Any:
    """Find, for LANES nodes, the bin after which a split gains most, and that gain. Clears their histogram."""
    whole = below = best_bins = repeat(np.int32(0), LANES)
    for b in range(count):
        whole += load(histograms, at + b * span, LANES)
    gradient, hessian = convert(whole >> 16, np.float32), convert(whole & 0xFFFF, np.float32) + l2
    best = repeat(np.float32(-1), LANES)
    for b in range(count - 1):
        below += load(histograms, at + b * span, LANES)
        g, h = convert(below >> 16, np.float32), convert(below & 0xFFFF, np.float32)
        other_g, other_h, h = gradient - g, hessian - h, h + l2
        gain = (g * g * other_h + other_g * other_g * h) / (h * other_h)
        best, best_bins = where(gain > best, gain, best), where(gain > best, b, best_bins)
    for b in range(count):
        store(histograms, at + b * span, repeat(np.int32(0), LANES))
    return best, best_bins


@kernel
def grow_tree_of_two(binned: Any, pairs: np.ndarray, width: Any, search: Any, splits: Any, reached: Any) -> None:
    """Do what `grow_tree` does, for a `width` of two."""
    (bins, bin_counts), (seed, number, tried, l2, rows_a_cut) = binned, search
    state, rows, tried = stream(seed, TREES, number), len(pairs), min(tried, len(bins))
    most_nodes = max((len(splits) + 1) // 2, LANES)
    stride = bin_counts.max() * most_nodes + LANES  # one cache line more spreads the features over the cache
    histograms, cells = aligned_scratch(TOGETHER * stride, np.int32), aligned_scratch(TOGETHER * RUN, np.int16)
    packed, features = np.empty(rows, np.int32), np.arange(len(bins))
    gains = np.empty(most_nodes, np.float32)
    chosen, lasts = np.empty(most_nodes, np.int32), np.empty(most_nodes, np.int32)
    flat = pairs.reshape(-1)
    for row in range(rows):
        packed[row] = np.int32(flat[np.uint64(4 * row)]) << 16 | flat[np.uint64(4 * row + 2)]
    histograms[:], reached[:], nodes = 0, 0, 1
    while nodes <= len(splits):
        span = max(nodes, LANES)
        gains[:], chosen[:], lasts[:] = np.inf, 0, 0  # a node with no rows keeps these
        for row in range(rows):
            gains[np.uint64(reached[row])] = -1
        choose_features(features, tried, state, nodes)
        for first in range(0, tried, TOGETHER):
            group = group_of(features, first, min(first + TOGETHER, tried) - 1)
            mergings = merge_bins(group, bin_counts, (state, nodes, rows, rows_a_cut))
            for start in range(0, rows, RUN):
                for j in range(TOGETHER):
                    line = group[j] * bins.shape[1]
                    _find_cells(bins, line + start, reached[start:rows], mergings[j], span, cells, j * RUN)
                _fill(cells, packed[start:], histograms, stride)
            for j in range(TOGETHER):
                feature, merging = group[j], mergings[j]
                count = merged_count(bin_counts[feature], merging)
                for k in range(0, nodes, LANES):
                    gain, merged = _best_bins(histograms, j * stride + k, count, span, np.float32(l2))
                    better = gain > load(gains, k, LANES)
                    store(gains, k, where(better, gain, load(gains, k, LANES)))
                    store(chosen, k, where(better, feature, load(chosen, k, LANES)))
                    store(lasts, k, where(better, last_bin(merged, merging), load(lasts, k, LANES)))
        for k in range(nodes):
            splits[nodes - 1 + k, 0], splits[nodes - 1 + k, 1] = chosen[k], lasts[k]
        descend(bins, splits, nodes, reached)
        nodes *= 2
