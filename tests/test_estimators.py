import pickle
from dataclasses import fields

import numpy as np
import pandas as pd
import pytest
from samples import blobs
from sklearn.datasets import load_iris
from sklearn.ensemble import AdaBoostClassifier
from sklearn.exceptions import NotFittedError
from sklearn.feature_selection import SelectFromModel
from sklearn.metrics import accuracy_score
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import distboost
from distboost import DistboostError, HaarBoostClassifier, Settings, StumpBoostClassifier, TreeBoostClassifier

DATA = blobs()
X, Y, X_TEST, Y_TEST = DATA.train.x, DATA.train.y, DATA.test.x, DATA.test.y
NAMES = np.array(["ant", "bee", "cat", "猫"])
KINDS = {
    "table": lambda rounds: StumpBoostClassifier(rounds),
    "stumps": lambda rounds: HaarBoostClassifier(rounds, image_shape=(12, 9), filters=50, random_state=1),
    "trees": lambda rounds: HaarBoostClassifier(rounds, image_shape=(12, 9), preset="fast", depth=3, random_state=1),
}
every_kind = pytest.mark.parametrize("make", KINDS.values(), ids=KINDS)


def flat(x):
    return x.reshape(len(x), -1)


@parametrize_with_checks([StumpBoostClassifier(30), TreeBoostClassifier(30)])
def test_passes_scikit_learns_checks(estimator, check):
    check(estimator)


def test_every_setting_is_a_parameter():
    options = {field.name for field in fields(Settings)} - {"rounds", "seed", "preset"}
    parameters = HaarBoostClassifier().get_params()
    assert {name: parameters[name] for name in options} == dict.fromkeys(options)


