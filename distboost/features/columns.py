"""The columns of a table as features."""

import math
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from distboost.features.protocol import Features
from distboost.kernels.features.binning import rank_column
from distboost.kernels.vectors import aligned_zeros, read_only
from distboost.types.dataset import TableSchema
from distboost.types.filters import NODE

BINNING = np.dtype([(field, np.int64) for field in ("column", "start", "count", "offset")])
"""One entry of the matrix: its column, where its edges lie among all edges, and what is taken off its bins."""


class ColumnFeatures(Features):
    """Columns whose values are compared once, as float64, with rising `edges`. A response is a value's bin.

    Attributes:
        binning: a BINNING record for each column in use, in order.
        edges: float64, those columns' edges one after another.
    """

    def __init__(
        self, schema: TableSchema, columns: Any = (), edges: Sequence[np.ndarray] = (), offsets: Any = 0
    ) -> None:
        self.schema, self.entries = schema, len(columns)
        counts = np.array([len(own) for own in edges], np.int64)
        self.binning, self.edges = binning, _ = np.zeros(len(columns), BINNING), np.concatenate([[], *edges])
        binning["column"], binning["start"] = columns, counts.cumsum() - counts
        binning["count"], binning["offset"] = counts, offsets
        self.parameters, self.dtype = (binning, self.edges), _narrowest(counts.max(initial=0))

    @staticmethod
    def ranking(schema: TableSchema, x: np.ndarray, rows: np.ndarray) -> tuple["ColumnFeatures", np.ndarray]:
        """Give the family that has a bin for each distinct value in those `rows`, and their matrix."""
        matrix = aligned_zeros((schema.width, len(rows)), _narrowest(len(rows)))
        scratch, edges, offsets = np.empty(len(rows)), [], []
        for first in range(0, schema.width, 8):  # a cache line of each row at a time
            for values, ranks in zip(np.ascontiguousarray(x[rows, first : first + 8].T), matrix[first:], strict=False):
                count, offset = rank_column(values, _argsort(values), ranks, scratch)
                edges.append(scratch[:count].copy())
                offsets.append(offset)
        return ColumnFeatures(schema, np.arange(schema.width), edges, offsets), matrix

    def prepare(self, x: np.ndarray) -> np.ndarray:
        return read_only(np.asarray(x, np.float64))

    def draw(self, seed: int, number: int, count: int) -> np.ndarray:
        return self.binning["column"]

    def nodes(self, features: np.ndarray) -> np.ndarray:
        nodes = np.zeros(features.shape, NODE)
        nodes["corners"] = -1
        nodes["corners"][..., 0] = self.binning["column"].searchsorted(features)
        return nodes

    def compile(self, features: Sequence[Any], thresholds: np.ndarray) -> tuple[Features, np.ndarray]:
        columns, order = self.as_array(features), np.lexsort((thresholds, features))
        used, starts, entries = np.unique(columns[order], return_index=True, return_inverse=True)
        family = ColumnFeatures(self.schema, used, np.split(thresholds[order], starts)[1:])
        nodes = family.nodes(columns)
        nodes["cut"][order] = np.arange(len(order)) - starts[entries] + 1
        return family, nodes

    def as_array(self, features: Sequence[Any]) -> np.ndarray:
        return np.array(features, np.int64)

    def feature_at(self, corners: Sequence[int]) -> int:
        return self.binning.item(corners[0])[0]

    def threshold(self, feature: int, cut: float) -> float:
        if math.isinf(cut):
            return math.copysign(sys.float_info.max, cut)
        _, start, _, offset = self.binning.item(feature)
        return self.edges.item(start + offset + math.floor(cut))

    def describe(self, feature: int) -> str:
        return self.schema.columns[feature] if self.schema.columns else f"column {feature}"

    def spread(self, features: np.ndarray, amounts: np.ndarray) -> np.ndarray:
        return np.bincount(features, amounts, self.schema.width).astype(np.float64)

    def export(self, graph: Any, row: str) -> str:
        g, binning = graph, self.binning
        above = g.Greater(g.Gather(row, binning["column"].repeat(binning["count"])), self.edges)
        passed = g.CumSum(g.Pad(g.cast(above, np.int32), [1, 0]), 0)
        return g.Sub(g.Gather(passed, binning["start"] + binning["count"]), g.Gather(passed, binning["start"]))


def _narrowest(largest: int) -> type:
    return np.int16 if largest <= np.iinfo(np.int16).max else np.int32


def _argsort(values: np.ndarray) -> np.ndarray:
    """Give `values.argsort()`, which is several times quicker on a sparse column with its zeros set aside."""
    zero = values == 0
    if np.count_nonzero(zero) < len(values) // 4:
        return values.argsort()
    rest = (~zero).nonzero()[0]
    others = values[rest]
    rest, below = rest[others.argsort()], np.count_nonzero(others < 0)
    return np.concatenate([rest[:below], zero.nonzero()[0], rest[below:]])
