"""Scoring rows with a model's stumps."""

from collections.abc import Iterator

import numpy as np

from distboost.kernels.filters import find_corners
from distboost.kernels.integrals import integral_table
from distboost.kernels.lanes import padded
from distboost.kernels.prediction import add_votes
from distboost.vocabulary.dataset import ImageSchema
from distboost.vocabulary.filters import Filter, table_type
from distboost.vocabulary.model import Model

TABLE_BYTES = 2**19
"""Rows are scored in batches whose table stays in the cache."""


class StumpVotes:
    """A model's stumps as the flat arrays of `add_votes`. With a table, features count among the `columns` in use."""

    def __init__(self, model: Model) -> None:
        stumps = [stump for booster in model.boosters for stump in booster.stumps]
        ends = np.cumsum([0, *(len(booster.stumps) for booster in model.boosters)])
        self.bounds = np.column_stack([ends[:-1], ends[1:]])
        self.weights = np.array([stump.weight for stump in stumps], np.float64)
        self._rounds, self._stages = np.array([stump.round for stump in stumps]), model.rounds
        thresholds = np.array([stump.threshold for stump in stumps], np.float64)
        self.columns: np.ndarray | None = None
        if isinstance(model.schema, ImageSchema):
            filters = [stump.feature for stump in stumps if isinstance(stump.feature, Filter)]
            reach = max((feature.reach() for feature in filters), default=0)
            fields = np.array([feature.fields() for feature in filters], np.int32).reshape(-1, 6)
            self.features = find_corners(fields, model.schema.shape, 6)
            self.cuts: np.ndarray = np.ceil(thresholds).clip(-reach, reach + 1).astype(table_type(reach // 255))
            entries = (model.schema.shape[0] + 1) * (model.schema.shape[1] + 1)
        else:
            self.columns, used = np.unique(np.array([stump.feature for stump in stumps], int), return_inverse=True)
            self.features = np.full((len(stumps), 6), -1, np.int32)
            self.features[:, 0] = used
            with np.errstate(over="ignore"):
                self.cuts = np.nextafter(thresholds, np.inf)
            entries = len(self.columns) + 1
        self.batch = padded(TABLE_BYTES // (entries * self.cuts.itemsize) + 1)

    def scores(self, x: np.ndarray) -> np.ndarray:
        table = self._table(x)
        sums = np.zeros((len(self.bounds), table.shape[1]))
        add_votes(table, self.features, self.cuts, self.weights, self.bounds, sums)
        return self.by_class(sums[:, : len(x)])

    def staged_scores(self, x: np.ndarray) -> Iterator[tuple[np.ndarray, float]]:
        table = self._table(x)
        sums, votes = np.zeros((len(self.bounds), table.shape[1])), np.zeros(len(self.bounds))
        window = self.bounds[:, [0, 0]].copy()
        for number in range(1, self._stages + 1):
            for b, (_, stop) in enumerate(self.bounds):
                k = window[b, 0] = window[b, 1]
                if k < stop and self._rounds[k] == number:
                    window[b, 1], votes[b] = k + 1, votes[b] + abs(self.weights[k])
            add_votes(table, self.features, self.cuts, self.weights, window, sums)
            partial = (window[:, 1] < self.bounds[:, 1]) & (votes > 0)
            shares = np.where(partial, votes, 1)
            yield self.by_class(sums[:, : len(x)] / shares[:, None]), float(shares.mean())

    def _table(self, x: np.ndarray) -> np.ndarray:
        if self.columns is None:
            return integral_table(x, np.arange(len(x)), self.cuts.dtype.type)
        table = np.zeros((len(self.columns), padded(len(x))))
        table[:, : len(x)] = x[:, self.columns].T
        return table

    @staticmethod
    def by_class(sums: np.ndarray) -> np.ndarray:
        return np.column_stack([-sums[0], sums[0]]) if len(sums) == 1 else sums.T
