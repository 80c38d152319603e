"""Growing trees on one working set, a batch at a time."""

import numpy as np

from distboost.boosting.protocols import Threads, partition
from distboost.boosting.trees.sampling import PLAN, Plan, WorkingSet
from distboost.features.columns import ColumnFeatures
from distboost.features.protocol import Features
from distboost.kernels.features.matrix import fill_matrix
from distboost.kernels.trees.binning import BINS, PROBED, bin_rows, find_edges
from distboost.kernels.trees.leaves import fit_leaves
from distboost.kernels.trees.loss import quantise_gradients
from distboost.kernels.trees.routing import class_width, padded_classes
from distboost.kernels.trees.splitting import grow_tree
from distboost.kernels.trees.two_classes import grow_tree_of_two
from distboost.kernels.vectors import BLOCK, aligned_zeros, padded
from distboost.types.settings import Settings

CANDIDATES_A_ROUND, FEWEST_CANDIDATES, MOST_CANDIDATES = 32, 512, 4096
"""The fresh features that are binned for a working set. Each level of each tree tries some of them."""
LEAF_L2, SPLIT_L2 = 2e-3, 1e-3
"""What is added to the hessian of a leaf, and of each side of a split, as a share of the mean class's."""
TABLE_LEAF_L2, TABLE_SPLIT_L2 = 6e-4, 2e-4
STRIPS = 4
"""Where texture matters, each tree keeps to one region of the image, out of so many down times so many across."""
ROWS_A_CUT = 64
"""On a table, a node tries one threshold of a column for each so many of its rows, and needs less l2."""


def result_type(features: Features, classes: int, depth: int) -> np.dtype:
    """Give the type of a round result's one record: a tree, and the plan of the working set that it was grown on."""
    nodes, leaves = (2**depth - 1,), (2**depth, padded_classes(classes))
    tree = [("features", features.feature_type, nodes), ("cuts", "<i2", nodes), ("leaves", "<i2", leaves)]
    return np.dtype([("plan", PLAN), *tree])


def by_region(filters: np.ndarray, features: Features) -> tuple[np.ndarray, list[slice]]:
    """Sort filters by their middles into regions that hold equally many. Gives them, and each region's slice."""
    placed, _ = features.on_input(filters, filters)
    downs, acrosses = 2 * placed["top"] + placed["height"], 2 * placed["left"] + placed["width"]
    strips = np.array_split(np.argsort(downs, kind="stable"), STRIPS)
    order = np.concatenate([strip[np.argsort(acrosses[strip], kind="stable")] for strip in strips])
    return filters[order], partition(len(filters), [1] * STRIPS**2)


class Grower:
    """Bins a working set's responses to fresh features, and grows the trees of its `rounds` on them.

    The trees of a batch are split by the same gradients, each on a thread of its own. Their leaves are then fitted in
    order, so that each tree makes up for those before it.
    """

    def __init__(self, features: Features, classes: int, settings: Settings, pool: Threads) -> None:
        self._features, self._classes, self._settings, self._pool = features, classes, settings, pool
        self._width = class_width(classes)
        self._type = result_type(features, classes, settings.depth or 0)
        self._memory = np.zeros(0, np.uint8)
        on_table = isinstance(features, ColumnFeatures)
        self._leaf_l2, self._split_l2 = (TABLE_LEAF_L2, TABLE_SPLIT_L2) if on_table else (LEAF_L2, SPLIT_L2)
        self._rows_a_cut = ROWS_A_CUT if on_table else 0

    def load(self, rows: WorkingSet, plan: Plan, rounds: int) -> None:
        """Take on a working set that is to last so many `rounds`."""
        features, settings, count = self._features, self._settings, len(rows.order)
        wanted = min(max(CANDIDATES_A_ROUND * rounds, FEWEST_CANDIDATES), MOST_CANDIDATES)
        self._rows, self._plan = rows, plan
        self._candidates = features.draw(settings.seed, plan.start, max(wanted, settings.filters or 0))
        self._regions = [slice(0, len(self._candidates))]
        if features.textured and len(self._candidates) >= STRIPS**2 * (settings.filters or 0):
            self._candidates, self._regions = by_region(self._candidates, features)
        nodes, counts = features.nodes(self._candidates), features.bin_counts(self._candidates)
        self._edges = edges = np.empty((len(nodes), BINS - 1 if counts is None else 0), np.int16)
        if counts is None:
            counts = np.full(len(nodes), BINS)
            probed = features.new_matrix(PROBED)
            spread = rows.order[np.arange(PROBED) * len(rows.sample[1]) // PROBED]
            fill_matrix(rows.x, features.parameters, spread, probed)

            def find_part(part: slice) -> None:
                find_edges(probed, nodes[part], part.start, edges[part])

            self._pool.split(find_part, len(nodes), 500 * len(nodes))
        width = (padded(count) + BLOCK) // 64 * 64 | 64  # an odd number of cache lines, which spreads the features out
        if len(self._memory) < len(nodes) * width:
            self._memory = aligned_zeros((len(nodes) * width * 9 // 8,), np.uint8)
        bins = self._memory[: len(nodes) * width].reshape(len(nodes), width)

        def bin_part(part: slice) -> None:
            scratch = features.new_matrix(BLOCK)
            bin_rows(rows.x, features.parameters, rows.order[part], (nodes, edges), scratch, bins, part.start)

        self._pool.split(bin_part, count, count * (len(nodes) + features.entries), 2 * BLOCK)
        self._binned = bins, counts

    def grow(self, first: int, count: int, rate: float) -> np.ndarray:
        """Grow the batch of `count` trees that begins at round `first`. Gives their round results, as (count, 1)."""
        settings, sample = self._settings, self._rows.sample
        results = np.zeros(count, self._type)
        splits = np.empty((count, results["cuts"].shape[1], 2), np.int64)
        reached = np.empty((count, self._binned[0].shape[1]), np.uint8)
        shared = self._gradients(first) if self._classes <= len(self._width) else None
        kernel = grow_tree_of_two if self._classes == 2 else grow_tree

        def grow_one(t: int) -> None:
            pairs, l2 = shared or self._gradients(first + t)
            search = settings.seed, first + t, settings.filters, l2, self._rows_a_cut
            own = self._regions[(first + t) % len(self._regions)]
            kernel((self._binned[0][own], self._binned[1][own]), pairs, self._width, search, splits[t], reached[t])
            splits[t, :, 0] += own.start

        self._pool.map(grow_one, range(count), count * len(sample[1]) * (settings.filters or 0) * (settings.depth or 0))
        leaves = np.empty(results["leaves"].shape, np.int16)
        fit_leaves(self._rows.rows, reached, self._width, rate, self._leaf_l2 / self._classes, leaves)
        chosen, bins = splits[..., 0], splits[..., 1]
        results["plan"], results["features"], results["leaves"] = tuple(self._plan), self._candidates[chosen], leaves
        results["cuts"] = (self._edges[chosen, bins] if self._edges.shape[1] else bins) + 1
        return results[:, None]

    def _gradients(self, number: int) -> tuple[np.ndarray, float]:
        """Give the sample's quantised gradients and hessians for round `number`, and the l2 on their scale."""
        pairs = aligned_zeros((len(self._rows.sample[1]), 2, len(self._width)), np.int16)
        hessians = quantise_gradients(self._rows.sample, number, self._width, pairs)
        return pairs, hessians * self._split_l2 / min(self._classes, len(self._width)) + 1
