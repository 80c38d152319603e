"""The exact search of a shard of filters on the CPU: lower bounds for all, then refinement of the few that may win."""

import math
import threading
from itertools import product
from typing import Any

import numpy as np

from distboost.boosting.protocols import Threads, even_parts, partition
from distboost.boosting.stumps.booster import StumpBooster, StumpBoosters
from distboost.boosting.stumps.rows import BEST_SPLIT, StumpRows, constant_split, tiles_of
from distboost.boosting.stumps.screen import FEWEST_ROWS, Screen
from distboost.boosting.stumps.search import SearchRequest, reduce
from distboost.kernels.stumps.bins import LEVELS, MOST_BINS, plan_bins
from distboost.kernels.stumps.histograms import COARSE_BITS, FIELDS, SWEEP, TOGETHER, fill, find_lower_bounds, pack
from distboost.kernels.stumps.refinement import refine
from distboost.kernels.vectors import aligned_zeros
from distboost.types.dataset import evenly
from distboost.types.filters import CORNER_FACTORS

PASS_BOOSTERS = 4 * FIELDS
"""Boosters in one pass: 32 bytes a row. Twice as many take more than twice as long."""
TILE = 10240
"""Rows that all features visit before the next are read, so that the matrix comes from the cache."""
LAST_CACHE = 2**25
"""Bytes. Where a tile of the matrix is larger anyway, tiles are twice as long, which halves their unpacking."""
SHORTEST_TILE, MOST_REFINED = 2560, 2000
"""Shorter tiles round the weights less, which tightens the bounds. They are halved, down to the shortest, once the rows
of a tile that are refined for each filter, on average, cost more than unpacking twice as often."""
CACHED = 3 * 2**20
"""Bytes of histograms that are filled from all rows before the next are begun."""
PROBES = 6
"""Blocks of rows that bins are planned from, and up to as many more for each word, as more gain from tight bounds."""
CENTRING_ROWS = 31
BATCH = 1024
"""Features whose histograms a thread keeps at a time."""


def bins_for(rows: int) -> int:
    """Choose the number of bins: more cost more to unpack, and leave fewer features to refine."""
    return 64 if rows < 2000 else 128 if rows < 24_000 else MOST_BINS


class Pass:
    """Up to PASS_BOOSTERS boosters, whose histograms are filled together.

    Attributes:
        which: their slice of all boosters.
        width: a tuple with an item for each word of a packed row, by which the kernels are specialised.
        edges: booster b's class has the rows edges[b]:edges[b + 1].
        tiles: (start, stop) of each tile.
        packed, scales: their weights, as the kernel `pack` leaves them.
    """

    def __init__(self, boosters: StumpBoosters, which: slice, starts: np.ndarray, tile: int) -> None:
        self.which, self.members, self.weights = which, boosters.members[which], boosters.weights[which]
        self.width = (0,) * next(words for words in (1, 2, 4) if words * FIELDS >= len(self.members))
        self.fields = math.ceil(len(self.members) / len(self.width))
        self.edges = starts[self.members[0].label : self.members[-1].label + 2].copy()
        self.packed = aligned_zeros((starts[-1], len(self.width)), np.int64)
        self._tile, self._refined = tile, 0.0
        self._cut_tiles()

    def _cut_tiles(self) -> None:
        self.tiles = np.array(tiles_of(0, len(self.packed), self._tile))
        self.scales = aligned_zeros((len(self.tiles), FIELDS, SWEEP), np.int32)

    def note_refined(self, times: float) -> None:
        """Keep a running mean of how many `times` a filter is refined."""
        self._refined += (min(times, 1) - self._refined) / 16

    def fit_tiles(self) -> None:
        """Halve the tiles if many filters have been refined. The weights must then be packed."""
        if self._refined * self._tile > MOST_REFINED and self._tile > SHORTEST_TILE:
            self._tile, self._refined = self._tile // 2, 0.0
            self._cut_tiles()

    def pack(self, tiles: slice) -> None:
        """Pack the current weights of some tiles."""
        pack(self.weights, self.tiles[tiles], self.packed, self.scales[tiles])


