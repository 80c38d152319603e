"""The GPU against the CPU and against brute force. These tests skip where there is no GPU."""

from dataclasses import replace

import numpy as np
import pytest
from samples import blobs, dataset_of

import distboost
from distboost import DistboostError, Placement, Settings
from distboost.boosting.stumps.rows import Rows
from distboost.boosting.stumps.search import SearchRequest
from distboost.executors.thread_pool import ThreadPool
from distboost.kernels.cuda.device import require_gpu
from distboost.runs.trainer import Trainer
from distboost.types.filters import NODE
from distboost.types.fixed_point import quantise_error

GPU = Placement(device="cuda")


@pytest.fixture(autouse=True)
def _needs_a_gpu():
    try:
        require_gpu()
    except DistboostError as error:
        pytest.skip(str(error))


def weighted(spread):
    data = blobs()
    return dataset_of(data.train.x, data.train.y, weights=10 ** np.random.default_rng(0).uniform(-spread, 0, 600))


def two_tones():
    data = blobs()
    return dataset_of((data.train.x > 100).astype(np.uint8) * 255, data.train.y)


def one_easy_class():
    data = blobs(noise=40)
    x = data.train.x.copy()
    x[data.train.y == 1, :6], x[data.train.y == 1, 6:] = 255, 0
    return dataset_of(x, data.train.y)


def graded():
    """Bright and dark halves, whose responses to large cells spread over many windows and pass int16."""
    rng = np.random.default_rng(0)
    y = np.arange(400) % 3
    halves = rng.uniform(0, 200, (400, 2, 1)) + 25 * y[:, None, None] * np.array([[1], [0]])
    return dataset_of((halves.repeat(24, 1) + rng.uniform(0, 5, (400, 48, 37))).astype(np.uint8), y)


CASES = {
    "four classes": (blobs, {}),
    "two classes": (lambda: blobs(classes=2), {}),
    "17 classes": (lambda: blobs(900, classes=17), {}),
    "1,000 classes, in batches": (lambda: blobs(3000, classes=1000), {"rounds": 2, "filters": 270}),
    "several tiles a class": (lambda: blobs(40_000, classes=2), {}),
    "one-sided": (blobs, {"one_sided": True}),
    "one filter": (blobs, {"filters": 1}),
    "a million filters": (lambda: blobs(100), {"filters": 1_000_000, "rounds": 2}),
    "int32": (graded, {"cell_size": (10, 24)}),
    "sample weights": (lambda: weighted(3), {}),
    "weights at the least": (lambda: weighted(300), {}),
    "many ties": (two_tones, {"cell_size": (1, 2)}),
    "a finished booster": (one_easy_class, {}),
    "three rows": (lambda: blobs(3, classes=2, seed=1), {}),
    "blank images": (lambda: dataset_of(np.zeros((50, 8, 8), np.uint8), np.arange(50) % 3), {}),
}


@pytest.mark.parametrize("case", CASES)
def test_every_best_split_is_the_cpus(case):
    make, options = CASES[case]
    settings = Settings(**{"rounds": 30, "filters": 100} | options)
    learner = Trainer(make(), settings, Placement()).learner
    cpu, gpu = (learner.job.worker(ThreadPool(4), device) for device in ("cpu", "cuda"))

    def search(request):
        best_splits = gpu.search(request)
        np.testing.assert_array_equal(best_splits, cpu.search(request))
        return [best_splits]

    history = []
    for _ in range(settings.rounds):
        history.append(learner.choose(history, search))
        cpu.boosters.advance(history[-1:])
        gpu.boosters.advance(history[-1:])
    assert gpu.done == settings.rounds


def brute_force(job, features, first):
    """The least (grade, number, cut, error, flipped) of each booster, with the weights that it starts with."""
    responses = np.einsum("kci,c->ki", job.train.matrix[features["corners"]], [1, -1, -2, 2, 1, -1]).astype(
        job.train.matrix.dtype
    )
    weights, best = np.ceil(job.weights).astype(np.int64), []
    for label in job.labels:
        stumps = []
        for number, r in enumerate(responses, first):
            for cut in np.unique(r):
                error = int(weights[(r >= cut) != (job.train.labels == label)].sum())
                error, flipped = min((error, 0), (int(weights.sum()) - error, 1))
                stumps.append((quantise_error(error), number, cut, error, flipped))
        best.append(min(stumps))
    return best


