"""Growing one tree, a level at a time."""

import numpy as np

from distboost.boosting.protocols import Search, SearchRequest, reduce
from distboost.features.protocol import Features
from distboost.types.filters import FILTER

RESULT = np.dtype([("filter", FILTER), ("cut", np.int32)])
"""A round result has one of these for each node of its tree."""


def grow_tree(features: Features, candidates: np.ndarray, search: Search) -> np.ndarray:
    """Give each node its best split among the `candidates` (depth, filters) of its level."""
    tree, nodes = np.zeros(2 ** len(candidates) - 1, RESULT), features.nodes(candidates)
    for depth, level in enumerate(nodes):
        above = 2**depth - 1
        best = reduce(search(SearchRequest(level, depth * len(level), as_nodes(features, tree[:above]))))
        own = tree[above : 2 * above + 1]
        own["filter"], own["cut"] = candidates.ravel()[best["number"]], best["cut"]
    return tree


def as_nodes(features: Features, tree: np.ndarray) -> np.ndarray:
    """Turn a round result into the NODEs that kernels read."""
    nodes = features.nodes(tree["filter"].copy())
    nodes["cut"] = tree["cut"]
    return nodes
