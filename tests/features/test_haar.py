from collections import Counter

import numpy as np
import obvious
import pytest

from distboost.features.channel_sets import channel_set
from distboost.features.haar import HaarFeatures
from distboost.features.learned import learn_filters
from distboost.types.dataset import ImageSchema
from distboost.types.filters import CORNER_FACTORS, KINDS


def family(shape, name="pixels", kinds=KINDS[:2], cell_size=(2, 10), learned=None):
    schema = ImageSchema(shape[:2], colour=len(shape) == 3)
    return HaarFeatures(schema, channel_set(name, schema, 64, learned), kinds, cell_size)


def pictures(count, shape):
    """Noise of all strengths, up to black and white."""
    noise = np.random.default_rng(0).normal(size=(count, *shape))
    return (128 + noise.T * np.geomspace(1, 3000, count)).T.clip(0, 255).astype(np.uint8)


@pytest.fixture(scope="module")
def learned():
    return {colours: learn_filters(pictures(50, (9, 9, colours)), 0) for colours in (1, 3)}


@pytest.mark.parametrize("shape", [(1, 1), (3, 5, 3), (4, 8), (11, 13), (28, 28), (32, 32, 3), (40, 33), (70, 131, 3)])
@pytest.mark.parametrize("name", ["pixels", "gradients", "normalised", "rich", "learned"])
def test_the_matrix_holds_the_running_sums_of_each_channel(shape, name, learned):
    images = pictures(37 if shape[0] < 20 else 5, shape)
    features = family(shape, name, learned=learned[3 if shape[2:] else 1] if name == "learned" else None)
    planes = obvious.channels(images, features.channels)
    sums = [np.pad(plane.cumsum(1).cumsum(2), ((0, 0), (1, 0), (1, 0))).reshape(len(images), -1) for plane in planes]
    assert (features.matrix(images)[:, : len(images)] == np.hstack(sums).astype(np.int16).T).all()


def test_large_cells_get_sums_that_do_not_wrap():
    images, features = pictures(3, (40, 33)), family((40, 33), cell_size=(2, 20))
    assert (features.matrix(images)[-1, :3] == images.sum((1, 2))).all()


def test_learned_filters_ignore_brightness_and_depend_only_on_the_seed(learned):
    filters = np.reshape(learned[3][0]["weights"], (32, -1))
    assert not filters.sum(1).any() and len(np.unique(filters, axis=0)) == 32
    assert learn_filters(pictures(50, (9, 9, 3)), 0) == learned[3] != learn_filters(pictures(50, (9, 9, 3)), 1)


def test_normalised_channels_hardly_change_when_the_light_is_halved():
    images = np.random.default_rng(0).integers(0, 256, (4, 5, 5), np.uint8).repeat(4, 1).repeat(4, 2)
    bright, dim = (
        np.array(obvious.channels(x, family((20, 20), "normalised").channels)) for x in (images, images // 2)
    )
    assert abs(bright - dim).mean() < 0.08 * bright.mean()


def test_nodes_give_the_sum_of_image_times_filter():
    images, features = pictures(5, (14, 19)), family((14, 19), "pixels", KINDS, (1, 8))
    filters, matrix = features.draw(1, 2, 200), features.matrix(images)[:, :5]
    for node, (kind, *place, _) in zip(features.nodes(filters), filters.tolist(), strict=True):
        own, shifted = (CORNER_FACTORS @ matrix[node["corners"] + shift] for shift in (0, node["shift"]))
        response = (own - shifted if node["shift"] else own).astype(np.int16)
        assert (response == obvious.response(images, KINDS[kind], *place)).all()


def test_directions_sizes_and_places_are_uniform_among_those_that_fit():
    features = family((7, 4))
    filters = features.draw(0, 0, 200_000)
    assert features.contain(filters).all()
    counts = Counter(filters.tolist())
    for (kind, _, _, height, width, _), count in counts.items():
        sizes = 2 * 3 if KINDS[kind] == "vertical" else 6 * 1
        assert count == pytest.approx(200_000 / 2 / sizes / (8 - height) / (5 - width), rel=0.12)
    assert len(counts) == (4 + 2) * (3 + 2 + 1) + (6 + 5 + 4 + 3 + 2 + 1)


def test_the_draw_never_changes():
    """A checkpoint resumes to the same model only while these stay as they are."""
    assert family((28, 28)).draw(7, 3, 2).tolist() == [(0, 8, 9, 20, 8, 0), (1, 10, 2, 7, 12, 0)]
