"""Small, seeded data sets for the tests."""

import numpy as np

from distboost import Placement, train
from distboost.types.dataset import Dataset, ImageSchema, Split, TableSchema


def dataset_of(x, y, x_test=None, y_test=None, weights=None):
    classes, codes = np.unique(y, return_inverse=True)
    schema = ImageSchema(x.shape[1:]) if x.ndim == 3 else TableSchema(x.shape[1])
    x_test, y_test = (x[:0], y[:0]) if x_test is None else (x_test, y_test)
    test = Split(x_test, np.searchsorted(classes, y_test).astype(np.int32))
    return Dataset(Split(x, codes.astype(np.int32), weights), test, tuple(classes.tolist()), schema)


def blobs(rows=600, shape=(12, 9), classes=4, seed=0, noise=90):
    """Each class is a pattern of its own under heavy noise, so that no booster is perfect early."""
    rng = np.random.default_rng(seed)
    patterns = rng.uniform(0, 120, (classes, *shape))
    y = rng.permutation(np.arange(rows + rows // 3) % classes)
    x = (patterns[y] + rng.normal(0, noise, (len(y), *shape))).clip(0, 255).astype(np.uint8)
    return dataset_of(x[:rows], y[:rows], x[rows:], y[rows:])


def fit(dataset, settings, **placement):
    return train(dataset, settings, Placement(**placement)).classifier
