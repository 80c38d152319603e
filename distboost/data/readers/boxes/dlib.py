"""dlib's XML, which imglab writes: one file that lists photos and their boxes."""

from pathlib import Path
from xml.etree.ElementTree import Element

from distboost.data.readers.boxes.annotations import Annotation, Box, class_name, is_set, number, parse_xml, stated_size
from distboost.data.readers.boxes.layout import Layout, as_written
from distboost.data.readers.parts import reading
from distboost.types.errors import DistboostError


def read_dlib(file: Path, layout: Layout) -> list[Annotation]:
    """Read the photos of a dlib file, with their boxes."""
    annotations, part = [], layout.part(file)
    with reading(file, "dlib's XML"):
        for position, image in enumerate(parse_xml(file).iterfind("images/image"), 1):
            if not (name := image.get("file")):
                raise DistboostError(f"{file}: image {position} names no file")
            boxes = tuple(_box(box, f"{file}: in a box of {name!r}") for box in image.iterfind("box"))
            size = stated_size(image.get("height"), image.get("width"))
            annotations.append(Annotation(file, layout.find_photo(file, as_written(name)), boxes, part, size))
    return annotations


def _box(box: Element, where: str) -> Box:
    """Read one <box>. `where` names it in a message."""
    left, top, width, height = (number(box.get(key), f"{where}, {key}") for key in ("left", "top", "width", "height"))
    ignored = is_set(box.get("ignore")) or is_set(box.get("difficult"))
    return Box((left, top, left + width, top + height), class_name(box.findtext("label")), ignored)
