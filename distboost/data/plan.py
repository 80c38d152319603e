"""Deciding, before any rows are held, which rows train and test, their classes, and the schema."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from distboost.data import images
from distboost.data.cells import listed
from distboost.data.columns import UnseenCategories
from distboost.data.conversion import check_columns, converted, fit
from distboost.data.groups import with_picture_groups
from distboost.data.labels import encode
from distboost.data.locations import as_location
from distboost.data.memory import free_memory, require_memory
from distboost.data.options import Source
from distboost.data.readers.boxes.formats import names_boxes, unused_boxes_notes
from distboost.data.readers.formats import check_options, locate, open_parts, open_test
from distboost.data.readers.parts import Part, Progress, ReadRequest, report_faults
from distboost.data.rows import PartRows, choose_rows, labelled, labels_of, without
from distboost.types.dataset import MAX_SIDE, ImageSchema, Label, Schema, TableSchema, check_limits
from distboost.types.errors import DistboostError

TRAIN, TEST = 0, 1
KEPT_BYTES = 1 << 27  # of decoded pictures, in a stream. The rest are decoded twice


@dataclass(eq=False)
class ReadingPlan:
    """A data set whose labels are known and whose rows are still to be read."""

    sides: tuple[PartRows, PartRows]
    """The rows that train, and those that test."""
    classes: tuple[Label, ...]
    schema: Schema
    """Has its background once `batches` has run to its end."""
    notes: tuple[str, ...]
    stream: bool = False
    """Whether the training images can stay in their store."""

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


def plan_dataset(
    sources: Sequence[Source], progress: Progress | None = None, resident: bool = False, stream: bool = False
) -> ReadingPlan:
    """Read the headers and labels of inputs that lie end to end, and choose the rows.

    Data that is to be `resident` in memory must fit there, unless it is a store that may be read as a `stream`.
    """
    source = _shared_options(sources)
    for name in filter(names_boxes, (name for s in sources for name in (s.data, s.test) if name)):
        raise DistboostError(f"{name}: has boxes, which only a detector uses; give it to train as DATA, as it is")
    requests = [ReadRequest(s.label, s.drop, s.header, s.size, s.group, progress=progress) for s in sources]
    kinds = [locate(name)[1] for s in sources for name in (s.data, s.test) if name is not None]
    for request in requests:
        check_options(request, source.skip_bad, kinds, source.data)
    parts, own_tests = zip(*map(_open, sources, requests), strict=True)
    part, usable = labelled(Part.join(parts))
    check_limits(part.name, len(usable), ())
    stream = stream and part.stored is not None and source.size in (None, part.stored.shape)
    stream = stream and not (source.grey and len(part.shape) == 3)
    if resident and not stream and max(shape := source.size or part.shape[:2], default=0) <= MAX_SIDE:
        least = min(len(usable), source.limit or len(usable))  # ahead of any long pass
        require_memory(least * math.prod(shape), f"{source.data}: holding {least:,} rows")
    other_tests = {s.test: request for s, request in zip(sources, requests, strict=True) if s.test}
    has_test, room = any(own_tests) or bool(other_tests), free_memory() // 4 if resident and part.files else KEPT_BYTES
    choice = choose_rows(part, usable, source, has_test)
    looked_at = usable if source.skip_bad or not source.limit else choice.train.mask | choice.held.mask
    schema, faults, schema_notes = _fit(part, choice.train.mask, looked_at, source, room, progress)
    if faults and source.skip_bad:
        choice = choose_rows(part, without(part, usable, faults), source, has_test)
    schema = replace(schema, label=part.label or source.label, class_names=choice.class_names or schema.class_names)
    test, notes = choice.held, [*part.notes, *schema_notes, *choice.notes]
    notes += unused_boxes_notes(source.data, part.files)
    if has_test:
        others = [open_test(*locate(name), replace(request, schema=schema)) for name, request in other_tests.items()]
        test_part = Part.join([*filter(None, own_tests), *others])
        test, test_faults = rows_to_test(test_part, schema, choice.classes, room, progress)
        notes, faults = [*notes, *test.part.notes], faults | test_faults
    notes += report_faults(list(faults.values()), source.skip_bad)
    if stream and part.stored and isinstance(schema, ImageSchema):
        schema = replace(schema, background=part.stored.background)
    return ReadingPlan((choice.train, test), choice.classes, schema, tuple(dict.fromkeys(notes)), stream)


def rows_to_test(
    part: Part, schema: Schema, classes: Sequence[Label], room: int, progress: Progress | None
) -> tuple[PartRows, dict[str, str]]:
    """Find the rows of a test part that have a label and can be read, and the faults of pictures that cannot."""
    if isinstance(schema, TableSchema):  # before the labels, which would be blamed
        check_columns(part, schema)
    part, usable = labelled(part, classes)
    faults = {}
    if isinstance(schema, ImageSchema) and part.files_in(usable):
        from distboost.data.readers.pictures import survey

        found = survey(part, usable, schema, room, progress)
        faults, usable = found.faults, without(part, usable, found.faults)
        part = part if schema.resized else part.noting(*found.resizing_notes(schema.shape, part.name))
    elif isinstance(schema, TableSchema) and part.cells:
        unseen = UnseenCategories(schema)
        for block in part.cells():
            unseen.add(block)
        part = part.noting(*unseen.notes(part.name))
    return PartRows.of(part, usable, encode(labels_of(part, usable), classes, part.name, schema.class_names)), faults


def _shared_options(sources: Sequence[Source]) -> Source:
    """Give the options that apply to all inputs together, on which they must agree."""
    if not sources:
        raise DistboostError("there is no data to read")
    for option in ("holdout", "limit", "size", "seed", "class_names", "skip_bad", "grey", "max_side"):
        if len({getattr(source, option) for source in sources}) > 1:
            raise DistboostError(f"--{option.replace('_', '-')} must be the same for all inputs")
    names = [source.data for source in sources]
    if len(set(map(as_location, names))) < len(names):
        raise DistboostError(f"an input is named twice, so its rows could both train and test: {listed(names)}")
    return replace(sources[0], data=" + ".join(names))


def _fit(
    part: Part, training: np.ndarray, wanted: np.ndarray, source: Source, room: int, progress: Progress | None
) -> tuple[Schema, dict[str, str], list[str]]:
    """Find the schema that the `training` rows set, the faults of any `wanted` pictures, and notes."""
    pieces = [(piece, rows) for piece, rows in part.split(training) if not piece.files]
    schemas = []
    for piece, rows in pieces:
        schema, notes = fit(piece, source.size, source.grey, rows)
        if not isinstance(schema, ImageSchema):
            return schema, {}, notes
        schemas.append(schema)
    # Stores and 8-bit picture files are on their scale already, so only the others have a say in it.
    whites = [schema.white for schema, (piece, _) in zip(schemas, pieces, strict=True) if not piece.stored]
    faults, notes = {}, []
    if files := part.files_in(wanted):
        from distboost.data.readers.pictures import choose_size, fit_pictures, survey

        shape = source.size or (schemas[0].shape if schemas else choose_size(files, source.max_side))
        tentative = ImageSchema(shape, resized=source.size is not None, colour=not source.grey)
        found = survey(part, wanted, tentative, room, progress)
        if found.deep and not wanted.all():  # as for an array, the scale does not depend on --limit
            found = survey(part, np.ones(len(wanted), bool), tentative, 0, progress)
        schemas.append(fit_pictures(found, tentative, part.name))
        whites += [schemas[-1].white] * bool(found.deep)
        faults = found.faults
        notes = [] if source.size else found.resizing_notes(shape, part.name, "; --size or --max-side changes that")
    resized, colour = any(schema.resized for schema in schemas), any(schema.colour for schema in schemas)
    white = max(whites, default=schemas[0].white)
    return replace(schemas[0], white=white, resized=resized, colour=colour), faults, notes


def _open(source: Source, request: ReadRequest) -> tuple[Part, Part | None]:
    """Open DATA's training part, with its groups, and its test part if that is to be used."""
    path, kind = locate(source.data)
    part, test = open_parts(path, kind, request)
    if part is None or not part.rows:
        raise DistboostError(f"{source.data}: has no {'rows' if test is None else 'training part'}")
    test = test if test and test.rows else None
    if (test or source.test) and source.holdout is not None:
        raise DistboostError(f"{source.data}: --holdout applies only where there is no test part and no --test")
    if source.group is not None and not part.cells:
        if not part.files:
            raise DistboostError(f"{source.data}: --group applies only to tables and folders of pictures")
        part = with_picture_groups(part, source.group)
    if test and source.test:
        return part.noting(f"Testing on {source.test}, not on the test part of {source.data}."), None
    return part, test
