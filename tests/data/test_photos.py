import os
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from exports import WRITERS, Shot, photo_of, put, shots, voc_xml, write_coco, write_voc, write_yolo
from PIL import Image, ImageFile

from distboost import Source, read_dataset
from distboost.data.boxes import with_classes
from distboost.data.photo_arrays import photos_from_arrays
from distboost.data.photo_sets import read_photos, read_test_photos
from distboost.data.photos import list_photos, photos_fingerprint, read_pixels
from distboost.data.readers.boxes.formats import has_boxes

PARTS = {"train": shots(12), "val": shots(3, 1), "test": shots(4, 2)}
GREY = np.zeros((40, 60), np.uint8)


def contents(photos):
    return [(p.name, p.shape, p.boxes.tobytes(), p.labels.tobytes(), p.ignored.tobytes()) for p in photos]


def sizes(photos):
    return len(photos.train), len(photos.validation), len(photos.test)


def one_photo(objects, size=None):
    put("a.png", GREY)
    return put("a.xml", voc_xml(Shot("a.png", GREY, objects), size))


@pytest.mark.parametrize("parts", [PARTS, {"train": shots(15)}])
def test_all_formats_give_the_same_photos(parts):
    first, *others = (read_photos(write(Path(write.__name__), parts)) for write in WRITERS)
    assert first.classes == ("king", "pawn", "rook & co")
    assert sizes(first) == ((12, 3, 4) if "test" in parts else (12, 0, 3))
    written = {shot.name: shot for photos in parts.values() for shot in photos}
    for photo in first.train + first.validation + first.test:
        objects = [(first.classes[label], *box) for label, box in zip(photo.labels, photo.boxes.tolist(), strict=True)]
        assert sorted(objects) == sorted(written[photo.name].objects)
        assert np.array_equal(read_pixels(photo), written[photo.name].pixels)
    for other in others:
        assert other.classes == first.classes and photos_fingerprint(other) == photos_fingerprint(first)
        assert all(contents(getattr(other, p)) == contents(getattr(first, p)) for p in ("train", "validation", "test"))


@pytest.mark.parametrize("width", [6000, 12000])
def test_six_decimals_hold_the_boxes_of_wide_photos(width):
    lefts = np.random.default_rng(0).uniform(0, width - 99, 200).round(2 if width == 6000 else 1)
    parts = {"train": [Shot("a.png", np.zeros((9, width), np.uint8), [("a", x, 0, x + 77, 9) for x in lefts.tolist()])]}
    yolo, coco = (read_photos(write(Path(write.__name__), parts)) for write in (write_yolo, write_coco))
    assert contents(yolo.train) == contents(coco.train) and set(yolo.train[0].boxes[:, 0]) == set(lefts)


def test_only_headers_are_read(monkeypatch):
    folder = write_voc(Path("set"), PARTS)
    monkeypatch.setattr(ImageFile.ImageFile, "load", None)
    assert sizes(read_photos(folder)) == (12, 3, 4) and len(list_photos([folder])) == 19


def test_the_holdout_is_seeded_and_leaves_every_class_in_training(refused):
    rare = Shot("rare.png", GREY, [("rare", 0, 0, 9, 9)])
    folder = write_coco(Path("set"), {"train": [*shots(19), rare]})
    draws = [read_photos(folder, holdout=0.5, seed=seed) for seed in (0, 0, 1, 2, 3, 4)]
    names = [{photo.name for photo in photos.test} for photos in draws]
    assert names[0] == names[1] != names[2] and all(len(held) >= 9 and "rare.png" not in held for held in names)
    assert "held out" in draws[0].notes[0]
    assert sizes(read_photos(folder, holdout=0)) == (20, 0, 0)
    refused(lambda: read_photos(folder, holdout=1), "--holdout", "less than 1")


