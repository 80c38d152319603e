"""The driver's part in boosting trees: it asks the shards for working sets, and grows the trees."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from distboost.boosting.protocols import History, Record, Search, Threads, stack
from distboost.boosting.trees.grower import MOST_CANDIDATES, Grower, result_type
from distboost.boosting.trees.sampling import LARGEST, DrawRequest, Plan, WorkingSet, first_plan, merge, next_plan
from distboost.boosting.trees.scores import COPIED_AT_ONCE
from distboost.boosting.trees.shard import TreeJob
from distboost.data.memory import require_memory
from distboost.features.column_bins import coarse_bins
from distboost.features.haar import HaarFeatures
from distboost.features.protocol import Features
from distboost.kernels.trees.routing import padded_classes
from distboost.kernels.vectors import aligned_zeros, read_only
from distboost.model.forest import Forest
from distboost.types.dataset import FEW_ROWS, ImageSchema, Label, Split, TrainingData, evenly
from distboost.types.fixed_point import LEAF_UNIT
from distboost.types.settings import Settings

WATCHED_TRAINING_ROWS, WATCHED_ROWS = 2000, 20_000
"""The most rows whose errors are followed round by round."""
SHORTEST, LONGEST, ROWS_A_ROUND = 128, 512, 150
"""A working set lasts a round for each so many of its rows, within these limits, and less at the start of a run."""
ROWS_A_ROUND_IF_WARPED = 70
"""In its place for `fast` on warped copies, where scoring the rows for a new set would take most of the time."""
TWO_CLASS_LASTING = 2, 3
"""For two classes of images it lasts so many times as long, early and later: their trees cost far less than a draw."""
MARGIN_OFFSET, OFFSET_ROUNDS = 3 * LEAF_UNIT, 500
"""On images, the least margin offset rises to this over so many rounds. A cascade has none: boxes are often missing."""
FIRST_RATE, HALVING_ROUNDS = 0.5, 16
"""A cascade's first learning rate, and the round by which it has fallen to a half."""


