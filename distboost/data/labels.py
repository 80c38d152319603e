"""From labels as files spell them to sorted classes and indices."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from itertools import islice

import numpy as np

from distboost.types.dataset import Label, check_classes
from distboost.types.errors import DistboostError

NUMBER = re.compile(r"[-+]?((0|[1-9][0-9]*)(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]{1,2})?")  # "007" is a name
MISSING = {"nan", "na", "n/a", "#n/a", "null", "?"}


def tidy(text: str) -> str:
    """Trim text, and give accents one encoding."""
    return unicodedata.normalize("NFC", text).strip()


def listed(values: Iterable[object]) -> str:
    """The first few of `values`, for a one-line message."""
    shown = [repr(value)[:80] for value in islice(values, 7)]
    return ", ".join(shown[:6]) + ", ..." * (len(shown) > 6)


def as_vector(labels: np.ndarray, source: str) -> np.ndarray:
    """Labels that came as a vector, a column or one-hot rows, as a vector."""
    if labels.ndim == 2 and labels.shape[1] == 1:
        labels = labels[:, 0]
    elif labels.ndim == 2 and labels.dtype.kind in "buif" and (((labels != 0).sum(1) == 1) & labels.any(1)).all():
        labels = labels.argmax(1) if np.isin(labels, (0, 1)).all() else labels
    if labels.ndim != 1 or labels.dtype.kind not in "buifSUTO":
        raise DistboostError(f"{source}: labels of shape {labels.shape} ({labels.dtype}) are not one label a row")
    if labels.dtype.kind == "f" and not (finite := np.isfinite(labels)).all():
        raise DistboostError(f"{source}: the label of row {finite.argmin() + 1} is NaN or infinite")
    return labels


def find_classes(labels: np.ndarray, source: str) -> tuple[Label, ...]:
    """The sorted classes: integers or floats if every label reads as one, and otherwise text."""
    values = _distinct(labels)[0]
    numbers = [_number(value) for value in values]
    words = [value for value, number in zip(values, numbers, strict=True) if number is None]
    if "" in words or (0 < len(words) < len(values) and all(str(word).lower() in MISSING for word in words)):
        raise DistboostError(f"{source}: some labels are missing (written as {listed(words)}); remove those rows")
    kind = float if any(isinstance(number, float) for number in numbers) else int
    if words or labels.dtype == bool:
        classes = sorted(set(values))
    else:
        classes = sorted({kind(number) for number in numbers if number is not None})
    check_classes(source, len(classes))
    return tuple(classes)


def encode(labels: np.ndarray, classes: Sequence[Label], source: str) -> np.ndarray:
    """Turn labels into int32 indices into `classes`."""
    values, inverse = _distinct(labels)
    index = {label: place for place, label in enumerate(classes)}
    spelt = {str(label): place for place, label in enumerate(classes)}
    places = [spelt.get(str(value), index.get(_number(value), -1)) for value in values]  # type: ignore[arg-type]
    if unknown := [value for value, place in zip(values, places, strict=True) if place < 0]:
        raise DistboostError(f"{source}: the labels {listed(unknown)} are not among the classes ({listed(classes)})")
    return np.array(places, np.int32)[inverse]


def doubts(classes: Sequence[Label], y: np.ndarray) -> list[str]:
    """Notes on classes that may be slips of the hand."""
    spellings: dict[str, list[Label]] = {}
    for label in classes:
        if isinstance(label, str) and len(label) > 1:
            spellings.setdefault(unicodedata.normalize("NFKC", label).casefold().rstrip("."), []).append(label)
    notes = [f"The labels {listed(s)} look alike, but are separate classes." for s in spellings.values() if len(s) > 1]
    if lone := [label for label, count in zip(classes, np.bincount(y), strict=True) if count == 1]:
        notes.append(f"These classes have only one row each: {listed(lone)}.")
    return notes


def _distinct(labels: np.ndarray) -> tuple[list[Label], np.ndarray]:
    values, inverse = np.unique(labels, return_inverse=True)
    plain = [v.decode(errors="backslashreplace") if isinstance(v, bytes) else v for v in values.tolist()]
    return [tidy(value) if isinstance(value, str) else value for value in plain], inverse


def _number(value: Label) -> int | float | None:
    if isinstance(value, str):
        if len(value) > 40 or not NUMBER.fullmatch(value):
            return None
        value = int(value) if value.lstrip("+-").isdigit() else float(value)
    return int(value) if value == int(value) else value