def test_trains_the_model_of_the_command_line_and_writes_nothing_unasked(tmp_path, small_npz, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setenv("RAY_ADDRESS", "not an address")
    estimator = HaarBoostClassifier(12, filters=40, random_state=7, n_jobs=2).fit(X, Y)
    assert not list(tmp_path.iterdir())
    monkeypatch.undo()
    estimator.save(tmp_path / "model.json")
    distboost.train(small_npz, Settings(rounds=12, filters=40, seed=7), out=tmp_path / "run")
    assert (tmp_path / "model.json").read_bytes() == (tmp_path / "run" / "model.json").read_bytes()


@every_kind
@pytest.mark.parametrize("classes", [2, 4])
def test_saved_and_pickled_models_answer_alike(make, classes, tmp_path):
    fitted, x = make(15).fit(flat(X), NAMES[Y % classes]), flat(X_TEST)
    assert fitted.score(x, NAMES[Y_TEST % classes]) > 0.55
    assert (fitted.classes_[fitted.predict_proba(x).argmax(1)] == fitted.predict(x)).all()
    assert fitted.feature_importances_.sum() == pytest.approx(1)
    fitted.save(tmp_path / "model.json")
    for copy in type(fitted).load(tmp_path / "model.json"), pickle.loads(pickle.dumps(fitted)):
        for method in "predict", "predict_proba", "decision_function":
            stages = list(getattr(copy, f"staged_{method}")(x))
            assert len(stages) == 15
            np.testing.assert_array_equal(getattr(copy, method)(x), getattr(fitted, method)(x))
            np.testing.assert_array_equal(stages[-1], getattr(fitted, method)(x))
        for name in "feature_importances_", "estimator_errors_", "estimator_weights_", "n_features_in_":
            np.testing.assert_array_equal(np.ravel(getattr(copy, name)), np.ravel(getattr(fitted, name)))


@every_kind
def test_a_stage_is_the_shorter_model(make):
    stages = list(make(9).fit(flat(X), Y).staged_decision_function(flat(X_TEST)))
    np.testing.assert_allclose(stages[3], make(4).fit(flat(X), Y).decision_function(flat(X_TEST)), atol=1e-12)


@every_kind
def test_a_warm_start_ends_where_a_cold_one_does(make):
    warm = make(5).fit(flat(X), Y).set_params(warm_start=True, n_estimators=11, random_state=None).fit(flat(X), Y)
    np.testing.assert_array_equal(warm.predict_proba(flat(X)), make(11).fit(flat(X), Y).predict_proba(flat(X)))
    with pytest.raises(DistboostError, match="11 or more"):
        warm.set_params(n_estimators=3).fit(flat(X), Y)
    with pytest.raises(DistboostError, match="data and the parameters of the last fit"):
        warm.set_params(n_estimators=20).fit(flat(X), Y[::-1])
    other = flat(X).copy()
    row, column = np.argwhere((other[:-1, :-1] > 0) & (other[1:, 1:] > 0) & (other[1:, :-1] + other[:-1, 1:] == 0))[0]
    other[row : row + 2, column : column + 2] += np.array([[255, 1], [1, 255]], np.uint8)  # the same sums
    with pytest.raises(DistboostError, match="data and the parameters of the last fit"):
        warm.fit(other, Y)


@every_kind
def test_rows_of_weight_zero_are_absent(make):
    weights = np.arange(len(Y)) % 3 / 7
    kept = make(6).fit(flat(X)[weights > 0], Y[weights > 0], weights[weights > 0])
    np.testing.assert_array_equal(make(6).fit(flat(X), Y, weights).predict_proba(flat(X)), kept.predict_proba(flat(X)))


@every_kind
def test_works_in_pipelines_and_searches(make):
    pipeline = make_pipeline(MinMaxScaler(clip=True), make(10))
    name = f"{pipeline.steps[1][0]}__n_estimators"
    assert GridSearchCV(pipeline, {name: [1, 20]}, cv=2).fit(flat(X), Y).best_params_ == {name: 20}
    assert cross_val_score(make(20), flat(X), Y, cv=2, scoring="neg_log_loss").min() > -np.log(4)


def test_images_may_be_flat_square_or_on_another_scale():
    expected = KINDS["stumps"](5).fit(flat(X), Y).predict_proba(X_TEST)
    plain = HaarBoostClassifier(5, filters=50, random_state=1)
    np.testing.assert_array_equal(plain.fit(X / 255, Y).predict_proba(X_TEST / 255), expected)
    assert plain.feature_importances_.shape == (12, 9)
    assert cross_val_score(plain, X, Y, cv=2).min() > 0.4
    with pytest.raises(DistboostError, match=r"scale is 0\.\.1"):
        plain.predict(X_TEST)


def test_first_round_and_importances_agree_with_scikit_learn():
    x, y = load_iris(return_X_y=True)
    x = np.column_stack([x[50:, [0, 3]], np.ones(100)])
    ours, theirs = StumpBoostClassifier(1).fit(x, y[50:]), AdaBoostClassifier(n_estimators=1).fit(x, y[50:])
    assert ours.estimator_errors_ == pytest.approx(theirs.estimator_errors_)
    assert ours.estimator_weights_ == pytest.approx(theirs.estimator_weights_ / 2)
    assert ours.feature_importances_.tolist() == theirs.feature_importances_.tolist() == [0, 1, 0]


def test_data_frames_keep_their_column_names(tmp_path):
    frame, y = load_iris(return_X_y=True, as_frame=True)
    StumpBoostClassifier(5).fit(frame, pd.Series(NAMES[y], dtype="category")).save(tmp_path / "model.json")
    loaded = StumpBoostClassifier.load(tmp_path)
    assert list(loaded.feature_names_in_) == list(frame)
    assert loaded.score(frame, NAMES[y]) == loaded.score(frame[sorted(frame)].assign(name="x"), NAMES[y]) > 0.9
    frame.iloc[2, 1] = np.inf
    with pytest.raises(DistboostError, match="row 3, column 'sepal width"):
        loaded.predict(frame)
    with pytest.raises(DistboostError, match="is a model for StumpBoostClassifier"):
        HaarBoostClassifier.load(tmp_path)
    with pytest.raises(DistboostError, match="loaded model"):
        loaded.set_params(warm_start=True).fit(frame, y)


def test_flat_pixels_keep_their_column_names_and_have_flat_importances():
    frame = pd.DataFrame(flat(X)).add_prefix("pixel")
    fitted = KINDS["stumps"](3).fit(frame, Y)
    assert list(fitted.feature_names_in_) == list(frame)
    with pytest.raises(ValueError, match="same order"):
        fitted.predict(frame[sorted(frame)])
    strongest = np.argsort(-fitted.fit(X, Y).feature_importances_.ravel(), kind="stable")[:5]
    assert not hasattr(fitted, "feature_names_in_")
    selector = SelectFromModel(KINDS["stumps"](3), threshold=-np.inf, max_features=5).fit(flat(X), Y)
    assert selector.get_support(indices=True).tolist() == sorted(strongest)


@every_kind
@pytest.mark.parametrize("class_weight", ["balanced", {"ant": 2.0, "bee": 2 / 3}])
def test_class_weights_multiply_the_sample_weights(make, class_weight):
    x, y, weights = flat(X)[:200], np.tile(["ant", "bee", "bee", "bee"], 50), 1 + np.arange(200) % 7
    expected = make(4).fit(x, y, weights * np.where(y == "ant", 2, 2 / 3))
    weighted = make(4).set_params(class_weight=class_weight).fit(x, y, weights)
    np.testing.assert_array_equal(weighted.decision_function(x), expected.decision_function(x))


@pytest.mark.parametrize("kind", [StumpBoostClassifier, TreeBoostClassifier])
def test_a_class_of_weight_zero_keeps_its_column(kind):
    x, y = load_iris(return_X_y=True)
    fitted, two = kind(9, random_state=0).fit(x, y, y != 1), kind(9, random_state=0).fit(x[y != 1], y[y != 1])
    assert fitted.n_classes_ == 3 and (fitted.predict(x) == two.predict(x)).all()
    assert (fitted.decision_function(x).argmax(1) == two.predict(x)).all()
    np.testing.assert_allclose(np.exp(fitted.predict_log_proba(x)), np.insert(two.predict_proba(x), 1, 0, 1))


def test_a_small_table_is_calibrated_when_probabilities_are_first_needed(monkeypatch):
    x, y = load_iris(return_X_y=True)
    with monkeypatch.context() as patch:
        patch.setattr("distboost.estimators.base.DEFERRED_CELLS", 0)
        expected = StumpBoostClassifier(20).fit(x, y, 1.0 + y).predict_proba(x)
    given, weights = x.copy(), 1.0 + y
    with monkeypatch.context() as patch:
        patch.delattr("distboost.runs.side_models.side_training")
        asked, pickled = (StumpBoostClassifier(20).fit(given, y, weights) for _ in range(2))
        assert asked.score(x, y) > 0.9
    given[:], weights[:] = 0, 1
    np.testing.assert_array_equal(asked.predict_proba(x), expected)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(pickled)).predict_proba(x), expected)


