"""The folders that labelling tools export, and annotation files that are wrong."""

import json
from pathlib import Path

import numpy as np
import pytest
from exports import Shot, coco_json, put, voc_xml, yolo_text

from distboost.data.photo_sets import read_photos
from distboost.data.readers.boxes.coco import read_ids
from distboost.data.readers.boxes.formats import has_boxes

PIXELS = np.zeros((40, 50), np.uint8)
A, B = Shot("a.png", PIXELS, [("cat", 5, 4, 25, 20)]), Shot("b.png", PIXELS, [("dog", 10, 8, 30, 40)])
NAMES = ["dog", "cat"]
A_TEXT, B_TEXT = yolo_text(A, NAMES), yolo_text(B, NAMES)


def named(shot, name):
    return shot._replace(name=name)


def export(files):
    """Write some files into a folder. None stands for a photo."""
    for name, content in files.items():
        put(Path("set", name), PIXELS if content is None else content)
    return Path("set")


def objects(photos, part):
    return [
        (photos.classes[label], *box)
        for photo in getattr(photos, part)
        for label, box in zip(photo.labels, photo.boxes.tolist(), strict=True)
    ]


IN_PARTS = {
    "COCO 2017": {
        "annotations/instances_train2017.json": coco_json([A]),
        "annotations/instances_val2017.json": coco_json([named(B, "a.png")]),
        "annotations/captions_val2017.json": {"images": [{"id": 1, "file_name": "a.png"}], "annotations": []},
        "train2017/a.png": None,
        "val2017/a.png": None,
    },
    "CVAT COCO": {
        "annotations/instances_Train.json": coco_json([A]),
        "annotations/instances_Test.json": coco_json([B]),
        "images/Train/a.png": None,
        "images/Test/b.png": None,
    },
    "Roboflow VOC": {"train/a.xml": voc_xml(A), "train/a.png": None, "valid/b.xml": voc_xml(B), "valid/b.png": None},
    "VOCdevkit": {
        "VOCdevkit/VOC2007/Annotations/a.xml": voc_xml(A),
        "VOCdevkit/VOC2007/Annotations/b.xml": voc_xml(B),
        "VOCdevkit/VOC2007/ImageSets/Main/trainval.txt": "a\r\nb\r\n",
        "VOCdevkit/VOC2007/ImageSets/Main/val.txt": "\ufeffb\r\n",
        "VOCdevkit/VOC2007/ImageSets/Main/cat_test.txt": "a 1\n",
        "VOCdevkit/VOC2007/JPEGImages/a.jpg": None,
        "VOCdevkit/VOC2007/JPEGImages/b.jpg": None,
        "VOCdevkit/VOC2007/SegmentationClass/a.bmp": None,
    },
    "Roboflow YOLO": {
        "data.yaml": "train: ../train/images\nval: ../valid/images\ntest: ../test/images\nnames: [dog, cat]",
        "train/images/a.png": None,
        "train/labels/a.txt": A_TEXT,
        "valid/images/b.png": None,
        "valid/labels/b.txt": B_TEXT,
    },
    "YOLO from another machine": {
        "pets.yml": "path: /content/pets\ntrain: ['D:\\pets\\images\\one']\ntest: two.txt\nnames: {1: cat, 0: dog}",
        "two.txt": "./images/two/b.png\n",
        "images/one/a.png": None,
        "labels/one/a.txt": "\ufeff" + A_TEXT.replace("\n", "\r\n\r\n"),
        "images/two/b.png": None,
        "labels/two/b.txt": "0 0.2 0.2 0.6 0.5 0.4 1.0",
    },
    "CVAT YOLO": {
        "obj.names": "dog\ncat\n",
        "train.txt": "data/obj_train_data/a.png",
        "obj_train_data/a.png": None,
        "obj_train_data/a.txt": A_TEXT,
        "obj_Test_data/b.png": None,
        "obj_Test_data/b.txt": B_TEXT,
    },
}
WHOLE = {
    "Label Studio COCO": {
        "result.json": coco_json([named(A, "images\\1/a.png"), named(B, "/data/upload/b.png")]),
        "images/a.png": None,
        "images/b.png": None,
    },
    "Label Studio YOLO": {
        "classes.txt": "dog\ncat\n",
        "notes.json": {"categories": []},
        "images/a.png": None,
        "images/b.png": None,
        "labels/a.txt": A_TEXT,
        "labels/b.txt": B_TEXT,
    },
    "LabelImg YOLO": {"classes.txt": "dog\ncat\n", "a.png": None, "b.JPG": None, "a.txt": A_TEXT, "b.txt": B_TEXT},
    "YOLO with comments and capitals": {
        "classes.txt": "dog\ncat\n",
        "a.png": None,
        "b.png": None,
        "a.txt": "# class x y w h\n" + A_TEXT,
        "b.TXT": "# class x y w h\n" + B_TEXT,
    },
    "COCO saved by PowerShell": {
        "boxes.json": json.dumps(coco_json([A, B])).encode("utf-16"),
        "a.png": None,
        "b.png": None,
    },
    "LabelImg VOC, renamed": {
        "a.xml": voc_xml(named(A, "b.png")),
        "b.xml": voc_xml(named(B, "old.png")),
        "._a.xml": "resource fork",
        "a.png": None,
        "b.png": None,
    },
    "YOLO that validates on its training photos": {
        "data.yaml": "train: images\nval: images\nnames: [dog, cat]",
        "images/a.png": None,
        "images/b.png": None,
        "labels/a.txt": A_TEXT,
        "labels/b.txt": B_TEXT,
    },
}


