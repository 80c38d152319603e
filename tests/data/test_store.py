import os
import shutil
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import zarr

from distboost.data import cache, images, integrals
from distboost.data.options import Source
from distboost.data.sources import read_dataset
from distboost.data.store import fingerprint, integral_chunks, prepare
from distboost.types.dataset import ImageSchema
from distboost.types.errors import DistboostError


@pytest.fixture
def dataset(x, monkeypatch):
    monkeypatch.setattr(images, "BATCH_BYTES", 10 * 2 * 7 * 6)  # ten integral images a chunk
    np.savez("a.npz", x_train=x / 255, y_train=np.repeat(["a", "b", "猫"], 10))
    return read_dataset(Source("a.npz"))


@pytest.fixture
def builds(monkeypatch):
    calls, create = [], integrals.create_array
    monkeypatch.setattr(integrals, "create_array", lambda *arguments: calls.append(1) or create(*arguments))
    return calls


def check(dataset, store=None):
    firsts, chunks = zip(*integral_chunks(dataset, store), strict=True)
    expected = [dataset.train.x[:][:, :i, :j].sum((1, 2)) for i in range(7) for j in range(6)]
    assert firsts == (0, 10, 20) and chunks[0].dtype == np.int16 and np.array_equal(np.hstack(chunks), expected)


def entries():
    return sorted(cache.cache_folder().glob("*.zarr"))


def flip(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)


def test_a_path_stands_for_a_source_with_no_options(dataset):
    for source in "a.npz", Path("a.npz"), ["a.npz"]:
        prepare(source, "s")
        assert fingerprint(read_dataset("s")) == fingerprint(dataset)
    with pytest.raises(DistboostError, match="must be a path or a Source, not of the type Dataset"):
        prepare(dataset, "s")


def test_a_store_holds_only_what_will_be_read_and_the_cache_only_integrals(dataset):
    assert prepare(Source("a.npz"), Path("s")) == dataset.notes
    again = read_dataset(Source("s"))
    assert np.array_equal(again.train.x, dataset.train.x) and np.array_equal(again.test.y, dataset.test.y)
    assert (again.classes, again.schema, fingerprint(again)) == (dataset.classes, dataset.schema, fingerprint(dataset))
    assert sorted(zarr.open_group("s")) == ["x_test", "x_train", "y_test", "y_train"] and not entries()
    assert np.array_equal(zarr.open_group("s")["x_train"], dataset.train.x)
    check(read_dataset(Source("s"), stream=True), Path("s"))
    assert [list(zarr.open_group(entry)) for entry in entries()] == [["integrals_train"]]


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("number", [1, 2])
def test_stores_of_every_format_open(number, stream):
    path = Path(__file__).parent / "stored" / f"format{number}.zarr"
    dataset = read_dataset(Source(path), stream=stream)
    assert np.array_equal(np.vstack([dataset.train.x, dataset.test.x]), np.arange(6 * 12).reshape(6, 4, 3) * 3)
    assert (dataset.classes, dataset.train.y.tolist(), dataset.test.y.tolist()) == (("a", "b"), [0, 1, 1, 0], [1, 0])
    assert dataset.schema == ImageSchema((4, 3), 1.0) and fingerprint(dataset) == "837ff9f915c0173e869921befb7af778"
    [(_, chunk)] = integral_chunks(dataset, path)
    assert np.array_equal(chunk[-1], np.sum(dataset.train.x, (1, 2))) and len(entries()) == number - 1


@pytest.mark.parametrize(
    "harm",
    [
        lambda: flip(Path("s/x_train/c/0/0/0")),
        lambda: flip(Path("s/y_test/c/0")),
        Path("s/x_train/c/0/0/0").unlink,
        Path("s/y_train/c/0").unlink,
        lambda: shutil.rmtree("s/x_test"),
        lambda: zarr.open_group("s").attrs.update(distboost={"format": 2}),
    ],
)
def test_a_damaged_store_is_not_data(dataset, refused, harm):
    prepare(Source("a.npz"), Path("s"))
    harm()
    refused(lambda: read_dataset(Source("s")), "damaged")


def test_several_inputs_are_read_as_one(x, y, write_pictures, refused):
    np.savez("all.npz", x=x, y=y)
    np.savez("first.npz", x=x[:5], y=y[:5].astype(str))
    np.savez("next.npz", x=x[5:15], y=y[5:15])
    prepare(Source("next.npz", holdout=0), "next")
    write_pictures("rest", x[15:], y[15:])
    prepare([Source(name) for name in ("first.npz", "next", "rest")], "s")
    assert fingerprint(read_dataset(Source("s"))) == fingerprint(read_dataset(Source("all.npz")))
    prepare([Source(name, test="first.npz") for name in ("next.npz", "rest")], "s")
    assert np.array_equal(read_dataset(Source("s")).test.x, x[:5])
    np.savez("wide.npz", x=x.reshape(-1, 5, 6), y=y)
    np.savez("fractions.npz", x=x / 255, y=y)
    refused(lambda: prepare([Source("all.npz"), Source("wide.npz")], "s"), "wide.npz", "5x6")
    refused(lambda: prepare([Source("all.npz"), Source("fractions.npz")], "s"), "fractions.npz", "0..255")
    refused(lambda: prepare([Source("all.npz"), Source("rest", limit=9)], "s"), "--limit")
    refused(lambda: prepare([Source("all.npz"), Source("./all.npz")], "s"), "twice")


