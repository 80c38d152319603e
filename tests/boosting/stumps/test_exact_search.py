"""Each round's stump against a float64 brute force that keeps its own weights."""

import tracemalloc

import numpy as np
import obvious
import pytest
from samples import blobs, dataset_of, fit

from distboost import load_mnist
from distboost.boosting.stumps import filter_worker, screen
from distboost.executors.thread_pool import ThreadPool
from distboost.features.channel_sets import channel_set
from distboost.features.haar import HaarFeatures
from distboost.kernels.stumps.histograms import COARSE_BITS
from distboost.runs.trainer import Trainer
from distboost.types.dataset import ImageSchema
from distboost.types.filters import KINDS
from distboost.types.fixed_point import UNIT
from distboost.types.settings import Placement, Settings


def candidates(x, settings, number):
    if x.ndim == 2:
        return x.T
    schema = ImageSchema(x.shape[1:3], colour=x.ndim == 4)
    features = HaarFeatures(schema, channel_set("pixels", schema, 1024), cell_size=settings.cell_size or (2, 10))
    filters = features.draw(settings.seed, number, settings.filters)
    planes = obvious.stump_planes(x)
    return [obvious.response(planes[channel], KINDS[kind], *place) for kind, *place, channel in filters.tolist()]


@pytest.fixture(params=[64, 128, 256], ids="{} bins".format)
def _every_bin_count(request, monkeypatch):
    monkeypatch.setattr(filter_worker, "bins_for", lambda rows: request.param)


def assert_exact(data, settings):
    model, x = fit(data, settings).model, data.train.x
    values = [candidates(x, settings, number) for number in range(model.rounds)]
    for booster in model.boosters:
        y = np.where(data.train.y == data.classes.index(booster.label), 1, -1)
        weights = np.ones(len(y)) if data.train.weights is None else data.train.weights.copy()
        stumps = {stump.round: stump for stump in booster.stumps}
        for number in range(model.rounds):
            weights /= weights.sum()
            least = obvious.least_error(values[number], y, weights, settings.one_sided)
            if (stump := stumps.get(number + 1)) is None:
                assert least > 0.5 - 1e-9
                continue
            said = obvious.votes(x, stump)
            error = weights[said != y].sum()
            assert (error if stump.weight > 0 else 1 - error) == pytest.approx(least, abs=1e-9)
            assert stump.error == pytest.approx(error, abs=1e-9)
            assert stump.weight > 0 or not settings.one_sided
            if (said * np.sign(stump.weight) == y).all():
                assert stump is booster.stumps[-1]
                break
            alpha = np.log((1 - error) / error) / 2 if 1e-6 < error < 1 - 1e-6 else stump.alpha
            assert stump.alpha == pytest.approx(alpha, abs=1e-6)
            weights *= np.exp(-alpha * y * said)
        divisor = booster.total if x.ndim > 2 else max(other.total for other in model.boosters)
        assert [s.weight for s in booster.stumps] == pytest.approx([s.alpha / divisor for s in booster.stumps])
    return model


@pytest.mark.parametrize("one_sided", [False, True])
@pytest.mark.parametrize(("classes", "shape"), [(2, (9, 14)), (3, (4, 3)), (5, (2, 11)), (10, (13, 7)), (17, (8, 12))])
@pytest.mark.usefixtures("_every_bin_count")
def test_filters(classes, shape, one_sided):
    assert_exact(blobs(180, shape, classes), Settings(rounds=8, filters=21, one_sided=one_sided))


@pytest.mark.parametrize("spacing", [255, 85, 16])
@pytest.mark.usefixtures("_every_bin_count")
def test_images_of_few_grey_levels(spacing):
    data = blobs(400, (10, 12), 3)
    x = np.minimum(data.train.x.astype(int) * 2, 255) // spacing * spacing
    assert_exact(dataset_of(x.astype(np.uint8), data.train.y), Settings(rounds=12, filters=40, cell_size=(1, 6)))


def faint_colours(count, classes):
    rng = np.random.default_rng(0)
    tints = rng.integers(60, 200, (count, 1, 1, 1)) + rng.normal(0, 2, (count, 1, 1, 3))
    x = tints + rng.normal(0, 3, (count, 25, 25, 3))
    return dataset_of(x.astype(np.uint8), rng.integers(0, classes, count))


