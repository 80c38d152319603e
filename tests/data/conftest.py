import gzip

import numpy as np
import pytest
from PIL import Image

from distboost.types.errors import DistboostError


@pytest.fixture(autouse=True)
def private_folders(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def x():
    """30 images of 6x5 with a dark border."""
    return np.pad(np.random.default_rng(0).integers(0, 256, (30, 4, 3), np.uint8), ((0, 0), (1, 1), (1, 1)))


@pytest.fixture
def y():
    return np.repeat([1, 2, 10], 10)


@pytest.fixture
def refused():
    """Call a function, and check that its one-line refusal has all the given words."""

    def check(call, *words):
        with pytest.raises(DistboostError) as caught:
            call()
        message = str(caught.value)
        assert "\n" not in message and all(word in message for word in words), message

    return check


@pytest.fixture
def write_idx(tmp_path):
    def write(name, array, packed=False, shape=None):
        shape = shape or array.shape
        content = bytes([0, 0, 8, len(shape)]) + np.array(shape, ">u4").tobytes() + array.astype("u1").tobytes()
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(gzip.compress(content) if packed else content)
        return path

    return write


@pytest.fixture
def write_pictures(tmp_path):
    def write(folder, images, labels, suffix="png"):
        for row, (image, label) in enumerate(zip(images, labels, strict=True)):
            (tmp_path / folder / str(label)).mkdir(parents=True, exist_ok=True)
            Image.fromarray(image).save(tmp_path / folder / str(label) / f"{row}.{suffix}")

    return write