@pytest.mark.parametrize("tool", IN_PARTS)
def test_exports_with_parts(tool):
    folder = export(IN_PARTS[tool])
    photos = read_photos(folder)
    assert has_boxes(folder) and (objects(photos, "train"), objects(photos, "test")) == (A.objects, B.objects)
    assert photos.train[0].pixels != photos.test[0].pixels and photos.train[0].pixels.suffix != ".bmp"


@pytest.mark.parametrize("tool", WHOLE)
def test_exports_without_parts(tool, monkeypatch):
    monkeypatch.chdir(export(WHOLE[tool]))
    photos = read_photos(Path(), holdout=0)
    assert has_boxes(Path()) and objects(photos, "train") == A.objects + B.objects and not photos.test


@pytest.mark.parametrize(
    ("tool", "path"),
    [
        ("COCO 2017", "annotations/instances_val2017.json"),
        ("Roboflow VOC", "valid"),
        ("Roboflow YOLO", "valid"),
        ("YOLO from another machine", "pets.yml"),
        ("VOCdevkit", "VOCdevkit/VOC2007/Annotations/b.xml"),
    ],
)
def test_a_file_or_a_part_can_be_named(tool, path):
    path = export(IN_PARTS[tool]) / path
    photos = read_photos(path, holdout=0)
    assert has_boxes(path) and objects(photos, "test" if photos.test else "train") == B.objects


def test_crowd_difficult_and_ignored_boxes():
    shot = A._replace(objects=[("cat", 1, 1, 9, 9), *A.objects])
    coco = coco_json([shot])
    coco["annotations"][1]["iscrowd"] = 1
    dlib = (
        "<dataset><images><image file='a.png'><box left='1' top='1' width='8' height='8' ignore='1'/>"
        "<box left='5' top='4' width='20' height='16'/></image></images></dataset>"
    )
    files = {"coco.json": coco, "a.xml": voc_xml(shot).replace("<difficult>0", "<difficult>1", 1), "dlib.xml": dlib}
    folder = export(files | {"a.png": None})
    for name in files:
        [photo] = read_photos(folder / name).train
        assert photo.ignored.tolist() == [True, False] and photo.labels.tolist() == [0, 0]
    assert "its COCO JSON is read" in read_photos(folder).notes[0]


def test_photos_without_an_annotation():
    folder = export({"a.png": None, "b.png": None, "a.txt": A_TEXT})
    yolo = read_photos(folder, holdout=0)
    assert len(yolo.train) == 2 and yolo.classes == (1,) and "no object: 1" in yolo.notes[0]
    voc = read_photos(export({"a.xml": voc_xml(A)}), holdout=0)
    assert len(voc.train) == 1 and "left out: 1, as set/b.png" in voc.notes[1]


def test_yolo_with_names_for_numbers(refused):
    folder = export({"a.png": None, "a.txt": "cat 0.5 0.5 0.1 0.1"})
    assert has_boxes(folder)
    refused(lambda: read_photos(folder), "a.txt: line 1: a value is 'cat'")


def test_coco_ids():
    content = coco_json([A, B])
    content["categories"].append({"id": 9, "name": "cat"})
    ids = read_ids(export({"coco.json": content, "a.png": None, "b.png": None}) / "coco.json")
    assert ids.images == {Path("set/a.png"): 100, Path("set/b.png"): 99} and ids.categories["cat"] == 2


