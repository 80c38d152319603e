"""The job of boosting stumps, and the driver's part in it."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from distboost.boosting.protocols import Boosters, BoosterStep, History, Job, Record, Search, Threads, Worker, stack
from distboost.boosting.stumps.booster import DRIFT, StumpBoosters
from distboost.boosting.stumps.column_worker import ColumnWorker
from distboost.boosting.stumps.filter_worker import FilterWorker
from distboost.boosting.stumps.gpu_worker import GpuWorker, require_room
from distboost.boosting.stumps.rows import ALWAYS, NEVER, NOTHING, RESULT, Order, Rows, StumpRows, sort_by_class
from distboost.boosting.stumps.search import SearchRequest, reduce
from distboost.data.memory import require_memory
from distboost.features.column_bins import exact_bins
from distboost.features.haar import HaarFeatures, grey_spacing
from distboost.features.protocol import Features
from distboost.kernels.features.integrals import place_rows
from distboost.kernels.stumps.scan import sort_indices
from distboost.kernels.vectors import padded, read_only
from distboost.model.stumps import Booster, StumpModel, boosted_classes
from distboost.types.dataset import ImageSchema, Label, Split, TrainingData
from distboost.types.errors import DistboostError
from distboost.types.filters import Stump
from distboost.types.fixed_point import ERROR_STEP, LIGHTEST, UNIT
from distboost.types.settings import Settings

CHANCE = 8 * ERROR_STEP
"""A stump whose wrong and right weights differ by less does not beat chance."""
STUMP_CELLS = (2, 10)
"""The least and the largest side of a filter's cells, unless the settings say otherwise."""


@dataclass(frozen=True, eq=False)
class StumpJob(StumpRows):
    """What the stumps' boosters and workers are made from, with the test rows and the validation rows `held_out`."""

    held_out: tuple[Rows, ...]
    lag = 0

    @property
    def booster_count(self) -> int:
        return len(self.labels)

    def boosters(self, which: range, pool: Threads) -> Boosters:
        return StumpBoosters(which, self, (self.train, *self.held_out), pool)

    def worker(self, pool: Threads, device: str = "cpu", beside: Boosters | None = None) -> Worker:
        if device == "cuda":
            return GpuWorker(self)
        if not isinstance(beside, StumpBoosters):
            beside = StumpBoosters(range(self.booster_count), self, (), pool)
        return ColumnWorker(self, beside, pool) if self.sorted_indices else FilterWorker(self, beside, pool)


