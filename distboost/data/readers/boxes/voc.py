"""Pascal VOC's XML: a file for each photo, and lists of the parts in ImageSets."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path, PurePosixPath
from xml.etree.ElementTree import Element

from distboost.data.readers.boxes.annotations import Annotation, Box, class_name, is_set, number, parse_xml, stated_size
from distboost.data.readers.boxes.layout import PARTS, Layout, as_written, is_picture
from distboost.data.readers.parts import reading
from distboost.types.errors import DistboostError

EDGES = ("xmin", "ymin", "xmax", "ymax")


def read_voc(files: Sequence[Path], layout: Layout) -> list[Annotation]:
    """Read some photos' files. Coordinates are taken as written, as today's tools count them from 0."""
    annotations = []
    listed_parts = cache(_listed_parts)
    for file in files:
        with reading(file, "Pascal VOC XML"):
            root = parse_xml(file)
            if root.tag != "annotation":
                raise DistboostError(
                    f"{file}: is XML, but neither Pascal VOC's nor dlib's; export the boxes as COCO, Pascal VOC or YOLO"
                )
            boxes = tuple(_box(entry, f"{file}: object {n}") for n, entry in enumerate(root.iterfind("object"), 1))
            size = stated_size(root.findtext("size/height"), root.findtext("size/width"))
            photo = layout.find_photo(file, *_photo_names(file, root))
        part = layout.part(file.parent)
        # The nearest ImageSets within the user's folder overrules the names of the folders.
        for folder in file.parents[: len(file.relative_to(layout.folder).parts)]:
            if parts := listed_parts(folder):
                within = PurePosixPath(*file.relative_to(folder).with_suffix("").parts[1:])
                part = parts.get(str(within), parts.get(file.stem))
                break
        annotations.append(Annotation(file, photo, boxes, part, size))
    return annotations


def _photo_names(file: Path, root: Element) -> list[PurePosixPath]:
    """List what the photo may be called. Files are often renamed in pairs, so the name inside the XML comes last."""
    inside = as_written(root.findtext("filename") or file.stem)
    like_file = PurePosixPath(file.stem if is_picture(file.stem) else file.stem + inside.suffix)
    return [inside] if like_file.name == inside.name else [like_file, inside]


def _box(entry: Element, where: str) -> Box:
    """Read one <object>. `where` names it in a message."""
    left, top, right, bottom = (number(entry.findtext(f"bndbox/{edge}"), f"{where}: {edge}") for edge in EDGES)
    return Box((left, top, right, bottom), class_name(entry.findtext("name")), is_set(entry.findtext("difficult")))


def _listed_parts(folder: Path) -> dict[str, str]:
    """Give the part of each name in a folder's ImageSets. The later list wins, so trainval yields to val."""
    lists = {file.stem.lower(): file for at in ("ImageSets", "ImageSets/Main") for file in (folder / at).glob("*.txt")}
    parts = {}
    for word, part in PARTS.items():
        if word in lists:
            with reading(lists[word], "a list of photos"):
                for name in map(as_written, lists[word].read_text("utf-8-sig").splitlines()):
                    parts[name.stem if is_picture(name.name) else str(name)] = part
    return parts
