import numpy as np
import obvious
import pytest
from samples import blobs, dataset_of, fit

from distboost import Classifier, load_mnist, preset
from distboost.boosting.trees.layout import as_nodes, new_table
from distboost.kernels.channels import fill_channels
from distboost.kernels.filters import draw_filters
from distboost.kernels.gradients import narrow, pull
from distboost.kernels.integrals import read_only
from distboost.kernels.splits import BINS, find_splits
from distboost.kernels.warps import warp
from distboost.vocabulary.filters import KINDS


def small(**options):
    return preset("fast", **{"rounds": 12, "filters": 20, "sample": 100, "depth": 3, "kinds": KINDS} | options)


@pytest.mark.parametrize(
    ("shape", "classes", "channels"),
    [((12, 9), 4, "gradients"), ((3, 5), 2, "pixels"), ((45, 90), 3, "gradients"), ((8, 8), 35, "gradients")],
)
def test_scores_are_the_sums_of_the_leaves_that_an_obvious_walk_reaches(shape, classes, channels, tmp_path):
    data = blobs(210, shape, classes)
    fit(data, small(channels=channels)).save(tmp_path / "model.json")
    classifier, x = Classifier.load(tmp_path / "model.json"), data.test.x
    expected = obvious.tree_scores(x, classifier.model.forest)
    assert (classifier.scores(x) == expected).all()
    assert (classifier.scores(x[:3]) == expected[:3]).all()
    assert (list(classifier.staged(x))[-1][0] == expected).all()
    assert np.mean(classifier.predict(data.train.x) == data.train.y) > 1 / classes + 0.15


def test_each_node_gets_the_best_split_among_its_thresholds():
    rng = np.random.default_rng(0)
    x, places = read_only(blobs(96).train.x), rng.integers(0, 4, 96).astype(np.int16)
    table, filters = (
        new_table((12, 9), 11, 96),
        draw_filters(0, 0, 9, np.arange(6, dtype=np.int32), (1, 8), (12, 9), 11),
    )
    fill_channels(x, np.arange(96), 11, 0, 96, table)
    pulls, pairs = rng.integers(-999, 999, (96, 32)).astype(np.int32), np.zeros((96, 64), np.int16)
    narrow(pulls, np.ones(96, np.float32), pairs)
    signed, sizes = pairs.reshape(96, 2, 2, 16).transpose(2, 0, 1, 3).reshape(2, 96, 32).astype(float)
    assert signed == pytest.approx(pulls * 32_000 / abs(pulls).sum(0).max(), abs=1.01)
    assert (sizes == abs(signed)).all()

    reply = np.empty((4, 3), np.int64)
    find_splits(
        table, as_nodes(filters, 0, (12, 9)), 0, places, pairs, 96, 5.0, np.zeros((4, BINS, 64), np.int16), reply
    )
    responses = [obvious.response(obvious.channels(x)[c], KINDS[kind], *place) for kind, *place, c in filters.tolist()]

    def gain(node, k, cut):
        sides = [(places == node) & ((responses[k] >= cut) == side) for side in (False, True)]
        return sum((signed[rows].sum(0) ** 2 / (sizes[rows].sum(0) + 5)).sum() for rows in sides)

    for node, (_, k, cut) in enumerate(reply):
        best = max(gain(node, j, r + 1) for j in range(9) for r in responses[j][j % 3 * 32 :][: BINS - 1])
        assert gain(node, k, cut) == pytest.approx(best, rel=1e-5)


def test_pulls_are_the_gradient_of_the_softmax_loss():
    rng = np.random.default_rng(0)
    scores, labels = np.zeros((50, 32), np.int32), rng.integers(0, 20, 50).astype(np.int32)
    scores[:, :20] = rng.integers(-8000, 8000, (50, 20))
    pulls, nothing = np.empty((50, 32), np.int32), (np.zeros((1, 32), np.int16), np.zeros(50, np.int16))
    errors = pull(scores, labels, 20, 1024, np.full(50, 1e6, np.float32), *nothing, pulls)
    own = labels[:, None] == np.arange(20)
    odds = 2.0 ** (scores[:, :20] / 1024 - own)
    assert pulls[:, :20] == pytest.approx(1e6 * (own - odds / odds.sum(1, keepdims=True)), rel=0.01, abs=2)
    assert not pulls[:, 20:].any()
    assert errors == (scores[:, :20].argmax(1) != labels).sum()


def test_added_images_are_near_copies_however_they_are_shared_out():
    images = read_only(load_mnist().train.x[:20])
    whole, parts = np.zeros((2, 60, 28, 28), np.uint8)
    warp(images, 3, 0, 60, whole)
    warp(images, 3, 0, 7, parts)
    warp(images, 3, 7, 60, parts)
    assert (whole == parts).all()
    assert len({copy.tobytes() for copy in [*whole, *images]}) == 80
    assert np.mean([np.corrcoef(copy.ravel(), images[i % 20].ravel())[0, 1] for i, copy in enumerate(whole)]) > 0.6


def test_trees_learn_digits_far_better_than_stumps():
    data = load_mnist()
    data = dataset_of(data.train.x[:1000], data.train.y[:1000], data.train.x[-2000:], data.train.y[-2000:])
    stumps, trees = (
        np.mean(fit(data, settings).predict(data.test.x) != data.test.y)
        for settings in (preset(rounds=100, filters=200), preset("fast", rounds=200))
    )
    assert trees < min(0.04, stumps / 2)


def test_heavy_rows_decide_between_duplicates():
    x = np.tile(blobs(60).train.x, (2, 1, 1))
    y = np.concatenate([np.arange(60) % 2, 1 - np.arange(60) % 2])
    classifier = fit(dataset_of(x, y, weights=np.repeat([1, 1e-3], 60)), small(rounds=60))
    assert (classifier.predict(x[:60]) == y[:60]).all()


@pytest.mark.parametrize("blank", [False, True])
def test_thousands_of_rounds_on_trivial_data_stay_finite(blank):
    y = np.arange(8) % 2
    x = np.zeros((8, 4, 4), np.uint8) + (0 if blank else 255 * y[:, None, None])
    classifier = fit(dataset_of(x.astype(np.uint8), y), small(rounds=1500, filters=4, depth=1, learning_rate=1.0))
    assert np.isfinite(classifier.predict_proba(x)).all()
    assert blank or (classifier.predict(x) == y).all()
