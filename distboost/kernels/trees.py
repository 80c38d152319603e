"""Sending rows down trees, and adding up the leaves that they reach.

A *tree* is int16 (nodes, NODE): for each node nine table entries, their nine factors and the cut. Unused corners
have factor 0. *Scores* are int32 (rows, lanes) and *leaves* int16 (leaves, lanes), with a lane for each class and
zeros up to a multiple of CLASSES.
"""

from typing import Any

import numpy as np

from distboost.kernels.channels import fill_channels
from distboost.kernels.compiler import inline, kernel
from distboost.kernels.lanes import BLOCK, convert, load, prefetch, repeat, store, where
from distboost.vocabulary.filters import MOST_CORNERS

FACTORS, CUT, NODE = MOST_CORNERS, 2 * MOST_CORNERS, 2 * MOST_CORNERS + 2
USUAL_CORNERS = 6
"""No kind of filter in the presets has more."""
CLASSES = 16
"""Classes in one vector."""
STRIP = 2048
"""Rows that all nodes of a tree visit before the next are read."""
AHEAD = 16
"""Trees by which a walk's prefetching runs ahead."""


@inline
def _term(table: np.ndarray, nodes: np.ndarray, k: int, i: int, corner: int) -> Any:
    node = np.uint64(k)
    return load(table, nodes[node, corner] * table.shape[1] + i, BLOCK) * nodes[node, FACTORS + corner]


@inline
def respond(table: np.ndarray, nodes: np.ndarray, k: int, i: int) -> Any:
    """The responses of node k's filter on the block of rows that starts at i."""
    r = repeat(np.int16(0), BLOCK)
    for corner in range(USUAL_CORNERS):
        r += _term(table, nodes, k, i, corner)
    if nodes[np.uint64(k), FACTORS + USUAL_CORNERS]:
        for corner in range(USUAL_CORNERS, MOST_CORNERS):
            r += _term(table, nodes, k, i, corner)
    return r


@kernel
def route(table: np.ndarray, tree: np.ndarray, start: int, stop: int, places: np.ndarray) -> None:
    """Fill int16 `places[start:stop]` with each row's place, from 0, in the level below the last of `tree`."""
    for strip in range(start, stop, STRIP):
        end = min(strip + STRIP, stop)
        for i in range(strip, end, BLOCK):
            store(places, i, repeat(np.int16(-len(tree)), BLOCK))
        for k in range(len(tree)):
            for i in range(strip, end, BLOCK):
                child = convert(respond(table, tree, k, i) >= tree[k, CUT], np.int16) + (2 * k + 1 - len(tree))
                place = load(places, i, BLOCK)
                store(places, i, where(place == k - len(tree), child, place))


@inline
def add_leaf(scores: np.ndarray, row: int, leaves: np.ndarray, leaf: int) -> None:
    lanes = scores.shape[1]
    for c in range(0, lanes, CLASSES):
        value = convert(load(leaves, leaf * lanes + c, CLASSES), np.int32)
        store(scores, row * lanes + c, load(scores, row * lanes + c, CLASSES) + value)


@kernel
def add_trees(
    images: np.ndarray, channels: int, trees: np.ndarray, leaves: np.ndarray, table: np.ndarray, scores: np.ndarray
) -> None:
    """Add the `leaves` (trees, leaves, lanes) that `images` reach to their `scores`, one `table` full at a time."""
    width = table.shape[1]
    rows, places = np.empty(width, np.int64), np.empty(width, np.int16)
    for first in range(0, len(images), width):
        for j in range(width):
            rows[j] = min(first + j, len(images) - 1)
        fill_channels(images, rows, channels, 0, width, table)
        for t in range(len(trees)):
            route(table, trees[t], 0, width, places)
            for j in range(min(width, len(images) - first)):
                add_leaf(scores, first + j, leaves, t * leaves.shape[1] + places[j])


@inline
def _terms(corners: np.ndarray, flat: np.ndarray, node: int, first: int, stop: int) -> int:
    r = 0
    for c in range(first, stop):
        r += corners[np.uint16(flat[np.uint64(node + c)])] * flat[np.uint64(node + FACTORS + c)]
    return r


@kernel
def walk_trees(table: np.ndarray, trees: np.ndarray, leaves: np.ndarray, scores: np.ndarray) -> None:
    """`add_trees` for the first few rows of a table, which visit only the nodes on their way.

    All trees go down one level together, so that a node can be fetched before it is needed.
    """
    (count, nodes), flat = trees.shape[:2], trees.reshape(-1)
    corners, at = np.empty(len(table), np.int16), np.zeros(count + AHEAD, np.uint32)
    for row in range(len(scores)):
        for entry in range(len(table)):
            corners[entry] = table[entry, row]
        for t in range(count):
            at[t] = 0
        while at[0] < nodes:
            for t in range(count):
                prefetch(trees, ((t + AHEAD) * nodes + at[t + AHEAD]) * NODE + FACTORS)
                node = (t * nodes + at[t]) * NODE
                r = _terms(corners, flat, node, 0, USUAL_CORNERS)
                if flat[np.uint64(node + FACTORS + USUAL_CORNERS)]:
                    r += _terms(corners, flat, node, USUAL_CORNERS, MOST_CORNERS)
                at[t] = 2 * at[t] + 1 + (np.int16(r) >= flat[np.uint64(node + CUT)])
        for t in range(count):
            prefetch(leaves, ((t + AHEAD) * (nodes + 1) + at[t + AHEAD] - nodes) * leaves.shape[2])
            add_leaf(scores, row, leaves, t * (nodes + 1) + at[t] - nodes)
