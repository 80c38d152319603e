"""Random numbers that depend only on a few integers: any machine and any NumPy version draw the same."""

import numpy as np

from distboost.kernels.compiler import inline

FILTERS, SAMPLES, AUGMENTATION, TREES = range(4)
"""Separate streams of one seed."""


@inline
def scramble(state: int, number: int) -> int:
    """Give the `number`th output of the SplitMix64 generator that starts at `state`."""
    z = np.uint64(state) + np.uint64(number + 1) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ z >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ z >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return np.int64(z ^ z >> np.uint64(31))  # type: ignore[return-value]


@inline
def stream(seed: int, purpose: int, number: int) -> int:
    """Give the state of an independent stream, such as that of one round's filters."""
    return scramble(scramble(scramble(0, seed), purpose), number)


@inline
def uniform(state: int, number: int) -> float:
    """Give a stream's `number`th float, strictly between 0 and 1."""
    return ((scramble(state, number) & 2**52 - 1) + 0.5) * 2.0**-52


@inline
def between(state: int, number: int, low: int, high: int) -> int:
    """Give a stream's `number`th integer from `low` to `high`, both included."""
    return low + ((scramble(state, number) & 2**32 - 1) * (high - low + 1) >> 32)
