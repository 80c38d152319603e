"""The one booster that holds all classes.

Few rows matter at a time, and a row's matrix is twenty times its size. So every few rounds the booster scores all rows
and draws a working set of them by weight, and only the working set has a matrix.
"""

import math
from dataclasses import dataclass

import numpy as np

from distboost.boosting.protocols import CHECK_EVERY, Record, Step, Threads
from distboost.boosting.trees.grower import as_nodes
from distboost.boosting.trees.leaves import fit_leaves
from distboost.boosting.trees.loss import Gradients
from distboost.boosting.trees.sampling import draw_rows
from distboost.boosting.trees.scores import CachedRows, RowScores
from distboost.features.protocol import Features
from distboost.types.dataset import Split
from distboost.types.filters import NODE
from distboost.types.settings import Settings

WORKING_SET = 3
"""The working set is so many times the sample."""
WORKING_SET_ROUNDS = 64
"""A working set lasts so many rounds; fewer at first, while the weights change fast."""


@dataclass(frozen=True, eq=False)
class TreeData:
    """The prepared rows. In `train` the added images follow the given ones, and weights are float32 up to 1."""

    train: Split
    features: Features
    classes: int
    settings: Settings


class TreeBooster:
    """Gives each tree its leaves, and draws the working sets. A worker's copy of it has no `held_out` rows."""

    def __init__(self, data: TreeData, held_out: tuple[Split, ...], pool: Threads) -> None:
        self._data, self._pool, self.done, self._least_margin = data, pool, 0, 0
        shared, count, sample = (data.features, data.classes, pool), len(data.train), data.settings.sample
        self._trees: list[np.ndarray] = []
        self._leaves: list[np.ndarray] = []
        self._all_rows, self._held_out = RowScores(data.train, *shared), [CachedRows(len(p), *shared) for p in held_out]
        for rows, part in zip(self._held_out, held_out, strict=True):
            rows.load(part, np.arange(len(part)))
        self.working_set = CachedRows(min(count, WORKING_SET * sample), *shared)
        self.gradients = Gradients(self.working_set, min(count, sample), data.classes, pool)
        self._draw_working_set()

    def advance(self, result: np.ndarray) -> Record:
        tree, rate = as_nodes(self._data.features, result), self._data.settings.learning_rate
        leaves = fit_leaves(tree, self.working_set, self.gradients.exact, self._data.classes, rate, self._pool)
        self._trees.append(tree)
        self._leaves.append(leaves)
        self.done += 1
        if len(self._trees) >= min(WORKING_SET_ROUNDS, max(2, self.done // 4)):
            errors = self._draw_working_set()
        else:
            errors = self._errors_elsewhere + self.gradients.update(leaves, self._draw, self._margin_offset)
        test_error, *_ = *(rows.add_tree(tree, leaves) for rows in self._held_out), math.nan
        checked = self._held_out if self.done % CHECK_EVERY == 0 else []
        scores = tuple(rows.scores[:, : self._data.classes].T.astype(np.float32) for rows in checked)
        step = Step(math.nan, rate, math.nan, errors / len(self._data.train), test_error)
        return Record((step,), scores, leaves[:, : self._data.classes].copy())

    def _draw_working_set(self) -> int:
        """Bring all rows' scores up to date, and draw from them. Returns the number of wrong rows."""
        rows, all_rows, self._margin_offset = self.working_set, self._all_rows, max(self._least_margin, 0)
        no_leaves = np.zeros((2**self._data.settings.depth, rows.scores.shape[1]), np.int16)
        trees = np.array(self._trees, NODE).reshape(-1, len(no_leaves) - 1)
        leaves = np.array(self._leaves, np.int16).reshape(-1, *no_leaves.shape)
        self._least_margin, errors = all_rows.update(trees, leaves, self._margin_offset)
        self._trees, self._leaves, sizes = [], [], (len(rows.labels), self.gradients.sampled)
        self._draw = draw_rows(all_rows.weights, self._data.train.weights, *sizes, self._data.settings.seed, self.done)
        rows.load(self._data.train, self._draw.rows)
        rows.scores[:] = all_rows.scores[self._draw.rows]
        self._errors_elsewhere = errors - self.gradients.update(no_leaves, self._draw, self._margin_offset)
        return errors
