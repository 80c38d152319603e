"""What users stored must open whole in every later version. The runs in stored/ are never written again."""

import json
import shutil
from pathlib import Path

import pytest

import distboost
from distboost.runs.checkpoint import read_checkpoint

STORED = Path(__file__).parent / "stored"


def old_rounds(folder):
    return len(read_checkpoint(folder).history)


def splits(model, rounds):
    """All that the first rounds added."""
    if hasattr(model, "leaves"):
        return [array[:rounds].tolist() for array in (model.splits, model.thresholds, model.leaves)]
    stumps = [stump for booster in model.boosters for stump in booster.stumps if stump.round <= rounds]
    return [(stump.feature, stump.threshold, stump.alpha * stump.polarity) for stump in stumps]


@pytest.mark.parametrize("run", sorted(path.name for path in STORED.iterdir() if path.is_dir()))
def test_a_stored_run_predicts_and_resumes_as_it_did(run, tmp_path):
    """Each checkpoint is from half way to its model."""
    folder = shutil.copytree(STORED / run, tmp_path / run)
    stored, data = distboost.load_model(folder), distboost.load_mnist()
    train, test = data.train.take(slice(300)), data.test.take(slice(5))
    if "table" in run:
        train, test = (type(part)(part.x[:, 14].astype(float), part.y) for part in (train, test))
    assert stored.scores(test.x).tolist() == json.loads((folder / "scores.json").read_text())
    data, old, saved = type(data)(train, test, data.classes, stored.model.schema), stored.model, old_rounds(folder)
    for rounds in (old.rounds, old.rounds + 2):  # the second time from the checkpoint that the first wrote
        new = distboost.resume(folder, rounds=rounds, data=data).classifier.model
        assert new.rounds == rounds and splits(new, saved) == splits(old, saved)
        assert run == "format1-trees" or splits(new, old.rounds) == splits(old, old.rounds)
