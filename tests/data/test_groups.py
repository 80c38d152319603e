from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from distboost.data.options import Source
from distboost.data.sources import read_dataset
from distboost.data.store import fingerprint
from distboost.types import dataset as types
from distboost.types.dataset import hold_out


@pytest.mark.parametrize("stride", [7, 1 << 20])
def test_the_holdout_is_the_first_of_each_class_in_a_frozen_shuffle(stride, monkeypatch):
    monkeypatch.setattr(types, "STRIDE", stride)
    y = np.random.default_rng(0).permutation(np.repeat([0, 1, 2, 3], [50, 1, 19, 30]))
    shuffled = np.random.RandomState(5).permutation(100)
    expected = [row for label, quota in enumerate([10, 0, 4, 6]) for row in shuffled[y[shuffled] == label][:quota]]
    assert np.flatnonzero(hold_out(y, 0.2, 5)).tolist() == sorted(expected)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("mixed", [False, True])
def test_groups_stay_whole_and_classes_keep_their_share(seed, mixed):
    rng = np.random.default_rng(seed)
    groups = rng.integers(0, 200, 3000) * 7
    y = rng.integers(0, 4, 3000) if mixed else groups % 4
    y[groups == groups[0]] = 4
    held = hold_out(y, 0.25, seed, groups)
    assert not set(groups[held]) & set(groups[~held]) and not held[y == 4].any()
    assert np.allclose([held[y == label].mean() for label in range(4)], 0.25, atol=0.04)
    assert set(y[~hold_out(y, 0.99, seed, groups)]) == set(range(5))


def test_a_column_of_groups(refused):
    frame = pd.DataFrame({"patient": [f"p{i // 5}" for i in range(50)], "x": range(50), "label": np.arange(50) % 2})
    frame.to_csv("t.csv", index=False)
    dataset = read_dataset(Source("t.csv", group="patient"))
    assert dataset.schema.columns == ("x",) and len(dataset.test) == 10 and dataset.train.groups.dtype == np.int32
    for split in (dataset.train, dataset.test, dataset.train.take(slice(3, 9))):
        assert np.array_equal(split.groups, split.x[:, 0] // 5)
    assert not set(dataset.train.groups) & set(dataset.test.groups)
    assert fingerprint(dataset) != fingerprint(replace(dataset, train=replace(dataset.train, groups=None)))
    frame.assign(patient=["a", None] * 25).to_csv("t.csv", index=False)
    assert len(set(read_dataset(Source("t.csv", group="patient", holdout=0)).train.groups)) == 26
    frame.assign(patient="a").to_csv("t.csv", index=False)
    refused(lambda: read_dataset(Source("t.csv", group="patient")), "--holdout")


def test_groups_in_file_names(x, refused):
    for label in "ab":
        Path("set", label).mkdir(parents=True)
        for row in range(6):
            Image.fromarray(x[row]).save(f"set/{label}/{row // 2}_s{row // 3}_{row}.png")

    def groups(pattern):
        return read_dataset(Source("set", group=pattern, holdout=0)).train.groups.tolist()

    assert groups(r"^(\d+)_") == groups(r"(.*/\d+)_") == [row // 2 for row in range(12)]
    assert groups(r"/(\d+)_") == [0, 0, 1, 1, 2, 2] * 2
    assert groups(r"s\d") == [0, 0, 0, 1, 1, 1] * 2
    refused(lambda: groups("s1"), "0_s0_0.png", "finds nothing")
    refused(lambda: groups("("), "regular expression")


def test_near_copies_across_the_holdout_get_a_note():
    rng = np.random.default_rng(0)
    scenes = rng.integers(0, 200, (300, 8, 8), np.uint8)
    for frames, noted in [(5, True), (1, False)]:
        scene = np.arange(300) // frames
        np.savez("a.npz", x=scenes[scene] + rng.integers(0, 30, (300, 8, 8), np.uint8), y=scene % 2)
        assert ("--group" in read_dataset(Source("a.npz")).notes[-1]) == noted
