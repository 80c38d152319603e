"""The best split of each node in one level of a tree, over a sample of the rows."""

from typing import Any

import numpy as np

from distboost.kernels.compiler import inline, kernel
from distboost.kernels.features.responses import locate, respond_to_node
from distboost.kernels.trees.loss import PAIR
from distboost.kernels.trees.routing import CLASSES
from distboost.kernels.vectors import BLOCK, convert, float_total, load, prefetch, repeat, store

BINS = 16


@inline
def _gains(sums: np.ndarray, node: int, l2: np.float32, gains: np.ndarray) -> None:
    """Fill `gains` with (Σ gradients)² / (Σ hessians + l2), over classes and sides, and clear the node's `sums`."""
    size = sums.shape[2]
    for b in range(BINS):
        gains[b] = 0
    for c in range(node * BINS * size, (node * BINS + 1) * size, PAIR):
        whole = repeat(np.int16(0), PAIR)
        for b in range(BINS):
            whole += load(sums, c + b * size, PAIR)
            store(sums, c + b * size, whole)
        last = c + (BINS - 1) * size
        gradient = convert(load(sums, last, CLASSES), np.float32)
        hessian = convert(load(sums, last + CLASSES, CLASSES), np.float32)
        for b in range(BINS - 1):
            g = convert(load(sums, c + b * size, CLASSES), np.float32)
            h = convert(load(sums, c + b * size + CLASSES, CLASSES), np.float32)
            other_g, other_h, h = gradient - g, hessian - h + l2, h + l2
            gains[b] += float_total((g * g * other_h + other_g * other_g * h) / (h * other_h))
        for b in range(BINS):
            store(sums, c + b * size, repeat(np.int16(0), PAIR))


@inline
def _ranked(edges: np.ndarray, rank: int) -> int:
    """Give `sorted(edges[: BINS - 1])[rank]`."""
    least = 2**15
    for e in range(BINS - 1):
        not_above = 0
        for other in range(BINS - 1):
            not_above += edges[other] <= edges[e]
        if not_above > rank:
            least = min(least, edges[e])
    return least


@kernel
def find_splits(
    matrix: np.ndarray, candidates: np.ndarray, first: int, sample: Any, sums: np.ndarray, best_splits: np.ndarray
) -> None:
    """Fill `best_splits` with the cost, number (from `first`) and cut of each node's best split on the `candidates`.

    A feature's thresholds are its responses on a few rows, which fall at about equal quantiles. The int16 `pairs` of
    `quantise_gradients` are summed exactly in `sums` (nodes, BINS, 2 * padded classes), and gains are worked out from
    the sums in a fixed order.
    """
    node_indices, pairs, rows, l2 = sample
    size, count = pairs.shape[1], len(pairs)
    edges, offsets = np.empty(BLOCK, np.int16), np.empty(2 * BLOCK, np.int32)
    gains = np.empty(BINS, np.float32)
    for node in range(len(best_splits)):
        best_splits[node].cost = 1
    for k in range(len(candidates)):
        corners, shift = locate(matrix, candidates[k].corners), candidates[k].shift
        ahead = locate(matrix, candidates[min(k + 1, len(candidates) - 1)].corners)
        store(edges, 0, respond_to_node(matrix, corners, shift, (first + k) % max(rows // BLOCK, 1) * BLOCK))
        for i in range(0, count + BLOCK, BLOCK):
            if i < count:
                for corner in ahead:
                    prefetch(matrix, corner + i)
                r, b = respond_to_node(matrix, corners, shift, i), load(node_indices, i, BLOCK) * BINS
                for e in range(BINS - 1):
                    b += convert(r > edges[e], np.int16)
                store(offsets, i & BLOCK, convert(b, np.int32) * size)
            if i:
                for c in range(0, size, PAIR):
                    for u in range(BLOCK):
                        at = offsets[np.uint64((~i & BLOCK) + u)] + c
                        store(sums, at, load(sums, at, PAIR) + load(pairs, (i - BLOCK + u) * size + c, PAIR))
        for node in range(len(best_splits)):
            _gains(sums, node, np.float32(l2), gains)
            best = 0
            for b in range(BINS - 1):
                if gains[b] > gains[best]:
                    best = b
            cost = -np.int64(np.float32(gains[best]).view(np.int32))  # positive floats sort as their bits do
            split = best_splits[node]
            if cost < split.cost:
                split.cost, split.number, split.cut = cost, first + k, _ranked(edges, best) + 1
