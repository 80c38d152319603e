import numpy as np
import pytest
from samples import blobs, dataset_of, fit

from distboost import load_mnist, preset


def test_rare_digits_get_room_and_fewer_errors():
    data = load_mnist()
    x, y = data.train.x[:30_000], data.train.y[:30_000]
    kept = (y < 5) | (np.arange(len(y)) % 40 == 0)
    classifier = fit(dataset_of(x[kept], y[kept]), preset("fast", rounds=400, augment=0))
    scores, intercepts = classifier.scores(data.test.x), np.array(classifier.model.intercepts)
    assert intercepts[5:].min() > intercepts[:5].max()
    adjusted, plain = (np.mean(own.argmax(1) != data.test.y) for own in (scores, scores - intercepts))
    assert adjusted < 0.8 * plain


@pytest.mark.parametrize(
    ("noise", "one_in", "options", "is_adjusted"),
    [(20, 4, {}, True), (20, 1, {}, False), (400, 4, {}, False), (20, 4, {"class_weight": "balanced"}, False)],
    ids=["unbalanced", "balanced", "overlapping", "weighted"],
)
def test_only_unbalanced_classes_that_barely_overlap_are_adjusted(noise, one_in, options, is_adjusted):
    rows = blobs(1200, classes=2, noise=noise).train
    kept = (rows.y == 0) | (np.arange(1200) % one_in == 0)
    settings = preset("fast", rounds=50, channels="pixels", augment=0, validation=0.3, **options)
    assert (fit(dataset_of(rows.x[kept], rows.y[kept]), settings).model.intercepts is not None) == is_adjusted
