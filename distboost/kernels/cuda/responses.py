"""Filters' responses and their coarse bins on a GPU.

`matrix` is (corners, rows): the integral images, with one row of the data in each column. `features` is int32
(features, 6): the six entries of the matrix that a filter combines, or -1 where the array is not filled.
"""

from typing import Any

import numpy as np
from cupy import ndarray
from cupyx import jit

from distboost.kernels.cuda.device import rawkernel

WARP = 32
WHOLE_WARP = 0xFFFFFFFF
"""The mask of all threads of a warp."""
BINS = 192
ZERO_BIN = BINS // 2 - 1
"""The response 0, which a fifth of all are, has this bin to itself."""
FRACTION_BITS = 23
"""Bins are computed in fixed point, with this many bits after the point."""
RISE = (ZERO_BIN << FRACTION_BITS) // 2
"""What each of the two ramps in `bin_of` adds at most: half of the bins on one side of zero."""
BEYOND = 2**27
"""No response is this far from 0."""
PROBES = 8
"""The rows that each thread samples to choose a feature's scales."""


@rawkernel(device=True)
def warp_sum(value: Any) -> Any:
    """Sum a value over the threads of a warp."""
    for step in jit.range(5, unroll=True):
        value += jit.shfl_xor_sync(WHOLE_WARP, value, 1 << step)
    return value


@rawkernel(device=True)
def warp_min(value: Any) -> Any:
    """Find the least of a value over the threads of a warp."""
    for step in jit.range(5, unroll=True):
        value = min(value, jit.shfl_xor_sync(WHOLE_WARP, value, 1 << step))
    return value


@rawkernel(device=True)
def _span(matrix: ndarray, features: ndarray, k: Any, first: Any, second: Any, i: Any) -> Any:
    """Subtract one corner's entry of row i from another's. It is unsigned, as only that may wrap in CUDA."""
    return np.uint32(matrix[features[k, first], i]) - np.uint32(matrix[features[k, second], i])


@rawkernel(device=True)
def respond(matrix: ndarray, features: ndarray, k: Any, i: Any) -> Any:
    """Give the int32 response of row i to feature k."""
    middle = _span(matrix, features, k, 3, 2, i)
    r = matrix[0, 0]  # declares r to be of the matrix's type, so that it wraps as the entries do
    r = _span(matrix, features, k, 0, 1, i) + middle + middle + _span(matrix, features, k, 4, 5, i)
    return np.int32(r)


@rawkernel(device=True)
def bin_of(response: Any, scales: ndarray, k: Any) -> Any:
    """Give the bin of a response to feature k, as the sum of two clipped linear ramps.

    A steep ramp covers the range near zero, where responses crowd, and a gentle one reaches the largest response. The
    bin never falls as the response rises, so any scales give the right stump, and good ones give it sooner.
    """
    knee, top = scales[k, 0], scales[k, 2]
    height = max(min(response, knee), -knee) * scales[k, 1] + max(min(response, top), -top) * scales[k, 3]
    return (height >> FRACTION_BITS) + np.int32(response > 0) + ZERO_BIN


@rawkernel(device=True)
def bin_start(b: Any, scales: ndarray, k: Any) -> Any:
    """Find the least response whose bin is b or later."""
    low = -BEYOND
    high = BEYOND
    while low < high:
        middle = (low + high) >> 1
        if bin_of(middle, scales, k) < b:
            low = middle + 1
        else:
            high = middle
    return low


@rawkernel()
def choose_scales(matrix: ndarray, features: ndarray, scales: ndarray) -> None:
    """Fill int32 `scales` (features, 4) with the end and the slope of both ramps, from a sample of the rows.

    The steep ramp ends at the mean absolute response that is not 0. Each feature takes one warp.
    """
    k, lane = np.int32(jit.blockIdx.x), np.int32(jit.threadIdx.x)
    if features[k, 0] < 0:
        return
    absolute_sum = np.int64(0)
    nonzero = np.int32(0)
    top = 1
    for probe in jit.range(PROBES, unroll=True):
        response = respond(matrix, features, k, matrix.shape[1] // WARP * probe // PROBES * WARP + lane)
        absolute_sum += max(response, -response)
        nonzero += np.int32(response != 0)
        top = max(top, response, -response)
    mean, top = max(warp_sum(absolute_sum) // max(warp_sum(nonzero), 1), 1), -warp_min(-top)
    if lane == 0:
        scales[k, 0], scales[k, 1], scales[k, 2], scales[k, 3] = mean, RISE // mean, top, RISE // top