class StumpLearner:
    """Chooses each booster's stump from the shards' best.

    `local_gpus` counts the workers that will share this machine's GPU, so that too small a card is refused at once.
    """

    result_type = RESULT

    def __init__(self, data: TrainingData, settings: Settings, local_gpus: int) -> None:
        self._dataset = dataset = data.dataset
        self._settings, self.held_out = settings, data.held_out
        train, schema = dataset.train, dataset.schema
        labels = boosted_classes(len(dataset.classes))
        rows = np.flatnonzero(data.fitted)
        self.names: Sequence[Label] = [dataset.classes[label] for label in labels]
        if settings.mirror:
            train, rows = train.take(np.tile(rows, 2)), np.arange(2 * len(rows))
            train.x[len(rows) // 2 :] = train.x[len(rows) // 2 :, :, ::-1]
        order = sort_by_class(train.y, rows, len(dataset.classes))
        weights = np.ones(len(order.rows)) if train.weights is None else train.weights[order.rows]
        weights = np.where(order.labels < 0, 0, weights / weights.max())
        weights = np.where(order.labels < 0, 0, np.maximum(weights * (UNIT / math.fsum(weights)), LIGHTEST))

        all_rows = len(order.rows) + sum(map(len, data.held_out))
        spacing, indices, codes = 1, None, None
        self._features: Features
        if isinstance(schema, ImageSchema):
            self._features = haar = HaarFeatures(schema, data.channels, cell_size=settings.cell_size or STUMP_CELLS)
            row_bytes = haar.entries * np.dtype(haar.dtype).itemsize + 20 * len(labels)
            require_memory(row_bytes * all_rows, "training on this data")
            as_they_are = not schema.colour and data.channels.grid == schema.shape
            matrix = _integrals(haar, train.x, order, data.stored if as_they_are and not settings.mirror else None)
            spacing = grey_spacing(train.x) if as_they_are else 1
        else:  # a cell has a rank, an edge and a sorted index
            require_memory((16 * schema.width + 20 * len(labels)) * all_rows, "training on this data")
            least = weights / (UNIT * data.least_weight) if data.least_weight else None
            columns, matrix = exact_bins(schema, train.x, order.rows, least)
            self._features, indices = columns, sort_indices(matrix)
            codes = (columns.binning["count"] + 1) * columns.binning["coded"]
        if local_gpus:
            require_room(matrix, len(labels), settings.filters or 0, local_gpus)
        self._fixed = SearchRequest(self._features.nodes(np.arange(len(matrix)))) if indices else None
        rules = labels, settings.one_sided, settings.learning_rate or 1.0, spacing, indices, codes
        sorted_rows = Rows(matrix, order.labels, len(rows))
        held_out = tuple(map(self._in_order, data.held_out))
        self.job: Job = StumpJob(sorted_rows, order.starts, weights, *rules, held_out)

    def _in_order(self, part: Split) -> Rows:
        labels = np.full(padded(len(part)), -1, np.int16)
        labels[: len(part)] = part.y
        return Rows(self._features.matrix(part.x), labels, len(part))

    def _request(self, number: int) -> SearchRequest:
        """Give the candidates of round `number`: fresh filters, or all of a table's entries."""
        features, settings = self._features, self._settings
        return self._fixed or SearchRequest(features.nodes(features.draw(settings.seed, number, settings.filters or 0)))

    def warm_up(self, search: Search) -> None:
        self.choose([], search)

    def choose(self, history: History, search: Search) -> np.ndarray:
        shard_splits = search(request := self._request(len(history)))
        if any((splits["total"] != shard_splits[0]["total"]).any() for splits in shard_splits[1:]):
            raise DistboostError(DRIFT)
        stumps, corners = [], request.candidates["corners"]
        for cost, k, error, total, cut, flipped in reduce(shard_splits).tolist():
            if error == NOTHING or total - 2 * error < CHANCE:
                error, total = NOTHING, 0
            stumps.append((cost, k, error, total, cut, flipped, corners[max(k, 0)]))
        return np.array(stumps, RESULT)

    def check(self, history: np.ndarray) -> bool:
        error, total, cut = history["error"], history["total"], history["cut"]
        sound = (error == NOTHING) | ((error >= 0) & (error < total) & (cut >= ALWAYS) & (cut <= NEVER))
        for number, result in enumerate(history):
            drawn = self._request(number).candidates["corners"].take(result["number"], 0, mode="clip")
            sound[number] &= (drawn == result["corners"]).all(1)
        return bool(sound.all())

    def finished(self, result: np.ndarray) -> bool:
        return max(result["error"].tolist()) <= 0

    def describe(self, result: np.ndarray) -> list[str]:
        stumps = zip(result["error"].tolist(), result["corners"].tolist(), strict=True)
        return ["" if error == NOTHING else self._describe(corners) for error, corners in stumps]

    def _describe(self, corners: Sequence[int]) -> str:
        return self._features.describe(self._features.stump_split(corners, math.inf, 0)["feature"])

    def assemble(self, history: History, records: Sequence[Record]) -> StumpModel:
        """Normalise each booster of images by its own total, and all those of a table by the largest."""
        corners = stack(history)["corners"]
        normalised = self._fixed is None
        totals = [math.fsum(abs(record.steps[b].alpha) for record in records) for b in range(len(self.names))]
        boosters = []
        for b, label in enumerate(self.names):
            total = totals[b] if normalised else max(totals)
            steps = [record.steps[b] for record in records]
            boosters.append(Booster(label, tuple(self._stumps(steps, corners[:, b].tolist(), total))))
        features, _ = self._features.narrow(np.zeros(0, int))
        classes, schema = self._dataset.classes, self._dataset.schema
        return StumpModel(classes, schema, len(records), features, tuple(boosters), normalised)

    def _stumps(self, steps: Sequence[BoosterStep], corners: Sequence[Sequence[int]], total: float) -> Iterator[Stump]:
        """Yield one booster's stumps from its step and its corners in each round. Their weights are α / `total`."""
        for number, (step, own) in enumerate(zip(steps, corners, strict=True), 1):
            if step.alpha:
                split = self._features.stump_split(own, step.threshold, step.members)
                figures: dict[str, Any] = {"error": step.error, "alpha": step.alpha, "polarity": step.polarity}
                yield Stump(weight=step.alpha / total, round=number, **figures, **split)


def _integrals(features: Features, images: np.ndarray, order: Order, stored: Any) -> np.ndarray:
    """Give the training rows' matrix in this order, from a store if that holds it."""
    if stored is None or features.dtype is not np.int16:
        return features.matrix(images, order.rows)
    matrix = features.new_matrix(len(order.rows))
    padding = order.labels < 0
    positions = np.full(len(images), -1)
    positions[order.rows[~padding]] = np.flatnonzero(~padding)
    for first, chunk in stored():
        place_rows(read_only(chunk), positions[first : first + chunk.shape[1]], matrix)
    matrix[:, padding] = matrix[:, positions[order.rows[padding]]]
    return matrix