def test_a_model_with_nothing_to_learn_is_undecided():
    fitted = StumpBoostClassifier(5).fit(np.ones((4, 2)), [0, 1, 0, 1])
    assert fitted.predict_proba([[1, 1]]).tolist() == [[0.5, 0.5]]
    assert fitted.feature_importances_.tolist() == [0, 0]
    assert (fitted.estimator_errors_.tolist(), fitted.estimator_weights_.tolist()) == ([0.5], [0])


@pytest.mark.parametrize(
    ("estimator", "x", "weights", "words"),
    [
        (HaarBoostClassifier(), flat(X), None, "image_shape"),
        (HaarBoostClassifier(image_shape=(9, 12)), X, None, "image_shape is"),
        (HaarBoostClassifier(preset="quick"), X, None, "preset must be one of"),
        (HaarBoostClassifier(0), X, None, "n_estimators"),
        (HaarBoostClassifier(), X, -np.ones(len(X)), "negative"),
        (HaarBoostClassifier(class_weight="even"), X, None, "class_weight"),
        (HaarBoostClassifier(class_weight={0: -1}), X, None, "class_weight: no weight may be negative"),
        (HaarBoostClassifier(class_weight={9: 2}), X, None, "not in class_weight"),
        (HaarBoostClassifier(), X, Y == 0, "one class"),
        (StumpBoostClassifier(device="cuda"), flat(X), None, "not tables"),
    ],
)
def test_refuses_what_cannot_be_trained(estimator, x, weights, words):
    with pytest.raises(DistboostError, match=words):
        estimator.fit(x, Y, weights)
    with pytest.raises(NotFittedError):
        estimator.predict(x)


def test_staged_score_is_the_accuracy_of_each_stage():
    rng = np.random.default_rng(0)
    x, weights = rng.normal(size=(60, 2)), rng.random(60)
    y = np.where(x.sum(1) > 0, "up", "down").astype(object)
    model = StumpBoostClassifier(5).fit(x, y)
    expected = [accuracy_score(y, labels, sample_weight=weights) for labels in model.staged_predict(x)]
    assert list(model.staged_score(x, list(y), weights)) == pytest.approx(expected)
    for wrong, words in ((y[:1], "inconsistent numbers"), (np.arange(60) % 2, "Mix of label")):
        with pytest.raises(ValueError, match=words):
            model.staged_score(x, wrong)
