import numpy as np
import pytest
from exports import scenes, write_voc
from samples import blobs

import distboost


@pytest.fixture(scope="session", autouse=True)
def _private_cache_and_no_cluster(tmp_path_factory):
    """No test touches the user's cache folder or finds the user's cluster."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("RAY_TMPDIR", str(tmp_path_factory.mktemp("no-ray")))
        patch.delenv("RAY_ADDRESS", raising=False)
        yield


@pytest.fixture(scope="session")
def small_npz(tmp_path_factory):
    """600 + 200 noisy images of 12 x 9 in four classes."""
    data, path = blobs(), tmp_path_factory.mktemp("data") / "small.npz"
    np.savez(path, x_train=data.train.x, y_train=data.train.y, x_test=data.test.x, y_test=data.test.y)
    return path


@pytest.fixture(scope="session")
def parts_with_boxes():
    """A few small photos of discs and bars."""
    return {"train": scenes(3), "val": scenes(2, seed=1), "test": scenes(5, seed=2)}


@pytest.fixture(scope="session")
def detector_run(parts_with_boxes, tmp_path_factory):
    """The folder of a detector's run of 48 rounds on one thread. Its photos lie beside it, in "shapes"."""
    folder = tmp_path_factory.mktemp("detector")
    data = write_voc(folder / "shapes", parts_with_boxes)
    settings = distboost.detector_preset(rounds=48, learning_rate=0.3)
    return distboost.train(data, settings, distboost.Placement(threads=1), out=folder / "run").folder
