import numpy as np

from distboost import load_mnist
from distboost.boosting.trees.shard import WARP_LIMITS
from distboost.kernels.features.augmentation import warp
from distboost.kernels.vectors import read_only


def warped(images, numbers, limits=WARP_LIMITS, mirror=False):
    warp(read_only(images), 3, numbers, limits, mirror, copies := np.zeros_like(images))
    return copies


def test_added_images_are_near_copies_however_they_are_shared_out():
    images, numbers = load_mnist().train.x[:40, ..., None], np.arange(40) // 3
    whole = warped(images, numbers)
    assert (whole == np.concatenate([warped(images[:7], numbers[:7]), warped(images[7:], numbers[7:])])).all()
    assert len({copy.tobytes() for copy in [*whole, *images]}) == 80
    assert np.mean([np.corrcoef(copy.ravel(), images[i].ravel())[0, 1] for i, copy in enumerate(whole)]) > 0.5


def test_a_mirrored_image_keeps_its_colours():
    images = np.random.default_rng(0).integers(0, 256, (3, 5, 8, 3), np.uint8)
    assert (warped(images, np.arange(3), (0.0,) * 4, mirror=True) == images[:, :, ::-1]).all()