class FilterWorker:
    """Searches filters for all boosters."""

    def __init__(self, job: StumpRows, boosters: StumpBoosters, pool: Threads) -> None:
        self._train, self._one_sided, self._spacing = job.train, job.one_sided, job.spacing
        self.boosters, self._pool = boosters, pool
        groups = partition(len(boosters.members), [1] * math.ceil(len(boosters.members) / PASS_BOOSTERS))
        tile = TILE if job.train.matrix[:, :TILE].nbytes <= LAST_CACHE else 2 * TILE
        self._passes = [Pass(boosters, which, job.starts, tile) for which in groups]
        self._bins = bins_for(job.train.count)
        self._histograms, self._scratch = aligned_zeros((0,), np.int32), threading.local()
        self._few_rows = job.train.matrix[:, evenly(job.train.count, CENTRING_ROWS)]
        screened = len(boosters.members) == 1 and job.train.count >= FEWEST_ROWS
        self._screen = Screen(job, boosters.members[0], pool) if screened else None

    def search(self, request: SearchRequest) -> np.ndarray:
        constants = [constant_split(b.positives, b.negatives, b.finished) for b in self.boosters.members]
        best_splits = np.array(constants, BEST_SPLIT)
        order = request.candidates["corners"][:, 0].argsort()  # neighbours share corners, and so the cache
        features, numbers = request.candidates.take(order), order + request.first
        self._centre(features)
        batch = BATCH * self._pool.threads
        improve = self._improve_screened if self._screen else self._improve
        for group in self._passes:
            if not all(member.finished for member in group.members):
                group.fit_tiles()
                self._pool.split(group.pack, len(group.tiles), group.weights.size)
                for first in range(0, len(order), batch):
                    part = slice(first, first + batch)
                    best_splits[group.which] = improve(group, features[part], numbers[part], best_splits[group.which])
        return best_splits

    def _centre(self, nodes: np.ndarray) -> None:
        """Give each box its median response on a few rows as its centre. Sums of hues crowd far from 0."""
        boxes = np.flatnonzero(nodes["corners"][:, 2] == nodes["corners"][:, 0])
        if len(boxes):
            responses = (CORNER_FACTORS @ self._few_rows[nodes["corners"][boxes]]).astype(self._few_rows.dtype)
            nodes["cut"][boxes] = np.sort(responses)[:, responses.shape[1] // 2]

    def _improve_screened(
        self, group: Pass, features: np.ndarray, numbers: np.ndarray, best_splits: np.ndarray
    ) -> np.ndarray:
        def improve(some: np.ndarray, best: np.ndarray) -> np.ndarray:
            return self._improve(group, features[some], numbers[some], best)

        assert self._screen
        return self._screen.search(features, improve, best_splits)

    def _improve(self, group: Pass, features: np.ndarray, numbers: np.ndarray, best_splits: np.ndarray) -> np.ndarray:
        """Improve one pass's `best_splits` with a batch of filters."""
        matrix, count, words = self._train.matrix, len(features), len(group.width)
        shape = (count, 2, group.fields, self._bins, words)
        if self._histograms.size < math.prod(shape):
            self._histograms = aligned_zeros((math.prod(shape),), np.int32)
        histograms = self._histograms[: math.prod(shape)].reshape(shape)
        lower_bounds = np.empty((count, group.fields * words), np.int32)
        bins, wide = np.empty((count, LEVELS), np.uint8), np.empty((count, self._bins, words), np.int8)
        probes = PROBES + PROBES * words * self._bins // MOST_BINS

        def bound(part: slice) -> None:
            weights = group.edges, group.tiles, group.packed, group.scales, group.width
            plan_bins(matrix, features[part], self._spacing, probes, bins[part], wide[part])
            fill(matrix, features[part], bins[part], weights, histograms[part])
            find_lower_bounds(histograms[part], wide[part], group.width, self._one_sided, lower_bounds[part])

        threads = self._pool.threads
        parts = even_parts(count, threads * math.ceil(histograms.nbytes / CACHED / threads), TOGETHER)
        self._pool.map(bound, parts, count * matrix.shape[1])

        parts = partition(count, [1] * math.ceil(threads / len(group.members)))
        shard_splits = [best_splits.copy() for _ in parts]

        def refine_part(task: tuple[int, int]) -> None:
            booster, part = task[0], parts[task[1]]
            bounded = tuple(array[part] for array in (features, numbers, bins, wide, histograms, lower_bounds))
            self._refine(group.members[booster], booster, bounded, shard_splits[task[1]])

        unfinished = [booster for booster, member in enumerate(group.members) if not member.finished]
        tasks = list(product(unfinished, range(len(parts))))
        self._pool.map(refine_part, tasks, 4 * len(tasks) * matrix.shape[1])
        best_splits = reduce(shard_splits)
        refined = lower_bounds[:, : len(best_splits)] <= best_splits["error"] >> COARSE_BITS
        group.note_refined(np.count_nonzero(refined) / count)
        return best_splits

    def _refine(self, booster: StumpBooster, index: int, bounded: Any, best_splits: np.ndarray) -> None:
        matrix, labels = self._train.matrix, self._train.labels
        if not hasattr(self._scratch, "keys"):
            self._scratch.keys = np.empty((2, len(labels)), np.int64)
        state = booster.label, booster.weights, booster.positives, booster.negatives
        refine((matrix, labels), bounded, index, state, self._one_sided, best_splits, self._scratch.keys)
