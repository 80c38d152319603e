"""Filters that are learned from the training images: k-means on whitened patches, after Coates and Ng.

Matrix products here are of whole numbers, which are exact in any order, so every machine learns the same filters.
"""

import math
from typing import Any

import numpy as np

FILTERS, SIZE = 32, 5
PATCHES, ITERATIONS = 30_000, 12
REGULARISATION = 0.1
"""What is added to the patches' variance in every direction before whitening, as a share of the mean."""
LARGEST_SUM = 255
"""Of a filter's absolute weights, so that its sums fit int16."""


def learn_filters(images: np.ndarray, seed: int) -> list[dict[str, Any]]:
    """Learn filters from uint8 images (n, height, width, colours). Gives the options of their convolutions."""
    random, margin = np.random.RandomState(seed), SIZE // 2
    some = images[random.randint(len(images), size=1000)]
    padded = np.pad(some, [(0, 0), (margin, margin), (margin, margin), (0, 0)], "edge")
    windows = np.lib.stride_tricks.sliding_window_view(padded, (SIZE, SIZE), (1, 2))
    places = tuple(random.randint(side, size=PATCHES) for side in windows.shape[:3])
    patches = windows[places].reshape(PATCHES, -1).astype(float)
    taps = patches.shape[1]
    patches = patches * taps - patches.sum(1, keepdims=True)
    patches = np.rint(patches * 64 / np.sqrt((patches * patches).sum(1, keepdims=True) / taps + 10 * taps**2))
    covariance = patches.T @ patches / PATCHES
    added = REGULARISATION * math.fsum(covariance.diagonal()) / taps + 1
    whitening = _whole(_inverse_root(covariance + added * np.eye(taps)), 2**14)
    white = _whole(patches @ whitening.T, 2**12)
    strongest = np.argsort(-(white * white).sum(1), kind="stable")[: PATCHES // 2]
    centres = _directions(white[strongest[:: len(strongest) // FILTERS][:FILTERS]])
    for _ in range(ITERATIONS):
        likeness = white @ centres.T
        nearest = np.abs(likeness).argmax(1)
        members = np.zeros_like(likeness)
        members[np.arange(PATCHES), nearest] = np.rint(likeness[np.arange(PATCHES), nearest] / 2**10)
        centres = _directions(members.T @ white + centres)
    filters = centres @ whitening
    filters = filters * taps - filters.sum(1, keepdims=True)
    # Rounding the running sum, not each weight, keeps the sum at 0, so that brightness adds nothing.
    running = np.cumsum(filters, 1) * (0.8 * LARGEST_SUM) / np.maximum(np.abs(filters).sum(1, keepdims=True), 1)
    weights = np.diff(np.rint(running), prepend=0)
    weights[np.abs(weights).sum(1) > LARGEST_SUM] = 0
    return [{"weights": tuple(weights.astype(int).ravel().tolist()), "size": SIZE, "shift": 3, "gain": 1}]


def _whole(values: np.ndarray, largest: int) -> np.ndarray:
    """Scale values to whole numbers, of which the largest is given."""
    return np.rint(values * (largest / (np.abs(values).max() or 1)))


def _directions(vectors: np.ndarray) -> np.ndarray:
    """Scale vectors to whole numbers, of about one length."""
    vectors = np.rint(vectors * (2**16 / np.maximum(np.abs(vectors).max(1, keepdims=True), 1)))
    return np.rint(vectors * 2**10 / np.sqrt(np.maximum((vectors * vectors).sum(1, keepdims=True), 1)))


def _inverse_root(covariance: np.ndarray) -> np.ndarray:
    """Invert the Cholesky factor, by elimination. Unlike LAPACK's, its operations come in one order everywhere."""
    size = len(covariance)
    both = np.hstack([covariance, np.eye(size)])
    for k in range(size):
        both[k] /= math.sqrt(both[k, k])
        both[k + 1 :] -= np.outer(both[k, k + 1 : size], both[k])
    return both[:, size:]
