"""The one booster that holds all classes: it gives each tree its leaves, and keeps the rows' scores and weights.

Few rows matter at a time, and a row's channels are twenty times its size. So every few rounds the booster scores all
rows and draws a *pool* of them by weight, and only the pool has a table. Leaves are fitted to the pool, and splits
to the *sample*, which is its first part. Both are priority samples (Duffield, Lund and Thorup): a row that was drawn
with probability p counts 1 / p times.
"""

import math
from dataclasses import dataclass

import numpy as np

from distboost.boosting.crew import Crew
from distboost.boosting.roles import CHECK_EVERY, Record, Step
from distboost.boosting.trees.layout import THRESHOLD, as_nodes, lanes_for, new_table
from distboost.kernels.channels import fill_channels
from distboost.kernels.gradients import count_errors, narrow, prioritise, pull, sum_pulls, weigh_rows
from distboost.kernels.lanes import BLOCK, aligned_zeros, padded
from distboost.kernels.trees import NODE, add_trees, route
from distboost.vocabulary.dataset import Split
from distboost.vocabulary.model import LEAF_UNIT
from distboost.vocabulary.settings import CHANNELS, Settings

POOL = 3
"""Times the sample."""
POOL_ROUNDS = 64
"""A pool lasts so many rounds; fewer at first, while the weights change fast."""
LEAF_DAMPING, SPLIT_DAMPING = 2e-3, 1e-3
"""Added to a leaf's weight, as a share of the mean class's."""
MEAN_PULL = 2**20


@dataclass(frozen=True, eq=False)
class Scored:
    """Rows with a table, and their scores."""

    table: np.ndarray
    labels: np.ndarray
    scores: np.ndarray
    places: np.ndarray


