import numpy as np

from distboost.features.columns import ColumnFeatures
from distboost.types.dataset import TableSchema


def test_a_compiled_stump_is_reached_just_above_its_threshold():
    rng = np.random.default_rng(0)
    x, columns, thresholds = (
        rng.integers(0, 9, (70, 6)) / 2,
        rng.choice([0, 2, 5, 5, 5, 5], 99),
        rng.integers(-1, 10, 99) / 2,
    )
    features, nodes = ColumnFeatures(TableSchema(6)).compile(columns.tolist(), thresholds)
    responses = features.matrix(x)[nodes["corners"][:, 0], :70]
    assert features.entries == 3
    assert ((responses >= nodes["cut"][:, None]) == (x[:, columns] > thresholds).T).all()


def test_ranking_gives_the_matrix_that_its_edges_give():
    x = np.random.default_rng(0).normal(size=(96, 11)).round(1).clip(min=0)
    features, matrix = ColumnFeatures.ranking(TableSchema(11), x, np.arange(96))
    assert (matrix == features.matrix(x)).all()
    assert all(
        (ranks - ranks.min() == np.unique(x[:, k], return_inverse=True)[1]).all() for k, ranks in enumerate(matrix)
    )
