"""Scoring every window of a tile of channels.

The tile's integral images are the `matrix` (entries, 1), in which each line of each channel has PITCH entries. The
window at (i, j) reads the same entries as the one at (0, 0), moved on by i * PITCH + j. So one corner of BLOCK windows
side by side is one vector, and they go down a tree just as a block of rows does.
"""

from typing import Any

import numpy as np

from distboost.kernels.compiler import inline, kernel
from distboost.kernels.features.integrals import transpose
from distboost.kernels.trees.routing import RUN, add_leaves, goes_right, route, score_block
from distboost.kernels.vectors import BLOCK, aligned_scratch, copy_blocks, load, lowest_bit, store

PITCH, LINES = 200, 129
"""The entries in a line of a tile's integral image, and its most lines."""
STAGE = 8
"""Trees after each of which a window may be rejected."""
FEW_LEFT = 4
"""So few windows of a block go on one by one, which visits only the nodes on their way."""


@kernel
def integrate_tile(channels: np.ndarray, matrix: np.ndarray) -> None:
    """Fill the matrix from uint8 `channels` (planes, height, width). The entries above and left of each must be 0."""
    flat = matrix.reshape(-1)
    for c in range(len(channels)):
        for i in range(channels.shape[1]):
            line, at, running = channels[c, i], (c * LINES + i + 1) * PITCH + 1, 0
            for j in range(len(line)):
                running += line[j]
                flat[np.uint64(at + j)] = flat[np.uint64(at + j - PITCH)] + running


@inline
def _lead(scores: np.ndarray, j: int, classes: int) -> int:
    """Give the lead of window j's best class over the background, which is class 0."""
    best = scores[np.uint64(j), 1]
    for c in range(2, classes):
        best = max(best, scores[np.uint64(j), np.uint64(c)])
    return best - scores[np.uint64(j), 0]


@inline
def _walk(entries: np.ndarray, at: int, trees: np.ndarray, first: int, count: int, reached: np.ndarray) -> None:
    """Find the leaves that the window `at` reaches in `count` trees, which go down a level at a time."""
    size = trees.shape[1]
    for t in range(count):
        reached[t * BLOCK] = 0
    while reached[0] < size:
        for t in range(count):
            k = reached[np.uint64(t * BLOCK)]
            node = trees[np.uint64(first + t), np.uint64(k)]
            reached[np.uint64(t * BLOCK)] = 2 * k + 1 + goes_right(entries, node, at)
    for t in range(count):
        reached[t * BLOCK] -= size


@kernel
def scan_tile(matrix: np.ndarray, windows: Any, forest: Any, start: np.ndarray, least: int, found: Any) -> int:
    """Score the (rows, columns) `windows` with a `forest` of (trees, leaves, width), and count those that are found.

    Each class's score begins at its `start`. A window is rejected once its best class leads the background by less
    than `least`. `found` is filled with the others' (i, j) and their int32 scores.
    """
    (_, leaves, width), (places, kept), entries, count = forest, found, matrix.reshape(-1), 0
    scores, reached = np.empty((BLOCK, leaves.shape[2]), np.int32), np.empty(STAGE * BLOCK, np.int16)
    classes, fresh = len(start), np.zeros_like(scores)
    for j in range(BLOCK):
        for c in range(classes):
            fresh[j, c] = start[c]
    for i in range(windows[0]):
        for first in range(0, windows[1], BLOCK):
            left, at = min(BLOCK, windows[1] - first), i * PITCH + first
            for k in range(0, scores.size, BLOCK):
                store(scores, k, load(fresh, k, BLOCK))
            alive = _cascade(matrix, entries, at, forest, (classes, least), ((1 << left) - 1, left), scores, reached)
            while alive:
                j, alive = lowest_bit(alive), alive & alive - 1
                places[count, 0], places[count, 1] = i, first + j
                for c in range(0, scores.shape[1], len(width)):
                    store(kept, count * scores.shape[1] + c, load(scores, j * scores.shape[1] + c, width))
                count += 1
    return count


@inline
def _cascade(matrix: Any, entries: Any, at: int, forest: Any, rule: Any, start: Any, scores: Any, reached: Any) -> int:
    """Add up the `scores` of the block of windows from `at` on, stage by stage. Gives a bit for each that is left."""
    (trees, leaves, width), (classes, least), (alive, left) = forest, rule, start
    for first in range(0, len(trees), STAGE):
        count, together, waiting = min(STAGE, len(trees) - first), left > FEW_LEFT, alive
        for t in range(count if together else 0):
            store(reached, t * BLOCK, route(matrix[at:], trees, first + t))
        while waiting:
            j, waiting = lowest_bit(waiting), waiting & waiting - 1
            if not together:
                _walk(entries, at + j, trees, first, count, reached[j:])
            add_leaves(leaves, first, reached[j:], count, width, scores, j * scores.shape[1])
            if _lead(scores, j, classes) < least:
                alive, left = alive ^ 1 << j, left - 1
        if not alive:
            break
    return alive


@kernel
def score_survivors(matrix: np.ndarray, gathering: Any, forest: Any, rule: Any, found: Any) -> int:
    """Add a `forest`'s leaves to the scores of windows that were `found`, and move those that are left to the front.

    By now few neighbours are left, so BLOCK windows from anywhere are copied side by side. `gathering` holds where
    each line of the first window starts in the tile, and scratch for one block, which the trees read. `rule` is
    (classes, least lead).
    """
    (lines, block), (places, scores), entries = gathering, found, matrix.reshape(-1)
    reached, left = np.empty(RUN * BLOCK, np.int16), 0
    size, width = len(block), len(block) // len(lines)
    windows, starts = np.empty((size + 1) * BLOCK, np.int16), np.empty(BLOCK, np.int64)
    scratch = aligned_scratch(2 * BLOCK * BLOCK, np.int16)
    for first in range(0, len(places), BLOCK):
        count = min(BLOCK, len(places) - first)
        for j in range(BLOCK):
            starts[j] = min(j, count - 1) * size
        for j in range(count):
            at = places[first + j, 0] * PITCH + places[first + j, 1]
            for line in range(len(lines)):  # each vector reaches into the next line, which is written after it
                copy_blocks(entries, at + lines[line], width, windows, starts[j] + line * width)
        transpose(windows, starts, size, block.reshape(-1), scratch)
        score_block(block, False, forest, 0, reached, scores[first:])
    for j in range(len(places)):
        if _lead(scores, j, rule[0]) >= rule[1]:
            places[left, 0], places[left, 1] = places[j, 0], places[j, 1]
            for c in range(scores.shape[1]):
                scores[left, c] = scores[j, c]
            left += 1
    return left
