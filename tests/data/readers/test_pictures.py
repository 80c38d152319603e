import shutil
import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image

from distboost.data import plan
from distboost.data.inputs import read_inputs
from distboost.data.options import Source
from distboost.data.readers.decoding import decode, picture_size
from distboost.data.readers.pictures import read_picture
from distboost.data.sources import read_dataset, read_test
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
    xmp = b'<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:Description tiff:Orientation="6"/></x:xmpmeta>'
    grey.rotate(90, expand=True).save("xmp.JPG", xmp=xmp, quality=100)
    grey.rotate(90, expand=True).save("xmp.webp", xmp=xmp, lossless=True)
    for path in Path().glob("*.*"):
        error = np.abs(read_picture(str(path), ImageSchema((6, 5))).astype(int) - x[0]).max()
        assert error <= (2 if path.suffix == ".JPG" else 0) and picture_size(str(path)) == (6, 5), path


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


def test_mixed_and_large_sizes_need_no_option(write_pictures):
    def read(sizes, **options):
        shutil.rmtree("set", ignore_errors=True)
        write_pictures("set", [np.full(size, 77, np.uint8) for size in sizes], np.arange(len(sizes)) % 2)
        dataset = read_dataset(Source("set", holdout=0, **options))
        assert (dataset.train.x == 77).all() and dataset.train.x.shape[1:] == dataset.schema.shape
        return (
            dataset.schema.shape,
            dataset.schema.resized,
            " ".join(note for note in dataset.notes if "read at" in note),
        )

    assert read([(64, 23)] * 4) == ((64, 23), False, "")
    assert read([(100, 200)] * 4, max_side=1024) == ((100, 200), False, "")
    assert read([(100, 200), (9, 9)], size=(3, 4)) == ((3, 4), True, "")
    shape, resized, note = read([(100, 200)] * 4)
    assert (shape, resized) == ((32, 64), True) and "are 100x200, and are read at 32x64" in note
    shape, resized, note = read([(20, 10), (30, 20), (40, 40), (2000, 40), (10, 30)])
    assert (shape, resized) == ((30, 20), True) and "5 sizes, from 20x10 to 2000x40" in note


def test_test_pictures_take_the_training_size(x, y, write_pictures):
    write_pictures("set/train", x, y)
    write_pictures("set/test", [np.full((9, 9, 3), (200, 60, 60), np.uint8)], [1])
    dataset = read_dataset(Source("set"))
    assert np.array_equal(dataset.test.x, np.full((1, 6, 5), 102)) and "9x9, and are read at 6x5" in dataset.notes[0]


@pytest.mark.parametrize("room", [0, 1 << 30])
def test_one_picture_in_colour_makes_a_colour_set(x, y, write_pictures, monkeypatch, room):
    monkeypatch.setattr(plan, "free_memory", lambda: room)
    colour = np.stack([x] * 3, -1)
    write_pictures("set", [*x[:15], *colour[15:]], y)
    assert np.array_equal(read_dataset(Source("set", holdout=0)).train.x, x)
    colour[29, 2, 2] = 200, 60, 60
    Image.fromarray(colour[29]).save("set/10/29.png")
    dataset = read_dataset(Source("set", holdout=0))
    assert dataset.schema.colour and dataset.schema.background == "dark" and np.array_equal(dataset.train.x, colour)
    assert np.array_equal(np.vstack([rows for _, rows in read_inputs(["set"], dataset.schema)]), colour)
    grey = read_dataset(Source("set", holdout=0, grey=True))
    assert not grey.schema.colour and np.array_equal(grey.train.x[29], Image.fromarray(colour[29]).convert("L"))


def test_kinds_of_colour():
    colour = np.random.default_rng(0).integers(0, 256, (6, 5, 3), np.uint8)
    colour[0] = 255
    alpha = np.where(np.arange(6)[:, None] == 0, 0, np.full((6, 5), 255)).astype(np.uint8)
    Image.fromarray(np.dstack([colour * (alpha > 0)[..., None], alpha])).save("clear.png")
    Image.fromarray(colour).quantize().save("palette.png")
    Image.fromarray(colour).convert("CMYK").save("print.tif")
    write_deep_png("deep.png", colour.astype(np.uint16) * 257)
    for path in Path().glob("*.*"):
        assert np.array_equal(read_picture(str(path), ImageSchema((6, 5), colour=True)), colour), path


def test_only_large_colour_jpegs_are_decoded_at_a_lower_resolution():
    noise = Image.fromarray(np.random.default_rng(0).integers(0, 256, (20, 30, 3), np.uint8)).resize((480, 320))
    for label, picture in {"colour": noise, "grey": noise.convert("L").convert("RGB")}.items():
        Path("set", label).mkdir(parents=True)
        picture.save(f"set/{label}/a.jpg", quality=95)
    assert decode("set/colour/a.jpg", True, 32).pixels.shape == (40, 60, 3)
    files = [Image.open(f"set/{label}/a.jpg") for label in ("colour", "grey")]
    colour, grey = (read_dataset(Source("set", holdout=0, size=(10, 15), grey=grey)).train.x for grey in (False, True))
    assert np.array_equal(grey, [file.convert("L").resize((15, 10)) for file in files])
    assert np.array_equal(colour[1, ..., 0], grey[1])
    assert np.abs(colour[0].astype(int) - files[0].resize((15, 10))).mean() < 2
    assert "320x480" in read_dataset(Source("set", holdout=0)).notes[0]


