"""Averaging over shifted and mirrored views."""

from dataclasses import replace

import numpy as np
import pytest
from samples import blobs, dataset_of, fit

import distboost
from distboost import Classifier, preset
from distboost.model.views import View


def test_scores_are_the_mean_over_the_views_in_a_file_and_in_stages_too(tmp_path):
    data = blobs(90, (9, 12, 3))
    plain, x = fit(data, preset("fast", rounds=8, channels="pixels")), data.test.x
    Classifier(replace(plain.model, views=(View(1, -2, True),))).save(tmp_path / "model.json")
    viewing = distboost.load_model(tmp_path)
    moved = np.pad(x, [(0, 0), (0, 1), (2, 0), (0, 0)], "edge")[:, 1:, :-2][:, :, ::-1]
    assert np.array_equal(viewing.scores(x), (plain.scores(x) + plain.scores(moved)) / 2)
    assert np.array_equal(list(viewing.staged(x))[-1][0], viewing.scores(x))


@pytest.mark.parametrize(
    ("name", "channels", "place_matters"),
    [("best", "rich", False), ("best", "rich", True), ("best", "pixels", False), ("fast", "rich", False)],
)
def test_only_best_uses_views_on_texture_and_only_where_they_help(name, channels, place_matters):
    rng = np.random.default_rng(0)
    x, y = rng.integers(0, 100, (2000, 12, 12), np.uint8), rng.integers(0, 2, 2000)
    if place_matters:
        x[np.arange(2000), 5 + y] += 50
    else:
        x[y == 1] += 8
    settings = preset(name, rounds=100, channels=channels, augment=1, validation=0.5)
    assert bool(fit(dataset_of(x, y), settings).model.views) == (
        (name, channels) == ("best", "rich") and not place_matters
    )
