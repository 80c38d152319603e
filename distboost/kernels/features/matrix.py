"""The one way in which kernels fill a feature matrix, whatever the kind of feature.

`x` and `parameters` come from a family of features. Only the branch that `x` takes is compiled.
"""

from typing import Any

import numpy as np

from distboost.kernels.compiler import kernel
from distboost.kernels.features.binning import fill_bins
from distboost.kernels.features.integrals import fill_integrals, image_space
from distboost.kernels.vectors import BLOCK


@kernel
def new_space(x: np.ndarray, parameters: Any) -> Any:
    """Allocate the scratch that `fill_block` needs."""
    if x.ndim == 2:
        return np.empty(BLOCK), np.empty(BLOCK, np.int64)
    else:
        return image_space(parameters[0], parameters[1])


@kernel
def fill_block(x: np.ndarray, parameters: Any, space: Any, rows: np.ndarray, matrix: np.ndarray, first: int) -> None:
    """Fill the block of `matrix` that starts at its row `first`, from the first BLOCK of those `rows` of `x`."""
    if x.ndim == 2:
        fill_bins(x, parameters[0], parameters[1], space, rows, matrix, first)
    else:
        fill_integrals(x, parameters[0], parameters[1], space, rows, matrix, first)


@kernel
def fill_matrix(x: np.ndarray, parameters: Any, rows: np.ndarray, matrix: np.ndarray) -> None:
    """Fill a matrix from those `rows` of `x`. Its last block is padded with the last of them."""
    space = new_space(x, parameters)
    for first in range(0, len(rows), BLOCK):
        fill_block(x, parameters, space, rows[first:], matrix, first)
