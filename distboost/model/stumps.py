"""A model of stumps, with one booster for each class."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from distboost.features.columns import ColumnFeatures
from distboost.features.haar import HaarFeatures
from distboost.features.protocol import Feature, Features
from distboost.kernels.stumps.prediction import add_votes
from distboost.kernels.vectors import padded
from distboost.model.model import Model, Splits, export_splits
from distboost.types.dataset import ImageSchema, Label
from distboost.types.filters import Filter

MATRIX_BYTES = 2**19
"""Rows are scored in batches whose matrix stays in the cache."""


@dataclass(frozen=True)
class Stump:
    """A weak classifier that votes +1 where a filter's response reaches the threshold, or a column's value is above it.

    Attributes:
        weight: α, normalised so that the absolute weights of a booster sum to 1.
        round: the round that added it, from 1.
        error: ε, the weighted error in its round. It is above ½ for a stump that is used reversed.
        alpha: the signed weight before normalising.
    """

    feature: Feature
    threshold: float
    weight: float
    round: int
    error: float
    alpha: float


@dataclass(frozen=True)
class Booster:
    """The stumps that tell one class from the rest, in round order."""

    label: Label
    stumps: tuple[Stump, ...]


def boosted_classes(classes: int) -> range:
    """Give the classes that get a booster: all of them, or of two only the second."""
    return range(1, 2) if classes == 2 else range(classes)


def by_class(sums: np.ndarray) -> np.ndarray:
    """Turn the boosters' sums (boosters, n) into scores (n, classes)."""
    return np.column_stack([-sums[0], sums[0]]) if len(sums) == 1 else sums.T


@dataclass(frozen=True, eq=False)
class StumpModel(Model):
    """One-vs-all discrete AdaBoost. A class's score is the sum of its booster's weighted votes."""

    boosters: tuple[Booster, ...]

    @cached_property
    def _stumps(self) -> list[Stump]:
        return [stump for booster in self.boosters for stump in booster.stumps]

    @cached_property
    def _compiled(self) -> tuple[Features, np.ndarray, np.ndarray, np.ndarray]:
        """The features, and the nodes, weights and boosters' bounds that `add_votes` takes."""
        schema, stumps = self.schema, self._stumps
        family = HaarFeatures(schema.shape) if isinstance(schema, ImageSchema) else ColumnFeatures(schema)
        features, nodes = family.compile([s.feature for s in stumps], np.array([s.threshold for s in stumps], float))
        ends = np.cumsum([0, *(len(booster.stumps) for booster in self.boosters)])
        return features, nodes, np.array([s.weight for s in stumps], float), np.column_stack([ends[:-1], ends[1:]])

    @property
    def features(self) -> Features:
        return self._compiled[0]

    @cached_property
    def batch(self) -> int:
        return padded(MATRIX_BYTES // (2 * self.features.entries + 8 * len(self.boosters)) + 1)

    def scores(self, x: np.ndarray) -> np.ndarray:
        sums = np.zeros((len(self.boosters), padded(len(x))))
        add_votes(self.features.matrix(x), *self._compiled[1:], sums)
        return by_class(sums[:, : len(x)])

    def staged_scores(self, x: np.ndarray) -> Iterator[tuple[np.ndarray, float]]:
        features, nodes, weights, bounds = self._compiled
        matrix, sums, totals = features.matrix(x), np.zeros((len(bounds), padded(len(x)))), np.zeros(len(bounds))
        window = bounds[:, [0, 0]].copy()
        for number in range(1, self.rounds + 1):
            for b, (_, stop) in enumerate(bounds):
                k = window[b, 0] = window[b, 1]
                if k < stop and self._stumps[k].round == number:
                    window[b, 1], totals[b] = k + 1, totals[b] + abs(weights[k])
            add_votes(matrix, nodes, weights, window, sums)
            shares = np.where((window[:, 1] < bounds[:, 1]) & (totals > 0), totals, 1)
            yield by_class(sums[:, : len(x)] / shares[:, None]), float(shares.mean())

    def influences(self, label: int | None) -> Splits:
        return self._splits(label, np.sign(self._compiled[2]) if label is None else np.ones(len(self._stumps)))

    def contributions(self, row: np.ndarray, label: int) -> Splits:
        features, nodes, *_ = self._compiled
        votes, each = np.zeros((len(nodes), padded(1))), np.arange(len(nodes))[:, None] + [0, 1]
        add_votes(features.matrix(row[None]), nodes, np.ones(len(nodes)), each, votes)
        return self._splits(label, votes[:, 0])

    def _splits(self, label: int | None, votes: np.ndarray) -> Splits:
        """Give the stumps that count for a class, or all, with their weights times `votes`. Constant ones go."""
        (family, _, weights, bounds), stumps, binary = self._compiled, self._stumps, len(self.boosters) == 1
        own = range(len(stumps)) if label is None or binary else range(*bounds[label])
        sign = -1 if binary and label == 0 else 1
        kept = [k for k in own if abs(stumps[k].threshold) < family.threshold(stumps[k].feature, math.inf)]
        features, thresholds = [stumps[k].feature for k in kept], np.array([stumps[k].threshold for k in kept])
        return Splits(family.as_array(features), thresholds, (weights * votes)[kept] * sign)

    def round_figures(self) -> tuple[np.ndarray, np.ndarray]:
        errors, alphas = np.full((self.rounds, len(self.boosters)), 0.5), np.zeros((self.rounds, len(self.boosters)))
        for b, booster in enumerate(self.boosters):
            for stump in booster.stumps:
                errors[stump.round - 1, b], alphas[stump.round - 1, b] = stump.error, stump.alpha
        return errors, alphas

    def export(self, graph: Any, entries: str) -> str:
        """Pad each booster to one length with votes of weight 0, and sum them in the order that `add_votes` does."""
        (_, nodes, weights, bounds), g = self._compiled, graph
        if not len(nodes):
            return g.Identity(np.zeros(len(self.classes)))
        indices = bounds[:, :1] + np.arange(np.diff(bounds).max())
        real = indices < bounds[:, 1:]
        votes = g.Sub(g.Mul(g.cast(export_splits(g, entries, nodes, indices * real), np.float64), 2.0), 1.0)
        sums = g.Gather(g.CumSum(g.Mul(votes, weights[indices * real] * real), 1), -1, axis=1)
        return g.Mul(sums, [-1.0, 1.0]) if len(self.boosters) == 1 else sums

    def document(self) -> dict[str, Any]:
        return {"boosters": [{"label": b.label, "stumps": list(map(_entry, b.stumps))} for b in self.boosters]}


def _entry(stump: Stump) -> dict[str, Any]:
    entry = dict(vars(stump))
    feature = entry.pop("feature")
    return ({"filter": vars(feature)} if isinstance(feature, Filter) else {"column": feature}) | entry
