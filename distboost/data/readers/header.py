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
        return tuple(self.names[column] for column in self.features)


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


class ColumnFinder:
    """Finds a table's columns by name, in any letter case, or by position.

    Attributes:
        usable: the indices of the columns that have a name, or of all if there is no header.
        summary: tells the user, in a refusal, what columns there are.
    """

    def __init__(self, names: tuple[str, ...], named: bool, source: str) -> None:
        self._width, self._source = len(names), source
        self.usable = [column for column, name in enumerate(names) if not UNNAMED.fullmatch(name)]
        self._exact: dict[str, list[int]] = {}
        self._folded: dict[str, list[int]] = {}
        for column in self.usable:
            self._exact.setdefault(names[column], []).append(column)
            self._folded.setdefault(names[column].casefold(), []).append(column)
        if named:
            self.summary = f"the header has {listed(names[column] for column in self.usable)}"
        else:
            positions = "first, last or a position from 1"
            self.summary = f"the table has no header, and its {len(names):,} columns go by {positions}"

    def find(self, name: str, needed: bool, advice: str = "", by_position: bool = True) -> int | None:
        """Give a column's index, or None if there is none. One that is `needed` is then refused, with the `advice`."""
        matches = self._exact.get(tidy(name)) or self._folded.get(tidy(name).casefold(), [])
        if len(matches) > 1:
            raise DistboostError(f"{self._source}: {len(matches)} columns are named {name!r}; {self.summary}")
        if not matches and by_position and POSITION.fullmatch(name):
            matches = self._at_position(name.lower())
        if needed and not matches:
            raise DistboostError(f"{self._source}: no column is named {name!r}{advice}; {self.summary}")
        return matches[0] if matches else None

    def _at_position(self, position: str) -> list[int]:
        if position in ("first", "last"):
            return self.usable[:1] if position == "first" else self.usable[-1:]
        return [int(position) - 1] if int(position) <= self._width else []


def choose_columns(
    cells: Sequence[str], named: bool, request: ReadRequest, source: str, index: Collection[str] = ()
) -> Header:
    """Choose among columns whose first row is `cells`. A data frame's `index` is used only if it is asked for."""
    check_limits(source, 0, (len(cells),))
    names = tuple(map(tidy, cells)) if named else tuple(str(column + 1) for column in range(len(cells)))
    finder = ColumnFinder(names, named, source)
    training = request.schema is None
    dropped = {finder.find(name, training, " for --drop") for name in request.drop} - {None}
    group = finder.find(request.group, training, " for --group") if request.group else None
    taken = {*dropped, group}
    free = [column for column in finder.usable if column not in taken and names[column] not in index]

    # Rows to predict may lack their labels. A position then means a feature.
    label_is_absent = not request.labelled and len(free) == needed_width(request)
    advice = " (choose the labels with --label COLUMN)"
    label = finder.find(label_name(request), request.labelled, advice, by_position=not label_is_absent)
    if request.labelled and label in dropped:
        raise DistboostError(f"{source}: --drop names the column of labels")

    model_names = needed_names(request) if named else ()
    wanted = model_names or [names[column] for column in free if column != label]
    found = [finder.find(name, True, ", which the model needs", by_position=False) for name in wanted]
    features = [column for column in found if column is not None]
    if request.image_shape:
        features = _pixel_columns(names, features)
    _check_width(len(features), request, source, finder.summary)

    used = {*features, label, group, *dropped}
    unused = [name or f"column {column + 1}, with no name" for column, name in enumerate(names) if column not in used]
    notes = (f"{source}: left out {listed(unused)}.",) if unused and training else ()
    label = label if request.labelled else None
    group = group if training else None
    return Header(names, named, tuple(features), label, group, notes)


def _check_width(count: int, request: ReadRequest, source: str, summary: str) -> None:
    """Refuse a `count` of features that is 0, or not what the model or the size of the images needs."""
    if not count:
        raise DistboostError(f"{source}: has no columns besides the labels; {summary}")
    if (width := needed_width(request)) not in (None, count):
        needs = "images of {}x{} need".format(*request.image_shape) if request.image_shape else "the model needs"
        raise DistboostError(
            f"{source}: {needs} {width:,} columns, not {count:,} (--label and --drop leave out others); {summary}"
        )


def _pixel_columns(names: Sequence[str], free: list[int]) -> list[int]:
    """Take the columns that count up, as pixel0, pixel1 and so on, in that order; failing those, all as they stand."""
    numbered = [column for column in free if NUMBERED.fullmatch(names[column])]
    patterns = {column: DIGITS.sub("0", names[column].casefold()) for column in numbered}
    for pattern, size in Counter(patterns.values()).most_common(1):
        if size > len(free) / 2:
            members = [column for column in patterns if patterns[column] == pattern]
            return sorted(members, key=lambda column: natural(names[column].casefold()))
    return free
