"""A forest as ONNX operators. As in the kernels, a few rows walk down the trees, and a batch tries whole levels.

onnxruntime copies and adds whole lines some twenty times as fast as it picks single values, and picks those several
times as fast by GatherElements as by Gather.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from distboost.features.responses_onnx import corner_entries, sum_terms

FEW = 16
"""Up to this many rows walk all the way down."""
WHOLE_LEVELS = 4
"""The levels in which a batch tries every node. Below them it walks."""
RUN, RUN_VALUES = 256, 4096
"""The most trees in a run, whose leaves' sum is then exact in float32; and the most trees times classes."""
PIECE = 256
"""Features whose responses are worked out at a time, so that the terms stay in the cache."""


class ForestGraph:
    """Trees in runs of one length, the last filled up with trees that vote 0. A run works out each feature once.

    Attributes:
        corners: for each term, the name of int32 (runs, pieces, PIECE), the entries that a run's features read.
        pieces: int64 (runs,), how many of a run's pieces are more than padding.
        features: int32 (runs, trees, nodes), each node's index among its run's features.
        cuts: int16 (runs, trees, nodes).
        leaves: the name of int16 (runs, trees * leaves, classes).
    """

    def __init__(self, g: Any, trees: np.ndarray, leaves: np.ndarray) -> None:
        count, size, self._classes = leaves.shape
        self._depth = size.bit_length() - 1
        runs = -(-count // min(RUN, RUN_VALUES // self._classes + 1))
        padding = [(0, -count % runs), (0, 0)]
        trees = np.pad(trees, padding, "edge").reshape(runs, -1, size - 1)
        self.leaves = g.constant(np.pad(leaves, [*padding, (0, 0)]).reshape(runs, -1, self._classes))
        self.cuts, self.features = trees["cut"].astype(np.int16), np.empty(trees.shape, np.int32)
        trees["cut"] = 0
        distinct = []
        for run, features in zip(trees, self.features, strict=True):
            # As big-endian bytes, nodes sort by their first corner, so that the matrix is read in order.
            keys = run.astype(run.dtype.newbyteorder(">")).view(f"V{run.itemsize}")
            _, first, inverse = np.unique(keys, return_index=True, return_inverse=True)
            features[:] = inverse.reshape(run.shape)
            distinct.append(run.ravel()[first])
        piece = min(PIECE, max(map(len, distinct)))
        self.pieces = np.array([-(-len(own) // piece) for own in distinct])
        self._width = piece * int(self.pieces.max())
        nodes = np.array([np.pad(own, (0, self._width - len(own)), "edge") for own in distinct])
        self.corners = [g.constant(entries) for entries in corner_entries(nodes.reshape(runs, -1, piece))]

    def sums(self, g: Any, rows: str, matrix: str) -> str:
        """Add up the leaves that the `rows` reach, as float64 (n, classes), from their int16 `matrix` (entries, n)."""
        ways = (partial(way, rows=rows, matrix=matrix) for way in (self._for_few, self._for_batch))
        return g.choose(g.LessOrEqual(g.Shape(rows, end=1), FEW), *ways)

    def _for_few(self, g: Any, rows: str, matrix: str) -> str:
        """Send each row down all trees together, and work out only the responses on its way."""
        runs, length, _ = self.features.shape
        entries = g.Transpose(matrix)
        features = self.features + self._width * np.arange(runs, dtype=np.int32)[:, None, None]

        def respond(feature: str) -> str:
            return sum_terms(g, [g.GatherElements(entries, _pick(g, own, feature), axis=1) for own in self.corners])

        index = g.Expand(np.arange(runs * length, dtype=np.int32), g.Concat(g.Shape(rows, end=1), [1], axis=0))
        for level in range(self._depth):
            index = _descend(g, index, features[..., _nodes(level)], self.cuts[..., _nodes(level)], respond)
        values = g.Gather(g.Reshape(self.leaves, [-1, self._classes]), index)
        return g.ReduceSum(g.cast(values, np.float64), [1], keepdims=0)

    def _for_batch(self, g: Any, rows: str, matrix: str) -> str:
        """Work out all rows' responses to all features of a run, and then send the rows down its trees."""
        length, whole = self.features.shape[1], min(WHOLE_LEVELS, self._depth)

        def respond(g: Any, *corners: str) -> str:
            return sum_terms(g, [g.Gather(matrix, entries) for entries in corners])

        def add_run(g: Any, sums: str, features: str, cuts: str, leaves: str, pieces: str, *corners: str) -> str:
            by_piece = g.stack(respond, *(g.Slice(own, [0], pieces) for own in corners), dtype=np.int16)
            responses = g.Flatten(by_piece, axis=2)
            reached = g.cast(_try_levels(g, whole, features, cuts, responses), np.int32)
            index = g.Add(reached, 2**whole * np.arange(length, dtype=np.int32)[:, None])
            for level in range(whole, self._depth):
                own_features, own_cuts = (g.Transpose(g.Gather(array, _nodes(level))) for array in (features, cuts))
                index = _descend(g, index, own_features, own_cuts, partial(g.GatherElements, responses))
            values = g.Reshape(g.Gather(g.cast(leaves, np.float32), index), [length, -1])
            total = g.Reshape(g.MatMul(np.ones((1, length), np.float32), values), [-1, self._classes])
            return g.Add(sums, g.cast(total, np.float64))

        arrays = self.features.swapaxes(1, 2), self.cuts.swapaxes(1, 2), self.leaves, self.pieces[:, None]
        return g.fold(add_run, g.zeros(rows, self._classes), *arrays, *self.corners)


def _nodes(level: int) -> np.ndarray:
    """Give the nodes of one level of a tree."""
    return np.arange(2**level - 1, 2 ** (level + 1) - 1)


def _pick(g: Any, values: Any, index: str) -> str:
    """Give `values.flat[index]`."""
    return g.Reshape(g.GatherElements(g.Reshape(values, [-1]), g.Reshape(index, [-1])), g.Shape(index))


def _descend(g: Any, index: str, features: Any, cuts: Any, respond: Callable[[str], str]) -> str:
    """Turn an `index` among one level's nodes of all trees into that among the next level's."""
    above = g.GreaterOrEqual(respond(_pick(g, features, index)), _pick(g, cuts, index))
    return g.Add(g.Add(index, index), g.cast(above, np.int32))


def _try_levels(g: Any, count: int, features: str, cuts: str, responses: str) -> str:
    """Give the place that each row reaches under the first `count` levels, as uint8 (trees, n).

    `features` and `cuts` are (nodes, trees). From the bottom up, each node takes the place that the chosen child leads
    to. Arithmetic makes that choice far sooner than Where.
    """
    levels = [np.zeros(1, int)]  # each holds the left children of the level above, and then the right ones
    for _ in range(count - 1):
        levels.append(np.concatenate([2 * levels[-1] + 1, 2 * levels[-1] + 2]))

    def above(level: np.ndarray) -> str:
        own_responses, own_cuts = g.Gather(responses, g.Gather(features, level)), g.Gather(cuts, level)
        return g.cast(g.GreaterOrEqual(own_responses, g.Unsqueeze(own_cuts, [2])), np.uint8)

    reached = g.Add(above(levels[-1]), 2 * (levels[-1] - levels[-1][0]).astype(np.uint8)[:, None, None])
    for level in levels[-2::-1]:
        left, right = (g.Slice(reached, [first], [first + len(level)]) for first in (0, len(level)))
        reached = g.Add(left, g.Mul(above(level), g.Sub(right, left)))
    return g.Squeeze(reached, [0])
