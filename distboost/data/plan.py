"""Deciding, before any rows are held, which rows train and test, their classes, and the schema."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from distboost.data import images
from distboost.data.conversion import converted, fit
from distboost.data.groups import with_picture_groups
from distboost.data.labels import encode
from distboost.data.memory import free_memory, require_memory
from distboost.data.options import Source
from distboost.data.readers.formats import check_options, locate, open_parts, open_test
from distboost.data.readers.parts import Part, Progress, Request, report_faults
from distboost.data.rows import Rows, choose_rows, labelled, labels_of, without
from distboost.types.dataset import MAX_SIDE, ImageSchema, Label, Schema, check_limits
from distboost.types.errors import DistboostError

TRAIN, TEST = 0, 1
KEPT_BYTES = 1 << 27  # of decoded pictures, in a stream. The rest are decoded twice


@dataclass(eq=False)
class Plan:
    """A data set whose labels are known and whose rows are still to be read."""

    sides: tuple[Rows, Rows]
    """The rows that train, and those that test."""
    classes: tuple[Label, ...]
    schema: Schema
    """Has its background once `batches` has run to its end."""
    notes: tuple[str, ...]

    @property
    def y(self) -> list[np.ndarray]:
        """The labels of both sides."""
        return [rows.y for rows in self.sides]

    @property
    def holds_out(self) -> bool:
        """Whether the test rows come from the training part."""
        return self.sides[TEST].part is self.sides[TRAIN].part

    def batches(self, progress: Progress | None = None) -> Iterator[tuple[int, np.ndarray]]:
        """Yield (TRAIN or TEST, its next rows), reading the data once."""
        done, total = 0, sum(map(len, self.y))
        backgrounds = np.zeros(3, np.int64)
        for side, x in self._sides():
            if side == TRAIN and isinstance(self.schema, ImageSchema):
                backgrounds += images.count_backgrounds(x)
            yield side, x
            done += len(x)
            if progress:
                progress(done, total)
        if isinstance(self.schema, ImageSchema):
            self.schema = replace(self.schema, background=images.shared_background(backgrounds))

    def _sides(self) -> Iterator[tuple[int, np.ndarray]]:
        train, test = self.sides
        if not self.holds_out:  # first, as it is the smaller and the likelier to be refused
            yield from ((TEST, x) for x in converted(test.part, self.schema, test.mask))
        wanted = train.mask | test.mask if self.holds_out else train.mask
        held = ~train.mask[wanted]
        for x in converted(train.part, self.schema, wanted, fitted=True):
            aside, held = held[: len(x)], held[len(x) :]
            yield from ((TRAIN, x[~aside]), (TEST, x[aside])) if aside.any() else ((TRAIN, x),)


def plan_dataset(source: Source, progress: Progress | None = None, resident: bool = False) -> Plan:
    """Read headers and labels, and choose the rows. Data that is to be `resident` in memory must fit there."""
    request = Request(source.label, source.drop, source.header, source.size, source.group, progress=progress)
    part, test = _open(source, request)
    assert part.rows is not None
    if resident and max(shape := source.size or part.shape[:2], default=0) <= MAX_SIDE:  # ahead of any long pass
        least = min(part.rows, source.limit or part.rows)
        require_memory(least * math.prod(shape), f"{source.data}: holding {least:,} rows")
    has_test, room = bool(test or source.test), free_memory() // 4 if resident and part.files else KEPT_BYTES
    part, usable = labelled(part)
    choice = choose_rows(part, usable, source, has_test)
    faults: dict[str, str] = {}
    schema: Schema
    if part.files:
        from distboost.data.readers.pictures import fit_pictures

        looked_at = usable if source.skip_bad else choice.train.mask | choice.held.mask
        schema, faults = fit_pictures(part, looked_at, source.size, room, progress)
        if faults and source.skip_bad:
            choice = choose_rows(part, without(part, usable, faults), source, has_test)
    else:
        schema = fit(part, source.size)
    names = choice.class_names or (part.stored.class_names if part.stored else ())
    schema = replace(schema, label=part.label or source.label, class_names=names)
    if source.test:
        test = open_test(*locate(source.test), replace(request, schema=schema))
    test_rows = choice.held
    if test:
        test_rows, test_faults = rows_to_test(test, schema, choice.classes, room, progress)
        faults |= test_faults
    notes = [*part.notes, *choice.notes, *(test_rows.part.notes if test else ())]
    notes += report_faults(list(faults.values()), source.skip_bad)
    return Plan((choice.train, test_rows), choice.classes, schema, tuple(dict.fromkeys(notes)))


def rows_to_test(
    part: Part, schema: Schema, classes: Sequence[Label], room: int, progress: Progress | None
) -> tuple[Rows, dict[str, str]]:
    """Find the rows of a test part that have a label and can be read, and the faults of pictures that cannot."""
    part, usable = labelled(part, classes)
    faults = {}
    if part.files and isinstance(schema, ImageSchema):
        from distboost.data.readers.pictures import survey

        faults = survey(part, usable, schema, room, progress).faults
        usable = without(part, usable, faults)
    return Rows.of(part, usable, encode(labels_of(part, usable), classes, part.name, schema.class_names)), faults


def _open(source: Source, request: Request) -> tuple[Part, Part | None]:
    """Open DATA's training part, with its groups, and its test part if that is to be used."""
    path, kind = locate(source.data)
    kinds = [kind, locate(source.test)[1]] if source.test is not None else [kind]
    check_options(request, source.skip_bad, kinds, source.data)
    part, test = open_parts(path, kind, request)
    if part is None or not part.rows:
        raise DistboostError(f"{source.data}: has no {'rows' if test is None else 'training part'}")
    test = test if test and test.rows else None
    if (test or source.test) and source.holdout is not None:
        raise DistboostError(f"{source.data}: --holdout applies only where there is no test part and no --test")
    check_limits(part.name, part.rows, ())
    if source.group is not None and not part.cells:
        if not part.files:
            raise DistboostError(f"{source.data}: --group applies only to tables and folders of pictures")
        part = with_picture_groups(part, source.group)
    if test and source.test:
        return part.noting(f"Testing on {source.test}, not on the test part of {source.data}."), None
    return part, test
