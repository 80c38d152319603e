"""Boosters that run beside a GPU. A CPU worker with its own copy of the weights stands in for the card."""

from contextlib import closing

import numpy as np
import pytest
from samples import blobs

from distboost import DistboostError, Placement, Settings
from distboost.boosting.crew import Crew
from distboost.boosting.stumps import learner
from distboost.boosting.stumps.rows import TOTAL
from distboost.boosting.training import Training
from distboost.executors.threads import LAG, ThreadTeam


@pytest.fixture(autouse=True)
def _stand_in(monkeypatch):
    monkeypatch.setattr(learner, "GpuWorker", lambda job: job.worker(Crew(1)))


def run(settings, device, saved=()):
    training, lags = Training(blobs(), settings), []
    with closing(ThreadTeam(training.learner.job, Placement(device=device))) as team:
        training.run(team, saved, np.inf, lambda: lags.append(len(training.history) - len(training.records)))
    return training, lags


@pytest.mark.parametrize("options", [{"rounds": 50}, {"rounds": 400, "validation": 0.2, "patience": 10}])
def test_records_come_in_order_and_soon(options):
    (cpu, _), (gpu, lags) = (run(Settings(filters=10, **options), device) for device in ("cpu", "cuda"))
    assert gpu.records == cpu.records
    assert gpu.stopped_early == ("patience" in options)
    assert max(lags) <= LAG


def test_a_boosters_error_reaches_the_caller():
    settings = Settings(rounds=20, filters=10)
    history = run(settings, "cpu")[0].history
    history[5][0, TOTAL] += 1
    with pytest.raises(DistboostError, match="do not match"):
        run(settings, "cuda", history)
