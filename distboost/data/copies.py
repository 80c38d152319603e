"""Noticing held-out images that have near copies among the training images."""

import numpy as np

from distboost.types.dataset import Split

PROBES = 256  # held-out images that are looked up
CANDIDATES = 24_000  # training images that they are compared with
NEIGHBOUR = 50  # the distance to this neighbour is what is usual between images of a class
NEAR = 0.25  # of that distance
ALARM = 0.15  # of the probes. Near copies make up about 30% of GTSRB, 5% of Fashion-MNIST and 1% of MNIST
SIDE = 32


def near_copies_note(train: Split, held: Split) -> list[str]:
    """Write a note if many of a sample of the `held` images are far nearer to one training image than is usual."""
    share = min(1.0, CANDIDATES / len(train))
    stride = max(1, round(len(held) * share / PROBES))
    near = probes = 0
    for label in np.unique(held.y):
        # Copies tend to lie side by side, so both samples come from the start of the class.
        candidates, own = (np.flatnonzero(split.y == label) for split in (train, held))
        candidates, own = candidates[: round(len(candidates) * share)], own[: round(len(own) * share) : stride]
        if len(candidates) >= 4:
            distances = np.sort(1 - _unit_vectors(held.x, own) @ _unit_vectors(train.x, candidates).T)
            usual = distances[:, min(NEIGHBOUR, 2 + len(candidates) // 8)]
            near += int(np.count_nonzero(distances[:, 0] + 1e-4 < NEAR * usual))
            probes += len(own)
    if near < max(3, ALARM * probes):
        return []
    return [
        f"About {near / probes:.0%} of the held-out images have near copies among the training images, so the test "
        "error will be too low. --group keeps related images on one side."
    ]


def _unit_vectors(x: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Thin out some images and take away their brightness and contrast, so that a dot product is a correlation."""
    step = -(-max(x.shape[1:3]) // SIDE)
    thinned = (x if x.ndim == 3 else x[..., 1])[rows, ::step, ::step]  # green stands in for luminance
    vectors = thinned.reshape(len(rows), np.prod(thinned.shape[1:])).astype(np.float32)
    vectors -= vectors.mean(1, keepdims=True)
    vectors /= np.sqrt(np.einsum("ij,ij->i", vectors, vectors))[:, None] + 1e-6
    return vectors
