"""The exact search on a GPU, over the thresholds that the histograms' lower bounds could not rule out."""

from typing import Any

import numpy as np
from cupy import ndarray
from cupyx import jit

from distboost.kernels.cuda.device import rawkernel
from distboost.kernels.cuda.responses import BEYOND, WARP, WHOLE_WARP, respond, warp_min, warp_sum
from distboost.kernels.cuda.weights import quantise
from distboost.types.fixed_point import ERROR_STEP

REFINERS = 512
"""The threads in a block of `refine`."""
SLOTS = 8
"""The slots of the window that each thread scans. A slot sums the weight of the rows with one response."""
WINDOW = REFINERS * SLOTS
"""Consecutive responses whose weights a block sums in one reading of the rows."""
KEY_BITS = 28
"""A *key* has a quantised error in its high bits. These low bits hold a threshold or a feature, to break ties."""
NO_KEY = 2**63 - 1


@rawkernel(device=True)
def _row(matrix: ndarray, owners: ndarray, weights: ndarray, features: ndarray, booster: Any, k: Any, i: Any) -> Any:
    """Give row i's response, and its weight with its label's sign. A row past the end has the weight 0."""
    row = min(i, np.int32(len(owners)) - 1)
    weight = quantise(weights[booster, row]) * np.int64(i == row)
    return respond(matrix, features, k, row), weight if owners[row] == booster else -weight


@rawkernel(device=True)
def _tally(response: Any, weight: Any, start: Any, stop: Any, sums: Any, seen: Any, under: Any, after: Any) -> Any:
    """Add a row's weight to its slot, if its response is in the window from `start` to `stop`.

    Returns `under`, the weight below the window, and `after`, the least response above it, updated for this row.
    """
    if response >= start and response < stop:
        # Shared memory adds only 32 bits at a time without a retry loop, so the carry is passed on by hand.
        low = np.uint32(weight)
        carry = np.uint32(jit.atomic_add(sums, response - start, low) + low < low)
        jit.atomic_add(sums, WINDOW + response - start, np.uint32(weight >> 32) + carry)
        seen[response - start] = True
    return under + weight if response < start else under, min(after, response) if response >= stop else after


@rawkernel(device=True)
def _slot_sum(sums: Any, slot: Any) -> Any:
    """Join the high and the low 32 bits of a slot's sum."""
    return (np.int64(np.int32(sums[WINDOW + slot])) << 32) + np.int64(sums[slot])


