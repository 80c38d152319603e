"""Coarse bins that hold about equal shares of a feature's rows, which is what makes their lower bounds tight.

A response is first quantised to one of LEVELS on a logarithmic scale, and a look-up then gives the level's bin. Levels
and bins only ever rise with the response, so any plan gives the right answer; a good one gives it sooner.

The scale is finest round a feature's *centre*, which its NODE holds in place of a cut. That is 0 for a difference of
two cells, and a usual response for a box.
"""

from typing import Any

import numpy as np

from distboost.kernels.compiler import inline, kernel
from distboost.kernels.features.responses import locate, respond
from distboost.kernels.vectors import BLOCK, convert, load, minimum, prefetch, reinterpret, store, where

ZEROS = 8
"""A fifth of all responses are 0. They take turns among several levels and bins, so that no add waits for the last."""
SIDE = 584
"""Levels below the ZEROS, and above them."""
LEVELS = -(-(2 * SIDE + ZEROS) // BLOCK) * BLOCK
NEAR_ZERO = np.arange(-48, 48, dtype=np.int32)
MOST_BINS = 256
TURNS = (np.arange(BLOCK) % ZEROS).astype(np.int16)
MIDDLES = ((np.arange(ZEROS) + 0.5) / ZEROS).astype(np.float32)


@inline
def _float_bits(values: Any) -> Any:
    return reinterpret(convert(values, np.float32), np.int32)


@inline
def level_of(matrix: np.ndarray, r: Any) -> Any:
    """Quantise responses less their centre: levels are 1 wide near 0, and then the leading bits of a float."""
    below = r < 0
    size = where(below, r ^ -1, r - 1)
    if np.iinfo(matrix.dtype).bits == 16:  # two rows to each 32-bit element, so that nothing moves between elements
        pairs = reinterpret(convert(size, np.int16) + 64, np.int32)
        even, odd = _float_bits(pairs & 0xFFFF), _float_bits(pairs >> 16 & 0xFFFF)
        level = reinterpret(even >> 17 | odd >> 17 << 16, np.int16) - (127 + 6 << 6)
    else:
        level = minimum(convert(_float_bits(convert(size, np.int32) + 32) >> 18, np.int16) - (127 + 5 << 5), SIDE - 1)
    return where(below, level ^ -1, where(r == 0, load(TURNS, 0, BLOCK), level + ZEROS)) + SIDE


@inline
def levels_between(bins: np.ndarray, k: int, first: int, last: int) -> tuple[int, int]:
    """Find the first and last level that fall into the bins first..last of feature k."""
    before, upto = ZEROS * (bins[k, SIDE] < first), ZEROS * (bins[k, SIDE] <= last)
    for level in range(SIDE):
        low, high = bins[k, level], bins[k, SIDE + ZEROS + level]
        before, upto = before + (low < first) + (high < first), upto + (low <= last) + (high <= last)
    return before, upto - 1


@kernel
def plan_bins(
    matrix: np.ndarray, nodes: np.ndarray, spacing: int, most: int, bins: np.ndarray, wide: np.ndarray
) -> None:
    """Plan each feature's bins from at `most` so many blocks of its rows. Responses are multiples of `spacing`.

    uint8 `bins` (features, LEVELS) gets each level's bin; zero has a bin of its own, and the last ZEROS - 1 bins are
    its spares. int8 `wide` (features, bins, words) is 0 for a bin that can hold only one response, and else -1.
    """
    blocks, count = matrix.shape[1] // BLOCK, wide.shape[1]
    probes = min(most, blocks // 4 + 1)
    groups, seen = np.empty(probes * BLOCK, np.uint16), np.empty((2, LEVELS // ZEROS), np.int32)
    near = np.empty(len(NEAR_ZERO), np.int16)
    for i in range(0, len(near), BLOCK):
        store(near, i, level_of(matrix, load(NEAR_ZERO, i, BLOCK) * spacing))
    wide.reshape(-1)[:] = -1
    for k in range(len(nodes)):
        at, ahead = locate(matrix, nodes[k].corners), locate(matrix, nodes[min(k + 1, len(nodes) - 1)].corners)
        for probe in range(probes):
            i = probe * blocks // probes * BLOCK
            for corner in ahead:
                prefetch(matrix, corner + i)
            levels = level_of(matrix, respond(matrix, at, i) - nodes[k].cut)
            store(groups, probe * BLOCK, convert(levels >> 3, np.uint16))
        seen.reshape(-1)[:] = 0
        for i in range(len(groups)):
            seen[i & 1, groups[i]] += 1
        # Each group of ZEROS levels gets bins in proportion to its rows, plus a little for rows that were not seen.
        rows = len(groups) - seen[0, SIDE // ZEROS] - seen[1, SIDE // ZEROS]
        little = (rows / 16 + 1) / seen.shape[1]
        scale, b = (count - ZEROS - 2) / (rows + little * seen.shape[1]), 0.0
        for group in range(seen.shape[1]):
            if group == SIDE // ZEROS:
                bins[k, SIDE] = int(b) + 1
                for spare in range(1, ZEROS):
                    bins[k, SIDE + spare] = count - spare
                b = int(b) + 2.0
            else:
                share = (seen[0, group] + seen[1, group] + little) * scale
                middles = convert(load(MIDDLES, 0, ZEROS) * share + b, np.int32)
                store(bins, k * LEVELS + group * ZEROS, convert(middles, np.uint8))
                b += share
        for i in range(1, len(near) - 1):
            if bins[k, near[i - 1]] != bins[k, near[i]] != bins[k, near[i + 1]]:
                for word in range(wide.shape[2]):
                    wide[k, bins[k, near[i]], word] = 0
