import os
import subprocess
import sys

import pytest
from samples import blobs, dataset_of, fit

from distboost import preset
from distboost.executors import thread_pool

IMAGES = blobs(classes=14)
JOBS = {
    "filters": (IMAGES, preset(rounds=12, filters=23)),
    "fewer filters than workers": (IMAGES, preset(rounds=5, filters=3, one_sided=True)),
    "columns": (dataset_of(IMAGES.train.x[:, 0].astype(float), IMAGES.train.y % 3), preset(rounds=12)),
    "trees": (IMAGES, preset("best", rounds=14, filters=23, sample=150, augment=2)),
}


@pytest.mark.parametrize("job", JOBS)
def test_the_model_is_the_same_on_any_workers_and_threads(job, tmp_path, monkeypatch):
    monkeypatch.setattr(thread_pool, "WORTH_A_THREAD", 1)
    files = set()
    for workers, threads in [(1, 1), (2, 1), (5, 2), (1, 3), (1, 32)]:
        fit(*JOBS[job], workers=workers, threads=threads).save(tmp_path / "model.json")
        files.add((tmp_path / "model.json").read_bytes())
    assert len(files) == 1


@pytest.mark.cluster  # compiles every kernel a second time
@pytest.mark.parametrize("options", [["--filters", "30"], ["--preset", "best", "--sample", "200", "--augment", "1"]])
def test_the_model_is_the_same_on_a_cpu_without_vector_extensions(options, small_npz, tmp_path):
    for cpu, environment in {"own": {}, "generic": {"NUMBA_CPU_NAME": "generic"}}.items():
        command = [sys.executable, "-m", "distboost", "train", small_npz, "--local", "--rounds", "15", *options]
        subprocess.run([*command, "--out", tmp_path / cpu], check=True, env=os.environ | environment)
    assert (tmp_path / "own/model.json").read_bytes() == (tmp_path / "generic/model.json").read_bytes()