class TreeLearner:
    """Grows one tree a round, with a value for every class in each leaf.

    Attributes:
        held_out: the test rows and validation rows that are watched.
    """

    names: Sequence[Label] = ["all"]

    def __init__(self, data: TrainingData, settings: Settings, pool: Threads) -> None:
        self._dataset, self._cascade, self._settings, self._pool = data.dataset, data.cascade, settings, pool
        train, fitted, schema = data.dataset.train, data.fitted, data.dataset.schema
        classes = len(data.dataset.classes)
        parts = [train.take(evenly(fitted, WATCHED_TRAINING_ROWS))]
        parts += [part.take(evenly(len(part), WATCHED_ROWS)) for part in data.held_out]
        features: Features
        if isinstance(schema, ImageSchema):
            features = HaarFeatures(schema, data.channels, settings.kinds, settings.cell_size)
        else:
            if len(train) <= FEW_ROWS:
                train = train.take(fitted).merged()[0]
                fitted = np.ones(len(train), bool)
            features = coarse_bins(schema, train, np.flatnonzero(fitted), settings.seed)
        given = fitted
        if train.weights is not None:
            given = (train.weights / train.weights.max()).clip(1e-12).astype(np.float32) * fitted
        watched: Any = tuple(Split(features.prepare(part.x[:]), read_only(part.y), part.weights) for part in parts)
        x = features.prepare(train.x) if isinstance(train.x, np.ndarray) else train.x
        self.job: Any = TreeJob(x, train.y, given, watched, features, classes, settings)
        self.held_out = watched[1:]
        self.result_type = result_type(features, classes, settings.depth or 0)
        self._features, self._rows = features, len(train) * self.job.copies
        self._sample = settings.sample or 0
        self._classifies_images = isinstance(schema, ImageSchema) and not data.cascade
        self._grower = Grower(features, classes, settings, pool)
        self._results: Iterator[np.ndarray] | None = None

        row_bytes = min(features.entries, MOST_CANDIDATES) + 4 * watched[0].x[:1].nbytes + 16 * padded_classes(classes)
        working_set = min(self._rows, LARGEST * self._sample) * row_bytes
        stops_early = settings.validation or not isinstance(schema, ImageSchema)
        trees = 0 if stops_early else 3 * settings.rounds * self.result_type.itemsize
        scores = data.local * self._rows * 4 * padded_classes(classes)
        require_memory(working_set + trees + scores, "training trees on this data")

    def warm_up(self, search: Search) -> None:
        plan = Plan(0, 32, 0, min(1.0, 2000 / self._rows))
        self._grower.load(self._draw(plan, search), plan, 1)
        self._grower.grow(0, 1, self._rate(0))

    def choose(self, history: History, search: Search) -> np.ndarray:
        if self._results is None:
            self._results = self._resumed(history, search)
        return next(self._results)

    def _resumed(self, history: History, search: Search) -> Iterator[np.ndarray]:
        """Grow the last working set's trees again, and go on from there if they are the saved ones; else begin anew."""
        if history and (plan := Plan(*history[-1]["plan"].item())).size:
            results = self._grow_from(plan, search)
            if all(saved.tobytes() == next(results).tobytes() for saved in history[plan.start :]):
                return results
        return self._grow_from(first_plan(len(history), self._rows, self._sample), search)

    def _grow_from(self, plan: Plan, search: Search) -> Iterator[np.ndarray]:
        """Yield round results for ever, from the first round of a planned working set."""
        settings = self._settings
        while True:
            rounds = self._lifetime(plan)
            batch = min(settings.batch or 1, max(rounds // 4, 1), plan.start // 4 + 1)
            rows = self._draw(plan, search)
            stop = plan.start + rounds // batch * batch
            self._grower.load(rows, plan, stop - plan.start)
            for first in range(plan.start, stop, batch):
                yield from self._grower.grow(first, batch, self._rate(first))
            offset = MARGIN_OFFSET * min(stop, OFFSET_ROUNDS) // OFFSET_ROUNDS if self._classifies_images else None
            plan = next_plan(plan, rows, stop, self._rows, self._sample, bool(settings.augment), offset)

    def _lifetime(self, plan: Plan) -> int:
        """Give the rounds that a working set lasts: more where it is large, and fewer early, when the weights move."""
        settings = self._settings
        spares_warps = settings.preset == "fast" and settings.augment and not self._features.textured
        for_age, for_size = TWO_CLASS_LASTING if self._classifies_images and self.job.classes == 2 else (1, 1)
        by_age = max(for_age * plan.start // 2, 4 if self._rows > plan.size else 64)
        by_size = max(plan.size // (ROWS_A_ROUND_IF_WARPED if spares_warps else ROWS_A_ROUND), SHORTEST)
        return min(by_age, for_size * min(by_size, LONGEST))

    def _rate(self, number: int) -> float:
        """Give the learning rate of a round. In a cascade it falls to the settings', so that few trees can reject."""
        falling = FIRST_RATE * HALVING_ROUNDS / (HALVING_ROUNDS + number) if self._cascade else 0.0
        return max(self._settings.learning_rate or 0.0, falling)

    def _draw(self, plan: Plan, search: Search) -> WorkingSet:
        """Draw a working set. If the weights have fallen so far that few rows come, ask again for more."""
        while True:
            parts = [part for shard in search(DrawRequest(plan, 0, len(self.job.y))) for part in shard]
            sent = sum(len(part.x) for part in parts)
            if sent >= min(self._sample, plan.size) or (sent and not plan.least):
                return merge(parts, plan, self._sample, self._pool)
            if plan.least:
                plan = plan._replace(least=plan.least / 8 if plan.least > 1e-20 else 0.0)
            else:
                plan = plan._replace(share=min(2 * plan.share, 1.0))

    def check(self, history: np.ndarray) -> bool:
        trees, plans = history[:, 0], history["plan"][:, 0]
        starts, shares, least = plans["start"], plans["share"], plans["least"]
        sound = (starts >= 0) & (starts <= np.arange(len(plans))) & (np.abs(plans["margin_offset"]) <= 2**30)
        drawn = (shares > 0) & (shares <= 1) & (least >= 0) & (least < 1e30) & (np.abs(plans["phase"]) <= 1)
        sound &= (plans["size"] == 0) | (drawn & (plans["size"] > 0))
        leaves = all(np.abs(own.astype(np.int32)).max() <= LEAF_UNIT for own in trees["leaves"])
        return bool(sound.all() and leaves and self._features.contain(trees["features"]).all())

    def finished(self, result: np.ndarray) -> bool:
        return False

    def describe(self, result: np.ndarray) -> list[str]:
        roots, _ = self._features.on_input(result["features"][0, :1], result["cuts"][0, :1])
        return [self._features.describe(roots[0])]

    def assemble(self, history: History, records: Sequence[Record]) -> Forest:
        leaves = aligned_zeros((len(history), *self.result_type["leaves"].shape), np.int16)
        splits, cuts = [], []
        for first in range(0, len(history), COPIED_AT_ONCE):
            some = slice(first, first + COPIED_AT_ONCE)
            trees = stack(history[some])[:, 0]
            leaves[some] = trees["leaves"]
            splits.append(trees["features"].copy())
            cuts.append(trees["cuts"].copy())
        features, used = self._features.narrow(np.concatenate(splits))
        classes, schema = self._dataset.classes, self._dataset.schema
        return Forest(classes, schema, len(history), features, used, np.concatenate(cuts), leaves)
