"""Drawing the working set: a priority sample (Duffield, Lund and Thorup) of the rows by weight.

Leaves are fitted to the *working set*, and splits to the *sample*, which is its first part. A row's priority is its
weight over a random number of its own, so the rows of highest priority are the same however the rows are sharded.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from distboost.boosting.protocols import Threads, partition
from distboost.kernels.vectors import BLOCK, aligned_zeros, read_only

SMALLEST, LARGEST = 3, 10
"""The working set is between so many times the sample: large where many rows still weigh much."""
SCORED_A_ROUND, SCORED_IF_AUGMENTED = 1000, 100
"""A draw scores at most so many rows for each round so far. Added images are slow to score, and of little use early."""
SCORED_A_ROW = 6
"""With added images, a working set holds at least one in so many of the rows scored, and so lasts longer."""
RUNS = 512
"""The rows that are scored for a draw lie in about so many runs, so that most chunks of a large store are not read."""
WEIGHT_UNIT = 2**28
"""Weights are summed as whole numbers of 1 / WEIGHT_UNIT, so that the order does not matter."""

PLAN = np.dtype(
    [("start", "<i8"), ("size", "<i8"), ("margin_offset", "<i8"), ("share", "<f8"), ("phase", "<f8"), ("least", "<f8")]
)


class Plan(NamedTuple):
    """How a working set is drawn. Each round result holds its own, as a PLAN record.

    Attributes:
        start: the round that the set begins with, from 0.
        size: the most rows in it.
        margin_offset: what is taken off the score of each row's own class.
        share, phase: only this share of the rows is scored; `phase` says which, so that all have their turn.
        least: rows of no higher priority are not even sent.
    """

    start: int
    size: int
    margin_offset: int
    share: float
    phase: float = 0.0
    least: float = 0.0

    def scored_blocks(self, blocks: np.ndarray, all_blocks: int) -> np.ndarray:
        """Tell which `blocks` are scored. Steps of the golden ratio spread them evenly, also over sorted rows."""
        run = 1 << max(int(self.share * all_blocks / RUNS).bit_length() - 1, 0)
        return (blocks // run * 0.6180339887498949 + self.phase) % 1 < self.share


@dataclass(frozen=True)
class DrawRequest:
    """A request to score the training rows first:stop, and their added copies, and to send those of high priority."""

    plan: Plan
    first: int
    stop: int

    def __len__(self) -> int:
        return self.stop - self.first

    def shards(self, shares: Sequence[float]) -> list["DrawRequest"]:
        parts = partition(len(self), shares, BLOCK)
        return [replace(self, first=self.first + part.start, stop=self.first + part.stop) for part in parts]

    def small(self) -> "DrawRequest":
        return replace(self, stop=min(self.stop, self.first + BLOCK))


class Drawn(NamedTuple):
    """What a shard sends for some consecutive rows: those above the least priority, and sums over all that it scored.

    Attributes:
        first: the number of the first row, counted through all added copies.
        x, labels, odds: the rows as the features prepare them, their classes, and their odds under the loss.
        weights, given, priorities: float32; `given` is the user's share in `weights`, and at most 1.
        sums: the rows scored, and the sums of their weights and of the squares, in WEIGHT_UNITs.
    """

    first: int
    x: np.ndarray
    labels: np.ndarray
    odds: np.ndarray
    weights: np.ndarray
    given: np.ndarray
    priorities: np.ndarray
    sums: tuple[int, int, int]
    least_margin: int


@dataclass(frozen=True, eq=False)
class WorkingSet:
    """The rows of highest priority, in that order. A row that was drawn with probability p counts 1 / p times.

    Attributes:
        x, order: the rows are `x[order]`.
        rows: their (odds, labels, float32 importance weights), as the kernels take them.
        sample: the same for the sample. Its odds are a view of the working set's.
        threshold: the highest priority that was left out.
        effective_rows, scored_rows: how many equal rows the weights of all that were scored come to, and their count.
    """

    x: np.ndarray
    order: np.ndarray
    rows: tuple[np.ndarray, np.ndarray, np.ndarray]
    sample: tuple[np.ndarray, np.ndarray, np.ndarray]
    threshold: float
    effective_rows: float
    scored_rows: int
    least_margin: int


def merge(parts: Sequence[Drawn], plan: Plan, sample: int, pool: Threads) -> WorkingSet:
    """Keep the rows of highest priority among all that the shards sent. A tie goes to the later row."""
    parts = sorted(parts, key=lambda part: part.first)
    starts = np.cumsum([0, *(len(part.x) for part in parts)])
    labels, weights, given, priorities = (
        np.concatenate([getattr(part, name) for part in parts]) for name in ("labels", "weights", "given", "priorities")
    )
    # Positive floats sort as their bits do.
    keys = priorities.view(np.int32).astype(np.int64) << 32 | np.arange(len(labels))
    ranked = np.sort(keys)[::-1] & 0xFFFFFFFF

    def top(count: int) -> tuple[np.ndarray, np.ndarray, float]:
        rows = ranked[:count]
        threshold = priorities[ranked[count]] if count < len(ranked) else np.float32(plan.least)
        return labels[rows], np.maximum(threshold / weights[rows], 1) * given[rows], float(threshold)

    order = ranked[: plan.size].copy()
    ranks = np.empty_like(ranked)
    ranks[ranked] = np.arange(len(ranked))
    x = np.empty((len(labels), *parts[0].x.shape[1:]), parts[0].x.dtype)
    odds = aligned_zeros((len(order), parts[0].odds.shape[1]), np.float32)

    def place(k: int) -> None:
        own = slice(starts[k], starts[k + 1])
        kept = np.flatnonzero(ranks[own] < len(order))
        x[own], odds[ranks[own][kept]] = parts[k].x, parts[k].odds.take(kept, 0)

    pool.map(place, range(len(parts)), x.size / 8 + odds.size)
    *kept, threshold = top(plan.size)
    *sampled, _ = top(min(sample, plan.size))
    count, total, squares = (sum(column) for column in zip(*(part.sums for part in parts), strict=True))
    effective = total**2 / WEIGHT_UNIT / max(squares, 1)
    least_margin = min(part.least_margin for part in parts)
    rows: Any = (odds, *kept), (odds[: len(sampled[0])], *sampled)
    return WorkingSet(read_only(x), order, rows[0], rows[1], threshold, effective, count, least_margin)


def first_plan(start: int, rows: int, sample: int) -> Plan:
    """Plan a working set for round `start` with nothing known of the weights of all `rows`, added ones included."""
    return Plan(start, SMALLEST * sample, 0, min(1.0, 1.5 * SMALLEST * sample / rows))


def next_plan(
    plan: Plan, drawn: WorkingSet, start: int, rows: int, sample: int, augmented: bool, least_offset: int | None
) -> Plan:
    """Plan the working set after the one `drawn` by `plan`. With a `least_offset` of None there is no margin offset."""
    efficiency = max(drawn.effective_rows / max(drawn.scored_rows, 1), 1e-6)
    largest = min(LARGEST * sample, SMALLEST * sample + 100 * start)
    most_scored = (SCORED_IF_AUGMENTED if augmented else SCORED_A_ROUND) * (start + 20)
    share = min(1.0, max(1.5 * largest, min(SMALLEST * sample / efficiency, most_scored)) / rows)
    least_size = share * rows / SCORED_A_ROW if augmented else 0
    size = int(min(max(1.2 * efficiency * share * rows, SMALLEST * sample, least_size), largest))
    least = drawn.threshold * share / plan.share * len(drawn.order) / size / 1.5
    offset = 0 if least_offset is None else max(drawn.least_margin, least_offset)
    return Plan(start, size, offset, share, (plan.phase - plan.share) % 1, float(np.float32(least)))
