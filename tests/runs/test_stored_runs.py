"""What users stored must open whole in every later version. The runs in stored/ are never written again."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import distboost

STORED = Path(__file__).parent / "stored"


@pytest.mark.parametrize("run", sorted(path.name for path in STORED.iterdir() if path.is_dir()))
def test_a_stored_run_predicts_and_resumes_as_it_did(run, tmp_path):
    """Each checkpoint is from half way to its model."""
    folder = shutil.copytree(STORED / run, tmp_path / run)
    stored, data = distboost.load_model(folder), distboost.load_mnist()
    train, test = data.train.take(slice(300)), data.test.take(slice(5))
    if "table" in run:
        train, test = (type(part)(part.x[:, 14].astype(float), part.y) for part in (train, test))
    assert stored.scores(test.x).tolist() == json.loads((folder / "scores.json").read_text())
    resumed = distboost.resume(
        folder, rounds=stored.model.rounds, data=type(data)(train, test, data.classes, stored.model.schema)
    )
    assert np.array_equal(resumed.classifier.scores(test.x), stored.scores(test.x))