def test_colour_passes_through_arrays_and_stores(x, y):
    colour = np.stack([x, x, x], -1)
    colour[29, 2, 2] = 200, 60, 60
    np.savez("a.npz", x=colour, y=y)
    prepare(Source("a.npz"), "s")
    for options in ({}, {"grey": True}, {"size": (3, 3)}):
        plain, stored = read_dataset(Source("a.npz", **options)), read_dataset(Source("s", **options), stream=True)
        assert plain.schema == stored.schema and plain.schema.colour == ("grey" not in options)
        assert plain.train.x.shape[1:] == plain.schema.row_shape and fingerprint(plain) == fingerprint(stored)
        assert isinstance(stored.train.x, np.ndarray) == bool(options)
    np.savez("grey.npz", x=x, y=y)
    prepare([Source(name, holdout=0) for name in ("grey.npz", "a.npz")], "s")
    dataset = read_dataset(Source("s", holdout=0), stream=True)
    assert np.array_equal(dataset.train.x[:], np.vstack([np.stack([x] * 3, -1), colour]))


def test_a_store_keeps_groups_and_class_names(x, y, write_pictures):
    write_pictures("one", x[::2], y[::2])
    write_pictures("two", x[1::2], y[1::2])
    source = Source("one", group=r"\d\.", class_names=("c", "b", "a"))
    prepare(source, "s")
    plain, stored = read_dataset(source), read_dataset(Source("s"), stream=True)
    assert np.array_equal(stored.train.groups, plain.train.groups) and stored.schema == plain.schema
    assert fingerprint(stored) == fingerprint(plain) == zarr.open_group("s").attrs["distboost"]["fingerprint"]
    prepare([source, replace(source, data="two")], "s")
    both = read_dataset(Source("s"))
    assert len({*both.train.groups}) + len({*both.test.groups}) == 10


def test_prepare_replaces_only_a_store(dataset, refused):
    prepare(Source("a.npz"), Path("s"))
    prepare(Source("s", limit=9), Path("s"))
    assert len(read_dataset(Source("s")).train) == 9
    Path("s/notes.txt").write_text("mine")
    for path in ("s", "a.npz", "."):
        refused(lambda path=path: prepare(Source("a.npz"), Path(path)), "left alone")
    assert sorted(path.name for path in Path().iterdir()) == ["a.npz", "s"]


@pytest.mark.parametrize(
    "harm",
    [
        lambda entry: flip(entry / "integrals_train/c/0/1"),
        lambda entry: (entry / "integrals_train/c/0/2").unlink(),
        lambda entry: (entry / "integrals_train/c/0/0").write_bytes(b""),
        lambda entry: (entry / "zarr.json").write_text("{"),
        lambda entry: shutil.rmtree(entry / "integrals_train"),
        lambda entry: entry.rename(entry.parent / "draft"),
    ],
)
def test_the_cache_is_built_once_and_again_after_damage(dataset, builds, harm):
    check(dataset)
    check(replace(dataset))
    assert len(builds) == 1
    harm(*entries())
    check(dataset)
    check(dataset)
    assert len(builds) == 2


def test_two_at_once_build_one(dataset, builds):
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(check, [dataset, replace(dataset)]))
    assert len(builds) == len(entries()) == 1


def test_the_least_recently_used_goes(dataset, monkeypatch):
    first, second, third = (replace(dataset, classes=("a", "b", name)) for name in "cde")
    check(first)
    monkeypatch.setattr(cache, "CACHE_BYTES", 4096 * sum(path.is_file() for path in entries()[0].rglob("*")) * 2)
    check(second)
    for entry in entries():
        os.utime(entry, (1, 1))
    check(first)
    check(third)
    assert {entry.name[:32] for entry in entries()} == {fingerprint(first), fingerprint(third)}


def test_without_a_cache_they_are_computed(dataset, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(cache, "CACHE_BYTES", 100)
        check(dataset)
    assert not entries()
    monkeypatch.setenv("XDG_CACHE_HOME", str(Path("a.npz").resolve()))
    check(dataset)


def test_the_fingerprint_sees_every_change(dataset):
    train, test = dataset.train, dataset.test
    changed = [
        replace(dataset, train=replace(train, x=train.x.reshape(-1, 5, 6))),
        replace(dataset, train=replace(train, y=train.y[::-1])),
        replace(dataset, train=replace(train, weights=np.ones(len(train)))),
        replace(dataset, test=replace(test, x=test.x ^ 1)),
        replace(dataset, test=test.take(slice(0))),
    ]
    assert len(set(map(fingerprint, [dataset, *changed]))) == 6


def test_prepare_streams(monkeypatch):
    monkeypatch.setattr(images, "BATCH_BYTES", 1 << 18)
    x = np.zeros((2000, 64, 64), np.uint8)
    np.savez_compressed("a.npz", x_train=x, y_train=np.arange(2000) % 2)
    prepare(Source("a.npz", limit=2, holdout=0), Path("s"))  # imports and compiles
    tracemalloc.start()
    prepare(Source("a.npz"), Path("s"))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < x.nbytes / 2
