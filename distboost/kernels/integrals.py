"""Integral images, laid out so that one corner of many images is one vector."""

import numpy as np


def integral_images(images: np.ndarray, dtype: type) -> np.ndarray:
    """uint8 (n, h, w) to `dtype` ((h + 1) * (w + 1), n): row i * (w + 1) + j holds the sums of images[:, :i, :j]."""
    n, h, w = images.shape
    out = np.zeros((h + 1, w + 1, n), dtype)
    out[1:, 1:] = images.transpose(1, 2, 0)
    return out.cumsum(0, dtype=dtype).cumsum(1, dtype=dtype).reshape(-1, n)
