"""The best split of each node in one level of a tree, over a sample of the rows."""

import numpy as np

from distboost.kernels.compiler import inline, kernel
from distboost.kernels.gradients import PAIR
from distboost.kernels.lanes import BLOCK, convert, float_total, load, prefetch, repeat, store
from distboost.kernels.trees import CLASSES, respond

BINS = 16


@inline
def _gains(sums: np.ndarray, node: int, damping: np.float32, gains: np.ndarray) -> None:
    """Fill `gains` for the split after each bin, and clear the node's sums: (Σ pulls)² / Σ sizes, by class and side."""
    size = sums.shape[2]
    for b in range(BINS):
        gains[b] = 0
    for c in range(node * BINS * size, (node * BINS + 1) * size, PAIR):
        whole = repeat(np.int16(0), PAIR)
        for b in range(BINS):
            whole += load(sums, c + b * size, PAIR)
            store(sums, c + b * size, whole)
        last = c + (BINS - 1) * size
        pull = convert(load(sums, last, CLASSES), np.float32)
        weight = convert(load(sums, last + CLASSES, CLASSES), np.float32)
        for b in range(BINS - 1):
            g = convert(load(sums, c + b * size, CLASSES), np.float32)
            h = convert(load(sums, c + b * size + CLASSES, CLASSES), np.float32)
            other_g, other_h, h = pull - g, weight - h + damping, h + damping
            gains[b] += float_total((g * g * other_h + other_g * other_g * h) / (h * other_h))
        for b in range(BINS):
            store(sums, c + b * size, repeat(np.int16(0), PAIR))


@inline
def _ranked(edges: np.ndarray, rank: int) -> int:
    """sorted(edges[: BINS - 1])[rank]"""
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
    table: np.ndarray,
    filters: np.ndarray,
    first: int,
    places: np.ndarray,
    pairs: np.ndarray,
    rows: int,
    damping: float,
    sums: np.ndarray,
    reply: np.ndarray,
) -> None:
    """Fill int64 `reply` (nodes, 3) with the cost, number (from `first`) and cut of each node's best split.

    A filter's thresholds are its responses on a few rows, which fall at about equal quantiles. The int16 `pairs` of
    `narrow` are
    summed exactly in `sums` (nodes, BINS, 2 * lanes), and gains are worked out from the sums in a fixed order.
    """
    size, count = pairs.shape[1], len(pairs)
    edges, offsets = np.empty(BLOCK, np.int16), np.empty(2 * BLOCK, np.int32)
    gains = np.empty(BINS, np.float32)
    for node in range(len(reply)):
        reply[node, 0] = 1
    for k in range(len(filters)):
        store(edges, 0, respond(table, filters, k, (first + k) % max(rows // BLOCK, 1) * BLOCK))
        for i in range(0, count + BLOCK, BLOCK):
            if i < count:
                for c in range(6):
                    prefetch(table, filters[min(k + 1, len(filters) - 1), c] * table.shape[1] + i)
                r, b = respond(table, filters, k, i), load(places, i, BLOCK) * BINS
                for e in range(BINS - 1):
                    b += convert(r > edges[e], np.int16)
                store(offsets, i & BLOCK, convert(b, np.int32) * size)
            if i:
                for c in range(0, size, PAIR):
                    for u in range(BLOCK):
                        at = offsets[np.uint64((~i & BLOCK) + u)] + c
                        store(sums, at, load(sums, at, PAIR) + load(pairs, (i - BLOCK + u) * size + c, PAIR))
        for node in range(len(reply)):
            _gains(sums, node, np.float32(damping), gains)
            best = 0
            for b in range(BINS - 1):
                if gains[b] > gains[best]:
                    best = b
            cost = -np.int64(np.float32(gains[best]).view(np.int32))  # positive floats sort as their bits do
            if cost < reply[node, 0]:
                reply[node, 0], reply[node, 1], reply[node, 2] = cost, first + k, _ranked(edges, best) + 1
