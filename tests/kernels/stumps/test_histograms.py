import numpy as np
import obvious
import pytest

from distboost.kernels.stumps.bins import LEVELS, plan_bins
from distboost.kernels.stumps.histograms import COARSE_BITS, FIELDS, SWEEP, fill, find_lower_bounds, pack
from distboost.types.filters import NODE
from distboost.types.fixed_point import UNIT


@pytest.mark.parametrize(("boosters", "words"), [(1, 1), (5, 2), (12, 4)])
@pytest.mark.parametrize("dtype", [np.int16, np.int32])
@pytest.mark.parametrize("count", [64, 128, 256])
def test_lower_bounds_lie_just_under_the_least_errors(boosters, words, dtype, count):
    rng, n, most = np.random.default_rng(boosters), 13 * 96, min(np.iinfo(dtype).max, 2**22)
    spreads = [rng.normal(0, 300, n), rng.laplace(2000, 400, n), rng.integers(-3, 4, n), np.zeros(n)]
    matrix = np.array([*spreads, rng.normal(0, 50, n) * (rng.random(n) < 0.2), rng.integers(-most, most, n)], dtype)
    features = np.array([([k, -1, -1, -1, -1, -1], 0, 0) for k in range(len(matrix))], NODE)
    tiles = np.array([(0, 32), (32, 640), (640, n)])
    edges = np.array([5, 32, 33, 33, 130, 255, 256, 544, 547, 700, 1001, 1100, n])[: boosters + 1]
    weights = rng.exponential(size=(boosters, n))
    weights /= weights.sum(1, keepdims=True)

    width, fields = (0,) * words, -(-boosters // words)
    packed, scales = np.zeros((n, words), np.int64), np.zeros((3, FIELDS, SWEEP), np.int32)
    bins, wide = np.zeros((6, LEVELS), np.uint8), np.zeros((6, count, words), np.int8)
    histograms, lower_bounds = np.ones((6, 2, fields, count, words), np.int32), np.zeros((6, fields * words), np.int32)
    pack(weights * UNIT, tiles, packed, scales)
    plan_bins(matrix, features, 1, 64, bins, wide)
    fill(matrix, features, bins, (edges, tiles, packed, scales, width), histograms)
    find_lower_bounds(histograms, wide, width, False, lower_bounds)

    for k, booster in np.ndindex(6, boosters):
        positive = (edges[booster] <= np.arange(n)) & (np.arange(n) < edges[booster + 1])
        own_weight = int(histograms[k, 1, booster // words, :, booster % words].sum()) * 2**COARSE_BITS / UNIT
        assert 0 <= weights[booster, positive].sum() - own_weight < 1e-3
        least = obvious.least_error([matrix[k]], np.where(positive, 1, -1), weights[booster], False)
        assert least - 2.6 / count < int(lower_bounds[k, booster]) * 2**COARSE_BITS / UNIT <= least + 1e-12
