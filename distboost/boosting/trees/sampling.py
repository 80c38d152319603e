"""Drawing the working set: a priority sample (Duffield, Lund and Thorup) of the rows by weight.

Leaves are fitted to the *working set*, and splits to the *sample*, which is its first part.
"""

from typing import NamedTuple

import numpy as np

from distboost.kernels.trees.loss import prioritise

MEAN_GRADIENT = 2**20
"""Gradients are integers, and are scaled to about this size."""


class Draw(NamedTuple):
    """The `rows` of a working set, by falling priority, with their float32 importance weights.

    A row that was drawn with probability p counts 1 / p times. `factors` are the weights in the working set, and
    `sample_factors` multiply them for the rows that are also in the sample.
    """

    rows: np.ndarray
    factors: np.ndarray
    sample_factors: np.ndarray


def draw_rows(weights: np.ndarray, given: np.ndarray | None, count: int, sampled: int, seed: int, number: int) -> Draw:
    """Draw `count` rows for round `number`, by their `weights` under the loss times those `given` by the user."""
    weights, keys = weights if given is None else weights * given, np.zeros(len(weights) + 1, np.int64)
    whole = prioritise(weights, seed, number, keys)
    keys = np.sort(np.partition(keys, -count - 1)[-count - 1 :])[::-1]
    rows, priorities = keys[:count] & 0xFFFFFFFF, (keys >> 32).astype(np.int32).view(np.float32)
    in_set, in_sample = (np.maximum(priorities[size] / weights[rows[:size]], 1) for size in (count, sampled))
    factors = in_set * np.float32(MEAN_GRADIENT * count / whole) * (1 if given is None else given[rows])
    return Draw(rows, factors, in_sample / in_set[:sampled])
