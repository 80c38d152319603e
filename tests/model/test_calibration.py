import numpy as np
import pytest
from sklearn import datasets
from sklearn.model_selection import train_test_split

from distboost import HaarBoostClassifier, StumpBoostClassifier, load_mnist

RNG = np.random.default_rng(0)
TABLES = {
    "noise": (RNG.random((600, 4)), RNG.integers(0, 2, 600)),
    "noisy classes": datasets.make_classification(1500, n_informative=6, n_classes=3, random_state=0),
    "cancer": datasets.load_breast_cancer(return_X_y=True),
    "iris": datasets.load_iris(return_X_y=True),
}


@pytest.mark.parametrize("table", TABLES.values(), ids=TABLES)
def test_a_table_learnt_by_heart_gives_no_false_confidence(table):
    x, x_test, y, y_test = train_test_split(*table, test_size=0.5, random_state=0)
    fitted = StumpBoostClassifier(500).fit(x, y)
    assert -0.2 < fitted.predict_proba(x_test).max(1).mean() - fitted.score(x_test, y_test) < 0.06


@pytest.mark.parametrize("rows", [200, 12_000])
def test_confidence_matches_accuracy_on_digits(rows):
    mnist = load_mnist()
    fitted = HaarBoostClassifier(60, filters=100, random_state=0).fit(mnist.train.x[:rows], mnist.train.y[:rows])
    accuracy = fitted.score(mnist.test.x, mnist.test.y)
    assert fitted.predict_proba(mnist.test.x).max(1).mean() == pytest.approx(accuracy, abs=0.02 if rows > 200 else 0.07)


def test_the_scale_of_fractional_weights_changes_nothing():
    x, y = TABLES["cancer"]
    weights = RNG.random(len(y))
    small, large = (StumpBoostClassifier(50).fit(x, y, weights * scale) for scale in (2**-20, 2**20))
    np.testing.assert_array_equal(small.predict_proba(x), large.predict_proba(x))
