"""COCO's JSON: one file that lists photos, categories and boxes."""

import json
from pathlib import Path
from typing import Any, NamedTuple

from distboost.data.readers.boxes.annotations import Annotation, Box, class_name, is_set, number, stated_size
from distboost.data.readers.boxes.layout import Layout, as_written
from distboost.data.readers.parts import reading
from distboost.types.errors import DistboostError

FIELDS = {"images": ("id", "file_name"), "categories": ("id", "name"), "annotations": ("image_id", "category_id")}
"""The lists of a COCO file, and the fields that each of their entries must have."""


class CocoIds(NamedTuple):
    """The ids that a COCO file gives to the photos' files and to the classes' names."""

    images: dict[Path, int | str]
    categories: dict[str, int | str]


def read_coco(file: Path, layout: Layout) -> list[Annotation]:
    """Read the photos of a COCO file, with their boxes."""
    with reading(file, "COCO JSON"):
        content = _load(file)
        names = {str(category["id"]): class_name(category["name"]) for category in content["categories"]}
        boxes: dict[str, list[Box]] = {str(image["id"]): [] for image in content["images"]}
        if len(boxes) < len(content["images"]):
            raise DistboostError(f"{file}: several images have the same id")
        for index, entry in enumerate(content["annotations"]):
            where = f"{file}: annotations[{index}]"
            for field, known in ("image_id", boxes), ("category_id", names):
                if str(entry[field]) not in known:
                    raise DistboostError(f"{where} has the {field} {entry[field]!r:.40}, which the file does not list")
            boxes[str(entry["image_id"])].append(_box(entry, names[str(entry["category_id"])], where))
        part = layout.part(file)
        return [
            Annotation(
                file,
                layout.find_photo(file, as_written(image["file_name"])),
                tuple(boxes[str(image["id"])]),
                part,
                stated_size(image.get("height"), image.get("width")),
            )
            for image in content["images"]
        ]


def read_ids(file: Path) -> CocoIds:
    """Read a COCO file's ids. Of two categories with one name, as Roboflow writes them, the one in use counts."""
    with reading(file, "COCO JSON"):
        content, layout = _load(file), Layout(file)
        used = {entry["category_id"] for entry in content["annotations"]}
        categories = sorted(content["categories"], key=lambda category: category["id"] in used)
        return CocoIds(
            {layout.find_photo(file, as_written(image["file_name"])): image["id"] for image in content["images"]},
            {str(class_name(category["name"])): category["id"] for category in categories},
        )


def _box(entry: dict[str, Any], label: str | None, where: str) -> Box:
    """Read one entry of "annotations". A crowd is ignored."""
    if not isinstance(entry.get("bbox"), list) or len(entry["bbox"]) != 4:
        raise DistboostError(f"{where} has no bbox of the form [left, top, width, height]")
    left, top, width, height = (number(value, f"{where}: a value of bbox") for value in entry["bbox"])
    ignored = is_set(entry.get("iscrowd")) or is_set(entry.get("ignore"))
    return Box((left, top, left + width, top + height), label, ignored)


def _load(file: Path) -> dict[str, Any]:
    """Parse the file, and check that its lists have the fields that are needed."""
    content = json.loads(file.read_bytes())
    if not isinstance(content, dict) or "images" not in content:
        raise DistboostError(f'{file}: is JSON, but not COCO\'s, which lists "images", "annotations" and "categories"')
    for key, fields in FIELDS.items():
        if not isinstance(content.setdefault(key, []), list):
            raise DistboostError(f'{file}: "{key}" is not a list')
        for index, entry in enumerate(content[key]):
            if missing := [field for field in fields if not isinstance(entry, dict) or field not in entry]:
                raise DistboostError(f'{file}: {key}[{index}] has no "{missing[0]}"')
    return content
