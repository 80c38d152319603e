"""Small, seeded data sets for the tests."""

from dataclasses import replace

import numpy as np

from distboost import Placement, train
from distboost.types.dataset import Dataset, ImageSchema, Split, TableSchema


def dataset_of(x, y, x_test=None, y_test=None, weights=None):
    classes, codes = np.unique(y, return_inverse=True)
    schema = ImageSchema(x.shape[1:3], colour=x.ndim == 4) if x.ndim > 2 else TableSchema(x.shape[1])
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


def untidy_table(rows=400, classes=3, seed=0):
    """Columns of numbers, of numbers with gaps, of categories, of categories with gaps, and of nothing but gaps."""
    rng = np.random.default_rng(seed)
    x = np.column_stack([*rng.normal(size=(2, rows)).round(2), *rng.integers(0, 5, (2, rows)), np.full(rows, np.nan)])
    x[:, [1, 3]] = np.where(rng.random((rows, 2)) < 0.25, np.nan, x[:, [1, 3]])
    strength = x[:, 0] + np.nan_to_num(x[:, 1], nan=2) + 2 * (x[:, 2] % 2) + np.isnan(x[:, 3]) + rng.normal(size=rows)
    data = dataset_of(x, strength.argsort().argsort() * classes // rows)
    return replace(data, schema=TableSchema(5, categories=(None, None, tuple("abcde"), tuple("vwxyz"), None)))


def fit(dataset, settings, **placement):
    return train(dataset, settings, Placement(**placement)).classifier
