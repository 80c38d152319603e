"""A model of stumps, with one booster for each class."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from distboost.features.protocol import Features
from distboost.features.responses_onnx import corner_entries, sum_terms
from distboost.kernels.stumps.prediction import add_votes
from distboost.kernels.vectors import padded
from distboost.model.model import Model, Splits
from distboost.types.dataset import Label
from distboost.types.filters import Filter, Stump

MATRIX_BYTES = 2**19
"""Rows are scored in batches whose matrix stays in the cache."""


@dataclass(frozen=True)
class Booster:
    """The stumps that tell one class from the rest, in round order."""

    label: Label
    stumps: tuple[Stump, ...]

    @property
    def total(self) -> float:
        """The sum of the absolute α."""
        return math.fsum(abs(stump.alpha) for stump in self.stumps)


class Compiled(NamedTuple):
    """All boosters' stumps as the kernel takes them: `weights` include the polarity, and `bounds` part the boosters."""

    family: Features
    features: np.ndarray
    nodes: np.ndarray
    weights: np.ndarray
    bounds: np.ndarray


def boosted_classes(classes: int) -> range:
    """Give the classes that get a booster: all of them, or of two only the second."""
    return range(1, 2) if classes == 2 else range(classes)


def by_class(sums: np.ndarray) -> np.ndarray:
    """Turn the boosters' sums (boosters, n) into sums (n, classes)."""
    return np.column_stack([-sums[0], sums[0]]) if len(sums) == 1 else sums.T


