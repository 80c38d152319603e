"""Choosing a table's label, group and features, by name or by position."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from distboost.data.cells import listed, tidy
from distboost.data.readers.folders import DIGITS, natural
from distboost.data.readers.parts import ReadRequest
from distboost.types.dataset import TableSchema, check_limits
from distboost.types.errors import DistboostError

NUMBERED = re.compile(r"[^0-9]*[0-9]+([x_][0-9]+)?")  # pixel17, 3x12
UNNAMED = re.compile(r"|Unnamed: [0-9]+|__index_level_[0-9]+__")  # a data frame's index, or a last separator
POSITION = re.compile(r"first|last|[1-9][0-9]{0,8}", re.IGNORECASE)


@dataclass(frozen=True)
class Header:
    """Which of a table's columns are read.

    Attributes:
        names: of all columns; their positions from 1 where the table has no header.
        named: whether it has one.
        features: indices into `names`, in the model's order. `label` and `group` are indices too.
        notes: what was left out.
    """

    names: tuple[str, ...]
    named: bool
    features: tuple[int, ...]
    label: int | None
    group: int | None
    notes: tuple[str, ...]

    @property
    def columns(self) -> tuple[str, ...]:
        """The names of the features."""
        return tuple(self.names[place] for place in self.features)


def label_name(request: ReadRequest) -> str:
    """Give the name or the position by which the column of labels is looked for."""
    return request.label or (request.schema.label if request.schema else None) or "label"


def needed_names(request: ReadRequest) -> tuple[str, ...]:
    """Give the columns that the model finds by name."""
    return request.schema.columns or () if isinstance(request.schema, TableSchema) else ()


def needed_width(request: ReadRequest) -> int | None:
    """Count the features that a row must have, if that is known."""
    if shape := request.image_shape:
        return shape[0] * shape[1]
    return request.schema.width if isinstance(request.schema, TableSchema) else None


def choose_columns(
    cells: Sequence[str], named: bool, request: ReadRequest, source: str, index: Collection[str] = ()
) -> Header:
    """Choose among columns whose first row is `cells`. A data frame's `index` is used only if it is asked for."""
    check_limits(source, 0, (len(cells),))
    names = tuple(map(tidy, cells)) if named else tuple(str(place + 1) for place in range(len(cells)))
    places = [place for place, name in enumerate(names) if not UNNAMED.fullmatch(name)]
    exact: dict[str, list[int]] = {}
    folded: dict[str, list[int]] = {}
    for place in places:
        exact.setdefault(names[place], []).append(place)
        folded.setdefault(names[place].casefold(), []).append(place)
    found = f"the header has {listed(names[place] for place in places)}"
    if not named:
        found = f"the table has no header, and its {len(names):,} columns go by first, last or a position from 1"

    def find(name: str, needed: bool, advice: str = "", by_position: bool = True) -> int | None:
        matches = exact.get(tidy(name)) or folded.get(tidy(name).casefold(), [])
        if len(matches) > 1:
            raise DistboostError(f"{source}: {len(matches)} columns are named {name!r}; {found}")
        if not matches and by_position and POSITION.fullmatch(name):
            ends = {"first": places[:1], "last": places[-1:]}
            matches = ends[name.lower()] if name.lower() in ends else list(range(len(names))[int(name) - 1 : int(name)])
        if needed and not matches:
            raise DistboostError(f"{source}: no column is named {name!r}{advice}; {found}")
        return matches[0] if matches else None

    training = request.schema is None
    dropped = {find(name, training, " for --drop") for name in request.drop} - {None}
    group = find(request.group, training, " for --group") if request.group else None
    free = [place for place in places if place not in dropped and place != group and names[place] not in index]
    # Rows to predict may lack their labels. A position then means a feature.
    label_is_absent = not request.labelled and len(free) == needed_width(request)
    advice = " (choose the labels with --label COLUMN)"
    label = find(label_name(request), request.labelled, advice, by_position=not label_is_absent)
    if request.labelled and label in dropped:
        raise DistboostError(f"{source}: --drop names the column of labels")
    free = [place for place in free if place != label]
    by_name = needed_names(request) if named else ()
    wanted = [find(name, True, ", which the model needs", False) for name in by_name or [names[p] for p in free]]
    features = [place for place in wanted if place is not None]
    if request.image_shape:
        features = _pixel_columns(names, features)
    if not features:
        raise DistboostError(f"{source}: has no columns besides the labels; {found}")
    if (width := needed_width(request)) not in (None, len(features)):
        taker = "images of {}x{} need".format(*request.image_shape) if request.image_shape else "the model needs"
        raise DistboostError(
            f"{source}: {taker} {width:,} columns, not {len(features):,} (--label and --drop leave out others); {found}"
        )
    used = {*features, label, group, *dropped}
    unused = [name or f"column {place + 1}, with no name" for place, name in enumerate(names) if place not in used]
    notes = (f"{source}: left out {listed(unused)}.",) if unused and training else ()
    label, group = label if request.labelled else None, group if training else None
    return Header(names, named, tuple(features), label, group, notes)


def _pixel_columns(names: Sequence[str], free: list[int]) -> list[int]:
    """Take the columns that count up, as pixel0, pixel1 and so on, in that order; failing those, all as they stand."""
    families = {p: DIGITS.sub("0", names[p].casefold()) for p in free if NUMBERED.fullmatch(names[p])}
    for family, size in Counter(families.values()).most_common(1):
        if size > len(free) / 2:
            members = [place for place in families if families[place] == family]
            return sorted(members, key=lambda place: natural(names[place].casefold()))
    return free
