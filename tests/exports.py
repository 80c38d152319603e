"""Photos with boxes, written as labelling tools export them."""

import json
from pathlib import Path
from typing import NamedTuple
from xml.sax.saxutils import escape

import numpy as np
import yaml
from PIL import Image

from distboost.reporting.detection_data import describe_findings
from distboost.reporting.detection_page import detection_page
from distboost.runs.average_precision import judge_detections
from distboost.runs.detection.metrics import Findings
from distboost.types.photos import Detections, Photo


class Shot(NamedTuple):
    """A photo's file name, pixels and (label, left, top, right, bottom) for each object."""

    name: str
    pixels: np.ndarray
    objects: list


def shots(count, seed=0, classes=("pawn", "king", "rook & co")):
    """Noise of many sizes, with boxes at hundredths of a pixel. Every fifth photo has none."""
    random, made = np.random.default_rng(seed), []
    for index in range(count):
        height, width = random.integers(40, 90, 2)
        corners = random.uniform(0, [19, 19, 20, 20], (index % 5, 4)) + np.array([0, 0, 20, 20])
        objects = [(classes[random.integers(len(classes))], *box) for box in corners.round(2).tolist()]
        made.append(Shot(f"{seed}-{index}.png", random.integers(0, 256, (height, width, 3), np.uint8), objects))
    return made


def scenes(count, seed=0):
    """What a detector can learn: a red disc and a tall blue bar on noise, but in every fifth photo nothing."""
    random, made = np.random.default_rng(seed), []
    for index in range(count):
        pixels, objects = random.integers(90, 150, (56, 80 + index, 3), np.uint8), []
        rows, columns = np.indices(pixels.shape[:2]) + 0.5
        for label, start in zip(("bar", "disc"), random.permutation([2, 42]), strict=True):
            side, left, top = random.integers([22, start, 2], [28, start + 10, 24]).tolist()
            if index % 5 == 4:
                continue
            if label == "disc":
                pixels[np.hypot(rows - top - side / 2, columns - left - side / 2) < side / 2] = 230, 40, 40
                objects.append((label, left, top, left + side, top + side))
            else:
                pixels[top : top + side, left : left + side // 2] = 30, 60, 220
                objects.append((label, left, top, left + side // 2, top + side))
        made.append(Shot(f"{seed}-{index}.png", pixels, objects))
    return made


def put(file, content):
    file = Path(file)
    file.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, np.ndarray):
        Image.fromarray(content).save(file)
    elif isinstance(content, bytes):
        file.write_bytes(content)
    else:
        file.write_text(content if isinstance(content, str) else json.dumps(content), "utf-8")
    return file


def coco_json(photos):
    names = sorted({label for shot in photos for label, *_ in shot.objects}, reverse=True)
    images = [
        {"id": 100 - n, "file_name": shot.name, "height": shot.pixels.shape[0], "width": shot.pixels.shape[1]}
        for n, shot in enumerate(photos)
    ]
    annotations = [
        {"image_id": 100 - n, "category_id": 1 + names.index(label), "bbox": [x, y, right - x, bottom - y]}
        for n, shot in enumerate(photos)
        for label, x, y, right, bottom in reversed(shot.objects)
    ]
    categories = [{"id": n, "name": name} for n, name in enumerate(["everything", *names])]
    return {"images": images[::-1], "annotations": annotations, "categories": categories}


def voc_xml(shot, size=None):
    height, width = size or shot.pixels.shape[:2]
    objects = "".join(
        f"<object><name>{escape(label)}</name><difficult>0</difficult><bndbox><xmin>{left}</xmin><ymin>{top}</ymin>"
        f"<xmax>{right}</xmax><ymax>{bottom}</ymax></bndbox></object>"
        for label, left, top, right, bottom in shot.objects
    )
    size = f"<size><width>{width}</width><height>{height}</height></size>"
    return f"<annotation><filename>{shot.name}</filename>{size}{objects}</annotation>"


def yolo_text(shot, names):
    height, width = shot.pixels.shape[:2]
    return "".join(
        f"{names.index(label)} {(x + right) / 2 / width:.6f} {(y + bottom) / 2 / height:.6f} "
        f"{(right - x) / width:.6f} {(bottom - y) / height:.6f}\n"
        for label, x, y, right, bottom in shot.objects
    )


def write_coco(folder, parts):
    """As Roboflow does."""
    for part, photos in parts.items():
        put(folder / part / "_annotations.coco.json", coco_json(photos))
        for shot in photos:
            put(folder / part / shot.name, shot.pixels)
    return folder


def write_voc(folder, parts):
    """As the VOC challenge did."""
    for part, photos in parts.items():
        put(folder / f"ImageSets/Main/{part}.txt", "".join(Path(shot.name).stem + "\n" for shot in photos))
        for shot in photos:
            put(folder / "JPEGImages" / shot.name, shot.pixels)
            put((folder / "Annotations" / shot.name).with_suffix(".xml"), voc_xml(shot))
    return folder


def write_yolo(folder, parts):
    """As Ultralytics does."""
    names = list(dict.fromkeys(label for photos in parts.values() for shot in photos for label, *_ in shot.objects))
    put(
        folder / "data.yaml", yaml.safe_dump({part: f"images/{part}" for part in parts} | {"names": [*names, "unused"]})
    )
    for part, photos in parts.items():
        for shot in photos:
            put(folder / "images" / part / shot.name, shot.pixels)
            put((folder / "labels" / part / shot.name).with_suffix(".txt"), yolo_text(shot, names))
    return folder


def write_dlib(folder, parts):
    """As imglab does."""
    for part, photos in parts.items():
        images = ""
        for shot in photos:
            put(folder / shot.name, shot.pixels)
            boxes = "".join(
                f"<box top='{y}' left='{x}' width='{right - x}' height='{bottom - y}'>"
                f"<label>{escape(label)}</label></box>"
                for label, x, y, right, bottom in shot.objects
            )
            images += f"<image file='{shot.name}'>{boxes}</image>"
        put(folder / f"{part}.xml", f"<dataset><images>{images}</images></dataset>")
    return folder


WRITERS = (write_coco, write_voc, write_yolo, write_dlib)


def photo_of(boxes=(), labels=None, ignored=None, name="photo", pixels=None):
    """A photo in memory, grey and 200 x 300 by default."""
    pixels = np.full((200, 300), 128, np.uint8) if pixels is None else pixels
    boxes = np.array(boxes, float).reshape(-1, 4)
    labels = np.zeros(len(boxes)) if labels is None else labels
    ignored = np.zeros(len(boxes)) if ignored is None else ignored
    return Photo(name, pixels, pixels.shape[:2], boxes, np.array(labels, np.int32), np.array(ignored, bool))


def detections_of(*rows):
    """From rows of (label, probability, left, top, right, bottom)."""
    table = np.array(rows, float).reshape(-1, 6)
    return Detections(table[:, 2:], table[:, 0].astype(np.int32), table[:, 1])


def page_of(photos, found, classes=("cat", "dog"), name="pets"):
    """The page of a run that found this in its test photos."""
    findings = Findings(photos, found, judge_detections(photos, found, classes, 0.5))
    metrics = {"rounds": 1234, "startup_seconds": 2, "train_seconds": 5, "executor": "threads"}
    report_data = {"data": name, "train_photos": 9, "part": "test", **describe_findings(findings)}
    return detection_page(metrics | {"command": "distboost train pets"}, json.loads(json.dumps(report_data)))
