import numpy as np
from samples import blobs, fit

from distboost import preset
from distboost.runs.detection import votes
from distboost.runs.detection.mining import Cutouts


def test_votes_agree_with_plain_least_squares_boosting(monkeypatch):
    monkeypatch.setattr(votes, "TREES_AT_A_TIME", 5)
    data = blobs(333)
    forest = fit(data, preset("fast", rounds=13, depth=2, channels="pixels", augment=0)).model
    offsets = np.random.default_rng(0).normal([0, 300, -4000, 10**5], 500, (333, 4))
    objects = data.train.y > 0
    residuals, expected = offsets[objects], np.zeros((13, 4, 4))
    for t, reached in enumerate(forest.reached(data.train.x[objects], slice(None))):
        for leaf in range(4):
            own = residuals[reached == leaf]
            step = max(votes.RATE, 1 / (t + 1)) * own.sum(0) / (len(own) + votes.L2)
            expected[t, leaf] = step.round().clip(-(2**14), 2**14)
        residuals -= expected[t, reached]
    fitted = np.frombuffer(votes.fit_votes(forest, Cutouts(data.train, offsets)), "<i2")
    assert fitted.tolist() == expected.ravel().tolist()
