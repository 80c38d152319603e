import pickle
import shutil
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from distboost.data import images, locations
from distboost.data.inputs import read_inputs
from distboost.data.options import Source
from distboost.data.sources import read_dataset
from distboost.data.store import fingerprint, prepare
from distboost.data.stored import StoredImages, bytes_read

CHUNK = 4 * 30


@pytest.fixture(autouse=True)
def four_rows_a_chunk(x, y, monkeypatch):
    monkeypatch.setattr(images, "BATCH_BYTES", CHUNK)
    np.savez("a.npz", x=x, y=y)


@pytest.fixture
def stored():
    prepare(Source("a.npz", holdout=0), "s")
    return read_dataset(Source("s", holdout=0), stream=True).train.x


def test_it_is_indexed_as_an_array_is(stored, x):
    assert (stored.shape, stored.ndim, stored.dtype, len(stored), stored.chunk_rows) == ((30, 6, 5), 3, "u1", 30, 4)
    views = [slice(None), slice(3, 29, 2), np.arange(30) % 3 > 0, np.arange(30)[::-2]]
    picks = [slice(0), slice(1, 2), slice(2, 99), np.array([0, 2, 3, 12]), np.array([9, -1, 9]), np.array([], int), 5]
    for view in views:
        for pick in picks:
            found = stored.select(view)[pick]
            assert np.array_equal(found, x[view][pick]) and found.flags.c_contiguous and found.flags.writeable
    with pytest.raises(IndexError):
        stored[np.array([30])]


def test_only_the_chunks_needed_are_read_and_each_once(stored):
    before = bytes_read()
    view = stored.select(np.arange(5, 30))
    assert bytes_read() == before
    view[np.array([0, 1, 22])]
    assert bytes_read() - before == 2 * CHUNK
    for row in range(8):
        stored[row : row + 1]
    assert bytes_read() - before == 4 * CHUNK


def test_it_travels_light_and_serves_threads(stored, x, tmp_path, monkeypatch):
    stored[:1]
    packed = pickle.dumps(stored.select(slice(10, 30)))
    monkeypatch.chdir(tmp_path / "s")
    copy = pickle.loads(packed)
    with ThreadPoolExecutor(3) as pool:
        assert np.array_equal(np.vstack(list(pool.map(lambda row: copy[row : row + 1], range(20)))), x[10:])
    assert len(packed) < 700


@pytest.mark.parametrize(
    ("harm", "word"),
    [
        (Path("s/x_train/c/2/0/0").unlink, "is missing"),
        (lambda: Path("s/x_train/c/2/0/0").write_bytes(bytes(CHUNK + 4)), "checksum"),
        (lambda: Path("s/x_train/c/2/0/0").write_bytes(bytes(4)), "checksum"),
        (lambda: prepare(Source("a.npz"), "s"), "replaced"),
        (lambda: shutil.rmtree("s"), "no store"),
    ],
)
def test_damage_is_never_read_as_pixels(stored, harm, word, refused):
    stored[:8]
    harm()
    refused(lambda: stored[8:9], word)


@pytest.mark.parametrize("options", [{"holdout": 0}, {}, {"limit": 9}, {"test": "a.npz"}, {"test": "s"}])
def test_a_stream_is_the_same_data(stored, options):
    before = bytes_read()
    lazy = read_dataset(Source("s", **options), stream=True)
    assert isinstance(lazy.train.x, StoredImages) and isinstance(lazy.train.take(lazy.train.y > 0).x, StoredImages)
    mark, unread = fingerprint(lazy), bytes_read() == before
    whole = read_dataset(Source("s", **options))
    assert (mark, lazy.schema) == (fingerprint(whole), whole.schema) and np.array_equal(lazy.test.x, whole.test.x)
    assert unread == ("holdout" in options or "test" in options)


def test_other_data_is_not_streamed(stored):
    for source in (Source("a.npz"), Source("s", size=(3, 3))):
        assert isinstance(read_dataset(source, stream=True).train.x, np.ndarray)


def test_a_stream_holds_little_but_labels(stored, monkeypatch):
    monkeypatch.setattr(images, "BATCH_BYTES", 1 << 22)
    rows = 1 << 23
    x, y = np.zeros((rows, 1, 1), np.uint8), np.resize(np.array([0, 1], np.uint8), rows)
    np.savez("big.npz", x_train=x, y_train=y, x_test=x[:2], y_test=y[:2])
    prepare(Source("big.npz"), "big")
    tracemalloc.start()
    fingerprint(read_dataset(Source("big"), stream=True))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 7 * rows


def test_a_store_at_a_url(bucket, x, refused):
    url, local = f"{bucket}/data/s.zarr", read_dataset(Source("a.npz"))
    refused(lambda: read_dataset(Source(url)), url, "no store")
    prepare(Source("a.npz", limit=3), f"{url}2")
    prepare(Source("a.npz", holdout=0), url)
    prepare(Source("a.npz"), Path(url))
    remote = read_dataset(Source(url), stream=True)
    assert fingerprint(remote) == fingerprint(local) and len(read_dataset(Source(f"{url}2/")).train) == 3
    assert np.array_equal(pickle.loads(pickle.dumps(remote.train.x))[1:], local.train.x[1:])
    assert np.array_equal(np.vstack([rows for _, rows in read_inputs([url], local.schema)]), local.test.x)
    locations._remote(url).delete("x_train/c/1/0/0")
    refused(lambda: remote.train.x[:], "x_train/c/1/0/0 is missing")
    refused(lambda: prepare(Source(url), url), "also an input")
    refused(lambda: prepare(Source("a.npz"), f"{bucket}/data"), "left alone")
    refused(lambda: prepare(Source("a.npz"), "s3://absent/s"), "cannot be written")


def test_a_url_needs_the_extra(monkeypatch, refused):
    monkeypatch.setitem(sys.modules, "obstore.store", None)
    refused(lambda: read_dataset(Source("s3://none/s")), "distboost[s3]")
    refused(lambda: prepare(Source("a.npz"), "s3://none/s"), "distboost[s3]")
