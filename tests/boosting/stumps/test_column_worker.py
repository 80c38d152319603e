from functools import partial
from itertools import product

import numpy as np
import obvious
import pytest
from samples import dataset_of, untidy_table

from distboost.runs.trainer import Trainer
from distboost.types.settings import Placement, Settings


def awkward_matrix(rows=150, seed=0):
    """Constant, tied, sparse, repeated and continuous columns, with tiny weights among the rest."""
    rng = np.random.default_rng(seed)
    noise = rng.normal(size=(rows, 4))
    x = np.column_stack([np.ones(rows), noise[:, 0].round(), noise[:, 1] * (noise[:, 2] > 0.5), noise, noise[:, 3]])
    return x, np.abs(noise.sum(1)), np.where(rng.random(rows) < 0.2, 1e-200, rng.random(rows))


def trained(dataset, rounds, rate=None, **placement):
    trainer = Trainer(dataset, Settings(rounds=rounds, learning_rate=rate), Placement(**placement))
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
            own = obvious.votes(x, stump)
            assert weights @ (own != signs) == pytest.approx(stump.error, abs=1e-9)
            assert abs(stump.error - 0.5) == pytest.approx(np.abs((votes != signs) @ weights - 0.5).max(), abs=1e-9)
            weights = weights * np.where(own != signs, 0.5 / stump.error, 0.5 / (1 - stump.error))


@pytest.mark.parametrize(("classes", "rate"), [(2, 1.0), (3, 1.0), (2, 0.3)])
def test_brute_force_agrees_on_missing_cells_and_categories(classes, rate):
    data = untidy_table(200, classes)
    x, gaps = data.train.x, np.isnan(data.train.x)
    cuts = [(c, x[:, c] > value) for c in (0, 1) for value in (-np.inf, *x[:, c])]
    sets = [(c, np.isin(x[:, c], np.flatnonzero(chosen))) for c in (2, 3) for chosen in product([0, 1], repeat=5)]
    votes = np.array([np.where(gaps[:, c], side, above) for c, above in cuts + sets for side in (False, True)])
    for booster in trained(data, 60, rate).assemble().boosters:
        is_own, weights = data.train.y == booster.label, np.full(200, 1 / 200)
        assert {stump.feature for stump in booster.stumps} == {0, 1, 2, 3}
        for stump in booster.stumps:
            wrong, errors = (obvious.votes(x, stump) > 0) != is_own, (votes != is_own) @ weights
            assert [weights @ wrong, np.minimum(errors, 1 - errors).min()] == pytest.approx([stump.error] * 2, abs=1e-9)
            assert stump.alpha == pytest.approx(rate * np.log(1 / stump.error - 1) / 2) and stump.alpha > 0
            weights = weights * np.exp(np.where(wrong, stump.alpha, -stump.alpha))
            weights /= weights.sum()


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
