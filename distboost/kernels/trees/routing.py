"""Sending rows down trees, and adding up the leaves that they reach.

A *tree* is an array of NODEs, in which node k has the children 2k + 1 and 2k + 2. *Scores* are int32 (rows, classes)
and *leaves* int16 (leaves, classes), both padded with zeros to a multiple of CLASSES.
"""

from typing import Any

import numpy as np

from distboost.kernels.compiler import inline, kernel
from distboost.kernels.features.matrix import fill_matrix
from distboost.kernels.features.responses import locate, respond_to_node
from distboost.kernels.vectors import BLOCK, convert, load, prefetch, repeat, store, where

CLASSES = 16
"""Classes in one vector."""
STRIP = 2048
"""Rows that all nodes of a tree visit before the next are read."""
AHEAD = 16
"""Trees by which the prefetching of `traverse_trees` runs ahead."""


def padded_classes(classes: int) -> int:
    """Round a number of classes up to whole vectors."""
    return -(-classes // CLASSES) * CLASSES


@inline
def _route(matrix: np.ndarray, tree: np.ndarray, start: int, stop: int, node_indices: np.ndarray) -> None:
    """Fill int16 `node_indices[start:stop]` with each row's node, from 0, in the level below the last of `tree`."""
    for strip in range(start, stop, STRIP):
        end = min(strip + STRIP, stop)
        for i in range(strip, end, BLOCK):
            store(node_indices, i, repeat(np.int16(-len(tree)), BLOCK))
        for k in range(len(tree)):
            at, shift, cut = locate(matrix, tree[k].corners), tree[k].shift, tree[k].cut
            for i in range(strip, end, BLOCK):
                child = convert(respond_to_node(matrix, at, shift, i) >= cut, np.int16) + (2 * k + 1 - len(tree))
                current = load(node_indices, i, BLOCK)
                store(node_indices, i, where(current == k - len(tree), child, current))


route = kernel(_route.py_func)  # type: ignore[attr-defined]


@inline
def add_leaf(scores: np.ndarray, row: int, leaves: np.ndarray, leaf: int) -> None:
    """Add one leaf's values to one row's scores."""
    width = scores.shape[1]
    for c in range(0, width, CLASSES):
        value = convert(load(leaves, leaf * width + c, CLASSES), np.int32)
        store(scores, row * width + c, load(scores, row * width + c, CLASSES) + value)


@kernel
def add_trees(
    x: np.ndarray, parameters: Any, trees: np.ndarray, leaves: np.ndarray, matrix: np.ndarray, scores: np.ndarray
) -> None:
    """Add to `scores` the `leaves` (trees, leaves, classes) that `x` reaches, by a `matrix` of one block."""
    rows, leaf_indices = np.arange(len(x)), np.empty(BLOCK, np.int16)
    for first in range(0, len(x), BLOCK):
        fill_matrix(x, parameters, rows[first:], 0, BLOCK, matrix)
        for t in range(len(trees)):
            _route(matrix, trees[t], 0, BLOCK, leaf_indices)
            for j in range(min(BLOCK, len(x) - first)):
                add_leaf(scores, first + j, leaves, t * leaves.shape[1] + leaf_indices[j])


@inline
def _sum_corners(entries: np.ndarray, c: Any, shift: int) -> int:
    middle = entries[np.uint32(c[3] + shift)] - entries[np.uint32(c[2] + shift)]
    top = entries[np.uint32(c[0] + shift)] - entries[np.uint32(c[1] + shift)]
    return top + 2 * middle + entries[np.uint32(c[4] + shift)] - entries[np.uint32(c[5] + shift)]


@kernel
def traverse_trees(matrix: np.ndarray, trees: np.ndarray, leaves: np.ndarray, scores: np.ndarray) -> None:
    """Do what `add_trees` does for a few rows, which visit only the nodes on their way.

    All trees go down one level together, so that a node can be fetched before it is needed.
    """
    (count, size), nodes = trees.shape, trees.reshape(-1)
    entries, at = np.empty(len(matrix), np.int16), np.zeros(count + AHEAD, np.uint32)
    for row in range(len(scores)):
        for entry in range(len(matrix)):
            entries[entry] = matrix[entry, row]
        for t in range(count):
            at[t] = 0
        while at[0] < size:
            for t in range(count):
                prefetch(nodes, (t + AHEAD) * size + at[t + AHEAD])
                node = nodes[np.uint64(t * size + at[t])]
                response = _sum_corners(entries, node.corners, 0)
                if node.shift:
                    response -= _sum_corners(entries, node.corners, node.shift)
                at[t] = 2 * at[t] + 1 + (np.int16(response) >= node.cut)
        for t in range(count):
            prefetch(leaves, ((t + AHEAD) * (size + 1) + at[t + AHEAD] - size) * leaves.shape[2])
            add_leaf(scores, row, leaves, t * (size + 1) + at[t] - size)
