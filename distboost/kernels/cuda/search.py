"""The arrays that stay on a GPU between rounds, and the launches of its kernels.

Each of a round's two steps is recorded once as a CUDA graph, copies included, and then costs the host one call.
"""

import math
from collections.abc import Callable
from itertools import pairwise

import cupy
import cupyx
import numpy as np
from cupy.cuda import runtime

from distboost.kernels.cuda.device import gpu_errors
from distboost.kernels.cuda.histograms import BOOSTERS, FILLERS, SHEET, SHEETS, TRIO, fill, find_lower_bounds, open_bins
from distboost.kernels.cuda.refinement import NO_KEY, REFINERS, collect, refine
from distboost.kernels.cuda.responses import WARP, choose_scales
from distboost.kernels.cuda.weights import reweight

TILE = 8192
"""Rows that all features visit before the next are read, so that the matrix comes from the cache."""
GROUP = SHEETS * TRIO
"""The features of one block of `fill`. A search is padded to a multiple of this."""
PAIRS = 2**18
"""Features times boosters whose histograms are kept at a time."""
PAIR_BYTES = 2 * 4 * SHEET // (TRIO * BOOSTERS) + 100
"""The memory for one feature and one booster: two histograms, and room for bounds, queue and results."""
SPARE_BYTES = 2**25
"""For the kernels' code and the graphs."""


def batch_size(boosters: int) -> int:
    """Give the most features that one search can take."""
    return PAIRS // _round_up(boosters, BOOSTERS) // GROUP * GROUP


def bytes_needed(matrix: np.ndarray, boosters: int, features: int) -> int:
    """Estimate the GPU memory of a search of so many `features` a round."""
    padded, batch = _round_up(boosters, BOOSTERS), _round_up(min(features, batch_size(boosters)), GROUP)
    return matrix.nbytes + matrix.shape[1] * (2 + 8 * boosters + 4 * padded) + padded * batch * PAIR_BYTES + SPARE_BYTES


def _round_up(count: int, step: int) -> int:
    return math.ceil(count / step) * step


class PinnedArray:
    """An array on the GPU with a copy in pinned host memory. Transfers are asynchronous, on the current stream."""

    def __init__(self, shape: tuple[int, ...], dtype: type) -> None:
        self.host, self.device = cupyx.zeros_pinned(shape, dtype), cupy.zeros(shape, dtype)

    def upload(self) -> cupy.ndarray:
        """Start to copy the host's array to the GPU, and give the GPU's."""
        self._copy(self.device.data.ptr, self.host.ctypes.data)
        return self.device

    def download(self) -> None:
        """Start to copy the GPU's array to the host."""
        self._copy(self.host.ctypes.data, self.device.data.ptr)

    def _copy(self, target: int, source: int) -> None:
        runtime.memcpyAsync(target, source, self.host.nbytes, runtime.memcpyDefault, cupy.cuda.get_current_stream().ptr)