@dataclass(frozen=True, eq=False)
class StumpModel(Model):
    """One-vs-all discrete AdaBoost. A class's sum is that of its booster's weighted votes.

    `normalised` says whether each booster's α were divided by its own total, or else all by the largest.
    """

    boosters: tuple[Booster, ...]
    normalised: bool = True

    @cached_property
    def _stumps(self) -> list[Stump]:
        return [stump for booster in self.boosters for stump in booster.stumps]

    @cached_property
    def _compiled(self) -> Compiled:
        family, features, cuts = self.features.compile(self._stumps)
        nodes = family.nodes(features)
        nodes["cut"] = cuts
        weights = np.array([stump.weight * stump.polarity for stump in self._stumps], float)
        ends = np.cumsum([0, *(len(booster.stumps) for booster in self.boosters)])
        return Compiled(family, features, nodes, weights, np.column_stack([ends[:-1], ends[1:]]))

    @cached_property
    def batch(self) -> int:
        return padded(MATRIX_BYTES // (2 * self._compiled.family.entries + 8 * len(self.boosters)) + 1)

    def unnormalised(self) -> "StumpModel":
        if not self.normalised:
            return self
        largest = max(booster.total for booster in self.boosters)
        boosters = []
        for booster in self.boosters:
            stumps = tuple(replace(stump, weight=stump.alpha / largest) for stump in booster.stumps)
            boosters.append(replace(booster, stumps=stumps))
        return replace(self, boosters=tuple(boosters), normalised=False)

    def sums(self, x: np.ndarray) -> np.ndarray:
        sums = np.zeros((len(self.boosters), padded(len(x))))
        add_votes(self._compiled.family.matrix(x), *self._compiled[2:], sums)
        return by_class(sums[:, : len(x)])

    def staged_sums(self, x: np.ndarray) -> Iterator[tuple[np.ndarray, float]]:
        family, _, nodes, weights, bounds = self._compiled
        matrix = family.matrix(x)
        sums, totals = np.zeros((len(bounds), padded(len(x)))), np.zeros(len(bounds))
        window = bounds[:, [0, 0]].copy()
        for number in range(1, self.rounds + 1):
            for b, (_, stop) in enumerate(bounds):
                k = window[b, 0] = window[b, 1]
                if k < stop and self._stumps[k].round == number:
                    window[b, 1], totals[b] = k + 1, totals[b] + abs(weights[k])
            add_votes(matrix, nodes, weights, window, sums)
            unfinished = window[:, 1] < bounds[:, 1]
            shares = np.where(unfinished & (totals > 0), totals, 1)
            if not self.normalised:
                shares[:] = (totals.max() or 1) if unfinished.any() else 1
            yield by_class(sums[:, : len(x)] / shares[:, None]), float(shares.mean())

    def influences(self, label: int | None) -> Splits:
        return self._splits(np.sign(self._compiled.weights) if label is None else self._speaks_for(label))

    def contributions(self, row: np.ndarray, label: int, rival: int) -> Splits:
        family, _, nodes, *_ = self._compiled
        votes = np.zeros((len(nodes), padded(1)))
        each = np.arange(len(nodes))[:, None] + [0, 1]
        add_votes(family.matrix(row[None]), nodes, np.ones(len(nodes)), each, votes)
        return self._splits(votes[:, 0] * (self._speaks_for(label) - self._speaks_for(rival)))

    def _speaks_for(self, label: int) -> np.ndarray:
        """Give what each stump's vote counts for in a class's sum: 1, 0 or -1."""
        signs = np.eye(1, len(self.boosters), label)[0] if len(self.boosters) > 1 else np.array([2.0 * label - 1])
        return signs.repeat(np.diff(self._compiled.bounds)[:, 0])

    def _splits(self, factors: np.ndarray) -> Splits:
        """Give the stumps that have a factor and are no constant votes, with their weights times it."""
        family, features, nodes, weights, _ = self._compiled
        kept = np.flatnonzero(factors)
        kept = kept[family.varies(features[kept], nodes["cut"][kept])]
        return Splits(*family.on_input(features[kept], nodes["cut"][kept]), weights[kept] * factors[kept])

    def round_figures(self) -> tuple[np.ndarray, np.ndarray]:
        errors, alphas = np.full((self.rounds, len(self.boosters)), 0.5), np.zeros((self.rounds, len(self.boosters)))
        for b, booster in enumerate(self.boosters):
            for stump in booster.stumps:
                errors[stump.round - 1, b], alphas[stump.round - 1, b] = stump.error, stump.alpha
        return errors, alphas

    def export(self, graph: Any, rows: str) -> str:
        """Pad each booster to one length with votes of weight 0, and sum them in the order that `add_votes` does."""
        family, _, nodes, weights, bounds = self._compiled
        if not len(nodes):
            return graph.zeros(rows, len(self.classes))
        indices = bounds[:, :1] + np.arange(np.diff(bounds).max())
        real = indices < bounds[:, 1:]
        nodes, weights = nodes[indices * real], weights[indices * real] * real
        matrix = family.export(graph, rows)

        def booster_sums(g: Any, cuts: str, weights: str, *corners: str) -> str:
            responses = sum_terms(g, [g.Gather(matrix, entries) for entries in corners])
            above = g.cast(g.GreaterOrEqual(responses, cuts), np.int8)
            votes = g.cast(g.Sub(g.Add(above, above), np.int8(1)), np.float64)  # far quicker than Where
            return g.Gather(g.CumSum(g.Mul(votes, weights), 0), -1)

        arrays = nodes["cut"].astype(family.dtype)[..., None], weights[..., None], *corner_entries(nodes)
        sums = graph.Transpose(graph.stack(booster_sums, *arrays, rank=1))
        return graph.Mul(sums, [-1.0, 1.0]) if len(self.boosters) == 1 else sums

    def document(self) -> dict[str, Any]:
        boosters = ({"label": b.label, "stumps": list(map(_entry, b.stumps))} for b in self.boosters)
        channels = {key: value for key, value in self.features.document().items() if key == "channels"}
        return channels | {"normalised": self.normalised, "boosters": boosters}


def _entry(stump: Stump) -> dict[str, Any]:
    """Give a stump's keys in `model.json`."""
    entry = {key: getattr(stump, key) for key in ("threshold", "weight", "round", "error", "alpha")}
    if isinstance(stump.feature, Filter):
        fields = {key: value for key, value in vars(stump.feature).items() if value or key != "channel"}
        return {"filter": fields} | entry
    entry |= {"polarity": stump.polarity, "missing_above": stump.missing_above}
    return {"column": stump.feature} | entry | ({} if stump.categories is None else {"categories": stump.categories})