@rawkernel(device=True)
def _balance(own: Any, under: Any, parts: Any) -> Any:
    """Give the signed weight of all rows below this thread's first slot.

    That is the sum of `under` over the block, plus that of `own` over the threads before this one. `parts` is scratch
    space in shared memory.
    """
    thread = np.int32(jit.threadIdx.x)
    running = own
    for step in jit.range(5, unroll=True):
        earlier = jit.shfl_up_sync(WHOLE_WARP, running, np.uint32(1 << step))
        running += earlier if thread & WARP - 1 >= 1 << step else 0
    under = warp_sum(under)
    if thread & WARP - 1 == WARP - 1:
        parts[thread // WARP * 2], parts[thread // WARP * 2 + 1] = under, under + running
    jit.syncthreads()
    for warp in range(REFINERS // WARP):
        running += parts[warp * 2 + np.int32(warp < thread // WARP)]
    jit.syncthreads()
    return running - own


@rawkernel(device=True)
def _block_min(value: Any, parts: Any) -> Any:
    """Find the least of a value over the threads of a block. `parts` is scratch space in shared memory."""
    thread = np.int32(jit.threadIdx.x)
    least = warp_min(np.int64(value))
    if thread & WARP - 1 == 0:
        parts[thread // WARP] = least
    jit.syncthreads()
    for warp in range(REFINERS // WARP):
        least = min(least, parts[warp])
    jit.syncthreads()
    return least


@rawkernel()
def refine(
    matrix: ndarray,
    owners: ndarray,
    weights: ndarray,
    totals: ndarray,
    features: ndarray,
    one_sided: bool,
    queue: ndarray,
    queued: ndarray,
    found: ndarray,
    keys: ndarray,
) -> None:
    """Write each queued pair's best (error, cut, flipped) to int64 `found` (boosters, features, 3).

    One block takes one pair of a booster and a feature at a time. Every response that occurs is tried as a cut, with
    int64 sums; a tie in the quantised error goes to the lowest cut. uint64 `keys` (boosters,) is reduced to the key
    of the pair's quantised error and feature.
    """
    sums = jit.shared_memory(np.uint32, 2 * WINDOW)
    seen = jit.shared_memory(np.bool_, WINDOW)
    parts = jit.shared_memory(np.int64, 2 * REFINERS // WARP)
    thread = np.int32(jit.threadIdx.x)
    for entry in range(np.int32(jit.blockIdx.x), queued[0], np.int32(jit.gridDim.x)):
        booster, k, start, end = queue[entry, 0], queue[entry, 1], queue[entry, 2], queue[entry, 3]
        positives, negatives = np.int64(totals[booster, 0]), np.int64(totals[booster, 1])
        best_key = NO_KEY
        best_balance = np.int64(0)
        while start < end:
            for slot in range(thread, WINDOW, REFINERS):
                sums[slot] = np.uint32(0)
                sums[WINDOW + slot] = np.uint32(0)
                seen[slot] = False
            jit.syncthreads()
            stop = min(start + WINDOW, end)
            under = np.int64(0)
            after = BEYOND
            for i in range(thread, np.int32(len(owners)), 4 * REFINERS):  # four rows' loads are in flight together
                r0, w0 = _row(matrix, owners, weights, features, booster, k, i)
                r1, w1 = _row(matrix, owners, weights, features, booster, k, i + REFINERS)
                r2, w2 = _row(matrix, owners, weights, features, booster, k, i + 2 * REFINERS)
                r3, w3 = _row(matrix, owners, weights, features, booster, k, i + 3 * REFINERS)
                under, after = _tally(r0, w0, start, stop, sums, seen, under, after)
                under, after = _tally(r1, w1, start, stop, sums, seen, under, after)
                under, after = _tally(r2, w2, start, stop, sums, seen, under, after)
                under, after = _tally(r3, w3, start, stop, sums, seen, under, after)
            jit.syncthreads()
            own = np.int64(0)
            for slot in range(thread * SLOTS, thread * SLOTS + SLOTS):
                own += _slot_sum(sums, slot)
            balance = _balance(own, under, parts)  # positive weight less negative weight, of the rows below the cut
            for slot in range(thread * SLOTS, thread * SLOTS + SLOTS):
                if seen[slot]:
                    error = negatives + balance if one_sided else min(negatives + balance, positives - balance)
                    key = ((error + (ERROR_STEP - 1)) // ERROR_STEP << KEY_BITS) + (start + slot + BEYOND)
                    if key < best_key:
                        best_key, best_balance = key, balance
                    balance += _slot_sum(sums, slot)
            start = np.int32(_block_min(after, parts))
        key = _block_min(best_key, parts)
        if key == best_key and key != NO_KEY:
            flipped = not one_sided and positives - best_balance < negatives + best_balance
            found[booster, k, 0] = positives - best_balance if flipped else negatives + best_balance
            found[booster, k, 1], found[booster, k, 2] = (key & 2**KEY_BITS - 1) - BEYOND, np.int64(flipped)
            jit.atomic_min(keys, booster, np.uint64((key >> KEY_BITS << KEY_BITS) + k))


@rawkernel()
def collect(totals: ndarray, keys: ndarray, found: ndarray, results: ndarray) -> None:
    """Fill int64 `results` (boosters, 7) with each booster's best stump, using one block for each booster.

    The columns are the positive weight, the negative weight, the quantised error, the feature, the error, the cut,
    and whether it is flipped. Where nothing was found, the quantised error is above any that can occur.
    """
    booster = np.int32(jit.blockIdx.x)
    key, row = np.int64(keys[booster]), results[booster]
    k = key & 2**KEY_BITS - 1 if key != NO_KEY else 0
    row[0], row[1], row[2], row[3] = np.int64(totals[booster, 0]), np.int64(totals[booster, 1]), key >> KEY_BITS, k
    row[4], row[5], row[6] = found[booster, k, 0], found[booster, k, 1], found[booster, k, 2]
