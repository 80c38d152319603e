"""The one entry by which kernels fill a feature matrix, whatever the kind of feature."""

from typing import Any

import numpy as np

from distboost.kernels.compiler import kernel
from distboost.kernels.features.binning import fill_bins
from distboost.kernels.features.integrals import fill_integrals


@kernel
def fill_matrix(x: np.ndarray, parameters: Any, rows: np.ndarray, start: int, stop: int, matrix: np.ndarray) -> None:
    """Fill the rows start:stop of `matrix` from the same `rows` of `x`. Only the branch that `x` takes is compiled."""
    if x.ndim == 2:
        fill_bins(x, parameters[0], parameters[1], rows, start, stop, matrix)
    else:
        fill_integrals(x, parameters, rows, start, stop, matrix)
