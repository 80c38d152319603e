"""The job of boosting stumps, and the driver's part in it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from distboost.boosting.crew import Crew
from distboost.boosting.roles import NUMBER, Boosters, Job, Query, Record, Search, Worker, reduce
from distboost.boosting.stumps.booster import DRIFT, StumpBoosters
from distboost.boosting.stumps.column_worker import ColumnWorker, Walks
from distboost.boosting.stumps.features import Columns, Filters, Stored, grey_spacing
from distboost.boosting.stumps.gpu import GpuWorker
from distboost.boosting.stumps.rows import ERROR, FEATURE, NOTHING, TOTAL, Rows, sort_by_class
from distboost.boosting.stumps.worker import StumpWorker
from distboost.data.memory import require_memory
from distboost.kernels.scan import plan_walks
from distboost.vocabulary.dataset import Dataset, ImageSchema, Label, Split
from distboost.vocabulary.errors import DistboostError
from distboost.vocabulary.fixed_point import GRAIN, LIGHTEST, UNIT
from distboost.vocabulary.model import Booster, Stump, boosted_classes
from distboost.vocabulary.settings import Settings

CHANCE = 8 * GRAIN
"""A stump whose wrong and right weights differ by less does not beat chance."""


@dataclass(frozen=True, eq=False)
class StumpJob:
    train: Rows
    """Sorted by class, as `sort_by_class` says."""
    starts: np.ndarray
    weights: np.ndarray
    """float64 (padded rows,): what every booster starts with."""
    held_out: tuple[Rows, ...]
    """The test rows and the validation rows."""
    labels: range
    """The class of each booster."""
    one_sided: bool
    spacing: int
    """Every filter's response is a multiple of this."""
    walks: Walks | None
    """A table's sorted columns."""

    @property
    def booster_count(self) -> int:
        return len(self.labels)

    def boosters(self, which: range, crew: Crew) -> Boosters:
        return StumpBoosters(which, self.labels, self.train, self.weights, (self.train, *self.held_out), crew)

    def worker(self, crew: Crew, device: str = "cpu", beside: Boosters | None = None) -> Worker:
        if device == "cuda":
            return GpuWorker(self)
        if not isinstance(beside, StumpBoosters):
            beside = StumpBoosters(range(self.booster_count), self.labels, self.train, self.weights, (), crew)
        if self.walks:
            return ColumnWorker(self.train, self.walks, beside, crew)
        return StumpWorker(self.train, self.starts, self.spacing, self.one_sided, beside, crew)


class StumpLearner:
    def __init__(
        self, dataset: Dataset, rows: np.ndarray, held_out: Sequence[Split], settings: Settings, stored: Stored | None
    ) -> None:
        """Train on those `rows` of the data set's training part."""
        train, schema, labels = dataset.train, dataset.schema, boosted_classes(len(dataset.classes))
        self._schema = schema
        self.names: Sequence[Label] = [dataset.classes[label] for label in labels]
        is_images = isinstance(schema, ImageSchema)
        self._family = family = (
            Filters(schema.shape, settings, stored)
            if isinstance(schema, ImageSchema)
            else Columns(schema.width, len(rows))
        )
        order = sort_by_class(train.y, rows, len(dataset.classes))
        per_entry = np.dtype(family.dtype).itemsize + (
            0 if is_images else 12
        )  # a column also keeps thresholds and walks
        per_row = family.entries * per_entry + 20 * len(labels)
        require_memory(per_row * (len(order.rows) + sum(map(len, held_out))), "training on this data")

        weights = np.ones(len(order.rows)) if train.weights is None else train.weights[order.rows]
        weights = np.where(order.labels < 0, 0, weights / weights.max())
        weights = np.where(order.labels < 0, 0, np.maximum(weights * (UNIT / math.fsum(weights)), LIGHTEST))
        sorted_rows = Rows(family.train_table(train.x, order), order.labels, len(rows))
        parts = tuple(Rows.in_order(family.held_out_table(part.x), part.y) for part in held_out)
        spacing, walks = (grey_spacing(train.x), None) if is_images else (1, plan_walks(sorted_rows.table))
        self.job: Job = StumpJob(sorted_rows, order.starts, weights, parts, labels, settings.one_sided, spacing, walks)

    def choose(self, number: int, search: Search) -> np.ndarray:
        candidates = self._family.candidates(number)
        replies = search(Query(candidates))
        if any((reply[:, TOTAL] != replies[0][:, TOTAL]).any() for reply in replies[1:]):
            raise DistboostError(DRIFT)
        best = reduce(replies)
        choice = np.concatenate([best, candidates[np.maximum(best[:, NUMBER], 0)]], axis=1)
        choice[best[:, TOTAL] - 2 * best[:, ERROR] < CHANCE, ERROR] = NOTHING
        choice[(best[:, ERROR] == NOTHING), TOTAL] = 0
        return choice

    def finished(self, choice: np.ndarray) -> bool:
        # A booster that found nothing may do better with the next round's filters, but columns stay the same.
        ended = (choice[:, ERROR] == 0) | (choice[:, TOTAL] == 0)
        return bool((choice[:, ERROR] <= 0 if isinstance(self._family, Columns) else ended).all())

    def describe(self, choice: np.ndarray) -> list[str]:
        names = getattr(self._schema, "columns", None)
        features = ["" if row[ERROR] == NOTHING else self._family.feature(row[FEATURE:]) for row in choice.tolist()]
        return [(names[f] if names else f"column {f}") if isinstance(f, int) else str(f) for f in features]

    def assemble(self, history: Sequence[np.ndarray], records: Sequence[Record]) -> tuple[tuple[Booster, ...], None]:
        family, boosters = self._family, []
        features = np.array(history)[:, :, FEATURE:].tolist()
        for b, label in enumerate(self.names):
            steps = [(r, record.steps[b]) for r, record in enumerate(records) if record.steps[b].alpha]
            votes = math.fsum(abs(step.alpha) for _, step in steps)
            stumps = [
                Stump(
                    feature=family.feature(features[r][b]),
                    threshold=family.threshold(features[r][b], step.threshold),
                    weight=step.alpha / votes,
                    round=r + 1,
                    error=step.error,
                    alpha=step.alpha,
                )
                for r, step in steps
            ]
            boosters.append(Booster(label, tuple(stumps)))
        return tuple(boosters), None
