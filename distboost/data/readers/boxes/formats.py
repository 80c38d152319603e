"""Telling whether DATA has boxes and in which format, and handing it to its reader."""

import codecs
import mmap
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from heapq import nsmallest
from pathlib import Path

from distboost.data.locations import is_url
from distboost.data.readers.boxes.annotations import Annotation
from distboost.data.readers.boxes.coco import read_coco
from distboost.data.readers.boxes.dlib import read_dlib
from distboost.data.readers.boxes.layout import ANNOTATION_FOLDERS, PARTS, Layout, is_picture, walk, words
from distboost.data.readers.boxes.voc import read_voc
from distboost.data.readers.boxes.yolo import CONFIG, read_yolo
from distboost.types.errors import DistboostError

COCO, VOC, DLIB, YOLO = FORMATS = ("COCO JSON", "Pascal VOC XML", "dlib's XML", "YOLO text")
"""Where a folder has several formats, the earliest of these is read."""
BY_SUFFIX = {".json": COCO, ".xml": VOC, ".yaml": CONFIG, ".yml": CONFIG}
EXPORT_WORDS = {*PARTS, *ANNOTATION_FOLDERS, *("images", "data", "dataset", "obj", "export", "voc", "vocdevkit")}
"""What the folders of an export are called. Any other subfolder may be a class."""
SEARCH_DEPTH, SAMPLED_FILES = 4, 50
"""`has_boxes` looks this many folders deep, and at this many files of each suffix in a folder."""
SHORT_READ, LONG_READ = 1 << 12, 1 << 20
"""The bytes that are read to tell a format: few where each photo has a file, and more where one file has them all."""
YOLO_LINE = re.compile(rb"(\xef\xbb\xbf)?\s*(#.*\n\s*)*\w[\w.-]*([ \t]+-?[\d.,]+([eE][-+]?\d+)?){4}")
"""How a YOLO file starts. A class's name in place of its number is let through, so that the reader can say so."""
COCO_KEYS = ('"images"', '"file_name"', '"bbox"')


def names_boxes(data: str) -> bool:
    """Tell whether DATA, as the user typed it, is photos with boxes."""
    is_local_path = data not in ("", "mnist") and not is_url(data)
    return is_local_path and has_boxes(Path(os.path.expanduser(data)))  # noqa: PTH111


def has_boxes(path: Path) -> bool:
    """Tell whether DATA is photos with boxes. Folders that may be a classifier's classes are not looked into."""
    has_no_classes = False

    def subfolders_to_search(folder: Path, subfolders: list[str]) -> list[str]:
        nonlocal has_no_classes
        if len(folder.parts) - len(path.parts) >= SEARCH_DEPTH:
            return []
        if folder == path:  # a lone subfolder is no set of classes, unless it is a part that holds them
            has_no_classes = len(subfolders) == 1 and subfolders[0].lower() not in PARTS
        if has_no_classes or len(subfolders) == 1 or folder.name.lower() in ANNOTATION_FOLDERS:
            return subfolders
        return [name for name in subfolders if words(name) and EXPORT_WORDS.issuperset(words(name))]

    if not os.path.isdir(path):  # noqa: PTH112
        return path.suffix.lower() in BY_SUFFIX and os.path.isfile(path)  # noqa: PTH113
    with suppress(DistboostError):  # the classifiers' reader names a folder that cannot be listed
        for folder, names in walk(path, subfolders_to_search):
            if any(kind != CONFIG for kind, _ in _annotation_files(folder, names, SAMPLED_FILES)):
                return True
    return False


def unused_boxes_notes(data: str, pictures: Sequence[str]) -> list[str]:
    """Tell a user whose classes' `pictures` have boxes beside them how to get a detector instead."""
    if not (pictures and has_boxes(Path(pictures[0]).parent)):
        return []
    advice = f"To train a detector on them, move the subfolders into {Path(data, 'images')}."
    return [f"{data}: its subfolders are read as classes, and the boxes in them are not used. {advice}"]


def read_annotations(path: Path, notes: list[str]) -> list[Annotation]:
    """Read an annotation file, or all of one format in a folder."""
    if not os.path.exists(path):  # noqa: PTH110
        raise DistboostError(f"{path}: no such file or folder")
    layout = Layout(path)
    files = _files_by_format(path)
    found = [kind for kind in FORMATS if kind in files or (kind == YOLO and CONFIG in files)]
    if not found:
        raise DistboostError(f"{path}: holds no boxes in {', '.join(FORMATS[:-1])} or {FORMATS[-1]}")
    if found[1:]:
        notes.append(f"{path}: its {found[0]} is read, and not its {' or '.join(found[1:])}.")

    if found[0] == YOLO:
        return read_yolo(_config(files.get(CONFIG, [])), layout, notes)
    if found[0] == VOC:
        annotations = read_voc(files[VOC], layout)
    else:
        read = read_coco if found[0] == COCO else read_dlib
        annotations = [annotation for file in files[found[0]] for annotation in read(file, layout)]
    if not annotations:
        raise DistboostError(f"{path}: lists no photos")
    if path.is_dir() and (left_out := _unannotated(annotations)):
        notes.append(f"{path}: photos that no annotation names are left out: {len(left_out):,}, as {min(left_out)}.")
    return annotations


