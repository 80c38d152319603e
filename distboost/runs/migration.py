"""Turning a checkpoint's history into today's round results.

Trees of format 1 have no leaves, so these are fitted again, by the sampling and the arithmetic of that format to the
last bit. Its stumps on tables counted their cuts from other ranks. Nothing here may change while such checkpoints are
to be resumed.
"""

from typing import Any

import numpy as np
from numpy.lib.recfunctions import unstructured_to_structured

from distboost.boosting.protocols import Learner
from distboost.boosting.stumps.rows import ALWAYS, NEVER
from distboost.features.column_bins import exact_bins
from distboost.kernels.features.format1_augmentation import warp_nearest
from distboost.kernels.trees.loss import prioritise
from distboost.kernels.trees.routing import add_trees, find_leaves
from distboost.kernels.vectors import BLOCK, padded, read_only
from distboost.runs.checkpoint import Checkpoint
from distboost.types.dataset import TableSchema, TrainingData
from distboost.types.filters import FILTER

FLOAT = np.float32


def round_results(saved: Checkpoint, learner: Learner, data: TrainingData) -> np.ndarray:
    """Give the saved rounds as records (rounds, boosters). Raises ValueError if they cannot be this run's."""
    history, shape = saved.history, (len(saved.history), len(learner.names))
    if not len(history):
        return np.zeros(shape, learner.result_type)
    if saved.format > 1:
        results = history.view(learner.result_type).reshape(shape)
    elif not saved.settings.trees:
        results = unstructured_to_structured(history, learner.result_type, casting="safe").reshape(shape)
    else:
        results = np.zeros(shape, learner.result_type)
        history = history.astype(np.int16, casting="safe").reshape(*results["cuts"].shape, 7)
        results["features"], results["cuts"] = unstructured_to_structured(history[..., :6], FILTER), history[..., 6]
    if not learner.check(results):
        raise ValueError("its rounds are not those of this data and these settings")
    if saved.format == 1 and saved.settings.trees:
        _fit_leaves(results[:, 0], learner.job, data)
    elif saved.format == 1 and isinstance(schema := data.dataset.schema, TableSchema):
        _move_cuts(results, learner.job, data, schema)
    return results


def _move_cuts(results: np.ndarray, job: Any, data: TrainingData, schema: TableSchema) -> None:
    """Count the cuts of a table's stumps from today's rank 0.

    That is a column's commonest value or its median, with the padding counted. Format 1 padded each class on its own.
    """
    train, fitted = data.dataset.train, np.flatnonzero(data.fitted)
    by_class = [fitted[train.y[fitted] == label] for label in np.unique(train.y[fitted])]
    old_rows = np.concatenate([np.pad(rows, (0, padded(len(rows)) - len(rows)), "edge") for rows in by_class])
    old_offsets = exact_bins(schema, train.x, old_rows, None)[0].binning["offset"]
    new_offsets = -job.train.matrix.min(1)
    is_constant = np.isin(results["cut"], (ALWAYS, NEVER))
    results["cut"] += np.where(is_constant, 0, (old_offsets - new_offsets)[results["corners"][..., 0]])


def _fit_leaves(results: np.ndarray, job: Any, data: TrainingData) -> None:
    """Fill in the leaves of `results`, working set by working set, as format 1 fitted them."""
    settings, features, train = job.settings, job.features, data.dataset.train.take(data.fitted)
    copies, x = settings.augment + 1, features.prepare(train.x[:])
    added = np.empty((settings.augment, *x.shape), np.uint8)
    for copy, images in enumerate(added):
        warp_nearest(x, settings.seed, copy * len(x), images)
    x, y = read_only(np.concatenate([x, *added])), np.tile(train.y, copies)
    given = np.ones(len(y), FLOAT)
    if train.weights is not None:
        given = np.tile((train.weights / train.weights.max()).clip(1e-12), copies).astype(FLOAT)
    trees, matrix = features.nodes(results["features"]), features.new_matrix(BLOCK)
    trees["cut"] = results["cuts"]
    leaves = np.zeros((*results["leaves"].shape[:2], -(-job.classes // 16) * 16), np.int16)
    scores, done = np.zeros((len(y), leaves.shape[2]), np.int32), np.zeros(padded(len(y)) // BLOCK, np.int32)
    size, start, least_margin = min(len(y), 3 * settings.sample), 0, 0
    while start < len(trees):
        add_trees(x, features.parameters, (trees[:start], leaves[:start], (0,) * 16), done, matrix, scores)
        done[:], offset, priorities = start, max(least_margin, 0), np.empty(len(y), FLOAT)
        odds, own, others, margins = _odds(scores, y, job.classes, offset)
        least_margin, weights = int(margins.min()), others / (others + odds[own]) * given
        prioritise(weights, settings.seed, start, np.arange(len(y)), priorities)
        ranked = np.lexsort((np.arange(len(y)), priorities))[::-1]
        rows, threshold = ranked[:size], priorities[ranked[size]] if size < len(y) else FLOAT(0)
        scale = FLOAT(2**20 * size / weights.cumsum(dtype=float)[-1])
        factors = np.maximum(threshold / weights[rows], 1) * scale * given[rows]
        stop = min(start + next(n for n in range(1, 65) if n >= min(64, max(2, (start + n) // 4))), len(trees))
        reached, drawn = np.empty((stop - start, padded(size)), np.uint8), scores[rows]
        find_leaves(read_only(x[rows]), features.parameters, trees[start:stop], matrix, reached)
        for values, leaf in zip(leaves[start:stop], reached[:, :size], strict=True):
            odds, own, others, _ = _odds(drawn, y[rows], job.classes, offset)
            sizes = np.where(own, others[:, None], odds) * (FLOAT(1) / (others + odds[own]))[:, None]
            hessians = np.trunc(np.minimum(sizes * factors[:, None], 2**30)).astype(float)
            members, l2 = np.eye(len(values))[leaf].T, int(hessians.sum()) * 2e-3 / job.classes + 1
            steps = members @ np.where(own, hessians, -hessians) / (members @ hessians + l2)
            values[:] = np.rint(steps * (settings.learning_rate * 1024))
            drawn += values[leaf]
        start = stop
    results["leaves"] = leaves[..., : results["leaves"].shape[2]]


def _odds(scores: np.ndarray, y: np.ndarray, classes: int, offset: int) -> tuple[np.ndarray, ...]:
    """Give the unnormalised probabilities, the mask of each row's own class, the others' sum, and the margins."""
    indices = np.arange(scores.shape[1], dtype=np.int32)
    own = indices == y[:, None]
    rival = np.where(own | (indices >= classes), -(2**30), scores + (indices < y[:, None])).max(1)
    shifted = scores - own * np.int32(offset)
    below_top = (shifted - np.maximum(shifted[own], rival)[:, None]).clip(-60 * 1024, 0)
    bits = below_top * np.int32(2**13) + np.int32(127 << 23)
    fraction = (bits & 2**23 - 1).astype(FLOAT) * FLOAT(2.0**-23)
    curve = fraction * (fraction * FLOAT(0.344) + FLOAT(0.656)) + 1
    odds = (bits & -(2**23)).view(FLOAT) * curve * (indices < classes)
    others = sum(np.split(np.where(own, FLOAT(0), odds), len(indices) // 16, axis=1))
    for half in (8, 4, 2, 1):
        others = others[:, :half] + others[:, half : 2 * half]  # type: ignore[index]
    return odds, own, others[:, 0], scores[own] - rival  # type: ignore[index]
