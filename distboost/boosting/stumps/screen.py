"""A first, cheaper look at a lone booster's filters, which leaves few for the search proper.

It bounds their errors from the heavier rows alone. Leaving out rows can only lower a bound, so nothing here decides
which stump wins.
"""

import math
import threading
from collections.abc import Callable

import numpy as np

from distboost.boosting.protocols import Threads, even_parts
from distboost.boosting.stumps.booster import StumpBooster
from distboost.boosting.stumps.rows import StumpRows, tiles_of
from distboost.kernels.stumps.bins import LEVELS
from distboost.kernels.stumps.histograms import COARSE_BITS, TOGETHER, find_lower_bounds
from distboost.kernels.stumps.screening import WIDE_LEVELS, copy_rows, fill_levels
from distboost.kernels.vectors import aligned_zeros, padded, read_only
from distboost.types.fixed_point import ERROR_STEP, UNIT

FEWEST_ROWS = 5000
"""With fewer, a second look costs more than the first one saves."""
TILE = 10240
PART = 256
"""Filters whose histograms a thread keeps at a time."""
LEFT_OUT, LARGEST_EDGE = 0.35, 0.04
"""The weight of the rows that are left out, as a share of the *edge* by which the best stumps beat chance.

A larger edge counts as this one, since weights then change so fast that light rows do not stay light.
"""
MOST_KEPT, LARGEST_COPY = 0.9, 2**28
"""The heavy rows are copied if they are at most this share of all, and take at most so many bytes."""
COPY_LIFE = 30
"""A copy lasts for so many filters for each entry of the matrix, so that copying takes a small part of the time."""
PAUSE = 30
"""Searches that go unscreened after one that left most filters, though it saw all rows."""

Improve = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""The search proper. It takes indices of filters and the best splits so far, and gives the best splits."""


class Screen:
    """Screens filters for the booster of the second of two classes."""

    def __init__(self, job: StumpRows, booster: StumpBooster, pool: Threads) -> None:
        self._job, self._booster, self._pool = job, booster, pool
        self._memory, self._scratch = np.zeros(0, job.train.matrix.dtype), threading.local()
        self._matrix = job.train.matrix
        self._edge, self._left_out, self._life, self._pause = 0.0, LEFT_OUT, 0, 0

    def search(self, nodes: np.ndarray, improve: Improve, best_splits: np.ndarray) -> np.ndarray:
        """Improve the `best_splits` with the few most promising NODEs, and then with those that still have a chance."""
        if self._pause:
            self._pause -= 1
            return improve(np.arange(len(nodes)), best_splits)
        bounds = self.lower_bounds(nodes)
        first, rest = np.split(bounds.argsort(), [TOGETHER])
        best_splits = improve(first, best_splits)
        left = np.sort(rest[bounds[rest] <= best_splits["cost"][0] * ERROR_STEP])
        if len(left):
            best_splits = improve(left, best_splits)
        edge = 0.5 - best_splits["error"][0] / best_splits["total"][0]
        self._edge += (min(edge, LARGEST_EDGE) - self._edge) / 4
        if len(left) > len(nodes) / 2:
            if self._matrix is self._job.train.matrix:
                self._pause = PAUSE
            else:
                self._left_out, self._life = self._left_out / 2, 0
        return best_splits

    def lower_bounds(self, nodes: np.ndarray) -> np.ndarray:
        """Give an int64 bound under each NODE's errors."""
        if self._life <= 0:
            self._choose_rows()
        self._life -= len(nodes)
        weights = (self._booster.weights.take(self._rows) * self._scales).astype(np.int32)
        bounds, threads = np.empty((len(nodes), 1), np.int32), self._pool.threads

        def bound(part: slice) -> None:
            if not hasattr(self._scratch, "histograms"):
                self._scratch.histograms = aligned_zeros((PART + 2 * TOGETHER, 2, 1, LEVELS, 1), np.int32)
            histograms = self._scratch.histograms[: part.stop - part.start]
            fill_levels(read_only(self._matrix), nodes[part], self._tiles, weights, histograms)
            find_lower_bounds(histograms, WIDE_LEVELS, (0,), self._job.one_sided, bounds[part])

        parts = even_parts(len(nodes), threads * math.ceil(len(nodes) / PART / threads), TOGETHER)
        self._pool.map(bound, parts, len(nodes) * len(weights))
        return bounds[:, 0].astype(np.int64) << COARSE_BITS

    def _choose_rows(self) -> None:
        """Lay out the rows to look at: negative ones, then positive ones, each in whole blocks.

        Rows that only fill a block get a scale of 0.
        """
        matrix, weights, middle = self._job.train.matrix, self._booster.weights, self._job.starts[1]
        lightest = weights.argsort()
        count = weights[lightest].cumsum().searchsorted(self._left_out * self._edge * UNIT, "right")
        heavy = np.sort(lightest[count:])
        if len(heavy) > MOST_KEPT * len(weights) or matrix[:, : len(heavy)].nbytes > LARGEST_COPY:
            self._rows, self._matrix, self._life = np.arange(len(weights)), matrix, COPY_LIFE * len(matrix) // 4
            negatives, stop = middle, len(weights)
        else:
            sides = np.split(heavy, [negatives := heavy.searchsorted(middle)])
            self._rows = np.concatenate([np.pad(rows, (0, padded(len(rows)) - len(rows))) for rows in sides])
            self._matrix, self._life = self._copy(self._rows.astype(np.uint32)), COPY_LIFE * len(matrix)
            stop = padded(negatives) + len(sides[1])
        self._scales = np.zeros(len(self._rows))
        self._scales[:negatives] = self._scales[padded(negatives) : stop] = 2.0**-COARSE_BITS
        tiles = tiles_of(0, padded(negatives), TILE), tiles_of(padded(negatives), len(self._rows), TILE)
        self._tiles = np.array([(*tile, side) for side in (0, 1) for tile in tiles[side]])

    def _copy(self, rows: np.ndarray) -> np.ndarray:
        matrix = self._job.train.matrix
        size = len(matrix) * len(rows)
        if len(self._memory) < size:
            del self._memory, self._matrix  # the last copy goes first
            self._memory = aligned_zeros((size,), matrix.dtype)
        copy = self._memory[:size].reshape(len(matrix), len(rows))
        self._pool.split(lambda part: copy_rows(matrix[part], rows, copy[part]), len(matrix), size)
        return copy
