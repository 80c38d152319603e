"""The columns of a table as features."""

import math
from collections.abc import Sequence
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from distboost.features.protocol import Features
from distboost.kernels.features.binning import BINNING, LARGEST
from distboost.kernels.vectors import read_only
from distboost.types.dataset import TableSchema
from distboost.types.errors import DistboostError
from distboost.types.filters import NODE, Stump


class Entry(NamedTuple):
    """One way to put a column's values into bins, as the kernel's BINNING record says.

    Attributes:
        edges: rising floats, or if the column is `coded` the bin of each category.
        missing: the bin of a missing cell; -1 if such cells are refused.
    """

    column: int
    edges: Any
    coded: bool = False
    missing: int = 0
    offset: int = 0


class ColumnFeatures(Features):
    """Features that are each an `Entry`, by its index. A response is a value's bin.

    A column with missing cells has an entry that puts them lowest and one that puts them highest, and a column of
    categories an entry for each order that they are tried in. So every split is a cut between bins.
    """

    feature_type = np.dtype("<i4")

    def __init__(self, schema: TableSchema, entries: Sequence[Entry] = ()) -> None:
        self.schema, self._entries, self.entries = schema, entries, len(entries)
        starts = np.cumsum([0, *(len(entry.edges) for entry in entries)]).tolist()
        records = [(e.column, at, len(e.edges), *e[2:]) for e, at in zip(entries, starts, strict=False)]
        self.binning = np.array(records, BINNING)
        edges = np.concatenate([[], *(entry.edges for entry in entries)])
        self.parameters = read_only(self.binning), read_only(edges)
        self.dtype = np.int16 if self.binning["count"].max(initial=0) <= np.iinfo(np.int16).max else np.int32
        self._complete = self.binning["column"][self.binning["missing"] < 0]

    def prepare(self, x: np.ndarray) -> np.ndarray:
        x = np.asarray(x, np.float64)
        if len(self._complete) and (missing := np.isnan(x[:, self._complete]).any(0)).any():
            name = self.describe(self._complete[np.argmax(missing)])
            raise DistboostError(f"{name!r} has empty cells, which this model of format 1 cannot take; train it again")
        return read_only(x)

    def draw(self, seed: int, number: int, count: int) -> np.ndarray:
        if count >= self.entries:
            return np.arange(self.entries, dtype=self.feature_type)
        return np.random.RandomState([seed, number]).permutation(self.entries)[:count].astype(self.feature_type)

    def nodes(self, features: np.ndarray) -> np.ndarray:
        nodes = np.zeros(features.shape, NODE)
        nodes["corners"], nodes["corners"][..., 0] = -1, features
        return nodes

    def bin_counts(self, features: np.ndarray) -> np.ndarray:
        return self.binning["count"][features] + 1

    def contain(self, features: np.ndarray) -> np.ndarray:
        return (features >= 0) & (features < self.entries)

    def stump_split(self, corners: Sequence[int], cut: float, members: int) -> dict[str, Any]:
        column, edges, coded, missing, offset = self._entries[corners[0]]
        if math.isinf(cut):
            return {"feature": column, "threshold": math.copysign(LARGEST, cut), "missing_above": cut < 0}
        if coded:
            chosen = tuple(code for code in range(len(edges)) if members >> code & 1)
            missing_above = bool(members >> missing & 1)
            return {"feature": column, "threshold": 0.0, "missing_above": missing_above, "categories": chosen}
        edge = math.floor(cut) + offset
        return {"feature": column, "threshold": edges.item(edge), "missing_above": missing > edge}

    def compile(self, stumps: Sequence[Stump]) -> tuple[Features, np.ndarray, np.ndarray]:
        """Give a column one entry for each side that its missing cells take, and a set of categories its own."""
        keys: list[Any] = [(s.feature, s.categories is not None, s.categories, str(s.missing_above)) for s in stumps]
        entries: list[Entry] = []
        features, cuts = np.zeros(len(stumps), self.feature_type), np.ones(len(stumps))
        by_key = sorted(range(len(keys)), key=keys.__getitem__)
        for (column, coded, chosen, _), group in groupby(by_key, keys.__getitem__):
            own = list(group)
            features[own] = len(entries)
            above = stumps[own[0]].missing_above
            if coded:
                entries.append(Entry(column, np.bincount(chosen, minlength=1).astype(float), True, int(bool(above))))
            else:
                thresholds = [stumps[k].threshold for k in own]
                edges = np.array(sorted(set(thresholds)))
                entries.append(Entry(column, edges, False, -1 if above is None else len(edges) * above))
                cuts[own] = edges.searchsorted(thresholds) + 1
        return ColumnFeatures(self.schema, entries), features, cuts

    def narrow(self, features: np.ndarray) -> tuple[Features, np.ndarray]:
        used = np.unique(features)
        narrowed = ColumnFeatures(self.schema, [self._entries[k] for k in used])
        return narrowed, used.searchsorted(features).astype(features.dtype)

    def varies(self, features: np.ndarray, cuts: np.ndarray) -> np.ndarray:
        _, thresholds = self.on_input(features, cuts)
        missing_above = self.binning["missing"][features] >= cuts
        refuses_missing = self.binning["missing"][features] < 0
        return ~((np.abs(thresholds) == LARGEST) & (refuses_missing | (missing_above == (thresholds < 0))))

    def on_input(self, features: np.ndarray, cuts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        own, edges = self.binning[features], np.append(self.parameters[1], LARGEST)
        index = np.where(cuts > own["count"], -1, own["start"] + cuts.astype(np.int64) - 1)
        return own["column"], np.where(own["coded"], np.nan, edges.take(index, mode="wrap"))

    def describe(self, feature: int) -> str:
        return self.schema.columns[feature] if self.schema.columns else f"column {feature}"

    def spread(self, features: np.ndarray, amounts: np.ndarray) -> np.ndarray:
        return np.bincount(features, amounts, self.schema.width).astype(np.float64)

    def export(self, graph: Any, rows: str) -> str:
        """Search the edges as the kernel does, with the same steps for every entry."""
        g, binning = graph, self.binning
        values = g.Gather(g.Transpose(rows), binning["column"])
        most = 1 << int((binning["count"] + binning["coded"]).max(initial=0)).bit_length()
        edges = np.full((len(binning), most), np.inf)
        bins = np.tile(np.arange(most, dtype=np.int32), (len(binning), 1))
        for k, entry in enumerate(self._entries):
            count = len(entry.edges)
            if entry.coded:  # a code is found among the whole numbers, and then looked up; any other value gets bin 0
                edges[k, : count + 1] = np.nextafter(np.arange(count + 1.0), -np.inf)
                bins[k] = np.pad(entry.edges, (1, most - count - 1))
            else:
                edges[k, :count] = entry.edges
        found, edges_name = g.Expand(np.int32(0), g.Shape(values)), g.constant(edges)
        while most := most // 2:
            below = g.Less(g.GatherElements(edges_name, g.Add(found, np.int32(most - 1)), axis=1), values)
            found = g.Add(found, g.Mul(g.cast(below, np.int32), np.int32(most)))
        missing = binning["missing"].astype(np.int32)[:, None]
        return g.cast(g.Where(g.IsNaN(values), missing, g.GatherElements(bins, found, axis=1)), self.dtype)

    def document(self) -> dict[str, Any]:
        keys = []
        for entry in self._entries:
            name, kind = ("bins", int) if entry.coded else ("edges", float)
            keys.append({"column": entry.column, name: entry.edges.astype(kind).tolist(), "missing": entry.missing})
        return {"entries": keys}
