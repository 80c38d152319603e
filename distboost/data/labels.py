"""From labels as files spell them to sorted classes and indices."""

import re
import unicodedata
from collections.abc import Callable, Hashable, Iterable, Sequence

import numpy as np

from distboost.data.cells import AMOUNT, MISSING, MISSING_NUMBERS, Coded, listed, tidy
from distboost.types.dataset import Label, check_classes, count_codes
from distboost.types.errors import DistboostError

NUMBER = re.compile(r"[-+]?((0|[1-9][0-9]*)(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]{1,2})?")  # "007" is a name
MANY_NUMBERS = 10  # classes, from which numbers with few rows each are taken for measurements

Names = tuple[tuple[Label, str], ...]


def coded_labels(labels: np.ndarray, source: str) -> Coded:
    """Code labels that came as a vector, a column or one-hot rows."""
    if labels.ndim == 2 and labels.shape[1] == 1:
        labels = labels[:, 0]
    elif labels.ndim == 2 and labels.dtype.kind in "buif" and (((labels != 0).sum(1) == 1) & labels.any(1)).all():
        labels = labels.argmax(1) if np.isin(labels, (0, 1)).all() else labels
    if labels.ndim != 1 or labels.dtype.kind not in "buifSUTO":
        raise DistboostError(f"{source}: labels of shape {labels.shape} ({labels.dtype}) are not one label a row")
    values, codes = np.unique(labels, return_inverse=True)
    return Coded(values.tolist(), codes.astype(np.int32))


def tidy_labels(labels: Coded, source: str, gaps: bool, classes: Sequence[Label] = ()) -> Coded:
    """Make each value a `Label`, or None if the labels may have `gaps` and it is one. No known class is a gap."""
    values = [_label(value) for value in labels.values]
    if any(value in (np.inf, -np.inf) for value in values):
        raise DistboostError(f"{source}: some labels are infinite")
    words = {value for value in values if isinstance(value, str) and _number(value) is None}
    among_numbers = len(words) < len(values) and all(word.lower() in MISSING_NUMBERS - {"none"} for word in words)
    missing = (words if among_numbers else set(MISSING)) - set(classes) if gaps else set()
    return Coded([None if value in missing else value for value in values], labels.codes)


def find_classes(labels: Coded, source: str, chosen: bool = False) -> tuple[Label, ...]:
    """Sort the classes: numbers if every label reads as one and none is lost by that, and otherwise text.

    Labels that may be measurements are refused, unless they were `chosen` as classes.
    """
    counts = labels.counts
    values = [value for value, count in zip(labels.values, counts, strict=True) if count]
    if not chosen:
        _check_not_measurements(values, counts[counts > 0], source)
    numbers = [number for value in values if (number := _number(value)) is not None]
    classes: set[Label]
    if all(isinstance(value, bool) for value in values):
        classes = set(values)
    elif len(numbers) < len(values) or alike(values, _fraction):  # such as the versions 1.1 and 1.10
        classes = set(map(str, values))
    else:
        classes = set(map(float if any(isinstance(number, float) for number in numbers) else int, numbers))
    check_classes(source, len(classes))
    return tuple(sorted(classes))


def name_classes(classes: Sequence[Label], names: Sequence[str], source: str) -> Names:
    """Pair numbered classes with the user's names for them."""
    if names and isinstance(classes[0], str):
        raise DistboostError(f"{source}: --class-names is for numbered classes, but these are {listed(classes)}")
    if names and len(names) != len(classes):
        raise DistboostError(
            f"{source}: --class-names gives {len(names)} names, but there are {len(classes)} classes: {listed(classes)}"
        )
    return tuple(zip(classes, names, strict=False))


