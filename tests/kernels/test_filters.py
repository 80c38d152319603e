from collections import Counter

import numpy as np
import obvious
import pytest

from distboost.kernels.filters import draw_filters, find_corners
from distboost.kernels.integrals import integral_images
from distboost.vocabulary.filters import CORNERS, KIND, KINDS, STUMP_KINDS, fit_inside, fitting_kinds


@pytest.mark.parametrize("shape", [(1, 1), (3, 5), (4, 8), (11, 13), (40, 33)])
@pytest.mark.parametrize("dtype", [np.int16, np.int32])
def test_integral_images_are_running_sums(shape, dtype):
    images = np.random.default_rng(0).integers(0, 256, (37, *shape), np.uint8)
    expected = np.pad(images.astype(int).cumsum(1).cumsum(2), ((0, 0), (1, 0), (1, 0))).astype(dtype)
    assert (integral_images(images, dtype) == expected.reshape(37, -1).T).all()


def test_corners_give_the_sum_of_image_times_filter():
    images = np.random.default_rng(0).integers(0, 256, (5, 14, 19), np.uint8)
    filters = draw_filters(1, 2, 200, fitting_kinds(KINDS, 1, (14, 19)), (1, 8), (14, 19), 1)
    corners = integral_images(images, np.int32)[find_corners(filters, (14, 19), 9)]
    responses = (corners * CORNERS[filters[:, KIND], :, 2, None]).sum(1)
    assert (responses == [obvious.response(images, KINDS[kind], *place) for kind, *place, _ in filters.tolist()]).all()


def test_directions_sizes_and_places_are_uniform_among_those_that_fit():
    filters = draw_filters(0, 0, 200_000, fitting_kinds(STUMP_KINDS, 2, (7, 4)), (2, 10), (7, 4), 1)
    assert fit_inside(filters, (7, 4), 1).all()
    counts = Counter(map(tuple, filters.tolist()))
    for (kind, _, _, height, width, _), count in counts.items():
        sizes = 2 * 3 if KINDS[kind] == "vertical" else 6 * 1
        assert count == pytest.approx(200_000 / 2 / sizes / (8 - height) / (5 - width), rel=0.12)
    assert len(counts) == (4 + 2) * (3 + 2 + 1) + (6 + 5 + 4 + 3 + 2 + 1)


def test_the_draw_never_changes():
    """A checkpoint resumes to the same model only while these stay as they are."""
    filters = draw_filters(7, 3, 2, fitting_kinds(STUMP_KINDS, 2, (28, 28)), (2, 10), (28, 28), 1)
    assert filters.tolist() == [[0, 8, 9, 20, 8, 0], [1, 10, 2, 7, 12, 0]]
