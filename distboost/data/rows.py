"""Choosing, from the labels alone, which rows train and which are held out."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from distboost.data.cells import Coded, listed
from distboost.data.labels import Names, doubts, encode, find_classes, match_full_stops, name_classes, tidy_labels
from distboost.data.options import Source
from distboost.data.readers.parts import Part
from distboost.types.dataset import Label, count_codes, hold_out
from distboost.types.errors import DistboostError

HOLDOUT = 0.2


@dataclass(frozen=True, eq=False)
class PartRows:
    """Some of a part's rows: their `mask`, and their labels and groups as a `Split` has them."""

    part: Part
    mask: np.ndarray
    y: np.ndarray
    groups: np.ndarray | None = None

    @staticmethod
    def of(part: Part, mask: np.ndarray, y: np.ndarray) -> "PartRows":
        """Take the rows in `mask`, whose labels are `y`, and number their groups."""
        groups = part.groups if part.groups is None or mask.all() else part.groups[mask]
        if groups is not None and groups.dtype != np.int32:
            groups = Coded.of(groups.tolist()).codes
        return PartRows(part, mask, y, groups)

    @property
    def origins(self) -> np.ndarray | None:
        """The rows' numbers in the user's table."""
        return None if self.part.origins is None else self.part.origins[self.mask]

    def take(self, chosen: np.ndarray) -> "PartRows":
        """Keep those of these rows that are in the mask `chosen`."""
        if chosen.all():
            return self
        mask = np.zeros(len(self.mask), bool)
        if chosen.any():
            mask[self.mask] = chosen
        return PartRows(self.part, mask, self.y[chosen], None if self.groups is None else self.groups[chosen])


@dataclass(frozen=True)
class Choice:
    """The rows of a part that train and those that are held out, their classes, and what must be said of them."""

    train: PartRows
    held: PartRows
    classes: tuple[Label, ...]
    class_names: Names
    notes: list[str]


def labelled(part: Part, classes: Sequence[Label] = ()) -> tuple[Part, np.ndarray]:
    """Tidy a part's labels, and mask the rows that have one. A folder's name is always a label."""
    if part.pieces:
        pieces, masks = zip(*(labelled(piece, classes) for piece in part.pieces), strict=True)
        return Part.join(pieces), np.concatenate(masks)
    assert part.labels is not None
    labels = tidy_labels(part.labels, part.name, not (part.files or part.stored), classes)
    labels, notes = match_full_stops(labels, classes)
    part = replace(part, labels=labels).noting(*notes)
    if None not in labels.values:
        return part, np.broadcast_to(True, len(labels))
    usable = np.array([value is not None for value in labels.values])[labels.codes]
    if not usable.any():
        raise DistboostError(f"{part.name}: no row has a label")
    lacking = np.flatnonzero(~usable) if part.origins is None else part.origins[~usable]
    note = f"{part.name}: left out {len(lacking):,} of {len(usable):,} rows for lack of a label"
    return part.noting(f"{note} ({listed(map(int, lacking))})."), usable


def labels_of(part: Part, mask: np.ndarray) -> Coded:
    """Give the labels of some of a part's rows."""
    assert part.labels is not None
    return part.labels if mask.all() else Coded(part.labels.values, part.labels.codes[mask])


def without(part: Part, mask: np.ndarray, files: Collection[str]) -> np.ndarray:
    """Take some picture files out of a mask."""
    sound = [
        rows & [file not in files for file in piece.files] if piece.files else rows for piece, rows in part.split(mask)
    ]
    return np.concatenate(sound) if files else mask


def choose_rows(part: Part, usable: np.ndarray, source: Source, has_test: bool) -> Choice:
    """Find the classes of the `usable` rows, and apply --holdout, --group, --limit and --class-names."""
    labels = labels_of(part, usable)
    chosen = bool(source.class_names) or all(piece.files or piece.stored for piece, _ in part.split(usable))
    classes = find_classes(labels, part.name, chosen)
    rows = PartRows.of(part, usable, encode(labels, classes, part.name))
    notes = doubts(labels, classes, rows.y)
    fraction = 0 if has_test else HOLDOUT if source.holdout is None else source.holdout
    held = hold_out(rows.y, fraction, (source.seed or 0) % 2**32, rows.groups)
    if fraction and rows.groups is not None and not held.any():
        raise DistboostError(
            f"{source.data}: no group is small enough to hold out and leave every class a row; "
            "give a larger --holdout, or --holdout 0"
        )
    if fraction:
        share = f"{fraction * 100:g}% of each class"
        share = share if rows.groups is None else f"whole groups, to come near {share}"
        notes.append(
            f"{source.data} has no test part, so {held.sum():,} of its {len(held):,} rows ({share}) are held out for "
            "testing; --holdout changes that."
        )
    if names := name_classes(classes, source.class_names, source.data):
        classes = tuple(sorted(source.class_names))
        rows = replace(rows, y=encode(Coded(source.class_names, rows.y), classes, part.name))
    train = rows.take(~held) if fraction else rows
    if source.limit is not None and source.limit < len(train.y):
        first = _first_rows(train.y, source.limit, len(classes), source.data)
        if first[source.limit :].any():
            notes.append(f"The first {source.limit:,} rows lack a class, so --limit took the first rows of each class.")
        train = train.take(first)
    return Choice(train, rows.take(held), classes, names, notes)


def _first_rows(y: np.ndarray, limit: int, classes: int, source: str) -> np.ndarray:
    """Mask the first `limit` rows or, if those lack a class, the first of each class, in the classes' proportions."""
    if limit < classes:
        raise DistboostError(f"{source}: --limit {limit} is fewer than its {classes} classes")
    first = np.zeros(len(y), bool)
    if count_codes(y[:limit], classes).all():
        first[:limit] = True
    else:
        depth = np.concatenate([np.arange(count) / count for count in count_codes(y, classes)])
        first[np.argsort(y, kind="stable")[np.argsort(depth, kind="stable")[:limit]]] = True
    return first
