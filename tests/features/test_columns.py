import numpy as np
import obvious
import pytest
from samples import untidy_table

from distboost.features.column_bins import coarse_bins, exact_bins
from distboost.features.columns import ColumnFeatures
from distboost.types.dataset import Split, TableSchema
from distboost.types.filters import Stump


def test_a_compiled_stump_is_reached_just_above_its_threshold():
    rng = np.random.default_rng(0)
    x = np.where(rng.random((70, 6)) < 0.1, np.nan, rng.integers(0, 9, (70, 6)) / 2)
    splits = zip(rng.choice([0, 2, 5, 5, 5, 5], 99).tolist(), rng.integers(-1, 10, 99) / 2, strict=True)
    stumps = [Stump(column, threshold, 1, 1, 0, 1, 1, threshold % 1 > 0) for column, threshold in splits]
    features, entries, cuts = ColumnFeatures(TableSchema(6)).compile(stumps)
    assert features.entries == 6
    assert ((features.matrix(x)[entries, :70] >= cuts[:, None]) == [obvious.votes(x, s) > 0 for s in stumps]).all()


def test_ranking_gives_the_matrix_that_its_edges_give():
    x = np.random.default_rng(0).normal(size=(96, 11)).round(1).clip(min=0)
    features, matrix = exact_bins(TableSchema(11), x, np.arange(96), None)
    assert (matrix == features.matrix(x)).all()
    for ranks, values in zip(matrix, x.T, strict=True):
        assert (ranks - ranks.min() == np.unique(values, return_inverse=True)[1]).all()


@pytest.mark.parametrize("rows", [20, 3000])
def test_the_bins_of_trees_are_those_that_the_model_file_describes(rows):
    data = untidy_table(rows)
    features = coarse_bins(data.schema, data.train, np.arange(rows), 0)
    expected = [obvious.column_bins(data.train.x, entry) for entry in features.document()["entries"]]
    assert (features.matrix(data.train.x)[:, :rows] == expected).all()
    assert (np.max(expected, 1) < features.bin_counts(np.arange(features.entries))).all()
    assert set(features.binning["column"]) == {0, 1, 2, 3}


def test_a_long_tail_keeps_bins_of_its_own():
    values = np.r_[np.arange(20_000) % 50, np.arange(1000, 1400)].astype(float)[:, None]
    features = coarse_bins(TableSchema(1), Split(values, np.zeros(len(values), np.int32)), np.arange(len(values)), 0)
    assert 100 < len(np.unique(features.matrix(values[20_000:]))) < 256
