"""The host's side of training on a GPU. NumPy stands in for the card, behind the interface of its kernels."""

import sys
from types import SimpleNamespace

import numpy as np
import pytest
from samples import blobs

from distboost import DistboostError, Placement, Settings
from distboost.boosting.stumps import gpu_worker
from distboost.executors.driver_boosters import LAG
from distboost.runs import trainer
from distboost.types.filters import CORNER_FACTORS
from distboost.types.fixed_point import LIGHTEST, quantise_error


class Card:
    def __init__(self, matrix, starts, weights, labels, one_sided):
        self.matrix, self.weights = matrix, np.tile(weights, (len(labels), 1))
        self.positive = np.repeat(np.arange(len(starts) - 1), np.diff(starts)) == np.array(labels)[:, None]

    def respond(self, corners):
        return (CORNER_FACTORS @ self.matrix[corners]).astype(np.int16)

    def reweight(self, stumps, factors):
        for weights, positive, stump, by in zip(self.weights, self.positive, stumps, factors, strict=True):
            right = ((self.respond(stump[:6]) >= stump[6]) != stump[7]) == positive
            weights[weights > 0] = np.maximum(weights * np.where(right, by[1], by[0]), LIGHTEST)[weights > 0]

    def search(self, features):
        results = []
        for weights, positive in zip(np.ceil(self.weights).astype(int), self.positive, strict=True):
            splits = []
            for k, responses in enumerate(map(self.respond, features)):
                cuts = np.unique(responses)
                errors = ((responses >= cuts[:, None]) != positive) @ weights
                for cut, error in zip(cuts.tolist(), errors.tolist(), strict=True):
                    error, flipped = min((error, 0), (int(weights.sum()) - error, 1))
                    splits.append((quantise_error(error), k, cut, error, flipped))
            cost, k, cut, error, flipped = min(splits)
            results.append([weights[positive].sum(), weights[~positive].sum(), cost, k, error, cut, flipped])
        return np.array(results)


@pytest.fixture(autouse=True)
def _stand_in(monkeypatch):
    kernels = SimpleNamespace(DeviceSearch=Card, batch_size=lambda boosters: 3, bytes_needed=lambda *job: 1)
    monkeypatch.setitem(sys.modules, "distboost.kernels.cuda.search", kernels)
    monkeypatch.setattr(gpu_worker, "require_gpu_memory", lambda needed: None)
    for module in gpu_worker, trainer:
        monkeypatch.setattr(module, "require_gpu", lambda: "NumPy")


def run(settings, device, saved=(), workers=1):
    own, lags = trainer.Trainer(blobs(90), settings, Placement(workers, device=device)), []
    own.boost(saved, np.inf, lambda: lags.append(len(own.training.history) - len(own.training.records)))
    return own.training, lags


@pytest.mark.parametrize("workers", [1, 2])
@pytest.mark.parametrize("options", [{"rounds": 30}, {"rounds": 400, "validation": 0.2, "patience": 10}])
def test_the_cpus_records_come_in_order_and_soon(options, workers):
    (cpu, _), (gpu, lags) = (run(Settings(filters=8, **options), device, (), workers) for device in ("cpu", "cuda"))
    assert gpu.records == cpu.records
    assert gpu.stopped_early == ("patience" in options)
    assert max(lags) <= LAG


def test_a_boosters_error_reaches_the_caller():
    settings = Settings(rounds=20, filters=8)
    history = run(settings, "cpu")[0].history
    history[5]["total"][0] += 1
    with pytest.raises(DistboostError, match="do not match"):
        run(settings, "cuda", history)
