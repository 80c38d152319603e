"""The parts of the trees' booster, each against an obvious version."""

from types import SimpleNamespace

import numpy as np
import obvious
import pytest
from samples import blobs

from distboost.boosting.trees.grower import as_nodes, grow_tree
from distboost.boosting.trees.leaves import fit_leaves
from distboost.boosting.trees.loss import Gradients
from distboost.boosting.trees.sampling import MEAN_GRADIENT, Draw, draw_rows
from distboost.boosting.trees.scores import CachedRows, RowScores
from distboost.boosting.trees.splitting import TreeWorker
from distboost.executors.thread_pool import ThreadPool
from distboost.features.haar import HaarFeatures
from distboost.types.dataset import Split
from distboost.types.filters import KINDS

ROWS, CLASSES, POOL = 96, 20, ThreadPool(1)
X, Y = (getattr(blobs(ROWS, classes=CLASSES).train, name) for name in "xy")
FEATURES = HaarFeatures((12, 9), "gradients", KINDS, (1, 8))
TRAIN, OWN = Split(FEATURES.prepare(X), Y), Y[:, None] == np.arange(CLASSES)


def response(kind, *place):
    return obvious.response(obvious.channels(X)[place[-1]], KINDS[kind], *place[:-1])


def reached(tree):
    """Each row's node in the level below the tree's last."""
    node = np.zeros(ROWS, int)
    for k, (feature, cut) in enumerate(tree.tolist()):
        node = np.where(node == k, 2 * k + 1 + (response(*feature) >= cut), node)
    return node - len(tree)


@pytest.fixture
def state():
    """Rows with random scores and importance weights, their gradients, and a tree that was grown on them."""
    rng, rows = np.random.default_rng(0), CachedRows(ROWS, FEATURES, CLASSES, POOL)
    rows.load(TRAIN, np.arange(ROWS))
    rows.scores[:, :CLASSES] = rng.integers(-4000, 4000, (ROWS, CLASSES))
    draw = Draw(np.arange(ROWS), *rng.uniform([[1e5], [1]], [[1e6], [3]], (2, ROWS)).astype(np.float32))
    gradients, candidates = Gradients(rows, ROWS, CLASSES, POOL), FEATURES.draw(0, 0, 27).reshape(3, 9)
    errors = gradients.update(np.zeros((1, 32), np.int16), draw, 1024)
    worker = TreeWorker(SimpleNamespace(working_set=rows, gradients=gradients), POOL)
    tree = grow_tree(FEATURES, candidates, lambda request: [worker.search(request)])
    return SimpleNamespace(rows=rows, draw=draw, gradients=gradients, errors=errors, candidates=candidates, tree=tree)


def test_gradients_are_those_of_the_softmax_loss_with_its_margin_offset(state):
    scores, exact = state.rows.scores[:, :CLASSES], state.gradients.exact
    odds = 2.0 ** (scores / 1024 - OWN)
    expected = state.draw.factors[:, None] * (OWN - odds / odds.sum(1, keepdims=True))
    assert exact[:, :CLASSES] == pytest.approx(expected, rel=0.01, abs=2)
    assert not exact[:, CLASSES:].any() and state.errors == (scores.argmax(1) != Y).sum()
    signed, hessians = state.gradients.pairs.reshape(ROWS, 2, 2, 16).transpose(2, 0, 1, 3).reshape(2, ROWS, 32)
    weighted = exact * state.draw.sample_factors[:, None]
    assert signed == pytest.approx(weighted * 32_000 / abs(weighted).sum(0).max(), abs=1.01)
    assert (hessians == abs(signed)).all()


def test_each_node_gets_the_best_split_among_its_thresholds(state):
    signed = state.gradients.pairs.reshape(ROWS, 2, 2, 16)[:, :, 0].reshape(ROWS, 32).astype(float)

    def gain(rows, above):
        sides = [signed[rows & above], signed[rows & ~above]]
        return sum((side.sum(0) ** 2 / (abs(side).sum(0) + state.gradients.l2)).sum() for side in sides)

    for k, (feature, cut) in enumerate(state.tree.tolist()):
        depth = (k + 1).bit_length() - 1
        rows = reached(state.tree[: 2**depth - 1]) == k + 1 - 2**depth
        responses = [response(*candidate) for candidate in state.candidates[depth].tolist()]
        best = max(gain(rows, r > edge) for j, r in enumerate(responses) for edge in r[j % 3 * 32 :][:15])
        assert gain(rows, response(*feature) >= cut) == pytest.approx(best, rel=1e-5)


def test_a_leaf_is_the_damped_weighted_mean_of_its_labels(state):
    exact = state.gradients.exact.astype(float)
    leaves = fit_leaves(as_nodes(FEATURES, state.tree), state.rows, state.gradients.exact, CLASSES, 0.3, POOL)
    for leaf, values in enumerate(leaves):
        own = exact[reached(state.tree) == leaf]
        expected = own.sum(0) / (abs(own).sum(0) + abs(exact).sum() / CLASSES / 500)
        assert values == pytest.approx(0.3 * 1024 * expected, abs=0.51)


def test_all_rows_get_their_leaves_and_weigh_their_chance_of_a_wrong_class(state):
    leaves = np.zeros((1, 8, 32), np.int16)
    leaves[..., :CLASSES] = np.random.default_rng(0).integers(-3000, 3000, (8, CLASSES))
    rows, expected = RowScores(TRAIN, FEATURES, CLASSES, POOL), leaves[0, reached(state.tree), :CLASSES]
    least, errors = rows.update(as_nodes(FEATURES, state.tree)[None], leaves, 0)
    margins, odds = expected[OWN] - np.where(OWN, -9999, expected).max(1), 2.0 ** (expected / 1024)
    assert (rows.scores[:, :CLASSES] == expected).all() and abs(least - margins.min()) <= 1
    assert errors == (margins < 0).sum() and rows.weights == pytest.approx(1 - odds[OWN] / odds.sum(1), rel=0.01)


def test_heavy_rows_are_drawn_more_often_and_importance_weights_make_up_for_it():
    rng = np.random.default_rng(0)
    weights, given = (rng.uniform(0.1, 1, 40).astype(np.float32) ** power for power in (2, 1))
    drawn, in_set, in_sample = np.zeros((3, 40))
    for number in range(6000):
        draw = draw_rows(weights, given, 18, 9, 5, number)
        drawn[draw.rows] += 1
        in_set[draw.rows] += draw.factors
        in_sample[draw.rows[:9]] += draw.factors[:9] * draw.sample_factors
    assert (np.diff(drawn[np.argsort(weights * given)]) > -150).all() and drawn.min() < 600 < 5900 < drawn.max()
    common, expected = weights * given > 0.05, given * 6000 * MEAN_GRADIENT * 18 / (weights * given).sum()
    assert in_set[common] == pytest.approx(expected[common], rel=0.1)
    assert in_sample[common] == pytest.approx(expected[common], rel=0.15)
