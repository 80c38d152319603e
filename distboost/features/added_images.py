"""Added images (data augmentation): how far copies of the training images are moved."""

import numpy as np

from distboost.features.protocol import Features
from distboost.kernels.features.augmentation import draw_warps, warp
from distboost.kernels.vectors import read_only

WARPED = (0.06, 0.1, 0.04, 0.2)
"""The largest shift, stretch and bend, as shares of the image's side, and the largest turn in radians."""
SHIFTED = (0.06, 0.0, 0.0, 0.0)
"""The same where texture matters. Blending pixels would smooth it away, so these copies move by whole pixels."""
UNMOVED = (0.0, 0.0, 0.0, 0.0)


def added_images(
    images: np.ndarray, features: Features, seed: int, numbers: np.ndarray, mirrored: bool = False, moved: bool = True
) -> np.ndarray:
    """Give a copy of each prepared image, which depends only on the seed and on its number among all copies."""
    limits = (SHIFTED if features.textured else WARPED) if moved else UNMOVED
    copies = np.empty_like(images)
    warp(images, draw_warps(seed, numbers, limits, *images.shape[1:3]), mirrored, copies)
    return read_only(copies)
