"""Inputs on which default settings once could be silently wrong, each with its right result."""

import shutil

import numpy as np
import pytest
from samples import blobs, dataset_of

import distboost
from distboost import Placement, preset
from distboost.runs import checkpoint
from distboost.runs.folder import new_folder

ONE_THREAD = Placement(threads=1)


def metrics(x, y, name="classic", test=0):
    data = dataset_of(x[test:], y[test:], x[:test], y[:test])
    return distboost.train(data, preset(name, rounds=30), ONE_THREAD).metrics


def test_a_class_of_one_row_does_not_beat_the_common_ones():
    counts = {(0, "big"): 8, (0, "mid"): 6, (0, "other"): 6, (1, "big"): 9, (1, "mid"): 5, (1, "other"): 5}
    x, y = zip(*[row for row, count in counts.items() for _ in range(count)], (1, "rare"), strict=True)
    assert metrics(np.array(x, float)[:, None], np.array(y))["train_error"] == pytest.approx(0.575)


def test_data_in_memory_with_one_class_is_refused():
    with pytest.raises(distboost.DistboostError, match="only one class"):
        metrics(np.zeros((50, 8, 8), np.uint8), np.zeros(50, int), "fast")


@pytest.mark.parametrize("name", ["classic", "fast"])
def test_blank_images_get_the_commonest_class(name):
    y = np.repeat([0, 1, 2], [50, 210, 240])
    assert metrics(np.zeros((500, 8, 8), np.uint8), y, name)["train_error"] == pytest.approx(0.52)


@pytest.mark.parametrize("name", ["classic", "fast"])
def test_the_last_lines_of_a_large_image_count(name):
    rng = np.random.default_rng(0)
    x, y = rng.integers(0, 30, (120, 256, 256), np.uint8), rng.integers(0, 2, 120)
    x[y == 1, -4:] = 255
    assert metrics(x, y, name, test=30)["test_error"] == 0


@pytest.mark.parametrize("name", ["classic", "fast", "best"])
def test_red_is_told_from_green_of_the_same_luminance(name, tmp_path):
    rng = np.random.default_rng(0)
    y = rng.integers(0, 2, 200)
    x = (np.array([[200, 60, 60], [60, 131, 60]])[y, None, None] + rng.integers(0, 30, (200, 16, 16, 1))).astype("u1")
    distboost.train(dataset_of(x[40:], y[40:]), preset(name, rounds=30), ONE_THREAD, out=tmp_path / "run")
    assert (distboost.load_model(tmp_path / "run").predict(x[:40]) == y[:40]).all()


@pytest.mark.parametrize("name", ["classic", "fast"])
def test_a_model_of_noise_is_no_surer_than_it_is_right(name):
    rng = np.random.default_rng(0)
    x, y = rng.integers(0, 256, (1400, 12, 12), np.uint8), rng.integers(0, 4, 1400)
    classifier = distboost.train(dataset_of(x[:400], y[:400]), preset(name, rounds=60), ONE_THREAD).classifier
    assert classifier.predict_proba(x[400:]).max(1).mean() < 0.25 + 0.08


@pytest.mark.parametrize("options", [{"filters": 20}, {"depth": 3, "filters": 10}], ids=["stumps", "trees"])
def test_a_changed_checkpoint_is_refused_or_leads_to_the_undisturbed_model(options, tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoint, "NEWEST_BYTES", 100)  # so that there are older rounds too
    data, rng, refused = blobs(120), np.random.default_rng(0), 0
    distboost.train(data, preset(rounds=6, **options), ONE_THREAD, out=tmp_path / "saved")
    distboost.train(data, preset(rounds=9, **options), ONE_THREAD, out=tmp_path / "whole")
    for trial in range(150):
        folder = shutil.copytree(tmp_path / "saved", tmp_path / str(trial))
        path = folder / (checkpoint.OLDER if trial % 4 == 0 else checkpoint.NAME)
        content, at = bytearray(path.read_bytes()), rng.integers(path.stat().st_size)
        flipped, noise = bytes([content[at] ^ 1 << rng.integers(8)]), rng.bytes(rng.integers(9))
        content[at : at + (1, len(noise), len(content))[trial % 3]] = noise if trial % 3 else flipped
        path.write_bytes(content)
        try:
            distboost.resume(folder, ONE_THREAD, rounds=9, data=data)
            expected = "whole"
        except distboost.DistboostError:
            expected, refused = "saved", refused + 1
        assert (folder / "model.json").read_bytes() == (tmp_path / expected / "model.json").read_bytes()
    assert 0 < refused < 150


def test_runs_under_a_broken_link_fail_and_do_not_loop_for_ever(tmp_path):
    (tmp_path / "runs").symlink_to(tmp_path / "gone")
    with pytest.raises(FileExistsError):
        new_folder(tmp_path / "runs")