@pytest.mark.parametrize("cell_size", [None, (12, 14)], ids=["int16", "int32"])
@pytest.mark.parametrize("classes", [2, 5])
def test_colour_with_and_without_the_screen(classes, cell_size, monkeypatch):
    monkeypatch.setattr(filter_worker, "FEWEST_ROWS", 0)
    assert_exact(faint_colours(300, classes), Settings(rounds=8, filters=40, cell_size=cell_size))


def test_boxes_on_faint_hues_have_tight_bounds(monkeypatch):
    data, settings, bounded = faint_colours(2000, 3), Settings(rounds=1, filters=60, cell_size=(6, 7)), []
    trainer = Trainer(data, settings, Placement(threads=1))
    monkeypatch.setattr(filter_worker, "refine", lambda *given: bounded.append(given[1]))
    trainer.boost()
    _, numbers, *_, bounds = bounded[-1]
    values, y = candidates(data.train.x, settings, 0), np.where(data.train.y == 0, 1, -1)
    least = [obvious.least_error([values[k]], y, np.full(2000, 1 / 2000), False) for k in numbers]
    assert len(least) == 60 and (least - bounds[:, 0] * 2.0**COARSE_BITS / UNIT).max() < 0.01


def test_tiles_shrink_where_many_filters_are_refined(monkeypatch):
    for name, value in {"TILE": 256, "SHORTEST_TILE": 64, "MOST_REFINED": 10}.items():
        monkeypatch.setattr(filter_worker, name, value)
    tiles, pack = [], filter_worker.pack
    monkeypatch.setattr(filter_worker, "pack", lambda *given: tiles.append(np.ptp(given[1][0])) or pack(*given))
    assert_exact(faint_colours(512, 3), Settings(rounds=20, filters=10))
    assert (max(tiles), min(tiles)) == (256, 64)


@pytest.mark.usefixtures("_every_bin_count")
def test_many_tiles_and_batches(monkeypatch):
    monkeypatch.setattr(filter_worker, "TILE", 64)
    monkeypatch.setattr(filter_worker, "BATCH", 7)
    assert_exact(blobs(500, (6, 7), 3), Settings(rounds=10, filters=30))


@pytest.mark.parametrize(
    "options", [{}, {"one_sided": True}, {"cell_size": (11, 14)}], ids=["usual", "one-sided", "int32"]
)
def test_a_lone_booster_is_screened_on_all_rows_and_on_the_heavy_ones(options, monkeypatch):
    monkeypatch.setattr(filter_worker, "FEWEST_ROWS", 0)
    for name, value in {"TILE": 96, "PART": 8, "COPY_LIFE": 0.1, "PAUSE": 2, "LEFT_OUT": 0.5}.items():
        monkeypatch.setattr(screen, name, value)
    rows, fill_levels = set(), screen.fill_levels
    monkeypatch.setattr(screen, "fill_levels", lambda *given: rows.add(given[0].shape[1]) or fill_levels(*given))
    train = load_mnist().train.take(slice(500))
    assert_exact(dataset_of(train.x, train.y == 2), Settings(rounds=40, filters=21, **options))
    assert max(rows) == 512 and min(rows) < 300


@pytest.mark.parametrize("spacing", [1, 255])
def test_the_screens_bounds_lie_just_under_the_least_errors(spacing):
    train, settings = load_mnist().train.take(slice(999)), Settings(filters=30)
    x, y = train.x // spacing * np.uint8(spacing), train.y % 2
    learner, pool = Trainer(dataset_of(x, y), settings, Placement()).learner, ThreadPool(1)
    (booster,), nodes = learner.job.boosters(range(1), pool).members, learner._request(0).candidates
    bounds = screen.Screen(learner.job, booster, pool).lower_bounds(nodes) / UNIT
    for bound, values in zip(bounds, candidates(x, settings, 0), strict=True):
        least = obvious.least_error([values], 2 * y - 1, np.full(len(y), 1 / len(y)), False)
        assert least - (0.04 if spacing == 1 else 0.2) < bound <= least + 1e-12


def test_memory_is_in_proportion_to_the_classes():
    def peak(classes):
        data = blobs(600, (4, 4), classes)
        tracemalloc.start()
        Trainer(data, Settings(rounds=1, filters=4), Placement(threads=1)).boost()
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    peak(100)  # compiles
    assert peak(300) < 3.3 * peak(100)


@pytest.mark.parametrize("cell_size", [(10, 10), (11, 11), (12, 20)])
@pytest.mark.usefixtures("_every_bin_count")
def test_white_images_and_the_largest_responses(cell_size):
    rng = np.random.default_rng(1)
    x = np.full((90, 40, 41), 255, np.uint8)
    for image in x[30:]:
        image[slice(*np.sort(rng.integers(0, 41, 2))), slice(*np.sort(rng.integers(0, 42, 2)))] = 0
    assert_exact(dataset_of(x, rng.integers(0, 3, 90)), Settings(rounds=6, filters=25, cell_size=cell_size))