def test_which_photos_test(refused):
    whole, two = write_coco(Path("whole"), PARTS), write_coco(Path("two"), {"train": shots(10), "valid": shots(3, 1)})
    other = write_voc(Path("other"), {"default": shots(6, 5, ("queen",))})
    assert sizes(read_photos(two)) == sizes(read_photos(two, holdout=0)) == (10, 0, 3)
    assert sizes(read_photos(two, holdout=0.2)) == (8, 3, 2)
    given = read_photos(whole, other)
    assert sizes(given) == (12, 3, 6) and "cannot be learnt: 'queen'" in given.notes[-1]
    assert [sizes(read_test_photos(path)) for path in (whole, two, other)] == [(0, 0, 4), (0, 0, 3), (0, 0, 6)]
    assert "flatter" in read_photos(other, other).notes[0]
    refused(lambda: read_photos(whole, holdout=0.3), "--holdout applies only")


def test_boxes_are_mended_and_counted():
    boxes = [(-5, 0, 70, 30), (20, 20, 10, 10), (5, 5, 5, 9), (61, 0, 70, 9), (1, 2, 3, 4), (1, 2, 3, 4)]
    photos = read_photos(one_photo([("a", *box) for box in boxes] + [("flat", 3, 3, 3, 3)]), holdout=0)
    assert photos.train[0].boxes.tolist() == [[0, 0, 60, 30], [1, 2, 3, 4], [10, 10, 20, 20]]
    assert photos.classes == ("a",)
    for note, words in zip(
        photos.notes, ["mended: 1", "cut there: 1", "left out: 3", "another are left out: 1"], strict=True
    ):
        assert words in note and "a.png" in note


def test_a_stated_size_that_is_not_the_photos(refused):
    def read(box, size):
        photos = read_photos(one_photo([("a", *box)], size), holdout=0)
        return photos.train[0].boxes[0].tolist(), len(photos.notes)

    assert read((10, 20, 100, 80), (80, 120)) == ([5, 10, 50, 40], 1)
    assert read((1, 2, 30, 40), (0, 0)) == ([1, 2, 30, 40], 0)
    assert read((1, 2, 30, 40), (50, 50)) == ([1, 2, 30, 40], 1)
    refused(lambda: read((1, 2, 30, 55), (60, 40)), "a.xml", "40 wide and 60 high", "a.png")


@pytest.mark.parametrize("orientation", range(1, 9))
def test_boxes_fit_a_photo_with_exif_rotation(orientation):
    stored, exif = GREY.copy(), Image.Exif()
    stored[5:15, 10:40], exif[274] = 255, orientation
    Image.fromarray(stored).save("a.png", exif=exif)
    upright = read_pixels(list_photos([Path("a.png")])[0])
    rows, columns = np.nonzero(upright)
    box = [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]
    drawn = [Shot("a.png", upright, [("a", *box)])] + [Shot("a.png", stored, [("a", 10, 5, 40, 15)])] * (
        orientation > 4
    )
    for shot in drawn:
        [photo] = read_photos(put("a.xml", voc_xml(shot)), holdout=0).train
        assert photo.shape == ((60, 40) if orientation > 4 else (40, 60)) and photo.boxes.tolist() == [box]


def test_numbered_classes_are_numbers():
    assert read_photos(one_photo([("10", 0, 0, 5, 5), ("9", 0, 0, 6, 6)])).classes == (9, 10)
    assert read_photos(one_photo([("10", 0, 0, 5, 5), ("09", 0, 0, 6, 6)])).classes == ("09", "10")


def test_photos_that_cannot_be_read_are_named_or_skipped(refused):
    folder = write_voc(Path("set"), PARTS)
    (folder / "JPEGImages/0-1.png").unlink()
    put(folder / "JPEGImages/0-2.png", "text")
    refused(lambda: read_photos(folder), "2 pictures", "0-1.xml", "not there", "0-2.png: is damaged")
    assert sizes(read_photos(folder, skip_bad=True)) == (10, 3, 4)
    refused(lambda: list_photos([folder]), "0-2.png")
    notes = []
    assert len(list_photos([folder], skip_bad=True, say=notes.append)) == 17 and "0-2.png" in notes[0]
    refused(lambda: read_photos(one_photo([])), "a.xml", "no training photo has a box")
    refused(lambda: read_photos(Path("nowhere")), "nowhere: no such file")


