import numpy as np
import pytest
from samples import blobs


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
