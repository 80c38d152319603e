import csv

import numpy as np
import pytest
from samples import blobs

from distboost import HaarBoostClassifier

NAMES = np.array(["=a", "b=c", "d\x1b"])


@pytest.fixture
def predict(run):
    """Gives `predict`'s rows for a model of so many classes, and the model's own probabilities."""

    def command(classes, options):
        data = blobs(200, classes=classes, noise=200)
        fitted = HaarBoostClassifier(5, filters=20, random_state=0).fit(data.train.x, NAMES[data.train.y])
        fitted.save("model.json")
        np.save("x.npy", data.test.x)
        probabilities = fitted.predict_proba(data.test.x)
        said = run(f"predict model.json x.npy {options.format(p=probabilities[0].tolist())}")
        return list(csv.reader(said.splitlines())), probabilities

    return command


def test_every_class_gets_a_column(predict):
    (header, *rows), probabilities = predict(3, "--probabilities")
    assert header == ["input", "label", "probability", "probability_=a", "probability_b=c", "probability_d\\x1b"]
    expected = np.column_stack([probabilities.max(1), probabilities])
    np.testing.assert_allclose(np.array(rows)[:, 2:].astype(float), expected, atol=1e-6)


@pytest.mark.parametrize(("classes", "name", "index"), [(2, "", 1), (2, "=a=", 0), (3, "b=c=", 1)])
@pytest.mark.parametrize("least", [0, 0.2, 0.8, "the first row's"])
def test_a_class_is_predicted_just_where_it_reaches_its_threshold(predict, classes, name, index, least):
    exact = isinstance(least, str)
    (_, *rows), probabilities = predict(classes, f"--threshold {name}" + (f"{{p[{index}]}}" if exact else str(least)))
    least = probabilities[0, index] if exact else least
    for (_, label, probability), own in zip(rows, probabilities, strict=True):
        others = [c for c in range(classes) if c != index]
        winner = index if own[index] >= least else max(others, key=own.__getitem__)
        assert (label, float(probability)) == (["'=a", "b=c", "d\\x1b"][winner], pytest.approx(own[winner], abs=1e-6))


def test_bad_options_are_refused_before_any_input_is_read(predict, run):
    predict(3, "")
    for options, code, words in [
        ("--threshold 0.5", 1, "needs the form CLASS=P"),
        ("--threshold e=0.5", 1, "'e' is not among the model's classes"),
        ("--threshold 50", 2, "from 0 to 1"),
        ("--threshold b=nan", 2, "from 0 to 1"),
        ("--out nowhere/p.csv", 1, "nowhere/p.csv: cannot be written"),
    ]:
        assert words in run(f"predict model.json missing.npy {options}", code)
