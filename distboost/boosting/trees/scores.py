"""The trees so far, and the errors that they make on the rows that are watched."""

import math
from collections.abc import Callable, Iterator

import numpy as np

from distboost.boosting.protocols import CHECK_EVERY, BoosterStep, History, Record, Threads, stack
from distboost.features.protocol import Features
from distboost.kernels.trees.loss import count_errors
from distboost.kernels.trees.routing import class_width, find_leaves, padded_classes
from distboost.kernels.vectors import BLOCK, aligned_zeros, padded
from distboost.types.dataset import Split
from distboost.types.filters import NODE

MOST_AT_ONCE = 2000
"""Trees whose leaves the watched rows find in one pass."""
COPIED_AT_ONCE = 100
"""Round results that are stacked at a time, as the leaves of many classes are large."""


class Trees:
    """The `done` trees so far, of a run of at most `rounds`, as the kernels take them."""

    def __init__(self, features: Features, classes: int, depth: int, rounds: int) -> None:
        self.features, self.classes, self._rounds, self.done = features, classes, rounds, 0
        self._nodes = np.zeros((0, 2**depth - 1), NODE)
        self._leaves = np.zeros((0, 2**depth, padded_classes(classes)), np.int16)

    def advance(self, results: History) -> tuple[()]:
        """Add the trees of some round results."""
        if self.done + len(results) > len(self._nodes):
            self._make_room(self.done + len(results))
        for first in range(0, len(results), COPIED_AT_ONCE):
            new = stack(results[first : first + COPIED_AT_ONCE])[:, 0]
            added = slice(self.done, self.done + len(new))
            self._nodes[added] = self.features.nodes(new["features"])
            self._nodes["cut"][added], self._leaves[added] = new["cuts"], new["leaves"]
            self.done = added.stop
        return ()

    def _make_room(self, count: int) -> None:
        """Grow fourfold, in steps that end at `rounds`, so that old and new together never take more than all trees."""
        room = self._rounds if count <= self._rounds else 2 * count
        while room // 4 >= count:
            room //= 4
        old = self._nodes, self._leaves
        self._nodes, self._leaves = (aligned_zeros((room, *array.shape[1:]), array.dtype) for array in old)
        self._nodes[: self.done], self._leaves[: self.done] = (array[: self.done] for array in old)

    def forest(self, start: int, stop: int) -> tuple[np.ndarray, np.ndarray, tuple[int, ...]]:
        """Give the (trees, leaves, width) of some rounds."""
        return self._nodes[start:stop], self._leaves[start:stop], class_width(self.classes)


class WatchedRows:
    """The booster's record of each round: its errors on some training rows, test rows and validation rows.

    The rows keep only their scores. Their channels are made anew for each run of trees, so long runs cost least.
    """

    def __init__(self, trees: Trees, parts: tuple[Split, Split, Split], rate: float, pool: Threads) -> None:
        self.trees, self._parts, self._rate, self._pool, self.done = trees, parts, rate, pool, 0
        self._scores = [aligned_zeros((len(part), padded_classes(trees.classes)), np.int32) for part in parts]
        self._loss = trees.classes, class_width(trees.classes), 0
        self._errors(0, slice(1), self._reached(0, slice(1), 0, 0), 0)  # compiles

    def advance(self, results: History) -> Iterator[Record]:
        first, self.done = self.done, self.done + len(results)
        self.trees.advance(results[self.trees.done - first :])
        for start in range(first, self.done, MOST_AT_ONCE):
            yield from self._records(start, min(start + MOST_AT_ONCE, self.done))

    def _records(self, start: int, stop: int) -> Iterator[Record]:
        train_errors, test_errors = self._error_rates(0, start, stop), self._error_rates(1, start, stop)
        pieces = self._over_rows(2, stop - start, lambda rows: self._reached(2, rows, start, stop))
        reached = np.hstack(pieces) if pieces else None
        validation = self._scores[2][:, : self.trees.classes]
        added = start
        for number, train_error, test_error in zip(range(start + 1, stop + 1), train_errors, test_errors, strict=True):
            if reached is not None and (number % CHECK_EVERY == 0 or number == stop):
                self._errors(2, slice(None), reached[added - start : number - start], added)
                added = number
            scores = () if number % CHECK_EVERY else (None, validation.T.astype(float, order="C"))
            yield Record((BoosterStep(math.nan, self._rate, math.nan, train_error, test_error),), scores)

    def _over_rows(self, part: int, trees: int, function: Callable[[slice], np.ndarray]) -> list[np.ndarray]:
        count = len(self._parts[part])
        return self._pool.split(function, count, count * (1000 + 30 * trees), BLOCK)

    def _error_rates(self, part: int, start: int, stop: int) -> list[float]:
        def count(rows: slice) -> np.ndarray:
            return self._errors(part, rows, self._reached(part, rows, start, stop), start)

        counts = self._over_rows(part, stop - start, count)
        return (np.sum(counts, 0) / len(self._parts[part])).tolist() if counts else [math.nan] * (stop - start)

    def _reached(self, part: int, rows: slice, start: int, stop: int) -> np.ndarray:
        features, x = self.trees.features, self._parts[part].x[rows]
        reached = np.empty((stop - start, padded(len(x))), np.uint8)
        find_leaves(x, features.parameters, self.trees.forest(start, stop)[0], features.new_matrix(BLOCK), reached)
        return reached

    def _errors(self, part: int, rows: slice, reached: np.ndarray, start: int) -> np.ndarray:
        """Add the trees from `start` on to some rows' scores, and count the wrong rows after each."""
        _, leaves, _ = self.trees.forest(start, start + len(reached))
        errors = np.empty(len(reached), np.int64)
        count_errors(leaves, reached, (self._scores[part][rows], self._parts[part].y[rows]), self._loss, errors)
        return errors