def encode(labels: Coded, classes: Sequence[Label], source: str, names: Names = ()) -> np.ndarray:
    """Turn labels into int32 indices into `classes`. The numbers in `names` stand for the classes so named."""
    known = [(label, place) for place, label in enumerate(classes)]
    known += [(number, classes.index(name)) for number, name in names]
    by_value: dict[object, int] = dict(known)
    by_spelling = {str(label): place for label, place in known}
    used = {value for value, count in zip(labels.values, labels.counts, strict=True) if count}
    unclear = {value for twins in alike(used, _fraction) for value in twins}
    places = [
        by_spelling.get(str(value), -1 if value in unclear else by_value.get(_number(value), -1))
        for value in labels.values
    ]
    if unknown := [value for value, place in zip(labels.values, places, strict=True) if place < 0 and value in used]:
        raise DistboostError(f"{source}: the labels {listed(unknown)} are not among the classes ({listed(classes)})")
    return labels.codes if places == list(range(len(places))) else np.array(places, np.int32)[labels.codes]


def match_full_stops(labels: Coded, classes: Sequence[Label]) -> tuple[Coded, list[str]]:
    """Take labels that differ from a class only by a last full stop for that class, with a note."""
    bare = {label.removesuffix("."): label for label in classes if isinstance(label, str)}
    strangers = [value for value in labels.values if isinstance(value, str) and value not in classes]
    matches = {value: bare[value.removesuffix(".")] for value in strangers if value.removesuffix(".") in bare}
    notes = [f"The labels {listed(matches)} are taken for the classes {listed(matches.values())}."] * bool(matches)
    return Coded([matches.get(value, value) for value in labels.values], labels.codes), notes


def doubts(labels: Coded, classes: Sequence[Label], y: np.ndarray) -> list[str]:
    """Write notes on classes that may be slips of the hand, and on `labels` that became one class."""
    notes = look_alike_notes(classes)
    if not isinstance(classes[0], str):
        notes += [
            f"The labels {listed(twins)} are one number, and one class." for twins in alike(labels.values, _number)
        ]
    if lone := [label for label, count in zip(classes, count_codes(y, len(classes)), strict=True) if count == 1]:
        notes.append(f"These classes have only one row each: {listed(lone)}.")
    return notes


def look_alike_notes(classes: Sequence[Label]) -> list[str]:
    """Write a note for each set of classes that differ only in letter case, a full stop or a number's spelling."""
    return [f"The labels {listed(twins)} look alike, but are separate classes." for twins in alike(classes, looks)]


def looks(label: Label) -> Hashable:
    """Give what is left of text without its letter case, a last full stop or a number's spelling."""
    if not isinstance(label, str) or len(label) < 2:
        return label
    return _fraction(label) or unicodedata.normalize("NFKC", label).casefold().rstrip(".")


def alike(values: Iterable[Label], key: Callable[[Label], Hashable]) -> list[list[Label]]:
    """List the sets of different values that share a `key` other than None."""
    sharing: dict[Hashable, list[Label]] = {}
    for value in dict.fromkeys(values):
        sharing.setdefault(key(value), []).append(value)
    return [twins for shared, twins in sharing.items() if shared is not None and len(twins) > 1]


def _check_not_measurements(values: Sequence[Label], counts: np.ndarray, source: str) -> None:
    """Refuse many numbers of which a third occur once, if they are fractions or have few rows each."""
    if len(values) < MANY_NUMBERS or 3 * np.count_nonzero(counts == 1) < len(values):
        return
    numbers = all(_number(value) is not None or AMOUNT.fullmatch(str(value)) for value in values)
    if numbers and (counts.mean() < 3 or not all(isinstance(_number(value), int) for value in values)):
        raise DistboostError(
            f"{source}: the labels look like measurements, not classes: {len(values):,} different numbers in "
            f"{counts.sum():,} rows ({listed(values)}); choose another column, or sort them into ranges"
        )


def _label(value: object) -> Label | None:
    if isinstance(value, bytes):
        value = value.decode(errors="backslashreplace")
    if value is None or value != value:
        return None
    return value if isinstance(value, int | float) else tidy(str(value))


def _number(value: Label | None) -> int | float | None:
    if isinstance(value, str):
        if len(value) > 40 or not NUMBER.fullmatch(value):
            return None
        value = int(value) if value.lstrip("+-").isdigit() else float(value)
    return int(value) if value is not None and value == int(value) else value


def _fraction(value: Label) -> float | None:
    """Read text that spells a number with a fraction."""
    number = _number(value) if isinstance(value, str) else None
    return number if isinstance(number, float) else None
