"""Choosing a table's bins from its training rows: one for each value for stumps, and at most 256 for trees."""

from typing import Any

import numpy as np

from distboost.features.columns import ColumnFeatures, Entry
from distboost.kernels.features.binning import LARGEST, rank_column
from distboost.kernels.vectors import aligned_zeros
from distboost.types.dataset import Split, TableSchema

MOST_EDGES = 254
"""With one more for missing cells, a tree's bins fit a byte."""
MOST_ROWS = 50_000
"""A tree's bins are chosen from so many rows."""
TARGET_ORDERS, RANDOM_ORDERS = 3, 2
"""Trees try categories in the order of their shares of the commonest classes, and beyond two classes at random."""
PRIOR_ROWS = 10
"""A category's share of a class counts so many average rows too, so that rare categories lie in the middle."""


def exact_bins(
    schema: TableSchema, x: np.ndarray, rows: np.ndarray, least: np.ndarray | None
) -> tuple[ColumnFeatures, np.ndarray]:
    """Give the family that has a bin for each distinct value and category in those `rows`, and their matrix.

    `least` is None, or each row's weight in units of the least that may lie on either side of a threshold.
    """
    categories, entries = schema.categories or [None] * schema.width, list[Entry]()
    has_missing = np.isnan(x).any(0)
    count = schema.width + sum(bool(gaps) and kept is None for gaps, kept in zip(has_missing, categories, strict=True))
    matrix = aligned_zeros((count, len(rows)), np.int16 if len(rows) <= np.iinfo(np.int16).max else np.int32)
    scratch = np.empty(len(rows))
    for first in range(0, schema.width, 8):  # a cache line of each row at a time
        for column, values in enumerate(np.ascontiguousarray(x[rows, first : first + 8].T), first):
            if (kept := categories[column]) is not None:
                missing = len(kept) if np.isnan(values).any() else 0
                matrix[len(entries)] = np.nan_to_num(values, nan=missing)
                entries.append(Entry(column, np.arange(len(kept), dtype=float), True, missing))
                continue
            for stand_in in (-np.inf, np.inf) if has_missing[column] else (None,):
                filled = values if stand_in is None else np.where(np.isnan(values), stand_in, values)
                filled = filled if least is None else _without_light_ends(filled, least)
                count, offset = rank_column(filled, _argsort(filled), matrix[len(entries)], scratch)
                missing = offset if stand_in is None else count * (stand_in > 0)
                entries.append(Entry(column, scratch[:count].copy(), False, int(missing), offset))
    return ColumnFeatures(schema, entries), matrix


def _without_light_ends(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Clip the values, so that no threshold parts off rows that weigh less than 1 in all."""
    order = values.argsort()
    up, down = (rows.take(weights[rows].cumsum().searchsorted(1), mode="clip") for rows in (order, order[::-1]))
    return values.clip(values[up], max(values[up], values[down]))


def _argsort(values: np.ndarray) -> np.ndarray:
    """Give `values.argsort()`, which is several times quicker on a sparse column with its zeros set aside."""
    zero = values == 0
    if len(values) < 1000 or np.count_nonzero(zero) < len(values) // 4:
        return values.argsort()
    rest = (~zero).nonzero()[0]
    others = values[rest]
    rest, below = rest[others.argsort()], np.count_nonzero(others < 0)
    return np.concatenate([rest[:below], zero.nonzero()[0], rest[below:]])


def coarse_bins(schema: TableSchema, train: Split, rows: np.ndarray, seed: int) -> ColumnFeatures:
    """Give the family for trees, from some `rows` of the training part. A column of one value has no entry."""
    random, entries = np.random.RandomState(seed), []
    rows = rows if len(rows) <= MOST_ROWS else np.sort(rows[random.randint(len(rows), size=MOST_ROWS)])
    y = train.y[rows]
    for first in range(0, schema.width, 64):
        for column, values in enumerate(np.ascontiguousarray(train.x[rows, first : first + 64].T), first):
            kept = schema.categories[column] if schema.categories else None
            if kept is None:
                entries += _number_entries(column, values)
            else:
                entries += _category_entries(column, values, len(kept), y, random)
    return ColumnFeatures(schema, entries or [Entry(0, np.zeros(0))])


def _number_entries(column: int, values: np.ndarray) -> list[Entry]:
    """Put edges midway between neighbouring values: between all of them, or at about equal quantiles."""
    ordered = np.sort(values)
    present = ordered[: len(ordered) - np.count_nonzero(np.isnan(values))]
    steps = np.flatnonzero(present[1:] != present[:-1])
    if len(steps) > MOST_EDGES:  # half by quantiles of the rows, and half of the distinct values, for long tails
        shares = np.arange(1, MOST_EDGES // 2 + 1) / (MOST_EDGES // 2 + 1)
        by_rows = steps.searchsorted(shares * len(present)).clip(max=len(steps) - 1)
        steps = steps[np.union1d(by_rows, ((shares - shares[0] / 2) * len(steps)).astype(int))]
    low, high = present[steps], present[steps + 1]
    edges = np.where((middle := low / 2 + high / 2) < high, np.maximum(middle, low), low)
    if 0 < len(present) < len(values):
        return [
            Entry(column, np.append(-LARGEST, edges)),
            Entry(column, np.append(edges, LARGEST), False, len(edges) + 1),
        ]
    return [Entry(column, edges, False, int(edges.searchsorted(present[len(present) // 2])))] if len(edges) else []


def _category_entries(column: int, values: np.ndarray, count: int, y: np.ndarray, random: Any) -> list[Entry]:
    """Rank the categories in several orders. Missing cells are one more, or if there are none go with the commonest."""
    gaps = np.isnan(values)
    codes = np.where(gaps, count, values).astype(np.int64)
    size, classes = count + int(gaps.any()), int(y.max()) + 1
    if size < 2:
        return []
    counts = np.bincount(codes * classes + y, minlength=size * classes).reshape(size, classes)
    shares = (counts + PRIOR_ROWS * counts.sum(0) / len(y)) / (counts.sum(1, keepdims=True) + PRIOR_ROWS)
    commonest = np.argsort(-counts.sum(0), kind="stable")[: min(TARGET_ORDERS, classes - 1)]
    shuffled = random.random_sample((RANDOM_ORDERS if classes > 2 else 0, size))
    keys = [*shares.T[commonest], *shuffled][: size - 1]
    ranks = [key.argsort(kind="stable").argsort() for key in keys]
    return [Entry(column, rank[:count].astype(float), True, int(rank[count if size > count else 0])) for rank in ranks]
