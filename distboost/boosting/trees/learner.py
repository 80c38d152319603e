"""The job of boosting trees, and the driver's part in it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from distboost.boosting.protocols import Boosters, History, Job, Record, Search, Threads, Worker
from distboost.boosting.trees.booster import WORKING_SET, TreeBooster, TreeData
from distboost.boosting.trees.grower import RESULT, grow_tree
from distboost.boosting.trees.splitting import TreeWorker
from distboost.data.memory import require_memory
from distboost.features.haar import HaarFeatures
from distboost.kernels.features.augmentation import augment
from distboost.kernels.trees.routing import padded_classes
from distboost.kernels.vectors import read_only
from distboost.model.calibration import fit_temperature
from distboost.model.forest import Forest
from distboost.types.dataset import ImageSchema, Label, Split, TrainingData
from distboost.types.settings import Settings


@dataclass(frozen=True, eq=False)
class TreeJob(TreeData):
    """The data of the trees' booster and workers, and the prepared test and validation rows."""

    held_out: tuple[Split, ...]
    booster_count: int = 1

    def boosters(self, which: range, pool: Threads) -> Boosters:
        return TreeBooster(self, self.held_out, pool)

    def worker(self, pool: Threads, device: str = "cpu", beside: Boosters | None = None) -> Worker:
        return TreeWorker(beside if isinstance(beside, TreeBooster) else TreeBooster(self, (), pool), pool)


class TreeLearner:
    """Grows one tree a round."""

    names: Sequence[Label] = ["all"]
    result_type = RESULT

    def __init__(self, data: TrainingData, settings: Settings, pool: Threads) -> None:
        dataset, rows, held_out = data.dataset, data.rows, data.held_out
        assert isinstance(dataset.schema, ImageSchema)
        self._dataset, self._schema, self._settings = dataset, dataset.schema, settings
        self._features = features = HaarFeatures(
            self._schema.shape, settings.channels, settings.kinds, settings.cell_size
        )
        copies, width = settings.augment + 1, padded_classes(len(dataset.classes))
        cached = min(len(rows) * copies, WORKING_SET * settings.sample) + sum(map(len, held_out))
        per_row, per_cached_row = (
            features.grid[0] * features.grid[1] + 4 * width + 32,
            2 * features.entries + 16 * width,
        )
        require_memory(len(rows) * copies * per_row + cached * per_cached_row, "training trees on this data")

        train = dataset.train if len(rows) == len(dataset.train) else dataset.train.take(rows)
        images, weights = features.prepare(train.x), train.weights
        if settings.augment:
            given, images = images, np.empty((len(rows) * copies, *images.shape[1:]), np.uint8)
            images[: len(rows)], added = given, images[len(rows) :]
            pool.split(lambda part: augment(given, settings.seed, part.start, part.stop, added), len(added), added.size)
        if weights is not None:
            weights = np.tile((weights / weights.max()).clip(1e-12), copies).astype(np.float32)
        train = Split(read_only(images), np.tile(train.y, copies), weights)
        parts = tuple(Split(features.prepare(part.x), part.y) for part in held_out)
        self.job: Job = TreeJob(train, features, len(dataset.classes), settings, parts)

    def choose(self, number: int, search: Search) -> np.ndarray:
        settings = self._settings
        candidates = self._features.draw(settings.seed, number, settings.depth * settings.filters)
        return grow_tree(self._features, candidates.reshape(settings.depth, -1), search)

    def finished(self, result: np.ndarray) -> bool:
        return False

    def describe(self, result: np.ndarray) -> list[str]:
        return [self._features.describe(result["filter"][0])]

    def assemble(self, history: History, records: Sequence[Record]) -> Forest:
        trees, leaves = np.array(history, RESULT), np.array([record.leaves for record in records])
        splits = trees["filter"].copy(), trees["cut"]
        return Forest(self._dataset.classes, self._schema, len(trees), self._settings.channels, *splits, leaves)

    def temperature(self, model: Forest, rows: np.ndarray, scores: np.ndarray, counts: np.ndarray) -> float:
        return fit_temperature(scores, self._dataset.train.y[rows], counts, trained_on=True)
