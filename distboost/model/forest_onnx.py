"""A forest as ONNX operators. As in the kernels, a few rows walk down the trees, and a batch tries whole levels.

onnxruntime copies and adds whole lines some twenty times as fast as it picks single values, and picks those several
times as fast by GatherElements as by Gather. Its MatMulInteger is quick only for uint8 times int8.
"""

from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np

from distboost.features.responses_onnx import corner_entries, sum_terms

FEW = 16
"""Up to this many rows walk all the way down."""
WHOLE_LEVELS = 4
"""The levels in which a batch tries every node. Below them it walks."""
RUN = 512
"""The most trees in a run, so that its responses stay in the cache."""
DEEP_RUN, DEEP_RUN_VALUES = 256, 4096
"""The same for deeper trees, whose leaves' sum is then exact in float32; and the most such trees times classes."""
PIECE = 256
"""Features whose responses are worked out at a time, so that the terms stay in the cache."""
ZERO_DIGIT = np.uint8(128)
"""What stands for 0 among the digits of a step."""


class ForestGraph:
    """Trees in runs of one length, the last filled up with trees that vote 0. A run works out each feature once.

    Attributes:
        corners: for each term, the name of int32 (runs, pieces, PIECE), the entries that a run's features read.
        pieces: int64 (runs,), how many of a run's pieces are more than padding.
        features: int32 (runs, trees, nodes), each node's index among its run's features.
        cuts: int16 (runs, trees, nodes).
        leaves: int16 (runs, trees, leaves, classes).
    """

    def __init__(self, g: Any, trees: np.ndarray, leaves: np.ndarray) -> None:
        count, size, self._classes = leaves.shape
        self._depth = size.bit_length() - 1
        longest = RUN if self._depth <= WHOLE_LEVELS else min(DEEP_RUN, DEEP_RUN_VALUES // self._classes + 1)
        runs = -(-count // longest)
        padding = [(0, -count % runs), (0, 0)]
        trees = np.pad(trees, padding, "edge").reshape(runs, -1, size - 1)
        self.leaves = np.pad(leaves, [*padding, (0, 0)]).reshape(runs, -1, size, self._classes)
        self._stored_leaves = g.constant(self.leaves.reshape(runs, -1, self._classes))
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
        values = g.Gather(g.Reshape(self._stored_leaves, [-1, self._classes]), index)
        return g.ReduceSum(g.cast(values, np.float64), [1], keepdims=0)

    def _for_batch(self, g: Any, rows: str, matrix: str) -> str:
        """Work out all rows' responses to all features of a run, try the top levels of its trees, and go on."""
        finish: Callable[..., str]
        tables: list[Any]
        if self._depth <= WHOLE_LEVELS:
            digits = _step_digits(self.leaves)
            finish = partial(self._add_steps, places=digits.shape[2] // self._classes)
            tables = [self.leaves[:, :, 0].sum(1, float), *digits]
        else:
            finish, tables = self._walk_on, [self._stored_leaves]
            for level in range(WHOLE_LEVELS, self._depth):
                tables += [self.features[..., _nodes(level)], self.cuts[..., _nodes(level)]]

        def respond(g: Any, *corners: str) -> str:
            return sum_terms(g, [g.Gather(matrix, entries) for entries in corners])

        def add_run(g: Any, sums: str, *lists: list[str]) -> str:
            (pieces, *corners), features, cuts, tables = lists
            by_piece = g.stack(respond, *(g.Slice(own, [0], pieces) for own in corners), dtype=np.int16)
            responses = g.Flatten(by_piece, axis=2)
            above = [g.GreaterOrEqual(g.Gather(responses, own), cut) for own, cut in zip(features, cuts, strict=True)]
            return g.Add(sums, finish(g, _right_turns(g, above), responses, *tables))

        tried = range(2 ** min(WHOLE_LEVELS, self._depth) - 1)
        features, cuts = [self.features[..., node] for node in tried], [self.cuts[..., node, None] for node in tried]
        lists = [self.pieces[:, None], *self.corners], features, cuts, tables
        return g.fold(add_run, g.zeros(rows, self._classes), *lists)

    def _add_steps(self, g: Any, turns: list[str], _: str, leftmost: str, *digits: str, places: int) -> str:
        """Sum a run's leaves by matrix products: a row starts at the `leftmost`, and each right turn adds a step."""
        products = (g.MatMulInteger(own, turn, ZERO_DIGIT) for own, turn in zip(digits, turns, strict=True))
        by_place = g.Reshape(g.cast(reduce(g.Add, products), np.float64), [places, -1])
        total = g.Reshape(g.MatMul(256.0 ** np.arange(places), by_place), [self._classes, -1])
        return g.Add(g.Transpose(total), leftmost)

    def _walk_on(self, g: Any, turns: list[str], responses: str, leaves: str, *below: str) -> str:
        """Walk on from where the `turns` lead, by the features and cuts of each level `below`, and sum the leaves."""
        length, reached = self.features.shape[1], turns[0]
        for level in range(1, WHOLE_LEVELS):  # a level's turns add up to the next binary digit of the node reached
            reached = reduce(g.Add, [reached, reached, *(turns[node] for node in _nodes(level))])
        index = g.Add(g.cast(reached, np.int32), 2**WHOLE_LEVELS * np.arange(length, dtype=np.int32)[:, None])
        for features, cuts in zip(below[::2], below[1::2], strict=True):
            index = _descend(g, index, features, cuts, partial(g.GatherElements, responses))
        values = g.Reshape(g.Gather(g.cast(leaves, np.float32), index), [length, -1])
        total = g.Reshape(g.MatMul(np.ones((1, length), np.float32), values), [-1, self._classes])
        return g.cast(total, np.float64)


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


def _right_turns(g: Any, above: list[str]) -> list[str]:
    """Tell for each node which rows reach it and go right, as int8 (trees, n), from which are `above` its cut."""
    turns = [above[0]]
    reached: dict[int, str] = {}
    for node in range(1, len(above)):
        parent = (node - 1) // 2
        if node % 2 == 0:
            reached[node] = turns[parent]
        else:
            reached[node] = g.Xor(reached[parent], turns[parent]) if parent else g.Not(turns[0])
        turns.append(g.And(reached[node], above[node]))
    return [g.cast(turn, np.int8) for turn in turns]


def _step_digits(leaves: np.ndarray) -> np.ndarray:
    """Give each node's step: the leftmost leaf under its right child, less the leftmost under its left child.

    `leaves` are (runs, trees, leaves, classes). The steps are written in base 256, with digits from -128 to 127, as
    uint8 (nodes, runs, places * classes, trees). There are as many places as it takes, and the lowest is first.
    """
    levels = []
    while leaves.shape[2] > 1:
        levels.append(np.subtract(leaves[:, :, 1::2], leaves[:, :, ::2], dtype=np.int32))
        leaves = leaves[:, :, ::2]
    steps = np.concatenate(levels[::-1], axis=2).transpose(2, 0, 3, 1)
    digits: list[np.ndarray] = []
    while not digits or steps.any():
        steps, digit = np.divmod(steps + ZERO_DIGIT, 256)
        digits.append(digit.astype(np.uint8))
    return np.concatenate(digits, axis=2)