def _files_by_format(path: Path) -> dict[str, list[Path]]:
    """Find the annotation files in a folder. A single file goes by its suffix, so that its reader names any fault."""
    files: dict[str, list[Path]] = {}
    if path.is_dir():
        for folder, names in walk(path):
            for kind, file in _annotation_files(folder, names):
                files.setdefault(kind, []).append(file)
    elif path.is_file() and (kind := BY_SUFFIX.get(path.suffix.lower(), "")):
        files[DLIB if kind == VOC and _format_of(path) == DLIB else kind] = [path]
    return files


def _annotation_files(folder: Path, names: list[str], most: int | None = None) -> Iterator[tuple[str, Path]]:
    """Yield the format and path of the annotation files among these, trying at `most` so many of each suffix."""
    others = [name for name in names if not is_picture(name)]
    for suffix in (*BY_SUFFIX, ".txt"):
        matching = [name for name in others if name.lower().endswith(suffix)]
        if suffix == ".txt" and matching:
            matching = _yolo_candidates(folder, matching, names)
        for name in nsmallest(most or len(matching), matching):
            if kind := _format_of(folder / name):
                yield kind, folder / name
                if kind == YOLO:  # one is enough, as its reader starts from the photos
                    break


def _yolo_candidates(folder: Path, texts: list[str], names: list[str]) -> list[str]:
    """Keep the text files that are not empty, and lie under "labels" or beside a picture of the same name."""
    under_labels = "labels" in (name.lower() for name in folder.resolve().parts[-2:])
    if not under_labels:
        stems = {name.rpartition(".")[0] for name in names if is_picture(name)}
        texts = [name for name in texts if name.rpartition(".")[0] in stems]
    return [name for name in texts if _size(folder / name)]


def _size(file: Path) -> int:
    """Give a plain file's size, and 0 for anything else."""
    return file.stat().st_size if os.path.isfile(file) else 0  # noqa: PTH113


def _format_of(file: Path) -> str | None:
    """Tell a file's format from its content, without parsing it."""
    if not _size(file):
        return None
    suffix = file.suffix.lower()
    with suppress(OSError), file.open("rb") as stream:
        if suffix == ".json":
            with mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as content:
                encoding = "utf-16-le" if content[:2] == codecs.BOM_UTF16_LE else "utf-8"
                is_coco = all(content.find(key.encode(encoding)) >= 0 for key in COCO_KEYS)
            return COCO if is_coco else None
        start = stream.read(SHORT_READ if suffix in (".xml", ".txt") else LONG_READ)
        start = start.replace(b"\0", b"")  # so that the patterns match UTF-16 too
        if suffix == ".txt":
            return YOLO if YOLO_LINE.match(start.removeprefix(codecs.BOM_UTF16_LE)) else None
        if suffix in (".yaml", ".yml"):
            names_classes = re.search(rb"(?m)^\W*(names|nc)\W*:", start)
            describes_network = b"backbone:" in start
            return CONFIG if names_classes and not describes_network else None
        root = re.search(rb"<(annotations?|dataset)[\s>]", start)
        if root and root[1] != b"dataset":
            return VOC
        if root and b"<images" in start + stream.read(LONG_READ):
            return DLIB
    return None


def _config(files: list[Path]) -> Path | None:
    """Choose the YAML file that is nearest the top folder, and among those the one called data.yaml."""
    ranks = [(len(file.parts), file.name != CONFIG) for file in files]
    best = [file for file, rank in zip(files, ranks, strict=True) if rank == min(ranks)]
    if best[1:]:
        raise DistboostError(f"{best[0]} and {best[1]} both describe a YOLO set; name the one to read")
    return best[0] if best else None


def _unannotated(annotations: list[Annotation]) -> set[Path]:
    """Find the pictures that no annotation names, in the folders of those that one does."""
    named = {annotation.photo for annotation in annotations}
    folders = filter(os.path.isdir, {photo.parent for photo in named})
    listings = (next(walk(folder)) for folder in folders)
    return {folder / name for folder, names in listings for name in names if is_picture(name)} - named
