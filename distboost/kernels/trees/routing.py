"""Sending rows down trees, and adding up the leaves that they reach.

A *tree* is an array of NODEs, in which node k has the children 2k + 1 and 2k + 2. *Scores* are int32 (rows, classes)
and *leaves* int16 (trees, leaves, classes), both padded with zeros to whole vectors. `width` is a tuple with an item
for each class in such a vector, by which kernels are specialised.
"""

from typing import Any

import numpy as np

from distboost.kernels.compiler import inline, kernel
from distboost.kernels.features.matrix import fill_block, new_space
from distboost.kernels.features.responses import locate, respond_to_node
from distboost.kernels.vectors import BLOCK, convert, load, prefetch, repeat, store, where

AHEAD = 16
"""Trees by which the prefetching of `traverse_trees` runs ahead."""
RUN = 32
"""Trees that a block goes down before their leaves are added."""


def class_width(classes: int) -> tuple[int, ...]:
    """Give the `width` for so many classes."""
    return (0,) * (2 if classes == 2 else 16)


def padded_classes(classes: int) -> int:
    """Round a number of classes up to whole vectors."""
    return -(-classes // len(class_width(classes))) * len(class_width(classes))


@inline
def route(matrix: np.ndarray, trees: np.ndarray, t: int) -> Any:
    """Give the leaf of tree t that each row of a matrix of one block reaches."""
    node = repeat(np.int16(0), BLOCK)
    for k in range(trees.shape[1]):
        own = trees[np.uint64(t), np.uint64(k)]
        above = respond_to_node(matrix, locate(matrix, own.corners), own.shift, 0) >= own.cut
        node = where(node == k, convert(above, np.int16) + (2 * k + 1), node)
    return node - trees.shape[1]


@inline
def _route_bins(matrix: np.ndarray, trees: np.ndarray, t: int) -> Any:
    """Do what `route` does for a table, whose responses are entries. No node of a level waits for another."""
    leaf, nodes = repeat(np.int16(0), BLOCK), 1
    while nodes <= trees.shape[1]:
        above = leaf < 0
        for k in range(nodes):
            own = trees[np.uint64(t), np.uint64(nodes - 1 + k)]
            above |= (leaf == k) & (load(matrix, own.corners[0] * BLOCK, BLOCK) >= own.cut)
        leaf, nodes = leaf + leaf + convert(above, np.int16), 2 * nodes
    return leaf


@inline
def add_leaves(
    leaves: np.ndarray, first: int, reached: np.ndarray, count: int, width: Any, scores: Any, at: int
) -> None:
    """Add one row's leaves of `count` trees, from tree `first` on, to the flat `scores` from `at` on."""
    size, classes = leaves.shape[1], leaves.shape[2]
    for c in range(0, classes, len(width)):
        total = load(scores, at + c, width)
        for t in range(count):
            leaf = (first + t) * size + reached[np.uint64(t * BLOCK)]
            total += convert(load(leaves, leaf * classes + c, width), np.int32)
        store(scores, at + c, total)


@kernel
def add_trees(
    x: np.ndarray, parameters: Any, forest: Any, done: np.ndarray, matrix: np.ndarray, scores: np.ndarray
) -> None:
    """Add to `scores` the leaves that the rows `x` reach in a `forest` of (trees, leaves, width).

    Block b already has the first `done[b]` trees. `matrix` is scratch, of one block.
    """
    space = new_space(x, parameters)
    rows, reached = np.arange(len(x)), np.empty(RUN * BLOCK, np.int16)
    for first in range(0, len(x), BLOCK):
        if done[first // BLOCK] < len(forest[0]):
            fill_block(x, parameters, space, rows[first:], matrix, 0)
            score_block(matrix, x.ndim == 2, forest, done[first // BLOCK], reached, scores[first:])


@inline
def score_block(matrix: Any, is_table: bool, forest: Any, done: int, reached: Any, scores: Any) -> None:
    """Add a `forest`'s trees after the first `done` to the scores of one block. `reached` is scratch for RUN trees."""
    trees, leaves, width = forest
    for start in range(done, len(trees), RUN):
        count = min(RUN, len(trees) - start)
        for t in range(count):
            leaf = _route_bins(matrix, trees, start + t) if is_table else route(matrix, trees, start + t)
            store(reached, t * BLOCK, leaf)
        for j in range(min(BLOCK, len(scores))):
            add_leaves(leaves, start, reached[j:], count, width, scores, j * scores.shape[1])


@kernel
def find_leaves(x: np.ndarray, parameters: Any, trees: np.ndarray, matrix: np.ndarray, reached: np.ndarray) -> None:
    """Fill uint8 `reached` (trees, padded rows) with the leaf of each tree that each row of `x` reaches."""
    space, rows = new_space(x, parameters), np.arange(len(x))
    for first in range(0, len(x), BLOCK):
        fill_block(x, parameters, space, rows[first:], matrix, 0)
        for t in range(len(trees)):
            leaf = _route_bins(matrix, trees, t) if x.ndim == 2 else route(matrix, trees, t)
            store(reached, t * reached.shape[1] + first, convert(leaf, np.uint8))


@inline
def _sum_corners(entries: np.ndarray, c: Any, shift: int) -> int:
    """Give one row's response to the corners `c`, each moved on by `shift` entries."""
    first = entries[np.uint32(c[0] + shift)]
    if c[1] < 0:
        return first
    middle = entries[np.uint32(c[3] + shift)] - entries[np.uint32(c[2] + shift)]
    ends = first - entries[np.uint32(c[1] + shift)]
    ends += entries[np.uint32(c[4] + shift)] - entries[np.uint32(c[5] + shift)]
    return ends + 2 * middle


@inline
def goes_right(entries: np.ndarray, node: Any, at: int) -> bool:
    """Tell whether the response of the row whose `entries` begin `at` reaches a NODE's cut."""
    response = _sum_corners(entries, node.corners, at)
    if node.shift:
        response -= _sum_corners(entries, node.corners, at + node.shift)
    return bool(np.int16(response) >= node.cut)


@kernel
def traverse_trees(entries: np.ndarray, forest: Any, scores: np.ndarray) -> None:
    """Do what `add_trees` does for one row, from its flat `entries`, visiting only the nodes on its way.

    All trees go down one level together, so that a node can be fetched before it is needed.
    """
    trees, leaves, width = forest
    (count, size), nodes, classes = trees.shape, trees.reshape(-1), leaves.shape[2]
    at = np.zeros(count + AHEAD, np.uint32)
    while at[0] < size:
        for t in range(count):
            prefetch(nodes, (t + AHEAD) * size + at[t + AHEAD])
            node = nodes[np.uint64(t * size + at[t])]
            at[t] = 2 * at[t] + 1 + goes_right(entries, node, 0)
    for c in range(0, classes, len(width)):
        total = load(scores, c, width)
        for t in range(count):
            prefetch(leaves, ((t + AHEAD) * (size + 1) + at[t + AHEAD] - size) * classes + c)
            total += convert(load(leaves, (t * (size + 1) + at[t] - size) * classes + c, width), np.int32)
        store(scores, c, total)