def test_photos_to_predict_on(refused):
    folder = write_coco(Path("set"), {"train": shots(11)})
    put(folder / "labels.cache", "not a picture")
    photos = list_photos([put("one.png", GREY), folder])
    assert [photo.name for photo in photos] == ["one.png", *(f"set/train/0-{n}.png" for n in range(11))]
    assert photos[0].shape == (40, 60) and not any(len(photo.boxes) for photo in photos)
    assert {p.name for p in list_photos([folder / "train/_annotations.coco.json"])} == {p.name for p in photos[1:]}
    Path("empty").mkdir()
    refused(lambda: list_photos([Path("empty")]), "empty: holds no pictures")


def test_deep_and_changed_files(refused):
    levels = np.arange(256, dtype=np.uint8).reshape(16, 16)
    [photo] = list_photos([put("deep.png", levels.astype(np.uint16) * 257)])
    assert read_pixels(photo).dtype == np.uint8 and np.array_equal(read_pixels(photo), levels)
    put("deep.png", GREY)
    refused(lambda: read_pixels(photo), "deep.png", "size")


def test_photos_in_memory_are_those_of_their_files():
    made = shots(10)
    files = read_photos(write_coco(Path("set"), {"train": made}), holdout=0)
    boxes, labels = ([[row[cut] for row in shot.objects] for shot in made] for cut in (slice(1, 5), 0))
    forms = (
        lambda shot: shot.pixels,
        lambda shot: shot.pixels.transpose(2, 0, 1) / 255,
        lambda shot: Image.fromarray(shot.pixels).convert("RGBA"),
        lambda shot: f"set/train/{shot.name}",
    )
    for form in forms:
        photos, classes = photos_from_arrays(map(form, made), boxes, labels)
        assert classes == files.classes
        assert [row[1:] for row in contents(photos)] == [row[1:] for row in contents(files.train)]
        assert all(np.array_equal(read_pixels(p), shot.pixels) for p, shot in zip(photos, made, strict=True))


def test_the_labels_of_photos_in_memory():
    boxes = [[(0, 0, 5, 5), (1, 1, 6, 6)]]
    assert photos_from_arrays([GREY], boxes)[1] == ("object",)
    assert photos_from_arrays([GREY], boxes, [np.array([10, 9])])[1] == (9, 10)
    assert photos_from_arrays([GREY], boxes, [["c", "a"]], ("a", "b", "c"))[0][0].labels.tolist() == [2, 0]
    assert photos_from_arrays([GREY], boxes, classes=("face",))[0][0].labels.tolist() == [0, 0]
    with pytest.warns(UserWarning, match=r"cut there: 1, as in images\[0\]"):
        assert photos_from_arrays([GREY], [[(0, 0, 99, 5)]])[0][0].boxes.tolist() == [[0, 0, 60, 5]]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ((GREY,), "a list of photos"),
        (([np.zeros(5)],), "images[0]: an array of shape (5,)"),
        (([GREY + np.nan],), "NaN"),
        (([GREY], []), "boxes: there must be an entry for each"),
        (([GREY], [[0, 0, 5, 5]]), "boxes[0]: the shape is (4,)"),
        (([GREY], [[(0, 0, 5, np.inf)]]), "boxes[0]: some edges"),
        (([GREY], [[(0, 0, 5, 5)]], [["a", "b"]]), "labels[0]"),
        (([GREY], [[(0, 0, 5, 5)]], [[None]]), "none missing"),
        (([GREY], [[(0, 0, 5, 5)] * 2], [["a", 1]]), "mixed"),
        (([GREY], [[(0, 0, 5, 5)]], [["z"]], ("a", "b")), "'z' are not among"),
    ],
)
def test_bad_photos_in_memory(refused, arguments, words):
    refused(lambda: photos_from_arrays(*arguments), words)


