import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import zarr

from distboost.data import images, memory
from distboost.data.options import Source
from distboost.data.sources import load_mnist, read_dataset, read_test
from distboost.types.dataset import ImageSchema


def read(data, **options):
    return read_dataset(Source(data, **options))


def test_mnist():
    mnist = load_mnist()
    assert (mnist.train.x.shape, mnist.test.x.shape) == ((60000, 28, 28), (10000, 28, 28))
    assert mnist.train.y[:5].tolist() == [5, 0, 4, 1, 9] and mnist.test.y[:5].tolist() == [7, 2, 1, 0, 4]
    assert mnist.train.x.sum() == 1_567_298_545
    assert mnist.schema == ImageSchema((28, 28), 255, "dark") and mnist.notes == ()


@pytest.mark.parametrize("batch_bytes", [100, 1 << 22])
def test_every_format_gives_the_same_arrays(x, y, write_idx, write_pictures, monkeypatch, batch_bytes):
    monkeypatch.setattr(images, "BATCH_BYTES", batch_bytes)
    write_idx("idx/emnist-letters-train-images.idx3-ubyte", x, packed=True)
    write_idx("idx/emnist-letters-train-labels-idx1-ubyte.gz", y)
    write_pictures("png", x, y)
    write_pictures("bmp", x, y, "BMP")
    np.savez_compressed("floats.npz", X_train=np.asfortranarray(x[..., None] / 255), y_train=y[:, None] * 1.0)
    np.savez("colour.npz", x=np.stack([x] * 3, 1).astype(">i4"), y=y.astype("S"))
    np.savez("flat.npz", x_train=x.reshape(30, -1), y_train=y)
    zarr.save_group("group.zarr", x_train=x, y_train=y)
    frame = pd.DataFrame(x.reshape(30, -1)).add_prefix("pixel").assign(Label=y, id=range(30))
    frame.to_csv("a.csv.gz")
    frame[sorted(frame)].to_parquet("a.parquet")
    for data in ("idx", "png", "bmp", "floats.npz", "colour.npz", "group.zarr", "flat.npz", "a.csv.gz", "a.parquet"):
        dataset = read(data, holdout=0, size=(6, 5) if data.startswith(("flat", "a.")) else None)
        assert dataset.train.x.dtype == np.uint8 and np.array_equal(dataset.train.x, x), data
        assert repr(dataset.classes) == "(1, 2, 10)" and dataset.train.y.tolist() == [0] * 10 + [1] * 10 + [2] * 10
        assert (dataset.schema.background, dataset.schema.resized, len(dataset.test)) == ("dark", False, 0)


