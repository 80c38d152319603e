from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from distboost.data.readers.pictures import read_picture
from distboost.data.sources import Source, read_dataset
from distboost.types.dataset import ImageSchema


def test_kinds_of_picture(x):
    grey = Image.fromarray(x[0])
    grey.convert("RGB").save("colour.tif")
    grey.convert("P").save("palette.png")
    Image.fromarray(x[0].astype(np.uint16) * 257).save("deep.png")
    Image.fromarray(np.dstack([np.zeros((6, 5, 3), "u1"), 255 - x[0]])).save("black ink.png")
    Image.fromarray(np.dstack([np.full((6, 5, 3), 255, "u1"), x[0]])).save("white ink.png")
    exif = Image.Exif()
    exif[0x0112] = 6
    for name in ("turned.png", "turned.tif", "turned.JPG"):
        grey.rotate(90, expand=True).save(name, exif=exif, **({"quality": 100} if "JPG" in name else {}))
    for path in Path().glob("*.*"):
        error = np.abs(read_picture(str(path), ImageSchema((6, 5))).astype(int) - x[0]).max()
        assert error <= (2 if path.suffix == ".JPG" else 0), path


def test_twelve_bit_pictures_keep_their_range(x, y, write_pictures):
    write_pictures("deep", np.rint(x * (4095 / 255)).astype(np.uint16), y)
    dataset = read_dataset(Source("deep", holdout=0))
    assert dataset.schema.white == 4095 and np.array_equal(dataset.train.x, x)


def test_parts_and_stray_files(x, y, write_pictures):
    write_pictures("set/Train", x, y)
    write_pictures("set/test", x[:1], [10])
    for stray in ("set/.DS_Store", "set/Train/README.txt", "set/Train/1/Thumbs.db", "set/Train/1/._0.png"):
        Path(stray).write_text("stray")
    dataset = read_dataset(Source("set"))
    assert np.array_equal(dataset.train.x, x) and dataset.test.y.tolist() == [2] and dataset.notes == ()


def test_train_may_be_a_class(x, write_pictures):
    write_pictures("set", x[:2], ["train", "ship"])
    assert read_dataset(Source("set", holdout=0)).classes == ("ship", "train")


def test_mixed_sizes_need_the_option(x, y, write_pictures, refused):
    write_pictures("set", x, y)
    Image.new("L", (40, 2000), 77).save("set/10/last.png")
    refused(lambda: read_dataset(Source("set")), "last.png", "past the limit", "--size")
    Image.new("L", (40, 20), 77).save("set/10/last.png")
    refused(lambda: read_dataset(Source("set")), "last.png", "20x40", "--size")
    dataset = read_dataset(Source("set", holdout=0, size=(6, 5)))
    assert dataset.schema.resized and np.array_equal(dataset.train.x[:30], x) and (dataset.train.x[30] == 77).all()


@pytest.mark.parametrize("keep", [0, 50])
def test_a_broken_picture_is_named(x, y, write_pictures, refused, keep):
    write_pictures("set", x, y)
    Path("set/2/12.png").write_bytes(Path("set/2/12.png").read_bytes()[:keep])
    refused(lambda: read_dataset(Source("set")), "12.png")