def test_labels_take_a_models_numbers(refused):
    photo = photo_of([(n, 0, 9, 9) for n in range(4)], [0, 2, 1, -1], [0, 0, 1, 1])
    assert with_classes([photo], ("b", "crowd", 7), ("7", "a", "b"))[0].labels.tolist() == [2, 0, -1, -1]
    refused(lambda: with_classes([photo], ("b", "crowd", "zebra"), ("a", "b")), "'zebra'", "'a', 'b'")


def test_the_fingerprint_follows_the_content_and_not_the_place():
    photos = read_photos(write_voc(Path("set"), PARTS))
    before = photos_fingerprint(photos)
    assert photos_fingerprint(read_photos(Path(shutil.copytree("set", "moved")).resolve())) == before
    *others, last = photos.test
    changed = [
        replace(photos, classes=("a", "b", "c")),
        replace(photos, validation=(), test=photos.validation + photos.test),
        *(
            replace(photos, test=(*others, replace(last, **change)))
            for change in ({"boxes": last.boxes + 1}, {"labels": last.labels + 1}, {"ignored": ~last.ignored})
        ),
    ]
    assert before not in map(photos_fingerprint, changed)
    put(last.pixels, 255 - read_pixels(last))
    assert photos_fingerprint(photos) != before


def test_what_classifiers_take_has_no_boxes(write_pictures, write_idx, x, y, monkeypatch):
    write_pictures("classes", x, y)
    write_pictures("parts/train", x, ["train", "images", "car"] * 10)
    write_idx("idx/train-images-idx3-ubyte", x)
    put("classes/data.yaml", "names: [1, 2, 10]")
    put("classes/info.json", {"images": [{"file_name": "1/0.png"}], "annotations": [{"category_id": 1}]})
    put("classes/1/0.xml", voc_xml(shots(2)[1]))
    put("parts/train/train/0.txt", "a caption")
    put("parts/table.txt", "1 0.5 0.5 0.1 0.1")
    for path in (
        "classes",
        "parts",
        "idx",
        "parts/table.txt",
        "classes/1/0.png",
        "mnist",
        "s3://bucket/x.json",
        "x" * 300,
    ):
        assert not has_boxes(Path(path)), path
    listed, scandir = [], os.scandir
    monkeypatch.setattr("os.scandir", lambda folder: listed.append(str(folder)) or scandir(folder))
    assert not has_boxes(Path("classes")) and listed == ["classes"]


def test_boxes_in_folders_that_may_be_classes():
    for index, shot in enumerate(shots(4)):
        file = put(Path("slides", f"day {index % 2}", shot.name), shot.pixels)
        put(file.with_suffix(".xml"), voc_xml(shot))
    assert any("move the subfolders into slides/images" in note for note in read_dataset(Source("slides")).notes)
    Path("moved").mkdir()
    Path("slides").rename("moved/images")
    assert has_boxes(Path("moved")) and sizes(read_photos(Path("moved"), holdout=0)) == (4, 0, 0)


def test_classes_that_a_limit_cuts_off_are_named():
    made = [Shot(f"{label}.png", GREY, [(label, 0, 0, 4, 4)]) for label in "ab"]
    photos = read_photos(write_voc(Path("set"), {"train": made}), holdout=0, limit=1)
    assert sizes(photos) == (1, 0, 0) and any("cannot be learnt" in note and "b" in note[-4:] for note in photos.notes)


def test_a_no_break_space_makes_no_second_class():
    shot = Shot("a.png", np.zeros((9, 9), np.uint8), [("red cell", 0, 0, 4, 4), ("red\xa0cell", 4, 4, 8, 8)])
    assert read_photos(write_voc(Path("set"), {"train": [shot]})).classes == ("red cell",)


@pytest.mark.parametrize("write", WRITERS)
def test_every_export_has_boxes(write):
    folder = write(Path("download/my set"), PARTS)
    assert has_boxes(folder) and has_boxes(folder.parent) and sizes(read_photos(folder.parent)) == (12, 3, 4)