class TreeBooster:
    """With no `held_out` rows it is a worker's copy."""

    def __init__(self, train: Split, held_out: tuple[Split, ...], classes: int, settings: Settings, crew: Crew) -> None:
        self.done, self.grid = 0, train.x.shape[1:]
        self._train, self._classes, self._settings, self._crew = train, classes, settings, crew
        self._channels, lanes = CHANNELS[settings.channels], lanes_for(classes)
        self._scores, self._masses = aligned_zeros((len(train), lanes), np.int32), np.empty(len(train), np.float32)
        self._least_margin = 0
        self._trees: list[np.ndarray] = []
        self._leaves: list[np.ndarray] = []
        self._held_out = [self._new_rows(len(part)) for part in held_out]
        for rows, part in zip(self._held_out, held_out, strict=True):
            self._load(rows, part, np.arange(len(part)))
        self.pool = self._new_rows(min(len(train), POOL * settings.sample))
        self.sampled = min(len(train), settings.sample)
        self._pulls = aligned_zeros((len(self.pool.labels), lanes), np.int32)
        self.pairs = aligned_zeros((padded(self.sampled), 2 * lanes), np.int16)
        self._nothing = np.zeros((2**settings.depth, lanes), np.int16)
        self._draw_pool()

    def advance(self, choice: np.ndarray) -> Record:
        tree = as_nodes(choice[:, :THRESHOLD], choice[:, THRESHOLD], self.grid)
        leaves = self._fit_leaves(tree)
        self._trees.append(tree)
        self._leaves.append(leaves)
        self.done += 1
        if len(self._trees) >= min(POOL_ROUNDS, max(2, self.done // 4)):
            self._draw_pool()
        else:
            self._pull(leaves)
        errors = [self._score(rows, tree, leaves) for rows in self._held_out]
        step = Step(
            math.nan,
            self._settings.learning_rate,
            math.nan,
            self._errors / len(self._train),
            errors[0] if errors else math.nan,
        )
        checked = self._held_out if self.done % CHECK_EVERY == 0 else []
        scores = tuple(rows.scores[:, : self._classes].T.astype(np.float32) for rows in checked)
        return Record((step,), scores, leaves[:, : self._classes].copy())

    def _fit_leaves(self, tree: np.ndarray) -> np.ndarray:
        """Gentle AdaBoost's step for each leaf and class: the weighted mean of the labels, damped."""

        def sum_up(part: slice) -> np.ndarray:
            sums = np.zeros((2, *self._nothing.shape), np.int64)
            route(self.pool.table, tree, part.start, part.stop, self.pool.places)
            sum_pulls(self._pulls[part], self.pool.places[part], sums)
            return sums

        count = len(self._pulls)
        pulls, sizes = np.sum(self._crew.split(sum_up, count, count * len(tree), BLOCK), axis=0)
        steps = pulls / (sizes + (int(sizes.sum()) * LEAF_DAMPING / self._classes + 1))
        return np.rint(steps * (self._settings.learning_rate * LEAF_UNIT)).astype(np.int16)

    def _pull(self, leaves: np.ndarray) -> None:
        pool = self.pool

        def update(part: slice) -> int:
            loss = pool.scores[part], pool.labels[part], self._classes, self._handicap, self._factors[part]
            return pull(*loss, leaves, pool.places[part], self._pulls[part])

        self._errors = self._errors_elsewhere + sum(self._crew.split(update, len(pool.labels), 2 * self._pulls.size))
        self.damping = narrow(self._pulls, self._sample_factors, self.pairs) * SPLIT_DAMPING / self._classes + 1

    def _draw_pool(self) -> None:
        train, count = self._train, len(self.pool.labels)
        trees = np.array(self._trees, np.int16).reshape(-1, len(self._nothing) - 1, NODE)
        leaves = np.array(self._leaves, np.int16).reshape(-1, *self._nothing.shape)
        self._trees, self._leaves, self._handicap = [], [], max(self._least_margin, 0)

        def score(part: slice) -> tuple[int, int]:
            if len(trees):
                table = new_table(self.grid, self._channels, BLOCK)
                add_trees(train.x[part], self._channels, trees, leaves, table, self._scores[part])
            return weigh_rows(self._scores[part], train.y[part], self._classes, self._handicap, self._masses[part])

        margins, errors = zip(*self._crew.split(score, len(train), 1000 * len(train), BLOCK), strict=True)
        weights = np.ones(1, np.float32) if train.weights is None else train.weights
        masses, keys = self._masses * weights, np.zeros(len(train) + 1, np.int64)
        whole = prioritise(masses, self._settings.seed, self.done, keys)
        keys = np.sort(np.partition(keys, -count - 1)[-count - 1 :])[::-1]
        rows, bars = keys[:count] & 0xFFFFFFFF, (keys >> 32).astype(np.int32).view(np.float32)
        in_pool, in_sample = (np.maximum(bars[size] / masses[rows[:size]], 1) for size in (count, self.sampled))
        self._factors = (
            in_pool * np.float32(MEAN_PULL * count / whole) * (1 if train.weights is None else weights[rows])
        )
        self._sample_factors = in_sample / in_pool[: self.sampled]
        self._load(self.pool, train, rows)
        self.pool.scores[:] = self._scores[rows]
        self._errors_elsewhere = 0
        self._pull(self._nothing)
        self._errors_elsewhere, self._errors = sum(errors) - self._errors, sum(errors)
        self._least_margin = min(margins)

    def _new_rows(self, count: int) -> Scored:
        table, scores = (
            new_table(self.grid, self._channels, count),
            aligned_zeros((count, lanes_for(self._classes)), np.int32),
        )
        return Scored(table, np.zeros(count, np.int32), scores, np.zeros(padded(count), np.int16))

    def _load(self, scored: Scored, split: Split, rows: np.ndarray) -> None:
        def fill(part: slice) -> None:
            fill_channels(split.x, rows, self._channels, part.start, part.stop, scored.table)

        self._crew.split(fill, len(rows), 1000 * len(rows), BLOCK)
        scored.labels[:] = split.y[rows]

    def _score(self, rows: Scored, tree: np.ndarray, leaves: np.ndarray) -> float:
        def score(part: slice) -> int:
            route(rows.table, tree, part.start, part.stop, rows.places)
            return count_errors(rows.scores[part], rows.labels[part], self._classes, leaves, rows.places[part])

        count = len(rows.labels)
        return sum(self._crew.split(score, count, count * len(tree), BLOCK)) / count if count else math.nan
