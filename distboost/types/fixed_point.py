"""The units in which every device sums weights, so that all of them train the same model."""

UNIT = 2**61
"""A stump booster's row weights sum to this."""

LIGHTEST = 1e-250
"""Weights stop shrinking here: one that underflowed to zero could never come back."""

LEAF_UNIT = 1024
"""A tree's leaves, and the scores that they add up to, are whole numbers of 1 / LEAF_UNIT."""

ERROR_STEP = 3**17
"""Errors are compared in steps of ERROR_STEP / UNIT, about 6e-11, so that rounding does not decide a tie."""


def quantise_error(error: int) -> int:
    """Count an error in ERROR_STEPs, rounding up, so that only a perfect stump gets 0."""
    return -(-error // ERROR_STEP)
