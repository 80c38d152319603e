"""The channels of `distboost.kernels.features.channels` as ONNX operators."""

from typing import Any

import numpy as np


def export_channels(g: Any, image: str, height: int, width: int) -> str:
    """Add the operators that turn an int32 image (1, height, width) into its eleven channels."""
    edged, zero = g.Pad(image, [0, 1, 1, 0, 1, 1], mode="edge"), np.int32(0)

    def filtered(kernel: np.ndarray) -> str:
        terms = [
            g.Mul(g.Slice(edged, [i, j], [i + height, j + width], [1, 2]), np.int32(kernel[i, j]))
            for i, j in np.argwhere(kernel).tolist()
        ]
        return g.ReduceSum(g.Concat(*terms, axis=0), [0])

    sobel, curve = np.outer([1, 2, 1], [-1, 0, 1]), np.outer([0, 1, 0], [-1, 2, -1])
    # Div cuts towards zero, so the sums are made positive first.
    dx, dy = (g.Sub(g.Div(g.Add(filtered(k), np.int32(1024)), np.int32(4)), np.int32(256)) for k in (sobel, sobel.T))
    (east, west), (south, north) = ([g.Max(d, zero), g.Max(g.Neg(d), zero)] for d in (dx, dy))
    both = g.Min(g.Abs(dx), g.Abs(dy))
    straight = [g.Max(g.Sub(part, both), zero) for part in (east, west, south, north)]
    slanted = [g.Min(one, other) for one in (east, west) for other in (south, north)]
    curved = [g.Div(g.Abs(filtered(k)), np.int32(2)) for k in (curve, curve.T)]
    return g.Concat(image, *straight, *slanted, *curved, axis=0)
