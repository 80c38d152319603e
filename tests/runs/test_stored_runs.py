"""What users stored must open whole in every later version. The runs in stored/ are never written again."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import distboost
from distboost.cli.main import main
from distboost.runs.checkpoint import read_checkpoint

STORED = Path(__file__).parent / "stored"


def old_rounds(folder):
    return len(read_checkpoint(folder).history)


def splits(model, rounds):
    """All that the first rounds added."""
    if hasattr(model, "leaves"):
        features, thresholds = model.features.on_input(model.splits[:rounds].ravel(), model.thresholds[:rounds].ravel())
        return [array.tobytes() for array in (features, thresholds, model.leaves[:rounds])]
    stumps = [stump for booster in model.boosters for stump in booster.stumps if stump.round <= rounds]
    return [(stump.feature, stump.threshold, stump.alpha * stump.polarity) for stump in stumps]


@pytest.mark.parametrize("run", sorted(path.parent.name for path in STORED.glob("*/checkpoint.npz")))
def test_a_stored_run_predicts_and_resumes_as_it_did(run, tmp_path):
    """Each checkpoint is from half way to its model."""
    folder = shutil.copytree(STORED / run, tmp_path / run)
    stored, data = distboost.load_model(folder), distboost.load_mnist()
    train, test = data.train.take(slice(300)), data.test.take(slice(5))
    if "colour" in run:
        train, test = (type(part)(np.stack([part.x, part.x // 2, ~part.x], 3), part.y) for part in (train, test))
    if "dense" in run:  # no value is common, so ranks count from the median
        train, test = (type(part)(part.x[:, 8:20].sum(2, float), part.y) for part in (train, test))
    if "table" in run:
        train, test = (type(part)(part.x[:, 14].astype(float), part.y) for part in (train, test))
    assert stored.scores(test.x).tolist() == json.loads((folder / "scores.json").read_text())
    data, old, saved = type(data)(train, test, data.classes, stored.model.schema), stored.model, old_rounds(folder)
    for rounds in (old.rounds, old.rounds + 2):  # the second time from the checkpoint that the first wrote
        new = distboost.resume(folder, rounds=rounds, data=data).classifier.model
        assert new.rounds == rounds and splits(new, saved) == splits(old, saved)
        assert "trees" in run or splits(new, old.rounds) == splits(old, old.rounds)


def test_the_command_that_began_trees_of_format_1_resumes_them_again_and_again(tmp_path):
    """The recipes for Slurm and Kubernetes repeat it. The first resume saves in format 2."""
    folder = shutil.copytree(STORED / "format1-trees", tmp_path / "run")
    data, file = distboost.load_mnist(), tmp_path / "digits.npz"
    train, test = data.train.take(slice(300)), data.test.take(slice(5))
    np.savez(file, x_train=train.x, y_train=train.y, x_test=test.x, y_test=test.y)
    for rounds in (7, 8):
        assert main(["train", str(file), "--preset=best", f"--resume={folder}", f"--rounds={rounds}"]) == 0
        assert old_rounds(folder) == rounds


def test_a_stored_detector_finds_what_it_did():
    folder, digits = STORED / "format2-detector", distboost.load_mnist().test.x
    found = distboost.load_model(folder).detect(np.pad(np.hstack(digits[:3]), 10), threshold=0)
    for got, expected in zip(found, json.loads((folder / "found.json").read_text()), strict=True):
        assert len(expected) and np.allclose(got, expected)
