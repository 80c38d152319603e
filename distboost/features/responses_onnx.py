"""The responses to NODEs as ONNX operators. As in the kernels, the sums wrap round in the matrix's own type."""

from collections.abc import Sequence
from typing import Any

import numpy as np


def corner_entries(nodes: np.ndarray) -> np.ndarray:
    """Give the entries that some NODEs read, as int32 (terms, *nodes.shape).

    A column has one term and a filter six. If any node has a shift, all have six more, which cancel in the others.
    """
    corners, shifts = np.moveaxis(nodes["corners"], -1, 0), nodes["shift"]
    if (corners[1] < 0).all():
        return corners[:1]
    return np.concatenate([corners, (corners + shifts) * (shifts != 0)]) if shifts.any() else corners


def sum_terms(g: Any, terms: Sequence[str]) -> str:
    """Add the operators that turn the values of a `corner_entries`'s entries into responses."""
    if len(terms) == 1:
        return terms[0]
    if len(terms) > 6:
        return g.Sub(sum_terms(g, terms[:6]), sum_terms(g, terms[6:]))
    a, b, c, d, e, f = terms
    middle = g.Sub(d, c)
    total = g.Add(middle, middle)  # one running total keeps the fewest arrays in the cache
    for added, taken in (a, b), (e, f):
        total = g.Sub(g.Add(total, added), taken)
    return total
