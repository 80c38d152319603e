import numpy as np

from distboost import load_mnist
from distboost.kernels.features.augmentation import augment
from distboost.kernels.vectors import read_only


def test_added_images_are_near_copies_however_they_are_shared_out():
    images = read_only(load_mnist().train.x[:20, ..., None])
    whole, parts = np.zeros((2, 60, 28, 28, 1), np.uint8)
    augment(images, 3, 0, 60, whole)
    augment(images, 3, 0, 7, parts)
    augment(images, 3, 7, 60, parts)
    assert (whole == parts).all()
    assert len({copy.tobytes() for copy in [*whole, *images]}) == 80
    assert np.mean([np.corrcoef(copy.ravel(), images[i % 20].ravel())[0, 1] for i, copy in enumerate(whole)]) > 0.6
