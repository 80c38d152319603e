"""YOLO's text: a file for each photo, with a line for each box, and a data.yaml that names the classes and parts."""

import os
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import yaml

from distboost.data.readers.boxes.annotations import Annotation, Box, class_name, number
from distboost.data.readers.boxes.layout import PARTS, TRAIN, Layout, as_written, normalised, pictures_in
from distboost.data.readers.parts import reading
from distboost.types.errors import DistboostError

CONFIG = "data.yaml"
NAME_LISTS = ("classes.txt", "obj.names", "classes.names", "_darknet.labels")
"""Where LabelImg, Label Studio, CVAT and Darknet keep the classes' names, one on each line."""
LARGEST_SHARE = 2
"""Coordinates are shares of a photo's side, and may overshoot a little. A larger number must be in pixels."""

Names = dict[int, str | None]


def read_yolo(config_file: Path | None, layout: Layout, notes: list[str]) -> list[Annotation]:
    """Read the photos that a data.yaml lists or, without one, all in the folder. One with no text has no object."""
    config = _load(config_file) if config_file else {}
    photos = _listed_photos(config, config_file, notes) if config_file else []
    photos = photos or [(photo, layout.part(photo.parent)) for photo in pictures_in(layout.pictures)]
    config_names = _config_names(config, config_file)
    listed_names = cache(_listed_names)
    source = config_file or layout.folder
    annotations, without_text = [], []
    for photo, part in photos:
        if file := _label_file(photo):
            boxes = _boxes(file, config_names or listed_names(file.parent, layout.root), "kpt_shape" in config)
            annotations.append(Annotation(file, photo, boxes, part, relative=True))
        else:
            without_text.append(Annotation(source, photo, (), part))
    if not annotations:
        raise DistboostError(f"{source}: no photo has a .txt file of its name, beside it or in labels/ beside images/")
    if without_text:
        count, example = len(without_text), without_text[0].photo
        notes.append(f"{source}: photos with no .txt file are taken to hold no object: {count:,}, as {example}.")
    return annotations + without_text


def _load(file: Path) -> dict[str, Any]:
    """Parse a data.yaml, with its keys in lower case."""
    with reading(file, "YAML"):
        config = yaml.safe_load(file.read_bytes())
    if not isinstance(config, dict) or not config.keys() & {"names", "nc"}:
        raise DistboostError(f'{file}: is not the data.yaml of a YOLO set, which has the classes\' "names"')
    return {str(key).lower(): value for key, value in config.items()}


def _config_names(config: dict[str, Any], file: Path | None) -> Names:
    """Read the classes' names from a data.yaml, which has them as a list or by number."""
    names = config.get("names") or {}
    names = dict(enumerate(names)) if isinstance(names, list) else names
    if not isinstance(names, dict) or not all(str(index).isdecimal() for index in names):
        raise DistboostError(f'{file}: "names" is neither a list nor a mapping from numbers to names')
    for index, name in names.items():
        if type(name) not in (str, int):  # YAML takes yes, no and 1.10 for other things
            raise DistboostError(f"{file}: the name of class {index} is not text; put it in quotes")
    return {int(index): class_name(name) for index, name in names.items()}


def _listed_names(folder: Path, root: Path) -> Names:
    """Read the nearest list of names, from a folder up to the one above the root, as the root may be only a part."""
    for parent in folder.resolve(), *folder.resolve().parents:
        if (file := parent / CONFIG).is_file():
            return _config_names(_load(file), file)
        for file in (parent / name for name in NAME_LISTS):
            if file.is_file():
                with reading(file, "a list of classes"):
                    return dict(enumerate(map(class_name, file.read_text("utf-8-sig").rstrip().splitlines())))
        if parent == root.resolve().parent:
            break
    return {}


def _listed_photos(config: dict[str, Any], file: Path, notes: list[str]) -> list[tuple[Path, str | None]]:
    """List the photos of each part, which is one or more folders or text files of paths."""
    bases = [file.parent]
    if isinstance(config.get("path"), str) and (base := _locate(config["path"], bases)):
        bases.insert(0, base)
    photos: list[tuple[Path, str | None]] = []
    for word, part in PARTS.items():
        entries = config.get(word) or []
        for entry in entries if isinstance(entries, list) else [entries]:
            if not isinstance(entry, str):
                raise DistboostError(f'{file}: "{word}" is neither a path nor a list of paths')
            if not (path := _locate(entry, bases)):
                if part == TRAIN:
                    raise DistboostError(f'{file}: "{word}" names {entry!r}, which is not there')
                notes.append(f'{file}: "{word}" names {entry!r}, which is not there.')
            elif path.is_dir():
                photos += [(photo, part) for photo in pictures_in(path)]
            else:
                with reading(path, "a list of photos"):
                    lines = filter(str.strip, path.read_text("utf-8-sig").splitlines())
                photos += [(_locate(line, [path.parent, *bases]) or path.parent / line, part) for line in lines]
    return photos


def _locate(written: str, bases: Sequence[Path]) -> Path | None:
    """Find a path under one of the `bases`. As it may be another machine's, leading folders may be dropped."""
    names = as_written(written).parts
    paths = (base.joinpath(*names[start:]) for start in range(len(names) or 1) for base in bases)
    return next(map(normalised, filter(os.path.exists, paths)), None)


def _label_file(photo: Path) -> Path | None:
    """Find a photo's text file: with "labels" in place of the last "images" in its path, or else near the photo."""
    text = photo.with_suffix(".txt")
    candidates = [text, text.parent / "labels" / text.name, normalised(text.parent / ".." / "labels" / text.name)]
    if images := next((folder for folder in text.parents if "images" in folder.name.lower()), None):
        within = text.relative_to(images)
        candidates = [images.with_name("labels") / within, images.with_name("Labels") / within, *candidates]
    spellings = (file.with_suffix(suffix) for file in candidates for suffix in (".txt", ".TXT"))
    return next(filter(os.path.isfile, spellings), None)


def _boxes(file: Path, names: Names, has_keypoints: bool) -> tuple[Box, ...]:
    """Read a photo's text file. In a pose set, keypoints follow each box, and are left out."""
    with reading(file, "YOLO text"):
        lines = [line.split() for line in file.read_text("utf-8-sig").splitlines()]
    if has_keypoints:
        lines = [fields[:5] for fields in lines]
    numbered = ((n, fields) for n, fields in enumerate(lines, 1) if fields and not fields[0].startswith("#"))
    return tuple(_box(fields, names, f"{file}: line {n}") for n, fields in numbered)


def _box(fields: list[str], names: Names, where: str) -> Box:
    """Read a class with a centre and a size, or with the corners of a polygon."""
    if len(fields) < 5 or len(fields) % 2 == 0:
        raise DistboostError(f"{where} has {len(fields)} values, and not a class, x, y, width and height")
    index, *values = (number(field, f"{where}: a value") for field in fields)
    if index < 0 or index % 1 or (names and index not in names):
        raise DistboostError(f"{where} has the class {fields[0]}, which is not among the {len(names)} that are named")
    if (largest := max(map(abs, values))) > LARGEST_SHARE:
        raise DistboostError(f"{where} has the value {largest:g}, but YOLO's are shares of the photo's size, 0 to 1")
    label = names[int(index)] if names else str(int(index))
    if len(values) > 4:
        return Box((min(values[::2]), min(values[1::2]), max(values[::2]), max(values[1::2])), label)
    x, y, width, height = values
    return Box((x - width / 2, y - height / 2, x + width / 2, y + height / 2), label)