def test_a_seeded_stratified_fifth_is_held_out(x, y, monkeypatch):
    monkeypatch.setattr(images, "BATCH_BYTES", 200)
    x[:, 2, 2] = range(30)
    np.savez("a.npz", x_train=x, y_train=y)
    seen = []
    dataset = read_dataset(Source("a.npz"), lambda *step: seen.append(step))
    assert dataset.test.y.tolist() == [0, 0, 1, 1, 2, 2] and "6 of its 30 rows (20%" in dataset.notes[0]
    train, test = dataset.train.x[:, 2, 2], dataset.test.x[:, 2, 2]
    assert sorted([*train, *test]) == list(range(30)) and np.array_equal(train // 10, dataset.train.y)
    assert np.array_equal(read("a.npz").test.x, dataset.test.x) and seen[-1] == (30, 30)
    assert not np.array_equal(read("a.npz", seed=1).test.x, dataset.test.x)


def test_arrays_for_validation_are_named_as_unused(x, y):
    np.savez("a.npz", train_images=x, train_labels=y, test_images=x, test_labels=y, val_images=x, values=y)
    assert "a.npz: the arrays 'val_images' are not used." in read("a.npz").notes


def test_limit_takes_the_first_rows_and_every_class(x, y, refused):
    np.savez("sorted.npz", x_train=x, y_train=y)
    np.savez("mixed.npz", x_train=x, y_train=np.eye(3)[np.arange(30) % 3])
    assert np.array_equal(read("mixed.npz", limit=7, holdout=0).train.x, x[:7])
    dataset = read("sorted.npz", limit=6, holdout=0)
    assert np.array_equal(dataset.train.x, x[[0, 1, 10, 11, 20, 21]]) and "each class" in dataset.notes[0]
    refused(lambda: read("sorted.npz", limit=2), "--limit 2", "3 classes")


@pytest.mark.parametrize(
    ("change", "options", "words"),
    [
        ({"y_train": np.arange(29)}, {}, ["30", "29 labels"]),
        ({"y_train": np.ones(30)}, {}, ["only one class"]),
        ({"y_train": np.full(30, np.nan)}, {}, ["no row has a label"]),
        ({"y_train": np.array([{}] * 30)}, {}, ["y_train", "pickled"]),
        ({"y_test": np.full(30, 7)}, {}, ["x_test", "labels 7"]),
        ({"x_test": np.zeros((30, 5, 6))}, {}, ["5x6", "6x5"]),
        ({"x_test": np.full((30, 6, 5), 0.5)}, {}, ["x_test", "0..255"]),
        ({"x_train": np.zeros((30, 1, 2000), "u1")}, {}, ["past the limit", "--size"]),
        ({"y_test": None}, {}, ["no array y_test"]),
        ({}, {"holdout": 0.1}, ["--holdout"]),
        ({}, {"label": "kind"}, ["--label"]),
        ({}, {"drop": ("id",)}, ["--drop"]),
        ({}, {"header": True}, ["--header"]),
        ({}, {"group": "a"}, ["--group"]),
        ({}, {"skip_bad": True}, ["--skip-bad"]),
        ({}, {"class_names": ("a", "b")}, ["2 names", "3 classes"]),
        ({}, {"class_names": ("a", "b", "a")}, ["must all differ"]),
        ({}, {"limit": 0}, ["--limit"]),
        ({}, {"test": "nowhere"}, ["nowhere", "no such file"]),
    ],
)
def test_bad_arrays_and_options(x, y, refused, change, options, words):
    arrays = {"x_train": x, "y_train": y, "x_test": x, "y_test": y} | change
    np.savez("a.npz", **{key: array for key, array in arrays.items() if array is not None})
    refused(lambda: read("a.npz", **options), *words)


def test_bad_files(x, y, write_idx, refused):
    images = write_idx("idx/train-images-idx3-ubyte.gz", x, packed=True)
    refused(lambda: read("idx"), "labels", "missing")
    write_idx("idx/train-labels-idx1-ubyte", y)
    good = images.read_bytes()
    for content, word in [
        (good[:-40], "cut off"),
        (good[:-8] + b"\0\0\0\0" + good[-4:], "CRC"),
        (b"\n<!DOCTYPE html><html>", "web page"),
        (b"", "empty"),
    ]:
        images.write_bytes(content)
        refused(lambda: read("idx", limit=3), images.name, word)
    write_idx(images, x, packed=True, shape=(10**6, 1000, 1000))
    refused(lambda: read("idx"), "1,000,000,000,000 bytes")
    write_idx(images, x, shape=(30, 5, 5))
    refused(lambda: read("idx"), "longer than its header")
    write_idx("idx/digits-train-images-idx3-ubyte", x)
    refused(lambda: read("idx"), "several IDX data sets")
    np.savez("a.npz", x_train=x, y_train=y)
    Path("a.npz").write_bytes(Path("a.npz").read_bytes()[:500])
    refused(lambda: read("a.npz"), "a.npz", "cut off")
    with zipfile.ZipFile("book.xlsx", "w") as book:
        book.writestr("sheet.xml", "")
    refused(lambda: read("book.xlsx"), "CSV")


def test_test_data_takes_the_training_scale_and_classes(x, y, refused):
    np.savez("a.npz", x_train=x.astype(np.uint16) * 257, y_train=y)
    np.savez("dark.npz", x=np.full((1, 6, 5), 257, np.uint16), y=["10"])
    dataset = read("a.npz", test="dark.npz")
    assert dataset.schema.white == 65535 and np.array_equal(dataset.train.x, x)
    for split in (dataset.test, read_test(Source("dark.npz"), dataset.schema, dataset.classes)):
        assert (split.x == 1).all() and split.y.tolist() == [2]
    refused(lambda: read_test(Source("a.npz"), dataset.schema, (1, 2)), "labels 10")
    refused(lambda: read_test(Source("a.npz"), dataset.schema, dataset.classes, invert=True), "leave out --invert")
    refused(lambda: read_test(Source("a.npz", limit=5), dataset.schema, dataset.classes), "--limit")


def test_data_that_cannot_fit_under_a_parent_cgroup_is_refused(tmp_path, monkeypatch, refused):
    files = {"memory.max": "3000000", "memory.current": "2500000", "memory.stat": "active_file 1\ninactive_file 499999"}
    (tmp_path / "job/step").mkdir(parents=True)
    for name, content in files.items():
        (tmp_path / "job" / name).write_text(content)
    (tmp_path / "own").write_text("0::/job/step\n")
    monkeypatch.setattr(memory, "CGROUPS", tmp_path)
    monkeypatch.setattr(memory, "MEMBERSHIP", tmp_path / "own")
    np.savez_compressed("a.npz", x_train=np.zeros((200, 100, 100), "u1"), y_train=np.arange(200) % 2)
    refused(lambda: read("a.npz"), "a.npz", "2,000,000 bytes", "1,000,000 bytes are free")


def test_an_array_may_lack_some_labels(x, y):
    np.savez("a.npz", x=x, y=np.where(np.arange(30) == 4, np.nan, y))
    dataset = read("a.npz", holdout=0)
    assert np.array_equal(dataset.train.x, np.delete(x, 4, 0)) and "1 of 30 rows" in dataset.notes[0]


def test_class_names_follow_the_numbers(x, y):
    np.savez("a.npz", x=x, y=y)
    plain, named = read("a.npz"), read("a.npz", class_names=["one", "two", "ten"])
    assert named.classes == ("one", "ten", "two") and named.schema.class_names == ((1, "one"), (2, "two"), (10, "ten"))
    assert np.array_equal(named.test.x, plain.test.x) and named.test.y.tolist() == [0, 0, 2, 2, 1, 1]
    np.savez("b.npz", x=x[:2], y=["ten", "two"])
    assert read_test(Source("a.npz"), named.schema, named.classes).y[::10].tolist() == [0, 2, 1]
    assert read_test(Source("b.npz"), named.schema, named.classes).y.tolist() == [1, 2]
