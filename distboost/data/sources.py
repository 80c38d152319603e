"""From the user's DATA and options to a data set."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from distboost.data import images
from distboost.data.conversion import converted, fit
from distboost.data.labels import doubts, encode, find_classes
from distboost.data.memory import require_memory
from distboost.data.readers.formats import check_table_options, locate, open_parts, open_test
from distboost.data.readers.parts import Part, Progress, Request
from distboost.types.dataset import MAX_SIDE, Dataset, ImageSchema, Label, Schema, Split, check_limits, hold_out
from distboost.types.errors import DistboostError

HOLDOUT = 0.2
TRAIN, TEST = 0, 1


@dataclass(frozen=True)
class Source:
    """DATA, and the options that say how to read it."""

    data: str = "mnist"
    test: str | None = None
    holdout: float | None = None
    limit: int | None = None
    size: tuple[int, int] | None = None
    label: str | None = None
    drop: tuple[str, ...] = ()
    seed: int = 0

    def __post_init__(self) -> None:
        object.__setattr__(self, "data", str(self.data))  # either may come as a Path
        object.__setattr__(self, "test", self.test and str(self.test))
        if self.size is not None:  # JSON gives lists
            object.__setattr__(self, "size", tuple(self.size))
        object.__setattr__(self, "drop", (self.drop,) if isinstance(self.drop, str) else tuple(self.drop))
        if self.holdout is not None and not 0 <= self.holdout < 1:
            raise DistboostError(f"--holdout must be at least 0 and less than 1, not {self.holdout}")
        if self.limit is not None and self.limit < 1:
            raise DistboostError(f"--limit must be at least 1, not {self.limit}")
        if self.size is not None and not (len(self.size) == 2 and 1 <= min(self.size) <= max(self.size) <= MAX_SIDE):
            raise DistboostError(f"--size must be a height and a width from 1 to {MAX_SIDE}, not {self.size}")


@dataclass(eq=False)
class Plan:
    """A data set whose labels are known and whose rows are still to be read."""

    part: Part
    test_part: Part | None
    training: np.ndarray
    """The mask of the rows of `part` that train; `held` is that of the rows that test."""
    held: np.ndarray
    y: tuple[np.ndarray, np.ndarray]
    classes: tuple[Label, ...]
    schema: Schema
    """Has its background once `batches` has run to its end."""
    notes: tuple[str, ...]

    def batches(self, progress: Progress | None = None) -> Iterator[tuple[int, np.ndarray]]:
        """(TRAIN or TEST, its next rows), reading the data once."""
        done, total = 0, len(self.y[TRAIN]) + len(self.y[TEST])
        borders = []
        for side, x in self._sides():
            if side == TRAIN and x.ndim == 3:
                borders.append(images.border_means(x))
            yield side, x
            done += len(x)
            if progress:
                progress(done, total)
        if isinstance(self.schema, ImageSchema):
            self.schema = replace(self.schema, background=images.shared_background(np.concatenate(borders)))

    def _sides(self) -> Iterator[tuple[int, np.ndarray]]:
        if self.test_part:  # first, as it is the smaller and the likelier to be refused
            yield from ((TEST, x) for x in converted(self.test_part, self.schema))
        wanted = self.training | self.held
        held = self.held[wanted]
        for x in converted(self.part, self.schema, wanted, fitted=True):
            aside, held = held[: len(x)], held[len(x) :]
            yield from ((TRAIN, x[~aside]), (TEST, x[aside])) if aside.any() else ((TRAIN, x),)


def load_mnist() -> Dataset:
    """The 60,000 training and 10,000 test digits that ship with the package."""
    return read_dataset(Source())


def read_dataset(source: Source, progress: Progress | None = None) -> Dataset:
    """Read DATA into memory, with its test part or a holdout."""
    plan = plan_dataset(source, progress, resident=True)
    x = _collect(plan.batches(), plan.schema, plan.y, source.data, progress)
    return Dataset(Split(x[TRAIN], plan.y[TRAIN]), Split(x[TEST], plan.y[TEST]), plan.classes, plan.schema, plan.notes)


def read_test(
    source: Source,
    schema: Schema,
    classes: Sequence[Label],
    invert: bool = False,
    progress: Progress | None = None,
    say: Callable[[str], None] | None = None,
) -> Split:
    """DATA's test part, or all of it if it has no parts, as a model with this schema and these classes takes it."""
    for option in ("test", "holdout", "limit", "size"):
        if getattr(source, option) is not None:
            raise DistboostError(f"{source.data}: --{option} applies only to training")
    check_invert(invert, schema)
    path, kind = locate(source.data)
    check_table_options(source.label, source.drop, [kind], source.data)
    part = open_test(path, kind, Request(source.label, source.drop, schema=schema, progress=progress))
    y = encode(_labels(part), classes, part.name)
    [x] = _collect(((0, batch) for batch in converted(part, schema)), schema, [y], part.name, progress)
    test = Split(images.oriented(x, schema, invert, part.name) if isinstance(schema, ImageSchema) else x, y)
    if say and part.whole:
        say(f"{source.data} has no test part, so all {len(y):,} rows count, even any that the model trained on.")
    return test


