import numpy as np
import obvious
import pytest
from samples import blobs, dataset_of, fit, untidy_table

from distboost import Classifier, Placement, load_mnist, preset
from distboost.boosting.learners import adapt, adapt_to_channels
from distboost.features.channel_sets import channel_set
from distboost.runs.trainer import Trainer
from distboost.types.filters import KINDS


def small(**options):
    return preset("fast", **{"rounds": 12, "filters": 20, "sample": 100, "depth": 3, "kinds": KINDS} | options)


@pytest.mark.parametrize(
    ("shape", "classes", "channels"),
    [
        ((12, 9), 4, "auto"),
        ((3, 5), 2, "pixels"),
        ((45, 90), 3, "gradients"),
        ((8, 8), 35, "gradients"),
        ((16, 16, 3), 3, "learned"),
    ],
)
def test_scores_are_the_sums_of_the_leaves_that_an_obvious_walk_reaches(shape, classes, channels, tmp_path):
    data = blobs(210, shape, classes)
    fit(data, small(channels=channels)).save(tmp_path / "model.json")
    classifier, x = Classifier.load(tmp_path / "model.json"), data.test.x
    expected = obvious.tree_scores(x, classifier.model)
    assert (classifier.scores(x) == expected).all()
    assert (classifier.scores(x[:3]) == expected[:3]).all()
    assert (list(classifier.staged(x))[-1][0] == expected).all()
    assert np.mean(classifier.predict(data.train.x) == data.train.y) > 1 / classes + 0.15


@pytest.mark.parametrize("classes", [2, 5])
def test_trees_on_a_table_take_gaps_and_categories_and_stop_by_themselves(classes, tmp_path):
    data, new = untidy_table(1500, classes), untidy_table(1500, classes, seed=1).train
    fit(data, preset("fast")).save(tmp_path / "model.json")
    classifier = Classifier.load(tmp_path / "model.json")
    expected = obvious.tree_scores(new.x, classifier.model)
    assert (classifier.score_rows(new.x) == expected).all() and (classifier.score_rows(new.x[:3]) == expected[:3]).all()
    assert np.mean(expected.argmax(1) == new.y) > {2: 0.82, 5: 0.48}[classes] and classifier.model.rounds < 1000


def test_a_larger_table_gets_longer_steps_and_deeper_trees_unless_they_are_given():
    def adapted(rows, **options):
        settings = adapt(preset("fast", **options), dataset_of(np.zeros((rows, 1)), np.arange(rows) % 2), "cpu", "")
        return settings.learning_rate, settings.depth, settings.sample

    assert [adapted(100), adapted(80_000), adapted(10**6)] == [(0.15, 6, 32_000), (0.3, 7, 32_000), (0.45, 8, 32_000)]
    assert adapted(80_000, learning_rate=0.1, depth=3, sample=4000) == (0.1, 3, 4000)


def test_presets_add_fewer_copies_of_more_or_larger_images():
    def copies(name, rows, side=8, **options):
        data = dataset_of(np.broadcast_to(np.uint8(0), (rows, side, side, 3)), np.arange(rows) % 2)
        asked, channels = preset(name, **options), channel_set("rich", data.schema, side)
        return adapt_to_channels(adapt(asked, data, "cpu", ""), asked, data, channels).augment

    assert [copies("fast", rows) for rows in (100, 60_000, 100_000)] == [3, 2, 0]
    assert [copies("best", 100), copies("best", 200_000), copies("best", 200_000, mirror=True)] == [15, 7, 3]
    assert (copies("fast", 10**6, augment=5), copies("classic", 100, depth=2)) == (5, 0)
    assert [copies("fast", 20_000, 64), copies("best", 20_000, 64), copies("best", 2000, 256)] == [1, 15, 1]


@pytest.mark.parametrize(("channels", "is_local"), [("rich", True), ("normalised", False)])
def test_a_tree_keeps_to_one_region_where_texture_matters(channels, is_local):
    forest = fit(blobs(300, (32, 32)), preset("fast", rounds=32, depth=3, channels=channels, augment=0)).model
    placed, _ = forest.features.on_input(forest.splits, forest.thresholds)
    for middles in placed["top"] + placed["height"] / 2, placed["left"] + placed["width"] / 2:
        assert (np.ptp(middles, axis=1).mean() < 8) == is_local and np.ptp(middles) > 20


def test_no_tree_is_grown_past_the_check_that_stops_the_run():
    trainer = Trainer(untidy_table(500), preset("fast", validation=0.3), Placement())
    trainer.boost()
    assert len(trainer.training.history) == trainer.training.rounds + trainer.settings.patience


@pytest.mark.parametrize("options", [{}, {"augment": 2, "mirror": True}], ids=str)
@pytest.mark.parametrize("data", [blobs(1200), untidy_table(6000)], ids=["images", "table"])
def test_shards_and_threads_leave_no_trace(data, options, tmp_path):
    settings, models = preset("fast", rounds=150, sample=100, **options if data.train.x.ndim > 2 else {}), set()
    for placement in {"threads": 1}, {"workers": 2}, {"workers": 5, "threads": 2}:
        fit(data, settings, **placement).save(tmp_path / "model.json")
        models.add((tmp_path / "model.json").read_bytes())
    assert len(models) == 1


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
