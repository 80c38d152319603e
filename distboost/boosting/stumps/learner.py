"""The job of boosting stumps, and the driver's part in it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from distboost.boosting.protocols import Boosters, History, Job, Record, Search, SearchRequest, Threads, Worker, reduce
from distboost.boosting.stumps.booster import DRIFT, StumpBoosters
from distboost.boosting.stumps.column_worker import ColumnWorker
from distboost.boosting.stumps.filter_worker import FilterWorker
from distboost.boosting.stumps.gpu_worker import GpuWorker, require_room
from distboost.boosting.stumps.rows import NOTHING, RESULT, Order, Rows, sort_by_class
from distboost.data.memory import require_memory
from distboost.features.columns import ColumnFeatures
from distboost.features.haar import HaarFeatures, grey_spacing
from distboost.features.protocol import Features
from distboost.kernels.features.integrals import place_rows
from distboost.kernels.stumps.scan import sort_indices
from distboost.kernels.vectors import padded, read_only
from distboost.model.calibration import fit_temperature, unseen_scores
from distboost.model.stumps import Booster, Stump, StumpModel, boosted_classes
from distboost.types.dataset import ImageSchema, Label, Split, TrainingData
from distboost.types.errors import DistboostError
from distboost.types.fixed_point import ERROR_STEP, LIGHTEST, UNIT
from distboost.types.settings import Settings

CHANCE = 8 * ERROR_STEP
"""A stump whose wrong and right weights differ by less does not beat chance."""


@dataclass(frozen=True, eq=False)
class StumpJob:
    """The arrays that the stumps' boosters and workers share.

    Attributes:
        train: the training rows, sorted by class; `starts` says where each class begins.
        weights: float64 (padded rows,), what every booster starts with.
        held_out: the test rows and the validation rows.
        labels: the class of each booster.
        spacing: every filter's response is a multiple of this.
        sorted_indices: a table's sorted columns, or None for images.
    """

    train: Rows
    starts: np.ndarray
    weights: np.ndarray
    held_out: tuple[Rows, ...]
    labels: range
    one_sided: bool
    spacing: int
    sorted_indices: tuple[np.ndarray, np.ndarray] | None

    @property
    def booster_count(self) -> int:
        return len(self.labels)

    def boosters(self, which: range, pool: Threads) -> Boosters:
        return StumpBoosters(which, self.labels, self.train, self.weights, (self.train, *self.held_out), pool)

    def worker(self, pool: Threads, device: str = "cpu", beside: Boosters | None = None) -> Worker:
        if device == "cuda":
            return GpuWorker(self.train.matrix, self.starts, self.weights, self.labels, self.one_sided)
        if not isinstance(beside, StumpBoosters):
            beside = StumpBoosters(range(self.booster_count), self.labels, self.train, self.weights, (), pool)
        if self.sorted_indices:
            return ColumnWorker(self.train, self.sorted_indices, beside, pool)
        return FilterWorker(self.train, self.starts, self.spacing, self.one_sided, beside, pool)


class StumpLearner:
    """Chooses each booster's stump from the shards' best.

    `local_gpus` counts the workers that will share this machine's GPU, so that too small a card is refused at once.
    """

    result_type = RESULT

    def __init__(self, data: TrainingData, settings: Settings, local_gpus: int) -> None:
        dataset, rows, held_out = data.dataset, data.rows, data.held_out
        train, schema, labels = dataset.train, dataset.schema, boosted_classes(len(dataset.classes))
        self._dataset, self._settings = dataset, settings
        self.names: Sequence[Label] = [dataset.classes[label] for label in labels]
        order = sort_by_class(train.y, rows, len(dataset.classes))
        all_rows = len(order.rows) + sum(map(len, held_out))
        self._features: Features
        if isinstance(schema, ImageSchema):
            self._features = features = HaarFeatures(schema.shape, cell_size=settings.cell_size)
            row_bytes = features.entries * np.dtype(features.dtype).itemsize
            require_memory((row_bytes + 20 * len(labels)) * all_rows, "training on this data")
            matrix, spacing, indices = _integrals(features, train.x, order, data.stored), grey_spacing(train.x), None
        else:  # a cell has a rank, an edge and a sorted index
            require_memory((16 * schema.width + 20 * len(labels)) * all_rows, "training on this data")
            self._features, matrix = ColumnFeatures.ranking(schema, train.x, order.rows)
            spacing, indices = 1, sort_indices(matrix)
        if local_gpus:
            require_room(matrix, len(labels), settings.filters, local_gpus)
        self._fixed = self._draw(0) if indices else None

        weights = np.ones(len(order.rows)) if train.weights is None else train.weights[order.rows]
        weights = np.where(order.labels < 0, 0, weights / weights.max())
        weights = np.where(order.labels < 0, 0, np.maximum(weights * (UNIT / math.fsum(weights)), LIGHTEST))
        sorted_rows, parts = Rows(matrix, order.labels, len(rows)), tuple(map(self._in_order, held_out))
        self.job: Job = StumpJob(
            sorted_rows, order.starts, weights, parts, labels, settings.one_sided, spacing, indices
        )

    def _in_order(self, part: Split) -> Rows:
        labels = np.full(padded(len(part)), -1, np.int16)
        labels[: len(part)] = part.y
        return Rows(self._features.matrix(part.x), labels, len(part))

    def _draw(self, number: int) -> np.ndarray:
        return self._features.nodes(self._features.draw(self._settings.seed, number, self._settings.filters))

    def choose(self, number: int, search: Search) -> np.ndarray:
        candidates = self._draw(number) if self._fixed is None else self._fixed
        shard_splits = search(SearchRequest(candidates))
        if any((splits["total"] != shard_splits[0]["total"]).any() for splits in shard_splits[1:]):
            raise DistboostError(DRIFT)
        stumps, corners = [], candidates["corners"]
        for cost, k, error, total, cut, flipped in reduce(shard_splits).tolist():
            if error == NOTHING or total - 2 * error < CHANCE:
                error, total = NOTHING, 0
            stumps.append((cost, k, error, total, cut, flipped, corners[max(k, 0)]))
        return np.array(stumps, RESULT)

    def finished(self, result: np.ndarray) -> bool:
        return max(result["error"].tolist()) <= 0

    def describe(self, result: np.ndarray) -> list[str]:
        features, stumps = self._features, zip(result["error"].tolist(), result["corners"].tolist(), strict=True)
        return ["" if error == NOTHING else features.describe(features.feature_at(at)) for error, at in stumps]

    def assemble(self, history: History, records: Sequence[Record]) -> StumpModel:
        boosters, corners = [], np.array(history, RESULT)["corners"]
        for b, label in enumerate(self.names):
            steps = [(r, record.steps[b]) for r, record in enumerate(records) if record.steps[b].alpha]
            total, own, stumps = math.fsum(abs(step.alpha) for _, step in steps), corners[:, b].tolist(), []
            for r, step in steps:
                feature = self._features.feature_at(own[r])
                threshold = self._features.threshold(feature, step.threshold)
                stumps.append(Stump(feature, threshold, step.alpha / total, r + 1, step.error, step.alpha))
            boosters.append(Booster(label, tuple(stumps)))
        return StumpModel(self._dataset.classes, self._dataset.schema, len(records), tuple(boosters))

    def temperature(self, model: StumpModel, rows: np.ndarray, scores: np.ndarray, counts: np.ndarray) -> float:
        train = self._dataset.train if len(rows) == len(self._dataset.train) else self._dataset.train.take(rows)
        return fit_temperature(unseen_scores(model, train.x, train.y, counts, len(self._draw(0))), train.y, counts)


def _integrals(features: Features, images: np.ndarray, order: Order, stored: Any) -> np.ndarray:
    """Give the training rows' matrix in this order, from a store if that holds it."""
    if stored is None or features.dtype is not np.int16:
        return features.matrix(images, order.rows)
    matrix, positions, padding = features.new_matrix(len(order.rows)), np.full(len(images), -1), order.labels < 0
    positions[order.rows[~padding]] = np.flatnonzero(~padding)
    for first, chunk in stored():
        place_rows(read_only(chunk), positions[first : first + chunk.shape[1]], matrix)
    matrix[:, padding] = matrix[:, positions[order.rows[padding]]]
    return matrix
