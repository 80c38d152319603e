"""The data sets of the benchmark, all made from MNIST, Fashion-MNIST or a seed."""

import os

import numpy as np

from distboost import Source, read_dataset
from distboost.features.channel_sets import channel_set
from distboost.features.haar import HaarFeatures
from distboost.types.dataset import MAX_SIDE, Dataset, ImageSchema, Split
from distboost.types.filters import CORNER_FACTORS

FASHION_VARIABLE = "DISTBOOST_FASHION"
CELL_SIZE = (2, 10)
"""The default on small images. Giving it keeps larger ones from being averaged down."""


def images(name: str) -> Dataset:
    fashion = Source(os.environ[FASHION_VARIABLE])
    data = read_dataset(fashion if name == "Fashion-MNIST" else Source())
    parts = [(part.x, part.y) for part in (data.train, data.test)]
    match name:
        case "1,000 images":
            parts[0] = parts[0][0][:1000], parts[0][1][:1000]
        case "600,000 images":
            shifts = [*np.ndindex(3, 3), (1, 3)]
            x = np.concatenate([np.roll(data.train.x, (down - 1, across - 1), (1, 2)) for down, across in shifts])
            parts[0] = x, np.tile(data.train.y, len(shifts))
        case "2 classes, 2 or not":
            parts = [(x, y == 2) for x, y in parts]
        case "2 classes, odd or even":
            parts = [(x, y % 2) for x, y in parts]
        case "47 classes":
            clothes = read_dataset(fashion)
            parts = [_many_classes(data.train, clothes.train), _many_classes(data.test, clothes.test)]
        case "20,000 of 64 × 64":
            source = np.arange(64) * 28 // 64
            parts = [(np.ascontiguousarray(x[:20_000, source][:, :, source]), y[:20_000]) for x, y in parts]
    train, test = (Split(x, y.astype(np.int32)) for x, y in parts)
    return Dataset(train, test, tuple(range(train.y.max() + 1)), ImageSchema(train.x.shape[1:]))


def _many_classes(digits: Split, clothes: Split) -> tuple[np.ndarray, np.ndarray]:
    """Digits and clothes, upright and transposed, and seven kinds of clothes upside down."""
    views = [digits.x, clothes.x, digits.x.swapaxes(1, 2), clothes.x.swapaxes(1, 2), clothes.x[:, ::-1]]
    labels = [part.y + 10 * v for v, part in enumerate([digits, clothes, digits, clothes, clothes])]
    view = np.arange(len(digits)) % 5
    view = np.where((view == 4) & (clothes.y >= 7), np.arange(len(digits)) // 5 % 4, view)
    return np.choose(view[:, None, None], views), np.choose(view, labels)


def stump_filters(x: np.ndarray) -> HaarFeatures:
    """Give the filters that stumps draw from, on the pixels of these images as they are."""
    schema = ImageSchema(x.shape[1:])
    return HaarFeatures(schema, channel_set("pixels", schema, MAX_SIDE), cell_size=CELL_SIZE)


def responses(x: np.ndarray, count: int) -> np.ndarray:
    """float32 (images, count): fixed filters' responses, for peers that cannot draw their own."""
    family = stump_filters(x)
    corners, result = family.nodes(family.draw(0, 0, count))["corners"], np.empty((len(x), count), np.float32)
    for first in range(0, len(x), 512):
        matrix = family.matrix(x[first : first + 512])
        values = sum(matrix[corners[:, c]] * np.int16(CORNER_FACTORS[c]) for c in range(6))
        result[first : first + 512] = values.T[: len(x) - first]
    return result


def noise(classes: int) -> Dataset:
    """Give 5,000 random images of 16 × 16, dealt out to so many classes."""
    x = np.random.default_rng(0).integers(0, 256, (5000, 16, 16), np.uint8)
    rows = Split(x, np.arange(len(x), dtype=np.int32) % classes)
    return Dataset(rows, rows.take(slice(0)), tuple(range(classes)), ImageSchema(x.shape[1:]))


def table(name: str) -> tuple[np.ndarray, np.ndarray]:
    if name == "set 5":
        train = images("MNIST").train
        return train.x[:5000].reshape(5000, -1).astype(np.float64), train.y[:5000] == 2
    rows, columns = (int(side.replace(",", "")) for side in name.split(" × "))
    rng = np.random.default_rng(0)
    x = rng.random((rows, columns))
    return x, x[:, :4].sum(1) + rng.normal(0, 0.3, rows) > 2