def test_broken_pictures_are_named_at_once_or_left_out(x, y, write_pictures, refused):
    write_pictures("set/train", x, y)
    write_pictures("set/test", x, y)
    broken = {"set/train/1/0.png": 0, "set/train/2/12.png": 50, "set/test/10/29.png": 50}
    for name, keep in broken.items():
        Path(name).write_bytes(Path(name).read_bytes()[:keep])
    refused(lambda: read_dataset(Source("set")), "--skip-bad", *broken)
    dataset = read_dataset(Source("set", skip_bad=True))
    assert np.array_equal(dataset.train.x, np.delete(x, [0, 12], 0)) and np.bincount(dataset.train.y).tolist() == [
        9,
        9,
        10,
    ]
    assert np.array_equal(dataset.test.x, x[:29]) and all(name in dataset.notes[0] for name in broken)

    said = []
    refused(lambda: read_test(Source("set"), dataset.schema, dataset.classes), "29.png")
    assert len(read_test(Source("set"), dataset.schema, dataset.classes, skip_bad=True, say=said.append)) == 29
    refused(lambda: list(read_inputs(["set"], dataset.schema)), *broken)
    assert sum(len(names) for names, _ in read_inputs(["set"], dataset.schema, skip_bad=True, say=said.append)) == 57
    assert "Left out 1 picture" in said[0] and "Left out 3 pictures" in said[1]


def test_only_a_test_class_may_be_empty(x, y, write_pictures, refused):
    write_pictures("set/train", x, y)
    write_pictures("set/test", x[:2], y[:2])
    Path("set/test/2").mkdir()
    assert len(read_dataset(Source("set")).test) == len(read_dataset(Source("set/train", test="set/test")).test) == 2
    Path("set/train/3").mkdir()
    refused(lambda: read_dataset(Source("set")), "3: this class's folder holds no pictures")


def test_folder_names_stay_apart_and_are_never_missing(x, write_pictures):
    write_pictures("set", x[:3], ["1.1", "1.10", "2"])
    assert read_dataset(Source("set", holdout=0)).classes == ("1.1", "1.10", "2")
    write_pictures("more", x[:2], ["NA", "EU"])
    assert read_dataset(Source("more", holdout=0)).classes == ("EU", "NA")


def write_deep_png(name, pixels):
    def chunk(kind, content):
        return struct.pack(">I", len(content)) + kind + content + struct.pack(">I", zlib.crc32(kind + content))

    height, width, channels = pixels.shape
    header = struct.pack(">IIBBBBB", width, height, 16, {2: 4, 3: 2, 4: 6}[channels], 0, 0, 0)
    rows = b"".join(b"\0" + row.astype(">u2").tobytes() for row in pixels)
    chunks = chunk(b"IHDR", header) + chunk(b"IDAT", zlib.compress(rows)) + chunk(b"IEND", b"")
    Path(name).write_bytes(b"\x89PNG\r\n\x1a\n" + chunks)


@pytest.mark.parametrize("white", [255, 4095, 65535])
def test_sixteen_bits_in_any_layout(x, white, refused):
    grey = np.rint(x[0] * (white / 255)).astype(np.uint16)
    colour, opaque = np.dstack([grey] * 3), np.full_like(grey, 65535)
    Path("set/a").mkdir(parents=True)
    tifffile.imwrite("set/a/little.tif", colour, photometric="rgb")
    tifffile.imwrite("set/a/big.tif", colour, photometric="rgb", byteorder=">")
    tifffile.imwrite("set/a/packed.tif", colour, photometric="rgb", compression="zlib")
    tifffile.imwrite("set/a/turned.tif", np.rot90(colour), photometric="rgb", extratags=[(274, "H", 1, 6)])
    tifffile.imwrite("set/a/negative.tif", 65535 - grey, photometric="miniswhite")
    tifffile.imwrite("set/a/short negative.tif", white - grey, photometric="miniswhite")
    write_deep_png("set/a/colour.png", colour)
    write_deep_png("set/a/alpha.png", np.dstack([colour, opaque]))
    write_deep_png("set/a/grey alpha.png", np.dstack([grey, opaque]))
    Path("set/b").mkdir()
    Path("set/b/colour.ppm").write_bytes(b"P6 5 6 65535\n" + colour.astype(">u2").tobytes())
    dataset = read_dataset(Source("set", holdout=0))
    assert dataset.schema.white == white and [np.array_equal(one, x[0]) for one in dataset.train.x] == [True] * 10
    tifffile.imwrite("set/a/planes.tif", np.stack([grey] * 3), photometric="rgb", planarconfig="separate")
    refused(lambda: read_dataset(Source("set")), "planes.tif", "separate planes")


def test_a_hot_pixel_names_its_file(x, y, write_pictures, refused):
    deep = x.astype(np.uint16)
    deep[12, 3, 2] = 65535
    write_pictures("set", deep, y)
    refused(lambda: read_dataset(Source("set")), "12.png", "65535")


def test_sidecar_files_are_no_pictures(write_pictures, x, y):
    write_pictures("set", x, y)
    for name in ("0.png:Zone.Identifier", "0.xmp", "0.AAE"):
        Path("set/1", name).write_text("about 0.png")
    assert len(read_dataset(Source("set", holdout=0)).train) == len(x)