class DeviceSearch:
    """The matrix and every booster's row weights on the GPU. Booster b is that of class `labels[b]`."""

    def __init__(
        self, matrix: np.ndarray, starts: np.ndarray, weights: np.ndarray, labels: range, one_sided: bool
    ) -> None:
        self._boosters, self._one_sided, self._capacity = len(labels), one_sided, 0
        self._passes = math.ceil(len(labels) / BOOSTERS)
        owners = np.arange(len(starts) - 1) - labels.start
        tiles = [
            (*edges, owner)
            for owner, (start, stop) in zip(owners, pairwise(starts), strict=True)
            for edges in pairwise(np.linspace(start, stop, math.ceil((stop - start) / TILE) + 1, dtype=int))
        ]
        with gpu_errors(), cupy.cuda.Stream(non_blocking=True) as self._stream:
            self._matrix = cupy.empty(matrix.shape, matrix.dtype)
            self._matrix.set(matrix)  # `asarray` would first copy it all to pinned memory
            self._tiles = cupy.array(tiles, np.int32)
            self._owners = cupy.array(np.repeat(owners, np.diff(starts)), np.int16)
            self._weights = cupy.empty((len(labels), len(weights)), np.float64)
            self._weights[:] = cupy.array(weights)
            self._coarse = cupy.zeros((self._passes * BOOSTERS, len(weights)), np.uint32)
            self._totals = cupy.zeros((len(labels), 2), np.uint64)
            self._stumps = PinnedArray((len(labels), 8), np.int32)
            self._factors = PinnedArray((len(labels), 2), np.float64)
            self._factors.host[:] = 1
            self._reweight_graph = self._record(self._launch_reweight)

    def reweight(self, stumps: np.ndarray, factors: list[tuple[float, float]]) -> None:
        """Start to apply `stumps` (boosters, 8), each with its factors for a wrong and for a right vote."""
        with gpu_errors():
            self._stream.synchronize()
            self._stumps.host[:], self._factors.host[:] = stumps, factors
            self._reweight_graph.launch(self._stream)

    def search(self, features: np.ndarray) -> np.ndarray:
        """Find each booster's best stump among 1 to `batch_size` features, in the form that `collect` gives."""
        count, padded = len(features), _round_up(len(features), GROUP)
        with gpu_errors():
            if padded > self._capacity:
                self._make_room(padded)
            # The padding repeats the last feature, and never wins, as ties go to the first.
            host = self._features.host
            host[:count], host[count:padded], host[padded:] = features, features[-1], -1
            self._search_graph.launch(self._stream)
            self._stream.synchronize()
        return self._results.host.copy()

    def _make_room(self, capacity: int) -> None:
        """Allocate the arrays of a search of up to `capacity` features, and record its graph."""
        self._capacity = 0  # until all of it is there
        with self._stream:
            self._features = PinnedArray((capacity, 6), np.int32)
            self._results = PinnedArray((self._boosters, 7), np.int64)
            self._features.host[:] = -1
            self._scales = cupy.empty((capacity, 4), np.int32)
            self._histograms = cupy.empty((self._passes, capacity // TRIO, 2, SHEET), np.uint32)
            self._lower, self._found = cupy.zeros((2, self._boosters, capacity, 3), np.int64)
            self._upper, self._keys = cupy.empty((2, self._boosters), np.uint64)
            self._queue, self._queued = cupy.empty((self._boosters * capacity, 4), np.int32), cupy.empty(1, np.int32)
            self._search_graph = self._record(self._launch_search)
        self._capacity = capacity

    def _record(self, launch: Callable[[], None]) -> cupy.cuda.Graph:
        """Record what `launch` does as a CUDA graph."""
        launch()  # compiles the kernels
        self._stream.synchronize()
        self._stream.begin_capture()
        launch()
        return self._stream.end_capture()

    def _launch_reweight(self) -> None:
        """Upload the round's stumps, and launch the update of the row weights."""
        self._totals.fill(0)
        stumps = self._stumps.upload(), self._factors.upload()
        grid = math.ceil(len(self._owners) / 1024), self._boosters
        reweight[grid, 256](self._matrix, self._owners, *stumps, self._weights, self._coarse, self._totals)

    def _launch_search(self) -> None:
        """Launch a search: histograms, lower bounds, the exact search of what is left, and the download."""
        matrix, features, scales, histograms = self._matrix, self._features.upload(), self._scales, self._histograms
        histograms.fill(0)
        self._queued.fill(0)
        self._upper.fill(NO_KEY)
        self._keys.fill(NO_KEY)
        choose_scales[len(features), WARP](matrix, features, scales)
        grid = len(features) // GROUP, len(self._tiles), self._passes
        fill[grid, FILLERS](matrix, features, scales, self._tiles, self._coarse, histograms)
        sheets, queue = (len(features) // TRIO, self._passes), (self._queue, self._queued)
        bounds = histograms, self._totals, self._one_sided, self._lower, self._upper
        find_lower_bounds[sheets, WARP](features, *bounds)
        open_bins[sheets, WARP](features, scales, *bounds, *queue)
        rows = matrix, self._owners, self._weights, self._totals
        refine[min(len(self._queue), 1024), REFINERS](*rows, features, self._one_sided, *queue, self._found, self._keys)
        collect[self._boosters, 1](self._totals, self._keys, self._found, self._results.device)
        self._results.download()