@pytest.mark.parametrize("value", [0, 255])
@pytest.mark.usefixtures("_every_bin_count")
def test_blank_images_give_constant_votes(value):
    data = dataset_of(np.full((30, 6, 8), value, np.uint8), np.arange(30) % 3)
    model = assert_exact(data, Settings(rounds=4, filters=5))
    assert [len(booster.stumps) for booster in model.boosters] == [1, 1, 1]


def test_duplicates_with_different_labels_leave_no_stump():
    x = np.tile(blobs(20).train.x, (2, 1, 1))
    classifier = fit(dataset_of(x, np.repeat([0, 1], 20)), Settings(rounds=5, filters=10))
    assert classifier.model.boosters[0].stumps == ()
    assert (classifier.predict_proba(x) == 0.5).all()


def test_a_perfect_stump_ends_its_booster_and_outweighs_the_rest():
    data = blobs(90, (4, 4), 3)
    data.train.x[:, :2, :2] = 255 * (data.train.y == 0)[:, None, None]
    data.train.x[:, 2:, :2] = 0
    model = assert_exact(data, Settings(rounds=30, filters=2))
    last = model.boosters[0].stumps[-1]
    assert (last.error, model.rounds) == (0, 30)
    assert last.weight > 0.5


@pytest.mark.parametrize("seed", range(12))
def test_columns_with_ties_constants_and_tiny_weights(seed):
    rng = np.random.default_rng(seed)
    n = int(rng.integers(5, 300))
    kinds = [rng.normal(size=n), rng.integers(0, 2, n), np.full(n, 7), rng.integers(-3, 4, n) * (rng.random(n) < 0.3)]
    x = np.column_stack([*kinds, 1 + rng.integers(0, 9, n) * 2.0**-52, rng.choice([-1e308, 0, 1e308], n)])
    weights = 10.0 ** rng.choice([0, -3, -12, -200], n) if seed % 2 else None
    assert_exact(dataset_of(x, np.arange(n) % (2 + seed % 4), weights=weights), Settings(rounds=15))


def test_columns_with_more_values_than_int16_holds():
    rng = np.random.default_rng(0)
    x = rng.random((70_000, 2))
    y = (x[:, 1] > 0.9) ^ (rng.random(len(x)) < 0.2)
    stump = fit(dataset_of(x, y), Settings(rounds=1)).model.boosters[0].stumps[0]
    order = x[:, 1].argsort()
    errors = np.cumsum(np.where(y[order], 1, -1)) + (~y).sum()
    assert (stump.feature, stump.error) == (1, pytest.approx(errors.min() / len(x), abs=1e-9))
    assert stump.threshold == pytest.approx(x[order[errors.argmin() :][:2], 1].mean(), rel=1e-15)


def test_thousands_of_rounds_on_separable_data():
    x = np.random.default_rng(0).random((40, 2))
    data = dataset_of(x, x.sum(1) > 1)
    model = assert_exact(data, Settings(rounds=3000))
    assert len(model.boosters[0].stumps) == 3000
    assert (obvious.scores(x, model).argmax(1) == data.train.y).all()


def test_adjacent_floats_are_split():
    x = np.array([[1.0], [np.nextafter(1, 2)], [np.nextafter(np.nextafter(1, 2), 2)]])
    for y in ([0, 1, 1], [0, 0, 1]):
        assert fit(dataset_of(x, np.array(y)), Settings(rounds=3)).predict(x).tolist() == y


def test_ties_go_to_the_first_column_and_the_lowest_threshold():
    column = np.arange(6.0)
    stump = fit(dataset_of(np.column_stack([column] * 3), np.array([0, 0, 1, 0, 1, 1])), Settings(rounds=1))
    assert [(s.feature, s.threshold) for s in stump.model.boosters[0].stumps] == [(0, 1.5)]


@pytest.mark.parametrize(("rows", "bins"), [(1999, 64), (2000, 128), (24_000, 256)])
def test_digits_at_each_size_that_gets_other_bins(rows, bins):
    train = load_mnist().train.take(slice(rows))
    assert filter_worker.bins_for(rows) == bins
    assert_exact(dataset_of(train.x, train.y % 3), Settings(rounds=6, filters=10))
