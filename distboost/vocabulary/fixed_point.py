"""The units in which every device sums weights, so that all of them choose the same weak classifier."""

UNIT = 2**61
"""A stump booster's row weights sum to this."""

LIGHTEST = 1e-250
"""Weights stop shrinking here: one that underflowed to zero could never come back."""

GRAIN = 3**17
"""Errors are compared in steps of GRAIN / UNIT, about 6e-11, so that rounding does not decide a tie."""


def grade(error: int) -> int:
    """An error in GRAINs, rounded up: only a perfect stump has grade 0."""
    return -(-error // GRAIN)