def coco_with(**changes):
    content = coco_json([A])
    return content | {"annotations": [content["annotations"][0] | changes]}


YAML = {"data.yaml": "names: [dog, cat]"}
ENTITY = "<!DOCTYPE annotation [<!ENTITY e {}>]>" + voc_xml(A).replace("cat", "&e;")


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"x.json": '{"images": ['}, "x.json: cannot be read as COCO JSON"),
        ({"x.json": [1, 2]}, "x.json: is JSON, but not COCO's"),
        ({"x.json": {"images": []}}, "x.json: lists no photos"),
        ({"x.json": {"images": [{"id": 1}]}}, 'x.json: images[0] has no "file_name"'),
        ({"x.json": {"images": [{"id": 1, "file_name": "a.png"}] * 2}}, "the same id"),
        ({"x.json": coco_with(image_id=5)}, "annotations[0] has the image_id 5"),
        ({"x.json": coco_with(category_id=5)}, "annotations[0] has the category_id 5"),
        ({"x.json": coco_with(bbox=[1, 2])}, "annotations[0] has no bbox"),
        ({"x.json": coco_with(bbox=[1, 2, 3, float("nan")])}, "nan, not a number"),
        ({"x.json": coco_json([B]), "one/b.png": None, "two/b.png": None}, "could be set/one/b.png or set/two/b.png"),
        ({"a.xml": voc_xml(A)[:-9]}, "a.xml: cannot be read as Pascal VOC XML"),
        ({"a.xml": voc_xml(A).replace("25", "2,5")}, "a.xml: object 1: xmax is '2,5'"),
        ({"a.xml": voc_xml(A).replace("bndbox", "polygon")}, "object 1: xmin is missing"),
        ({"a.xml": "<annotations><image/></annotations>"}, "export the boxes as COCO"),
        ({"a.xml": ENTITY.format('"cat"')}, "a.xml: declares the XML entity 'e'"),
        ({"a.xml": ENTITY.format('SYSTEM "name.txt"'), "name.txt": "cat"}, "a.xml: declares the XML entity 'e'"),
        ({"x.xml": "<dataset><images><image file='a.png'><box/></image></images></dataset>"}, "left is missing"),
        ({"data.yaml": "names: [a"}, "data.yaml: cannot be read as YAML"),
        ({"data.yaml": "names: !!python/name:builtins.len"}, "data.yaml: cannot be read as YAML"),
        ({"data.yaml": "epochs: 3"}, "is not the data.yaml"),
        ({"data.yaml": "names: [yes, no]"}, "class 0 is not text; put it in quotes"),
        ({"data.yaml": "names: [a]\ntrain: gone"}, "'gone', which is not there"),
        (YAML, "no photo has a .txt file"),
        (YAML | {"a.txt": "\n0 0.5 0.5 0.1"}, "a.txt: line 2 has 4 values"),
        (YAML | {"a.txt": "2 0.5 0.5 0.1 0.1"}, "the class 2, which is not among the 2"),
        (YAML | {"a.txt": "0 5 5 20 20"}, "shares of the photo's size"),
    ],
)
def test_bad_files(refused, files, words):
    refused(lambda: read_photos(export(files | {"a.png": None}) / next(iter(files))), words)


def test_files_that_disagree(refused):
    folder = export({"one.json": coco_json([A]), "two.json": coco_json([named(B, "a.png")]), "a.png": None})
    refused(lambda: read_photos(folder), "one.json and set/two.json", "different boxes")


@pytest.mark.parametrize("keypoints", ["0.2 0.2 2", "0.2 0.2 1 0.3 0.3 1"])
def test_a_pose_sets_keypoints_are_no_polygon(keypoints):
    config = f"names: [dog, cat]\nkpt_shape: [{len(keypoints.split()) // 3}, 3]"
    folder = export({"images/a.png": None, "labels/a.txt": f"{A_TEXT.strip()} {keypoints}", "data.yaml": config})
    assert objects(read_photos(folder, holdout=0), "train") == [("cat", 5, 4, 25, 20)]


def test_shares_are_refused_where_the_format_has_pixels(refused):
    shares = Shot("a.png", PIXELS, [("cat", 0.1, 0.1, 0.5, 1)])
    folder = export({"a.png": None, "b.png": None, "x.json": coco_json([shares])})
    refused(lambda: read_photos(folder, holdout=0), "x.json", "shares", "pixels")
    assert len(read_photos(export({"x.json": coco_json([shares, B])}), holdout=0).train) == 2
