"""Choosing a table's label and features from the names of its columns."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from distboost.data.labels import NUMBER, listed, tidy
from distboost.data.readers.folders import DIGITS, natural
from distboost.data.readers.parts import Request
from distboost.types.dataset import ImageSchema, TableSchema, check_limits
from distboost.types.errors import DistboostError

NUMBERED = re.compile(r"[^0-9]*[0-9]+([x_][0-9]+)?")  # pixel17, 3x12
UNNAMED = re.compile(r"|Unnamed: [0-9]+|__index_level_[0-9]+__")  # a data frame's index, or a last separator


@dataclass(frozen=True)
class Header:
    """A table's column names, and which of them are the features and the label."""

    names: tuple[str, ...]
    features: tuple[int, ...]
    """Places in `names`, in the model's order."""
    label: int | None
    pixels: bool
    notes: tuple[str, ...]

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(self.names[place] for place in self.features)


def read_header(cells: Sequence[str], request: Request, source: str) -> Header:
    """Choose the columns, or refuse a row that is no header."""
    names = tuple(map(tidy, cells))
    check_limits(source, 0, (len(names),))
    named = [place for place, name in enumerate(names) if not UNNAMED.fullmatch(name)]
    exact: dict[str, list[int]] = {}
    folded: dict[str, list[int]] = {}
    for place in named:
        exact.setdefault(names[place], []).append(place)
        folded.setdefault(names[place].casefold(), []).append(place)
    found = f"the row taken for the header has {listed(names[place] for place in named)}"

    def find(name: str, needed: bool, advice: str = "") -> int | None:
        places = exact.get(tidy(name)) or folded.get(tidy(name).casefold(), [])
        if len(places) > 1:
            raise DistboostError(f"{source}: {len(places)} columns are named {name!r}; {found}")
        if needed and not places:
            raise DistboostError(f"{source}: no column is named {name!r}{advice}; {found}")
        return places[0] if places else None

    schema = request.schema
    by_name = schema.columns if isinstance(schema, TableSchema) else None
    label_name = request.label or (schema.label if schema else None) or "label"
    if not by_name and _is_data([names[place] for place in named], label_name):
        raise DistboostError(f"{source}: needs a header, a row that names the columns; {found}")
    label = find(label_name, request.labelled, " (choose the labels with --label COLUMN)")
    dropped = {find(name, schema is None, " for --drop") for name in request.drop}
    if request.labelled and label in dropped:
        raise DistboostError(f"{source}: --drop names the column of labels")
    free = [place for place in named if place != label and place not in dropped]
    shape = schema.shape if isinstance(schema, ImageSchema) else request.size
    if by_name:
        wanted = [find(name, True, ", which the model needs") for name in by_name]
    else:
        wanted = [find(names[place], True) for place in free]
    features = [place for place in wanted if place is not None]
    if shape:
        features = _pixel_columns(names, features, shape, source, found)
    if not features:
        raise DistboostError(f"{source}: has no columns besides the labels; {found}")
    used = {*features, label, *dropped}
    unused = [name or f"column {place + 1}, with no name" for place, name in enumerate(names) if place not in used]
    notes = (f"{source}: left out {listed(unused)}.",) if unused and schema is None else ()
    return Header(names, tuple(features), label if request.labelled else None, bool(shape), notes)


def _is_data(names: list[str], label: str) -> bool:
    """Whether a row is mostly numbers, unless they count the columns or stand beside the label's name."""
    numbers = [float(name) for name in names if NUMBER.fullmatch(name)]
    words = {name.casefold() for name in names if not NUMBER.fullmatch(name)}
    counting = numbers in (list(range(len(numbers))), list(range(1, len(numbers) + 1)))
    return len(numbers) > len(words) and not counting and label.casefold() not in words


def _pixel_columns(names: Sequence[str], free: list[int], shape: tuple[int, int], source: str, found: str) -> list[int]:
    """Columns that count up, as pixel0, pixel1 and so on, in that order; failing those, all as they stand."""
    families = {p: DIGITS.sub("0", names[p].casefold()) for p in free if NUMBERED.fullmatch(names[p])}
    count = shape[0] * shape[1]
    for family, size in Counter(families.values()).most_common(1):
        if size > len(free) / 2:
            free = [place for place in families if families[place] == family]
            free.sort(key=lambda place: natural(names[place].casefold()))
    if len(free) != count:
        raise DistboostError(
            f"{source}: images of {shape[0]}x{shape[1]} need {count} columns of pixels, not {len(free)} "
            f"(--drop leaves out others); {found}"
        )
    return free