def random_job(entries):
    """Any six entries make a feature, and random entries give responses over all of int16."""
    rng = np.random.default_rng(0)
    job = Trainer(blobs(128, classes=2), Settings(), Placement()).learner.job
    matrix = np.zeros((entries, len(job.weights)), np.int16)
    matrix[-50:] = rng.integers(-(2**15), 2**15, (50, len(job.weights)))
    nodes = np.zeros(40, NODE)
    nodes["corners"] = rng.integers(entries - 50, entries, (40, 6))
    return replace(job, train=Rows(matrix, job.train.labels, 128)), nodes


@pytest.mark.parametrize("entries", [50, 2**24 + 50], ids=["small", "past 2**31 elements"])
def test_shards_of_any_size_match_brute_force(entries):
    job, features = random_job(entries)
    try:
        worker = job.worker(None, "cuda")
    except DistboostError as error:
        pytest.skip(str(error))
    for first, stop in [(0, 7), (3, 40), (20, 22)]:
        best_splits = worker.search(SearchRequest(features[first:stop], first))
        assert best_splits[["cost", "number", "cut", "error", "flipped"]].tolist() == brute_force(
            job, features[first:stop], first
        )


def model_of(run):
    return (run.folder / "model.json").read_bytes()


@pytest.mark.parametrize("options", [{"rounds": 60}, {"rounds": 400, "validation": 0.2, "patience": 10}])
@pytest.mark.parametrize("workers", [1, 3])
def test_model_is_the_cpus(tmp_path, options, workers):
    settings = Settings(filters=100, **options)
    cpu = distboost.train(blobs(), settings, out=tmp_path / "cpu")
    gpu = distboost.train(blobs(), settings, replace(GPU, workers=workers), out=tmp_path / "gpu")
    assert model_of(gpu) == model_of(cpu)
    assert gpu.metrics["device"] == "cuda"
    assert gpu.metrics["rounds"] < 400


def test_a_run_of_the_cpu_resumes_on_the_gpu(tmp_path, small_npz):
    distboost.train(small_npz, Settings(rounds=25, filters=50), out=tmp_path / "begun")
    whole = distboost.train(small_npz, Settings(rounds=40, filters=50), out=tmp_path / "whole")
    assert model_of(distboost.resume(tmp_path / "begun", GPU, rounds=40)) == model_of(whole)


def test_estimator_scores_as_on_the_cpu():
    data = blobs()
    cpu, gpu = (
        distboost.HaarBoostClassifier(n_estimators=15, random_state=0, device=device).fit(data.train.x, data.train.y)
        for device in ("cpu", "cuda")
    )
    np.testing.assert_array_equal(gpu.decision_function(data.test.x), cpu.decision_function(data.test.x))


def test_a_job_larger_than_the_card_is_refused_before_any_folder(tmp_path):
    with pytest.raises(DistboostError, match=r"needs [\d,]+ MB of GPU memory .* are free"):
        distboost.train(
            blobs(3000, classes=1000), Settings(filters=1_000_000), replace(GPU, workers=4096), under=tmp_path
        )
    assert not list(tmp_path.iterdir())


def test_memory_lost_later_is_one_line():
    import cupy

    pool, (job, features) = cupy.get_default_memory_pool(), random_job(50)
    worker = job.worker(None, "cuda")
    pool.free_all_blocks()
    pool.set_limit(size=1)
    try:
        with pytest.raises(DistboostError, match="too little GPU memory"):
            worker.search(SearchRequest(features.repeat(100, 0)))
    finally:
        pool.set_limit(size=0)
    assert worker.search(SearchRequest(features))["number"][0] == brute_force(job, features, 0)[0][1]
