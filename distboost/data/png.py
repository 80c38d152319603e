"""Writing pictures."""

import io

import numpy as np
from PIL import Image


def png_bytes(pixels: np.ndarray, palette: bool = False) -> bytes:
    """uint8 (h, w) or (h, w, 3) as a PNG file. A `palette` of 256 colours makes a plot's file small and quick."""
    picture, file = Image.fromarray(pixels), io.BytesIO()
    (picture.quantize(method=Image.Quantize.FASTOCTREE) if palette else picture).save(file, "PNG", compress_level=3)
    return file.getvalue()