def plan_dataset(source: Source, progress: Progress | None = None, resident: bool = False) -> Plan:
    """Read headers and labels, and choose the rows. Data that is to be `resident` in memory must fit there."""
    path, kind = locate(source.data)
    other = None if source.test is None else locate(source.test)
    check_table_options(source.label, source.drop, [kind, other[1] if other else kind], source.data)
    request = Request(source.label, source.drop, source.size, progress=progress)
    part, test = open_parts(path, kind, request)
    if part is None or not part.rows:
        raise DistboostError(f"{source.data}: has no {'rows' if test is None else 'training part'}")
    test = test if test and test.rows else None
    if (test or other) and source.holdout is not None:
        raise DistboostError(f"{source.data}: --holdout applies only where there is no test part and no --test")
    check_limits(part.name, part.rows, ())
    if resident and max(shape := source.size or part.shape[:2], default=0) <= MAX_SIDE:  # ahead of any long pass
        least = min(part.rows, source.limit or part.rows)
        require_memory(least * math.prod(shape), f"{source.data}: holding {least:,} rows")
    classes = find_classes(_labels(part), part.name)
    y = encode(_labels(part), classes, part.name)
    schema = replace(fit(part, source.size), label=source.label)
    notes = [*part.notes, *doubts(classes, y)]
    if other:
        notes += [f"Testing on {source.test}, not on the test part of {source.data}."] if test else []
        test = open_test(*other, replace(request, schema=schema))

    held = np.zeros(len(y), bool)
    if test is None and (fraction := HOLDOUT if source.holdout is None else source.holdout):
        held = hold_out(y, fraction, source.seed % 2**32)
        notes.append(
            f"{source.data} has no test part, so {held.sum():,} of its {len(y):,} rows ({fraction * 100:g}% of each "
            "class) are held out for testing; --holdout changes that."
        )
    training = ~held
    if source.limit is not None and source.limit < training.sum():
        rows = np.flatnonzero(training)
        first = _first_rows(y[rows], source.limit, len(classes), source.data)
        training[np.delete(rows, first)] = False
        if first.max() >= source.limit:
            notes.append(f"The first {source.limit:,} rows lack a class, so --limit took the first rows of each class.")
    y_test = encode(_labels(test), classes, test.name) if test else y[held]
    return Plan(part, test, training, held, (y[training], y_test), classes, schema, tuple(notes))


def check_invert(invert: bool, schema: Schema) -> None:
    """Refuse --invert for a table."""
    if invert and not isinstance(schema, ImageSchema):
        raise DistboostError("--invert applies only to images, and this model was trained on a table")


def _first_rows(y: np.ndarray, limit: int, classes: int, source: str) -> np.ndarray:
    """The first `limit` rows or, if those lack a class, the first of each class, in the classes' proportions."""
    if limit < classes:
        raise DistboostError(f"{source}: --limit {limit} is fewer than its {classes} classes")
    if len(np.unique(y[:limit])) == classes:
        return np.arange(limit)
    order, counts = np.argsort(y, kind="stable"), np.bincount(y)
    depth = np.concatenate([np.arange(count) / count for count in counts])
    return order[np.argsort(depth, kind="stable")[:limit]]


def _labels(part: Part) -> np.ndarray:
    assert part.labels is not None
    return part.labels


def _collect(batches: Any, schema: Schema, y: Sequence[Any], source: str, progress: Progress | None) -> list[Any]:
    """Gather `batches` of (part, rows) into an array for each part's labels `y`, if the memory allows."""
    shape, dtype = (schema.shape, "u1") if isinstance(schema, ImageSchema) else ((schema.width,), "f8")
    total, filled = sum(map(len, y)), [0] * len(y)
    needed = total * math.prod(shape) * np.dtype(dtype).itemsize
    require_memory(needed, f"{source}: holding {total:,} rows of {'x'.join(map(str, shape))}")
    x = [np.empty((len(labels), *shape), dtype) for labels in y]
    for side, batch in batches:
        x[side][filled[side] : filled[side] + len(batch)] = batch
        filled[side] += len(batch)
        if progress:
            progress(sum(filled), total)
    return x
