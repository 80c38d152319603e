"""Trees on data that stays in its store, and what rows, added images and classes cost in memory."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from executors.processes import TREES, assert_undisturbed, saved_blobs, train_here
from samples import blobs, fit

from distboost import Classifier, Placement, Source, preset
from distboost.boosting.trees.sampling import DrawRequest, Plan
from distboost.data.readers import store_format
from distboost.data.store import prepare
from distboost.data.stored import bytes_read
from distboost.executors.thread_pool import ThreadPool
from distboost.runs.trainer import Trainer
from distboost.types.dataset import MANY_ROWS, RUNS, evenly

SMALL = preset("fast", rounds=12, depth=3, filters=20, sample=200, channels="gradients", augment=0)


@pytest.fixture(autouse=True)
def _chunks_of_64_rows(monkeypatch):
    monkeypatch.setattr(store_format, "CHUNK_BYTES", 100 * 12 * 9)


@pytest.mark.parametrize("where", ["folder", "URL"])
def test_a_streamed_and_resumed_run_gives_the_model_of_one_in_memory(where, tmp_path, request):
    data, out, options = saved_blobs(tmp_path, rows=1500), tmp_path / "run", (*TREES, "--augment", 1)
    store = f"{request.getfixturevalue('bucket') if where == 'URL' else tmp_path}/blobs.zarr"
    prepare(Source(str(data)), store)
    train_here(store, *options, "--rounds", 9, "--workers", 2, "--out", out)
    train_here("--resume", out, "--rounds", 20, "--workers", 5)
    assert_undisturbed(out, data, *options)


def test_each_shard_reads_only_its_own_chunks(tmp_path):
    prepare(Source(str(saved_blobs(tmp_path, rows=1536))), store := tmp_path / "blobs.zarr")
    job = Trainer(store, SMALL, Placement()).learner.job
    for request in DrawRequest(Plan(0, 600, 0, 1.0), 0, 1536).shards([1, 2]):
        shard, before = job.worker(ThreadPool(1)), bytes_read()
        shard.search(request)
        assert len(request) - 64 <= (bytes_read() - before) / (12 * 9) <= len(request)


def test_a_selection_of_very_many_rows_lies_in_few_chunks_and_finds_rare_ones():
    mask = np.ones(3 * MANY_ROWS, bool)
    mask[::7] = False
    for rows in evenly(len(mask), 5000), evenly(mask, 5000):
        assert len(rows) == 5000 and (np.diff(rows) > 0).all() and len(np.unique(rows // 512)) < 2 * RUNS
        assert np.bincount(rows * 10 // len(mask)).min() > 450
    mask[:] = False
    mask[[5, 77_777]] = True
    assert evenly(mask, 1000).tolist() == [5, 77_777]


def peak_of(call):
    """The most bytes that NumPy and Python held at once for `call`, and its result."""
    tracemalloc.start()
    try:
        result = call()
        return tracemalloc.get_traced_memory()[1], result
    finally:
        tracemalloc.stop()


def test_test_rows_and_added_images_cost_no_more_than_their_pixels_and_scores():
    data, settings, a_row = blobs(1500, (28, 28)), replace(SMALL, rounds=4), 28 * 28 + 64
    more_tests = replace(data, test=data.test.take(np.arange(10_500) % 500))
    fit(data, replace(settings, augment=1), threads=1)  # loads the kernels
    plain, tested, added = (
        peak_of(lambda job=job: fit(*job, threads=1))[0]
        for job in [(data, settings), (more_tests, settings), (data, replace(settings, augment=20))]
    )
    assert tested - plain < 10_000 * a_row and added - plain < 20 * 1500 * 100


def test_1000_classes_train_save_and_load_in_memory_near_their_size(tmp_path):
    data, path = blobs(5000, (4, 4), 1000), tmp_path / "model.json"
    settings = replace(SMALL, depth=5, filters=4, sample=32, batch=64)
    data = replace(data, test=data.test.take(slice(32)))
    fit(data, settings, threads=1).save(path)
    Classifier.load(path)
    few, _ = peak_of(lambda: fit(data, settings, threads=1))
    many, classifier = peak_of(lambda: fit(data, replace(settings, rounds=600), threads=1))
    size = classifier.model.leaves.nbytes
    assert size > 30e6 and many - few < 2.5 * size
    assert peak_of(lambda: classifier.save(path))[0] < 0.2 * size
    assert peak_of(lambda: Classifier.load(path))[0] < 1.2 * size
