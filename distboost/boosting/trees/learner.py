"""The job of boosting trees, and the driver's part in it: it grows each tree a level at a time."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from distboost.boosting.crew import Crew
from distboost.boosting.roles import NUMBER, Boosters, Job, Query, Record, Search, Worker, reduce
from distboost.boosting.trees.booster import POOL, TreeBooster
from distboost.boosting.trees.layout import THRESHOLD, as_nodes, entries_of, lanes_for, on_grid
from distboost.boosting.trees.worker import CUT, TreeWorker
from distboost.data.memory import require_memory
from distboost.kernels.filters import draw_filters
from distboost.kernels.integrals import read_only
from distboost.kernels.trees import CUT as NODE_CUT
from distboost.kernels.trees import NODE
from distboost.kernels.warps import warp
from distboost.vocabulary.dataset import Dataset, Label, Split
from distboost.vocabulary.filters import HEIGHT, KIND, KINDS, LEFT, TOP, WIDTH, Filter, fitting_kinds
from distboost.vocabulary.model import Forest, grid_of
from distboost.vocabulary.settings import CHANNELS, Settings


@dataclass(frozen=True, eq=False)
class TreeJob:
    train: Split
    """On the grid, with the added images after the given ones, and float32 weights up to 1."""
    held_out: tuple[Split, ...]
    classes: int
    settings: Settings
    booster_count: int = 1

    def boosters(self, which: range, crew: Crew) -> Boosters:
        return TreeBooster(self.train, self.held_out, self.classes, self.settings, crew)

    def worker(self, crew: Crew, device: str = "cpu", beside: Boosters | None = None) -> Worker:
        if not isinstance(beside, TreeBooster):
            beside = TreeBooster(self.train, (), self.classes, self.settings, crew)
        return TreeWorker(beside, crew)


class TreeLearner:
    def __init__(
        self, dataset: Dataset, rows: np.ndarray, held_out: Sequence[Split], settings: Settings, threads: int
    ) -> None:
        """Train on those `rows` of the data set's training part."""
        self.names: Sequence[Label] = ["all"]
        self._settings, self._channels = settings, CHANNELS[settings.channels]
        self._grid = grid = grid_of(dataset.train.x.shape[1:])[0]
        self._kinds = fitting_kinds(settings.kinds, settings.cell_size[0], grid)
        copies, lanes = settings.augment + 1, lanes_for(len(dataset.classes))
        tabled = min(len(rows) * copies, POOL * settings.sample) + sum(map(len, held_out))
        per_row, per_tabled_row = grid[0] * grid[1] + 4 * lanes + 32, 2 * entries_of(grid, self._channels) + 16 * lanes
        require_memory(len(rows) * copies * per_row + tabled * per_tabled_row, "training trees on this data")

        train = dataset.train if len(rows) == len(dataset.train) else dataset.train.take(rows)
        images = on_grid(train.x)
        if settings.augment:
            given, images = images, np.empty((len(rows) * copies, *grid), np.uint8)
            images[: len(rows)] = given
            crew, added = Crew(threads), images[len(rows) :]
            crew.split(lambda part: warp(given, settings.seed, part.start, part.stop, added), len(added), added.size)
            crew.close()
        weights = (
            None
            if train.weights is None
            else np.tile((train.weights / train.weights.max()).clip(1e-12), copies).astype(np.float32)
        )
        train = Split(read_only(images), np.tile(train.y, copies), weights)
        parts = tuple(Split(on_grid(part.x), part.y) for part in held_out)
        self.job: Job = TreeJob(train, parts, len(dataset.classes), settings)

    def choose(self, number: int, search: Search) -> np.ndarray:
        settings = self._settings
        count = settings.depth * settings.filters
        filters = draw_filters(
            settings.seed, number, count, self._kinds, settings.cell_size, self._grid, self._channels
        )
        candidates = as_nodes(filters, 0, self._grid)
        tree, chosen = np.zeros((0, NODE), np.int16), []
        for first in range(0, count, settings.filters):
            best = reduce(search(Query(candidates[first : first + settings.filters], first, tree)))
            level = candidates[best[:, NUMBER]]
            level[:, NODE_CUT] = best[:, CUT]
            tree = np.concatenate([tree, level])
            chosen.append(best[:, NUMBER])
        return np.column_stack([filters[np.concatenate(chosen)], tree[:, NODE_CUT]]).astype(np.int16)

    def finished(self, choice: np.ndarray) -> bool:
        return False

    def describe(self, choice: np.ndarray) -> list[str]:
        root = choice[0].tolist()
        return [str(Filter(KINDS[root[KIND]], root[TOP], root[LEFT], root[HEIGHT], root[WIDTH]))]

    def assemble(self, history: Sequence[np.ndarray], records: Sequence[Record]) -> tuple[tuple[()], Forest]:
        choices, leaves = np.array(history, np.int32), np.array([record.leaves for record in records])
        return (), Forest(self._settings.channels, choices[..., :THRESHOLD], choices[..., THRESHOLD], leaves)
