from collections import Counter

import numpy as np
import obvious
import pytest

from distboost.features.haar import HaarFeatures
from distboost.types.filters import CORNER_FACTORS, KINDS


@pytest.mark.parametrize("shape", [(1, 1), (3, 5), (4, 8), (11, 13), (40, 33)])
@pytest.mark.parametrize("dtype", [np.int16, np.int32])
@pytest.mark.parametrize("channels", ["pixels", "gradients"])
def test_the_matrix_holds_the_running_sums_of_each_channel(shape, dtype, channels):
    images, features = np.random.default_rng(0).integers(0, 256, (37, *shape), np.uint8), HaarFeatures(shape, channels)
    features.dtype, maps = dtype, np.stack(obvious.channels(images)[: features.channels], 1)
    expected = np.pad(maps.cumsum(2).cumsum(3), ((0, 0), (0, 0), (1, 0), (1, 0))).astype(dtype)
    assert (features.matrix(images)[:, :37] == expected.reshape(37, -1).T).all()


def test_nodes_give_the_sum_of_image_times_filter():
    images = np.random.default_rng(0).integers(0, 256, (5, 14, 19), np.uint8)
    features = HaarFeatures((14, 19), "pixels", KINDS, (1, 8))
    filters, matrix = features.draw(1, 2, 200), features.matrix(images)[:, :5]
    for node, (kind, *place, _) in zip(features.nodes(filters), filters.tolist(), strict=True):
        own, shifted = (CORNER_FACTORS @ matrix[node["corners"] + shift] for shift in (0, node["shift"]))
        response = (own - shifted if node["shift"] else own).astype(np.int16)
        assert (response == obvious.response(images, KINDS[kind], *place)).all()


def test_directions_sizes_and_places_are_uniform_among_those_that_fit():
    features = HaarFeatures((7, 4))
    filters = features.draw(0, 0, 200_000)
    assert features.contain(filters).all()
    counts = Counter(filters.tolist())
    for (kind, _, _, height, width, _), count in counts.items():
        sizes = 2 * 3 if KINDS[kind] == "vertical" else 6 * 1
        assert count == pytest.approx(200_000 / 2 / sizes / (8 - height) / (5 - width), rel=0.12)
    assert len(counts) == (4 + 2) * (3 + 2 + 1) + (6 + 5 + 4 + 3 + 2 + 1)


def test_the_draw_never_changes():
    """A checkpoint resumes to the same model only while these stay as they are."""
    assert HaarFeatures((28, 28)).draw(7, 3, 2).tolist() == [(0, 8, 9, 20, 8, 0), (1, 10, 2, 7, 12, 0)]
