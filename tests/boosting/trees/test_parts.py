"""The parts of growing trees, each against an obvious version."""

from contextlib import closing
from functools import partial
from types import SimpleNamespace

import numpy as np
import obvious
import pytest
from samples import blobs

from distboost import Placement, preset
from distboost.boosting.trees.sampling import DrawRequest, Plan, merge
from distboost.executors.thread_pool import ThreadPool
from distboost.executors.threads import ThreadExecutor
from distboost.kernels.trees.leaves import fit_leaves
from distboost.kernels.trees.loss import quantise_gradients, weigh_rows
from distboost.kernels.trees.routing import class_width, padded_classes
from distboost.kernels.trees.splitting import grow_tree
from distboost.kernels.trees.two_classes import grow_tree_of_two
from distboost.kernels.vectors import read_only
from distboost.runs.trainer import Trainer

ROWS = 96


@pytest.fixture(params=[2, 10, 20], ids="{} classes".format)
def rows(request):
    """Rows with random scores, importance weights and bins, weighed with a margin offset of one bit."""
    rng, classes = np.random.default_rng(0), request.param
    y, scores = rng.integers(0, classes, ROWS, np.int32), np.zeros((ROWS, padded_classes(classes)), np.int32)
    scores[:, :classes] = rng.integers(-4000, 4000, (ROWS, classes))
    odds, weights, width = np.empty(scores.shape, np.float32), np.ones(ROWS, np.float32), class_width(classes)
    least = weigh_rows(scores, read_only(y), (classes, width, 1024), odds, weights)
    own, factors = y[:, None] == np.arange(classes), rng.uniform(1, 3, ROWS).astype(np.float32)
    logits, bins = scores[:, :classes] / 1024 - own, rng.integers(0, 16, (9, ROWS), np.uint8)
    return SimpleNamespace(**locals(), sample=(odds, y, factors))


def gradients(rows, logits):
    return rows.factors[:, None] * (rows.own - 2**logits / (2**logits).sum(1, keepdims=True))


def quantised(rows):
    quantise_gradients(rows.sample, 0, rows.width, pairs := np.zeros((ROWS, 2, len(rows.width)), np.int16))
    return pairs


def test_a_row_weighs_its_chance_of_a_wrong_class(rows):
    assert rows.weights * rows.factors == pytest.approx(gradients(rows, rows.logits)[rows.own], rel=1e-3)
    scores = rows.scores[:, : rows.classes]
    assert abs(rows.least - (scores[rows.own] - np.where(rows.own, -9999, scores).max(1)).min()) <= 1


def test_gradients_are_those_of_the_softmax_loss(rows):
    pairs, exact = quantised(rows), gradients(rows, rows.logits)
    hessians = np.pad(abs(exact), [(0, 0), (0, rows.odds.shape[1] - rows.classes)]).reshape(ROWS, -1, len(rows.width))
    scale, alone = 32_000 / hessians.sum((0, 1)).max(), slice(max(rows.classes - 16, 0), min(rows.classes, 16))
    assert pairs[:, 1] == pytest.approx(hessians.sum(1) * scale, abs=1.5)
    assert pairs[:, 0, alone] == pytest.approx(exact[:, alone] * scale, abs=1.5)


def test_each_node_gets_the_best_split_among_its_bins(rows):
    pairs, splits, reached = quantised(rows), np.empty((7, 2), np.int64), np.empty(ROWS, np.uint8)
    grow_tree((rows.bins, np.full(9, 16)), pairs, rows.width, (0, 0, 9, 50.0, 0), splits, reached)

    def gain(inside, above):
        sides = [pairs[inside & above].sum(0, float), pairs[inside & ~above].sum(0, float)]
        return sum((g**2 / (h + 50)).sum() for g, h in sides)

    node = np.zeros(ROWS, int)
    for k, (feature, last) in enumerate(splits):
        best = max(gain(node == k, bins > edge) for bins in rows.bins for edge in range(15))
        assert gain(node == k, rows.bins[feature] > last) == pytest.approx(best, rel=1e-5)
        node = np.where(node == k, 2 * k + 1 + (rows.bins[feature] > last), node)
    assert (reached == node - 7).all()


@pytest.mark.parametrize("rows_a_cut", [0, 8, 1000])
@pytest.mark.parametrize("depth", [1, 6, 8])
def test_two_classes_get_the_tree_of_the_general_kernel(depth, rows_a_cut):
    rng, counts, trees = np.random.default_rng(0), np.array([256, 256, 100, 16, 3, 2, 1]), []
    bins = rng.integers(0, counts[:, None], (7, 1216)).astype(np.uint8)
    gradient = rng.integers(-50, 51, 1100, np.int16)
    pairs = np.stack([gradient, -gradient, abs(gradient), abs(gradient)], 1).reshape(-1, 2, 2)
    for kernel in grow_tree, grow_tree_of_two:
        splits, reached = np.empty((2**depth - 1, 2), np.int64), np.empty(1216, np.uint8)
        kernel((bins, counts), pairs, (0, 0), (0, 0, 6, 5.0, rows_a_cut), splits, reached)
        trees.append((splits.tolist(), reached.tolist()))
    assert trees[0] == trees[1]


