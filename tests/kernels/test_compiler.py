"""A kernel gives its result whatever happens to its cache, and is not interrupted half compiled."""

import errno
import signal

import numba
import pytest
from llvmlite.binding import ExecutionEngine
from numba.core.caching import IndexDataCacheFile

from distboost.kernels.compiler import kernel

MARK = 0x1234_5678_9ABC


@pytest.fixture
def fresh(tmp_path, monkeypatch):
    """Gives the same kernel as a new process would get it, with its cache in `tmp_path`."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))

    def define():
        def add(x):
            return x + MARK

        return kernel(add)

    return define


def flip_constant(data):
    assert MARK.to_bytes(8, "little") in data
    return data.replace(MARK.to_bytes(8, "little"), (MARK ^ 1).to_bytes(8, "little"))


def full_disk(*_):
    raise OSError(errno.ENOSPC, "No space left on device")


@pytest.mark.parametrize(
    ("ending", "damage"), [("nbi", lambda data: data[:40]), ("nbc", lambda data: b""), ("nbc", flip_constant)]
)
def test_a_damaged_file_is_compiled_again_and_mended(fresh, tmp_path, ending, damage):
    fresh()(1)
    [path] = tmp_path.rglob(f"*.{ending}")
    path.write_bytes(damage(path.read_bytes()))
    for hits in 0, 1:
        add = fresh()
        assert (add(1), add.stats.cache_hits.total()) == (MARK + 1, hits)


def test_a_full_disk_costs_only_the_cache(fresh, tmp_path, monkeypatch):
    fresh()(1)
    [index] = tmp_path.rglob("*.nbi")
    index.unlink()
    monkeypatch.setattr(IndexDataCacheFile, "_save_data", full_disk)
    for _ in range(2):  # the second time, the index names the code for integers
        assert fresh()(0.5) == MARK + 0.5


@pytest.mark.filterwarnings("error")
def test_ctrl_c_in_a_callback_from_llvm_is_neither_lost_nor_wrapped(fresh, monkeypatch, request):
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background jobs ignore it
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    find = ExecutionEngine._find_module_ptr  # each callback begins with this
    add = fresh()
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(ExecutionEngine, "_find_module_ptr", lambda *at: signal.raise_signal(signal.SIGINT) or find(*at))
        add(1)
    assert add(1) == MARK + 1
