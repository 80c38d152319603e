"""The exact search of a shard on the CPU: floors for all of its features, then refinement of the few that may win."""

import math
import threading
from itertools import pairwise

import numpy as np

from distboost.boosting.crew import Crew, cut_up
from distboost.boosting.roles import COST, NUMBER, Follower, Query, reduce
from distboost.boosting.stumps.booster import StumpBooster, StumpBoosters
from distboost.boosting.stumps.rows import CUT, ERROR, FLIPPED, Rows, constant_reply
from distboost.kernels.bins import MOST_BINS, STEPS, plan_bins
from distboost.kernels.histograms import FIELDS, SWEEP, TOGETHER, fill, find_floors, pack
from distboost.kernels.lanes import BLOCK, aligned_zeros
from distboost.kernels.refinement import refine
from distboost.vocabulary.fixed_point import grade

LANES = 4 * FIELDS
"""Boosters in one pass: 32 bytes a row. Twice as many take more than twice as long."""
TILE = 8192
"""Rows that all features visit before the next are read, so that the table comes from the cache."""
CACHED = 3 * 2**20
"""Bytes of histograms that are filled from all rows before the next are begun."""
PROBES = 16
"""Blocks of rows that bins are planned from, for each word: more boosters gain more from tight floors."""
BATCH = 1024
"""Features whose histograms a thread keeps at a time."""


class Pass:
    """Up to LANES boosters, whose histograms are filled together."""

    def __init__(self, boosters: StumpBoosters, slots: slice, starts: np.ndarray) -> None:
        self.slots, self.members, self.weights = slots, boosters.members[slots], boosters.weights[slots]
        self.width = (0,) * next(words for words in (1, 2, 4) if words * FIELDS >= len(self.members))
        self.fields = math.ceil(len(self.members) / len(self.width))
        first, last = self.members[0].label, self.members[-1].label
        edges = [0, *starts[first : last + 2], starts[-1]]
        lanes = [-1, *range(len(self.members)), -1]
        self.tiles = np.array(
            [
                (start + tile.start, start + tile.stop, lane)
                for (start, stop), lane in zip(pairwise(edges), lanes, strict=True)
                if start < stop
                for tile in cut_up(stop - start, [1] * math.ceil((stop - start) / TILE), BLOCK)
            ]
        )
        self.packed = aligned_zeros((starts[-1], len(self.width)), np.int64)
        self.scales = aligned_zeros((len(self.tiles), FIELDS, SWEEP), np.int32)

    def pack(self, tiles: slice) -> None:
        pack(self.weights, self.tiles[tiles], self.packed, self.scales[tiles])


class StumpWorker(Follower[StumpBoosters]):
    def __init__(
        self, train: Rows, starts: np.ndarray, spacing: int, one_sided: bool, boosters: StumpBoosters, crew: Crew
    ) -> None:
        super().__init__(boosters, crew)
        self._train, self._one_sided = train, one_sided
        self._spacing, count = spacing, len(boosters.members)
        self._passes = [Pass(boosters, slots, starts) for slots in cut_up(count, [1] * math.ceil(count / LANES))]
        # More bins cost more to unpack, and leave fewer features to refine.
        self._bins = 64 if train.count < 2000 else 128 if train.count < 20_000 else MOST_BINS
        self._masses = aligned_zeros((0,), np.int32)
        self._scratch = threading.local()

    def search(self, query: Query) -> np.ndarray:
        reply = np.array([constant_reply(b.positives, b.negatives, b.finished) for b in self._boosters.members])
        order = query.candidates[:, 0].argsort()  # neighbours share corners, and so the cache
        features, numbers = query.candidates[order], order + query.first
        batch = BATCH * self._crew.threads
        for group in self._passes:
            if not all(member.finished for member in group.members):
                self._crew.split(group.pack, len(group.tiles), group.weights.size)
                for first in range(0, len(order), batch):
                    part = slice(first, first + batch)
                    reply[group.slots] = self._improve(group, features[part], numbers[part], reply[group.slots])
        return reply

    def _improve(self, group: Pass, features: np.ndarray, numbers: np.ndarray, reply: np.ndarray) -> np.ndarray:
        table, count, words = self._train.table, len(features), len(group.width)
        shape = (count, 2, group.fields, self._bins, words)
        if self._masses.size < math.prod(shape):
            self._masses = aligned_zeros((math.prod(shape),), np.int32)
        masses = self._masses[: math.prod(shape)].reshape(shape)
        floors = np.empty((count, group.fields * words), np.int32)
        bins, wide = np.empty((count, STEPS), np.uint8), np.empty((count, self._bins), np.int8)

        def bound(part: slice) -> None:
            counts = aligned_zeros((TOGETHER, MOST_BINS, words), np.int64)
            weights = group.tiles, group.packed, group.scales, group.width
            plan_bins(table, features[part], self._spacing, PROBES * words, bins[part], wide[part])
            fill(table, features[part], bins[part], *weights, counts, masses[part])
            find_floors(masses[part], wide[part], group.width, self._one_sided, floors[part])

        threads = self._crew.threads
        parts = cut_up(count, [1] * threads * math.ceil(masses.nbytes / CACHED / threads), TOGETHER)
        self._crew.map(bound, [part for part in parts if part.start < part.stop], count * table.shape[1])

        parts = cut_up(count, [1] * max(1, threads // len(group.members)))
        replies = [reply.copy() for _ in parts]

        def settle(task: tuple[int, int]) -> None:
            lane, part = task[0], parts[task[1]]
            bounds = features[part], numbers[part], bins[part], wide[part], masses[part], floors[part], lane
            self._refine(group.members[lane], bounds, replies[task[1]][lane])

        tasks = [
            (lane, p) for lane, member in enumerate(group.members) if not member.finished for p in range(len(parts))
        ]
        self._crew.map(settle, tasks, 4 * len(tasks) * table.shape[1])
        return reduce(replies)

    def _refine(self, booster: StumpBooster, bounds: tuple[object, ...], reply: np.ndarray) -> None:
        table, labels, fields = self._train.table, self._train.labels, [ERROR, NUMBER, CUT, FLIPPED]
        if not hasattr(self._scratch, "keys"):
            self._scratch.keys = np.empty((2, len(labels)), np.int64)
        best = reply[fields]
        weights = booster.label, booster.weights, booster.positives, booster.negatives
        refine(table, labels, *bounds, *weights, self._one_sided, best, self._scratch.keys)
        reply[fields], reply[COST] = best, grade(int(best[0]))
