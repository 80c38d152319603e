"""A run's folder on a file system without flock."""

import errno
import os
import socket

import pytest

from distboost import DistboostError
from distboost.runs import lock
from distboost.runs.folder import check_unused, claimed, remove_if_unused

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(autouse=True, params=[errno.ENOSYS, errno.ENOLCK], ids=errno.errorcode.get)
def _no_flock(request, monkeypatch):
    def flock(*_):
        raise OSError(request.param, os.strerror(request.param))

    monkeypatch.setattr("fcntl.flock", flock)
    monkeypatch.setattr(lock, "LEASE_SECONDS", 0.3)


def test_a_live_trainer_keeps_its_folder(tmp_path, monkeypatch):
    monkeypatch.setattr(lock, "LEASE_SECONDS", 1000)
    acquire = lock.SoftFileLease.acquire  # without the wait, in which a slow machine might miss a renewal
    monkeypatch.setattr(lock.SoftFileLease, "acquire", lambda lease, **_: acquire(lease, blocking=False))
    with (
        claimed(tmp_path),
        pytest.raises(DistboostError, match=r"another trainer .* delete .*\.lease$"),
        claimed(tmp_path),
    ):
        pass
    with claimed(tmp_path):
        check_unused(tmp_path)
        remove_if_unused(tmp_path)
    assert not tmp_path.exists()


def test_a_dead_trainer_on_another_host_loses_it(tmp_path):
    with claimed(tmp_path):
        marker = (tmp_path / lock.LEASE).read_text()
    assert socket.gethostname() in marker
    (tmp_path / lock.LEASE).write_text(marker.replace(socket.gethostname(), "elsewhere"))
    said = []
    with claimed(tmp_path, said.append):
        assert "Waiting" in said[0] and (tmp_path / lock.LEASE).read_text().count("elsewhere") == 0
