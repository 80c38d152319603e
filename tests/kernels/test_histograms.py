import numpy as np
import obvious
import pytest

from distboost.kernels.bins import MOST_BINS, STEPS, plan_bins
from distboost.kernels.histograms import COARSE_BITS, FIELDS, SWEEP, TOGETHER, fill, find_floors, pack
from distboost.vocabulary.fixed_point import UNIT


@pytest.mark.parametrize(("lanes", "words"), [(1, 1), (5, 2), (12, 4)])
@pytest.mark.parametrize("dtype", [np.int16, np.int32])
def test_floors_lie_just_under_the_least_errors(lanes, words, dtype):
    rng, n, most = np.random.default_rng(lanes), 13 * 96, min(np.iinfo(dtype).max, 2**22)
    spreads = [rng.normal(0, 300, n), rng.laplace(2000, 400, n), rng.integers(-3, 4, n), np.zeros(n)]
    table = np.array([*spreads, rng.normal(0, 50, n) * (rng.random(n) < 0.2), rng.integers(-most, most, n)], dtype)
    features = np.full((len(table), 6), -1, np.int32)
    features[:, 0] = range(len(table))
    tiles = np.array([(96 * t, 96 * t + 96, t if t < lanes else -1) for t in range(13)])
    weights = rng.exponential(size=(lanes, n))
    weights /= weights.sum(1, keepdims=True)

    width, fields = (0,) * words, -(-lanes // words)
    packed, scales = np.zeros((n, words), np.int64), np.zeros((13, FIELDS, SWEEP), np.int32)
    bins, wide = np.zeros((6, STEPS), np.uint8), np.zeros((6, 128), np.int8)
    masses, floors = np.zeros((6, 2, fields, 128, words), np.int32), np.zeros((6, fields * words), np.int32)
    pack(weights * UNIT, tiles, packed, scales)
    plan_bins(table, features, 1, 64, bins, wide)
    fill(table, features, bins, tiles, packed, scales, width, np.zeros((TOGETHER, MOST_BINS, words), np.int64), masses)
    find_floors(masses, wide, width, False, floors)

    for k, lane in np.ndindex(6, lanes):
        least = obvious.least_error([table[k]], np.where(np.arange(n) // 96 == lane, 1, -1), weights[lane], False)
        assert least - 0.02 < int(floors[k, lane]) * 2**COARSE_BITS / UNIT <= least + 1e-12