@pytest.mark.parametrize(("rows_a_cut", "apart"), [(0, 1), (8, 4), (1000, 128)])
def test_a_node_of_few_rows_tries_few_cuts_and_all_have_their_turn(rows_a_cut, apart):
    bins, splits, cuts = np.arange(256, dtype=np.uint8)[None], np.empty((1, 2), np.int64), set()
    pairs = np.ones((256, 2, 2), np.int16)
    pairs[:128, 0] = -1
    for number in range(1500):
        search = 0, number, 1, 1.0, rows_a_cut
        grow_tree((bins, np.array([256])), pairs, (0, 0), search, splits, np.empty(256, np.uint8))
        cuts.add(splits[0, 1])
    assert sorted(cuts) == list(range(127 - apart // 2, 127 - apart // 2 + apart))


def test_each_tree_of_a_batch_gets_its_leaves_from_what_those_before_it_left(rows):
    reached, leaves = rows.bins[:3] // 2, np.empty((3, 8, rows.odds.shape[1]), np.int16)
    fit_leaves(rows.sample, reached, rows.width, 0.3, 1e-3, leaves)
    for where, values in zip(reached, leaves[..., : rows.classes], strict=True):
        exact, members = gradients(rows, rows.logits), np.eye(8)[where].T
        expected = members @ exact / (members @ abs(exact) + abs(exact).sum() * 1e-3)
        assert values == pytest.approx(0.3 * 1024 * expected, abs=0.6)
        rows.logits += values[where] / 1024
    odds = np.where(rows.own, 0, 2 ** (rows.logits - rows.logits[rows.own][:, None]))
    assert rows.odds[:, : rows.classes] == pytest.approx(odds, rel=2e-3)


def test_odds_keep_their_ratios_however_far_the_margins_grow():
    y, odds = np.arange(32, dtype=np.int32) % 2, np.zeros((32, 2), np.float32)
    odds[np.arange(32), 1 - y] = start = np.linspace(0.1, 1, 16).repeat(2)
    leaves, gained = np.empty((4, 2, 2), np.int16), 0
    for _ in range(30):
        fit_leaves((odds, y, np.ones(32, np.float32)), np.tile(y, (4, 1)).astype(np.uint8), (0, 0), 1.0, 1e-3, leaves)
        gained += np.diff(leaves[:, 1]).sum() / 1024
    assert gained > 200 and odds.sum(1) / odds.max() == pytest.approx(start, rel=0.01)


def test_heavy_rows_are_drawn_more_often_and_importance_weights_make_up_for_it():
    data, given = blobs(40, classes=2), np.linspace(0.05, 1, 40)
    data = type(data)(type(data.train)(data.train.x, data.train.y, given), data.test, data.classes, data.schema)
    trainer = Trainer(data, preset("fast", channels="pixels", rounds=1, augment=0), Placement())
    totals = np.zeros((3, 40))
    with closing(ThreadExecutor(trainer.learner.job, Placement())) as executor:
        for number in range(2000):
            plan = Plan(number, 18, 0, 1.0)
            drawn = merge(executor.search([], DrawRequest(plan, 0, 40))[0], plan, 9, ThreadPool(1))
            add = partial(np.bincount, minlength=40)
            totals += add(drawn.order), add(drawn.order, drawn.rows[2]), add(drawn.order[:9], drawn.sample[2])
    assert (np.diff(totals[0]) > -90).all() and totals[0, 0] < 200 < 1500 < totals[0, -1]
    assert totals[1:, 5:] / 2000 == pytest.approx(np.tile(given[5:], (2, 1)), rel=0.2)


def test_a_shard_brings_rows_up_to_date_from_whichever_tree_they_had_reached():
    data = blobs(300)
    trainer = Trainer(data, preset("fast", rounds=9, depth=2, channels="pixels", sample=50, augment=0), Placement())
    trainer.boost()
    with closing(ThreadExecutor(trainer.learner.job, Placement())) as executor:
        executor.search(trainer.training.history[:4], DrawRequest(Plan(4, 300, 0, 0.5), 0, 300))
        [parts] = executor.search(trainer.training.history, DrawRequest(Plan(9, 300, 0, 1.0), 0, 300))
    odds = 2 ** obvious.tree_scores(data.train.x, trainer.training.assemble())
    expected = 1 - odds[np.arange(300), data.train.y] / odds.sum(1)
    assert np.concatenate([part.weights for part in parts]) == pytest.approx(expected, rel=1e-3)
