"""Binning the working set's responses to the candidate features, once for all the trees that are grown on it."""

from typing import Any

import numpy as np

from distboost.kernels.compiler import kernel
from distboost.kernels.features.matrix import fill_block, new_space
from distboost.kernels.features.responses import locate, respond_to_node
from distboost.kernels.vectors import BLOCK, convert, load, repeat, store

BINS = 16
"""A filter's responses fall into so many bins."""
PROBED = 2 * BLOCK
"""The rows from whose responses the edges between them are taken."""


@kernel
def find_edges(matrix: np.ndarray, nodes: np.ndarray, first: int, edges: np.ndarray) -> None:
    """Fill int16 `edges` (features, BINS - 1) with quantiles of the responses in a `matrix` of PROBED rows.

    The quantiles differ a little with the feature's number, which counts from `first`.
    """
    responses, ranks, ordered = np.empty(PROBED, np.int16), np.empty(PROBED, np.int16), np.empty(PROBED, np.int16)
    for k in range(len(nodes)):
        for i in range(0, PROBED, BLOCK):
            store(responses, i, respond_to_node(matrix, locate(matrix, nodes[k].corners), nodes[k].shift, i))
        below = repeat(np.int16(0), PROBED)
        for i in range(PROBED):
            below += convert(load(responses, 0, PROBED) > responses[i], np.int16)
        store(ranks, 0, below)
        store(ordered, 0, repeat(np.int16(-(2**15)), PROBED))
        for i in range(PROBED):
            ordered[np.uint64(ranks[i])] = responses[i]
        for i in range(1, PROBED):  # equal responses share the lowest of their ranks
            ordered[i] = max(ordered[i], ordered[i - 1])
        for e in range(BINS - 1):
            edges[k, e] = ordered[e * (PROBED // BINS) + 1 + (first + k) % 5]


@kernel
def bin_rows(
    x: np.ndarray, parameters: Any, rows: np.ndarray, features: Any, matrix: Any, bins: Any, start: int
) -> None:
    """Fill uint8 `bins` (features, padded rows) from `start` on, for those `rows` of `x`. `matrix` is of one block.

    `features` is (nodes, edges). A bin counts the edges below the response; with no edges the response is the bin.
    """
    (nodes, edges), space = features, new_space(x, parameters)
    for first in range(0, len(rows), BLOCK):
        fill_block(x, parameters, space, rows[first:], matrix, 0)
        for k in range(len(nodes)):
            responses = counted = respond_to_node(matrix, locate(matrix, nodes[k].corners), nodes[k].shift, 0)
            if edges.shape[1]:
                counted = repeat(np.int16(0), BLOCK)
                for e in range(BINS - 1):
                    counted += convert(responses > edges[k, e], np.int16)
            store(bins, k * bins.shape[1] + start + first, convert(counted, np.uint8))
