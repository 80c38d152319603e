from functools import partial

import numpy as np
import pytest
from samples import dataset_of

from distboost.runs.trainer import Trainer
from distboost.types.settings import Placement, Settings


def awkward_matrix(rows=150, seed=0):
    """Constant, tied, sparse, repeated and continuous columns, with tiny weights among the rest."""
    rng = np.random.default_rng(seed)
    noise = rng.normal(size=(rows, 4))
    x = np.column_stack([np.ones(rows), noise[:, 0].round(), noise[:, 1] * (noise[:, 2] > 0.5), noise, noise[:, 3]])
    return x, np.abs(noise.sum(1)), np.where(rng.random(rows) < 0.2, 1e-200, rng.random(rows))


def trained(dataset, rounds, **placement):
    trainer = Trainer(dataset, Settings(rounds=rounds), Placement(**placement))
    trainer.boost()
    return trainer.training


@pytest.mark.parametrize("classes", [2, 3])
def test_every_stump_is_as_good_as_brute_force(classes):
    x, size, first_weights = awkward_matrix()
    y = size.astype(int) % classes
    votes = np.where(x.T[:, None, :] > x.T[:, :, None], 1, -1).reshape(-1, len(x))
    for booster in trained(dataset_of(x, y, weights=first_weights), 150).assemble().boosters:
        signs, weights = np.where(y == booster.label, 1, -1), first_weights / first_weights.sum()
        assert len(booster.stumps) == 150
        for stump in booster.stumps:
            own = np.where(x[:, stump.feature] > stump.threshold, 1, -1)
            assert weights @ (own != signs) == pytest.approx(stump.error, abs=1e-9)
            assert abs(stump.error - 0.5) == pytest.approx(np.abs((votes != signs) @ weights - 0.5).max(), abs=1e-9)
            weights = weights * np.where(own != signs, 0.5 / stump.error, 0.5 / (1 - stump.error))


@pytest.mark.parametrize("common", [0, 3, 5], ids=["ranks above 0", "on both sides", "below 0"])
def test_a_tie_goes_to_the_first_column_and_the_lowest_threshold(common):
    values = np.r_[np.arange(6.0), [common] * 3]
    dataset = dataset_of(np.c_[values, values], np.r_[0, 1, 0, 1, 0, 1, 0, 0, 0], weights=np.r_[[1] * 6, [1e-30] * 3])
    [stump] = trained(dataset, 1).assemble().boosters[0].stumps
    assert (stump.feature, stump.threshold) == (0, 0.5)


def test_shards_and_threads_leave_no_trace():
    x, size, _ = awkward_matrix(20_000)
    run = partial(trained, dataset_of(x, size.astype(int) % 3), 10)
    np.testing.assert_array_equal(run(threads=1).history, run(workers=3, threads=2).history)
