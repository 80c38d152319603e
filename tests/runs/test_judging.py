import numpy as np
import pytest
from samples import blobs, dataset_of, fit
from sklearn import metrics

import distboost
from distboost import Settings
from distboost.runs import judging
from distboost.runs.ranking import RECALL_STEPS, rank

QUICK = Settings(rounds=6, filters=20)


@pytest.mark.parametrize("labels", ["abbb", "aaab", "abab", "abcc"])
def test_every_figure_is_scikit_learns(labels, tmp_path, monkeypatch):
    monkeypatch.setattr(judging, "BATCH_SCORES", 1)
    data, names = blobs(300, noise=150), np.array(list(labels))
    test = blobs(12_000, noise=150).test  # more rows than one batch
    x, y = test.x[np.argsort(test.y, kind="stable")], names[np.arange(len(test)) * 4 // len(test)]
    np.savez(tmp_path / "test.npz", x_test=x, y_test=y)
    classifier = fit(dataset_of(data.train.x, names[data.train.y]), QUICK)
    monkeypatch.setattr("distboost.runs.metrics.usable_cores", lambda: 1)
    assert len(y) > classifier.model.batch
    got = distboost.evaluate(classifier, tmp_path / "test.npz")

    predicted, probabilities = classifier.predict(x), classifier.predict_proba(x)
    assert got.confusion == metrics.confusion_matrix(y, predicted).tolist()
    assert got.test_error == np.mean(predicted != y)
    assert got.baseline_error == np.mean(y != got.commonest_class) == min(np.mean(y != name) for name in names)
    assert got.balanced_accuracy == pytest.approx(metrics.balanced_accuracy_score(y, predicted))
    assert got.log_loss == pytest.approx(metrics.log_loss(y, probabilities))
    assert got.precision == pytest.approx(metrics.precision_score(y, predicted, average=None))
    assert got.recall == pytest.approx(metrics.recall_score(y, predicted, average=None))
    assert got.positive_class == {"abbb": "a", "abcc": None}.get(labels, "b")
    if got.positive_class:
        positive = y == got.positive_class, classifier.scores(x)[:, got.classes.index(got.positive_class)]
        assert got.roc_auc == pytest.approx(metrics.roc_auc_score(*positive))
        assert got.average_precision == pytest.approx(metrics.average_precision_score(*positive))


def test_a_figure_without_rows_is_none():
    data = blobs(120, classes=2)
    x, y, seconds = data.train.x, data.train.y, data.test.take(data.test.y == 1)
    got = distboost.train(dataset_of(x, y, seconds.x, seconds.y), QUICK).metrics
    assert (got["recall"][0], got["roc_auc"], got["positive_class"], got["baseline_error"]) == (None, None, None, 0)
    assert got["balanced_accuracy"] == got["recall"][1]
    got = distboost.train(dataset_of(x, y), QUICK).metrics
    assert {got[key] for key in ("test_error", "log_loss", "commonest_class", "balanced_accuracy")} == {None}


@pytest.mark.parametrize("decimals", [-3, 0, 9], ids=["all tied", "some tied", "none tied"])
def test_a_ranking_is_scikit_learns_and_its_curve_is_short(decimals):
    rng = np.random.default_rng(0)
    y = (rng.random(20_000) < 0.1).astype(np.int32)
    scores = rng.normal(y).round(decimals)
    ranking = rank(scores, y, 1)
    assert ranking.roc_auc == pytest.approx(metrics.roc_auc_score(y, scores))
    assert ranking.average_precision == pytest.approx(metrics.average_precision_score(y, scores))
    false_rate, recall, _ = np.array([[0, 0, 0], *ranking.points]).T
    assert len(ranking.points) <= 2 * RECALL_STEPS + 2
    assert np.trapezoid(recall, false_rate) == pytest.approx(ranking.roc_auc, abs=0.001)
