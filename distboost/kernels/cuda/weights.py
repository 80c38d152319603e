"""Row weights on a GPU: bit for bit those of `distboost.kernels.stumps.weights`."""

from typing import Any

import cupy
import numpy as np
from cupy import ndarray
from cupyx import jit

from distboost.kernels.cuda.device import rawkernel
from distboost.kernels.cuda.histograms import BOOSTERS, COARSE_BITS
from distboost.kernels.cuda.responses import WARP, respond, warp_sum
from distboost.types.fixed_point import LIGHTEST

CUT, FLIPPED = 6, 7
"""A stump is eight int32: the six corners of its feature, and then these two."""


@rawkernel(device=True)
def quantise(weight: Any) -> Any:
    """Round a weight up to int64."""
    return np.int64(cupy.ceil(weight))


@rawkernel()
def reweight(
    matrix: ndarray,
    owners: ndarray,
    stumps: ndarray,
    factors: ndarray,
    weights: ndarray,
    coarse: ndarray,
    totals: ndarray,
) -> None:
    """Multiply float64 `weights` (boosters, rows) by `factors` (boosters, 2), for a wrong and for a right vote.

    int16 `owners` is the booster for which each row is positive. Writes `coarse` afresh, and adds the weights of the
    positive and of the negative rows to uint64 `totals` (boosters, 2). The grid is (any, boosters).
    """
    booster = np.int32(jit.blockIdx.y)
    positives = np.int64(0)
    negatives = np.int64(0)
    for i in range(np.int32(jit.grid(1)), np.int32(len(owners)), np.int32(jit.gridsize(1))):
        positive, weight = owners[i] == booster, weights[booster, i]
        vote = (respond(matrix, stumps, booster, i) >= stumps[booster, CUT]) != (stumps[booster, FLIPPED] != 0)
        if weight > 0:  # not padding
            weight = max(weight * factors[booster, np.int32(vote == positive)], np.float64(LIGHTEST))
        weights[booster, i] = weight
        coarse[booster - booster % BOOSTERS + (booster - i) % BOOSTERS, i] = np.uint32(np.int64(weight) >> COARSE_BITS)
        positives += quantise(weight) if positive else 0
        negatives += 0 if positive else quantise(weight)
    positives, negatives = warp_sum(positives), warp_sum(negatives)
    if np.int32(jit.threadIdx.x) & WARP - 1 == 0:
        jit.atomic_add(totals, (booster, 0), np.uint64(positives))
        jit.atomic_add(totals, (booster, 1), np.uint64(negatives))
