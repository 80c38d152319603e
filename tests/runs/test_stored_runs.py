"""What users stored must open whole in every later version. The runs in stored/ are never written again."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import distboost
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
    if "table" in run:
        train, test = (type(part)(part.x[:, 14].astype(float), part.y) for part in (train, test))
    assert stored.scores(test.x).tolist() == json.loads((folder / "scores.json").read_text())
    data, old, saved = type(data)(train, test, data.classes, stored.model.schema), stored.model, old_rounds(folder)
    for rounds in (old.rounds, old.rounds + 2):  # the second time from the checkpoint that the first wrote
        new = distboost.resume(folder, rounds=rounds, data=data).classifier.model
        assert new.rounds == rounds and splits(new, saved) == splits(old, saved)
        assert "trees" in run or splits(new, old.rounds) == splits(old, old.rounds)


def test_a_stored_detector_finds_what_it_did():
    folder, digits = STORED / "format2-detector", distboost.load_mnist().test.x
    found = distboost.load_model(folder).detect(np.pad(np.hstack(digits[:3]), 10), threshold=0)
    for got, expected in zip(found, json.loads((folder / "found.json").read_text()), strict=True):
        assert len(expected) and np.allclose(got, expected)
