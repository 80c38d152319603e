"""What every reader of boxes returns, and the parsing of fields and XML that they share."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from distboost.data.cells import tidy
from distboost.types.errors import DistboostError

LARGEST_NUMBER = 1e12
"""A coordinate or a size beyond this is taken for damage."""


class Box(NamedTuple):
    """A box as its file has it: the `edges` left, top, right and bottom, and its class's name, if it has one."""

    edges: tuple[float, float, float, float]
    label: str | None
    ignored: bool = False


@dataclass(frozen=True)
class Annotation:
    """What a file says about one photo.

    Attributes:
        source: the file that says it.
        photo: the photo's file, which need not exist.
        part: "train", "validation", "test", or None if nothing tells.
        size: the height and width that the boxes were drawn on, or zeros if the file does not say.
        relative: whether the edges are shares of the photo's width and height, and not pixels.
    """

    source: Path
    photo: Path
    boxes: tuple[Box, ...]
    part: str | None = None
    size: tuple[float, float] = (0, 0)
    relative: bool = False


def number(value: object, what: str) -> float:
    """Read a finite number. `what` names the file and the field."""
    try:
        result = float(value)  # type: ignore[arg-type]
    except (TypeError, ValueError):
        result = float("nan")
    if not abs(result) < LARGEST_NUMBER:
        raise DistboostError(f"{what} is missing" if value is None else f"{what} is {value!r:.40}, not a number")
    return result


def stated_size(height: object, width: object) -> tuple[float, float]:
    """Read a photo's size as an annotation states it. Tools leave it out, or write 0 or "Unspecified"."""
    try:
        return number(height, "height"), number(width, "width")
    except DistboostError:
        return 0, 0


def class_name(value: object) -> str | None:
    """Tidy a class's name, with one plain space between its words. An empty one is None."""
    words = [] if value is None else tidy(str(value)).split()
    return " ".join(words) or None


def is_set(flag: object) -> bool:
    """Read a flag such as `difficult` or `iscrowd`."""
    return str(flag).strip().lower() in ("1", "1.0", "true", "yes")


def parse_xml(file: Path) -> Element:
    """Parse XML, and refuse entities. They can exhaust memory or read other files, and no labelling tool uses them."""

    def refuse_entity(name: str, *_: object) -> None:
        raise DistboostError(f"{file}: declares the XML entity {name!r:.40}; entities are not read")

    builder, parser = TreeBuilder(), expat.ParserCreate()
    parser.StartElementHandler, parser.EndElementHandler = builder.start, builder.end
    parser.CharacterDataHandler, parser.EntityDeclHandler = builder.data, refuse_entity
    parser.Parse(file.read_bytes(), True)
    return builder.close()
