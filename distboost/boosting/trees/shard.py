"""A shard of the training rows: it keeps their scores, and sends those of high priority for each working set."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from distboost.boosting.protocols import Boosters, Threads
from distboost.boosting.trees.sampling import WEIGHT_UNIT, Drawn, DrawRequest, Plan
from distboost.boosting.trees.scores import Trees, WatchedRows
from distboost.features.added_images import added_images
from distboost.features.protocol import Features
from distboost.kernels.trees.loss import prioritise, weigh_rows
from distboost.kernels.trees.routing import add_trees, class_width, padded_classes
from distboost.kernels.vectors import BLOCK, aligned_zeros, padded, read_only
from distboost.types.dataset import Split
from distboost.types.settings import Settings

SEGMENT = 2**16
"""Rows whose scores are allocated together, when the first of them is scored."""
TASK_BYTES = 2**23
"""The most that a thread reads and scores at a time."""
TASK_STEP = 16
"""Tasks are multiples of so many blocks, so that few of a store's chunks are read by two."""


@dataclass(frozen=True, eq=False)
class TreeJob:
    """What the shards and the booster of trees are made from.

    Attributes:
        x, y: the training part's rows, prepared or still in their store, and their labels.
        given: each row's weight from 0, for one that is held out, to 1; bool where it is only one or the other.
        watched: some training rows, test rows and validation rows, all prepared.
    """

    x: Any
    y: np.ndarray
    given: np.ndarray
    watched: tuple[Split, Split, Split]
    features: Features
    classes: int
    settings: Settings
    booster_count = 0
    lag = 1024

    @property
    def copies(self) -> int:
        """How many times each row counts, with its added images."""
        return (1 + (self.settings.augment or 0)) * (1 + self.settings.mirror)

    def new_trees(self) -> Trees:
        """Make an empty list of this job's trees."""
        return Trees(self.features, self.classes, self.settings.depth or 0, self.settings.rounds)

    def boosters(self, which: range, pool: Threads) -> Boosters:
        return WatchedRows(self.new_trees(), self.watched, self.settings.learning_rate or 0, pool)

    def worker(self, pool: Threads, device: str = "cpu", beside: Boosters | None = None) -> "Shard":
        self.x[:1]  # a node that cannot see the store says so at once
        return Shard(self, beside.trees if isinstance(beside, WatchedRows) else self.new_trees(), pool)


class Shard:
    """Scores whichever rows it is asked for, each block from the tree that it had reached, so it needs only the trees.

    Added images are made from their row and the seed when they are scored, and never kept.
    """

    def __init__(self, job: TreeJob, trees: Trees, pool: Threads) -> None:
        self._job, self.boosters, self._pool = job, trees, pool
        self._segments: dict[tuple[int, int], tuple[np.ndarray, np.ndarray]] = {}

    def search(self, request: DrawRequest) -> list[Drawn]:
        job = self._job
        blocks = np.arange(request.first // BLOCK, padded(request.stop) // BLOCK)
        per_copy = padded(len(job.y)) // BLOCK
        scored = [
            blocks[request.plan.scored_blocks(blocks + copy * per_copy, job.copies * per_copy)]
            for copy in range(job.copies)
        ]
        work = sum(map(len, scored)) * BLOCK * 300
        return self._pool.map(lambda task: self._draw(request.plan, *task), list(self._tasks(scored)), work)

    def _tasks(self, scored: list[np.ndarray]) -> Iterator[tuple[int, np.ndarray]]:
        """Cut each copy's `scored` blocks into tasks within one segment. They shrink, so that threads end together."""
        row_bytes = math.prod(self._job.x.shape[1:]) + 8 * self._job.classes
        most = max(TASK_BYTES // row_bytes // BLOCK, 1)
        left = sum(map(len, scored))
        for copy, own in enumerate(scored):
            for blocks in np.split(own, np.flatnonzero(np.diff(own * BLOCK // SEGMENT)) + 1):
                while len(blocks):
                    size = min(max(left // (2 * self._pool.threads - 1), TASK_STEP), most)
                    task, blocks = np.split(blocks, [size // TASK_STEP * TASK_STEP or size])
                    left -= len(task)
                    self._allocate(copy, int(task[0]) * BLOCK // SEGMENT)
                    yield copy, task

    def _allocate(self, copy: int, segment: int) -> None:
        if (copy, segment) not in self._segments:
            blocks = padded(min(SEGMENT, len(self._job.y) - segment * SEGMENT)) // BLOCK
            scores = aligned_zeros((blocks, BLOCK, padded_classes(self._job.classes)), np.int32)
            self._segments[copy, segment] = scores, np.zeros(blocks, np.int32)

    def _draw(self, plan: Plan, copy: int, blocks: np.ndarray) -> Drawn:
        """Bring some blocks of one segment up to date, and weigh their rows."""
        job, features = self._job, self._job.features
        rows = (blocks[:, None] * BLOCK + np.arange(BLOCK)).ravel()
        rows = rows[rows < len(job.y)]
        consecutive = rows[-1] - rows[0] == len(rows) - 1
        which = slice(rows[0], rows[-1] + 1) if consecutive else rows
        numbers = rows + copy * padded(len(job.y))
        x, labels, given = self._rows(copy, which, numbers), job.y[which], job.given[which].astype(np.float32)

        kept, done = self._segments[copy, int(blocks[0]) * BLOCK // SEGMENT]
        local = blocks % (SEGMENT // BLOCK)
        by_block = kept[local[0] : local[-1] + 1] if consecutive else kept[local]
        scores = by_block.reshape(-1, by_block.shape[2])[: len(rows)]
        forest = self.boosters.forest(0, plan.start)
        add_trees(x, features.parameters, forest, done[local], features.new_matrix(BLOCK), scores)
        done[local] = plan.start
        if not consecutive:
            kept[local] = by_block

        odds, weights, priorities = np.empty(scores.shape, np.float32), given.copy(), np.empty(len(rows), np.float32)
        loss = job.classes, class_width(job.classes), plan.margin_offset
        least_margin = weigh_rows(scores, read_only(labels), loss, odds, weights)
        prioritise(weights, job.settings.seed, plan.start, numbers, priorities)
        sums = _fixed_point_sum(weights), _fixed_point_sum(weights * weights)
        sent = np.flatnonzero(priorities > np.float32(plan.least))
        arrays: Any = [array.take(sent, 0) for array in (x, labels, odds, weights, given, priorities)]
        return Drawn(int(numbers[0]), *arrays, (np.count_nonzero(given), *sums), least_margin)  # type: ignore[call-arg]

    def _rows(self, copy: int, which: Any, numbers: np.ndarray) -> np.ndarray:
        """Read some rows, or make their copies. With `mirror`, odd copies are mirrored, and the first only that."""
        features, settings = self._job.features, self._job.settings
        x = features.prepare(self._job.x[which])
        if not copy:
            return x
        is_mirrored, is_moved = settings.mirror and copy % 2 == 1, copy > settings.mirror
        return added_images(x, features, settings.seed, numbers, is_mirrored, is_moved)


def _fixed_point_sum(weights: np.ndarray) -> int:
    """Add up float32 weights as whole numbers of 1 / WEIGHT_UNIT."""
    return int((weights * np.float32(WEIGHT_UNIT)).astype(np.int64).sum())
