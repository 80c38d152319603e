import numpy as np
import pytest
from scipy.ndimage import map_coordinates

from distboost import load_mnist
from distboost.features.added_images import WARPED, added_images
from distboost.features.channel_sets import channel_set
from distboost.features.haar import HaarFeatures
from distboost.kernels.features.augmentation import draw_warps, warp
from distboost.kernels.vectors import read_only
from distboost.types.dataset import ImageSchema


def noise(shape):
    return read_only(np.random.default_rng(0).integers(0, 256, shape, np.uint8))


def copies_of(images, channels, numbers, **options):
    schema = ImageSchema(images.shape[1:3], colour=images.shape[3] == 3)
    return added_images(images, HaarFeatures(schema, channel_set(channels, schema, 64)), 3, numbers, **options)


@pytest.mark.parametrize("mirror", [False, True])
@pytest.mark.parametrize("shape", [(28, 28, 1), (9, 37, 3), (1, 5, 1), (4, 1, 3)])
def test_a_warp_blends_the_pixels_that_its_knots_point_to(shape, mirror):
    images, knots = noise((5, *shape)), draw_warps(0, np.arange(5), WARPED, *shape[:2])
    warp(images, knots, mirror, copies := np.zeros_like(images))
    pixels, sides = np.indices(shape[:2]), np.reshape(shape[:2], (2, 1, 1))
    for image, own, copy in zip(images, knots, copies, strict=True):
        moves = [map_coordinates(axis, (pixels + 0.5) * 3 / sides, order=1) for axis in own]
        places = np.rint((pixels + moves) * 16) / 16
        planes = [map_coordinates(plane, places, float, order=1, mode="nearest") for plane in image.transpose(2, 0, 1)]
        expected = np.dstack(planes)[:, :: -1 if mirror else 1]
        assert np.mean(abs(copy - expected) <= 0.5) > 0.995


def test_added_images_are_near_copies_however_they_are_shared_out():
    images, numbers = read_only(load_mnist().train.x[:40, ..., None]), np.arange(40)
    whole = copies_of(images, "normalised", numbers)
    parts = [copies_of(images[part], "normalised", numbers[part]) for part in (slice(7), slice(7, None))]
    assert (whole == np.concatenate(parts)).all()
    assert len({copy.tobytes() for copy in [*whole, *images]}) == 80
    assert np.mean([np.corrcoef(copy.ravel(), images[i].ravel())[0, 1] for i, copy in enumerate(whole)]) > 0.7


def test_where_texture_matters_each_copy_has_a_shift_of_its_own_by_whole_pixels():
    images = noise((60, 32, 32, 3))
    shifts = set()
    for image, copy in zip(images, copies_of(images, "rich", np.arange(60)), strict=True):
        edged = np.pad(image, [(2, 2), (2, 2), (0, 0)], "edge")
        [shift] = [(i, j) for i, j in np.ndindex(5, 5) if (edged[i : i + 32, j : j + 32] == copy).all()]
        shifts.add(shift)
    assert len(shifts) > 15


def test_a_mirrored_image_keeps_its_colours():
    images = noise((3, 5, 8, 3))
    assert (copies_of(images, "pixels", np.arange(3), mirrored=True, moved=False) == images[:, :, ::-1]).all()
