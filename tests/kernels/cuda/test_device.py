"""The refusals of `--device cuda`. None of these tests needs a GPU."""

import os
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from samples import blobs, dataset_of

import distboost
from distboost import DistboostError, Placement
from distboost.kernels.cuda.device import gpu_errors

GPU = Placement(device="cuda")


def test_without_the_extra(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "cupy", None)
    with pytest.raises(DistboostError, match=r"distboost\[cuda\]"):
        distboost.train(blobs(), placement=GPU, under=tmp_path)
    assert not list(tmp_path.iterdir())
    with pytest.raises(DistboostError, match=r"distboost\[cuda\]"):
        distboost.HaarBoostClassifier(device="cuda").fit(blobs().train.x, blobs().train.y)


def test_without_a_card(monkeypatch):
    def no_device(number):
        raise RuntimeError("cudaErrorNoDevice:\nno CUDA-capable device is detected")

    cupy = SimpleNamespace(cuda=SimpleNamespace(runtime=SimpleNamespace(getDeviceProperties=no_device)))
    monkeypatch.setitem(sys.modules, "cupy", cupy)
    with pytest.raises(DistboostError, match=r"no NVIDIA GPU .*cudaErrorNoDevice: no CUDA-capable"):
        distboost.train(blobs(), placement=GPU)


@pytest.mark.parametrize("name", ["CompileException", "NVRTCError"])
def test_with_a_card_too_old_to_compile_for(name, monkeypatch):
    modules = {
        "memory": "OutOfMemoryError",
        "runtime": "CUDARuntimeError",
        "driver": "CUDADriverError",
        "compiler": "CompileException",
        "nvrtc": "NVRTCError",
    }
    errors = {error: type(error, (Exception,), {}) for error in modules.values()}
    cuda = {module: SimpleNamespace(**{error: errors[error]}) for module, error in modules.items()}
    monkeypatch.setitem(sys.modules, "cupy", SimpleNamespace(cuda=SimpleNamespace(**cuda)))
    with pytest.raises(DistboostError, match=r"too old .*error: invalid value.*--device cpu$"), gpu_errors():
        raise errors[name]("nvrtc: error:\ninvalid value for --gpu-architecture (-arch)\n")


def test_command_ends_with_one_line(small_npz, tmp_path):
    """With the real CuPy if it is installed, and any card hidden from it."""
    command = [sys.executable, "-m", "distboost", "train", small_npz, "--local", "--device", "cuda"]
    hidden = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    done = subprocess.run([*command, "--out", tmp_path / "run"], env=hidden, capture_output=True, text=True)
    assert done.returncode != 0
    assert len(done.stderr.splitlines()) == 1
    assert "--device cuda" in done.stderr
    assert not (tmp_path / "run").exists()


def test_trees_and_matrixs_are_refused():
    with pytest.raises(DistboostError, match="not trees"):
        distboost.train(blobs(), distboost.preset("fast"), GPU)
    with pytest.raises(DistboostError, match="not tables"):
        distboost.train(dataset_of(np.eye(4), np.arange(4) % 2), placement=GPU)
