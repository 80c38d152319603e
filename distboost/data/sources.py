"""From the user's DATA and options to a data set."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

import numpy as np

from distboost.data import images
from distboost.data.conversion import converted
from distboost.data.copies import near_copies_note
from distboost.data.leakage import leakage_notes
from distboost.data.memory import free_memory, require_memory
from distboost.data.options import Source, SourceOrPath, as_source
from distboost.data.plan import plan_dataset, rows_to_test
from distboost.data.readers.formats import check_options, locate, open_test
from distboost.data.readers.parts import Progress, ReadRequest, report_faults
from distboost.data.rows import PartRows
from distboost.types.dataset import Dataset, ImageSchema, Label, Schema, Split, TableSchema
from distboost.types.errors import DistboostError


def load_mnist() -> Dataset:
    """Read the 60,000 training and 10,000 test digits that ship with the package."""
    return read_dataset(Source())


def read_dataset(source: SourceOrPath, progress: Progress | None = None, stream: bool = False) -> Dataset:
    """Read DATA into memory, with its test part or a holdout.

    With `stream`, a store's images stay where they are, as `StoredImages`, unless an option changes their pixels.
    """
    source = as_source(source)
    plan = plan_dataset([source], progress, resident=True, stream=stream)
    if plan.stream:
        train, test = (_split(rows, plan.schema, progress, stream=True) for rows in plan.sides)
        return Dataset(train, test, plan.classes, plan.schema, plan.notes)
    train, test = _collect(plan.batches(), plan.schema, plan.sides, source.data, progress)
    notes = plan.notes
    if plan.holds_out and isinstance(plan.schema, ImageSchema) and train.groups is None:
        notes += tuple(near_copies_note(train, test))
    if isinstance(plan.schema, TableSchema):
        notes += tuple(leakage_notes(train, len(plan.classes), plan.sides[0].part, plan.schema.columns))
    return Dataset(train, test, plan.classes, plan.schema, notes)


def read_test(
    source: Source,
    schema: Schema,
    classes: Sequence[Label],
    invert: bool = False,
    progress: Progress | None = None,
    say: Callable[[str], None] | None = None,
    *,
    header: bool | None = None,
    skip_bad: bool = False,
) -> Split:
    """Read DATA's test part, or all of it if it has no parts, as a model with this schema and these classes takes it.

    `header` and `skip_bad` may be given here or in `source`. The reader's notes go to `say`.
    """
    for option in ("test", "holdout", "limit", "size", "group", "class_names"):
        if getattr(source, option) not in (None, ()):
            raise DistboostError(f"{source.data}: --{option.replace('_', '-')} applies only to training")
    check_invert(invert, schema)
    path, kind = locate(source.data)
    header, skip_bad = source.header if header is None else header, skip_bad or source.skip_bad
    request = ReadRequest(source.label, source.drop, header, schema=schema, progress=progress)
    check_options(request, skip_bad, [kind], source.data)
    rows, faults = rows_to_test(open_test(path, kind, request), schema, classes, free_memory() // 4, progress)
    part, notes = rows.part, [*rows.part.notes, *report_faults(list(faults.values()), skip_bad)]
    if not len(rows.y):
        raise DistboostError(f"{source.data}: none of its pictures can be read")
    test = _split(rows, schema, progress)
    if isinstance(schema, ImageSchema):
        test = replace(test, x=images.oriented(test.x, schema, invert, part.name))
    if part.whole:
        notes.append(
            f"{source.data} has no test part, so all {len(test):,} rows count, even any that the model trained on."
        )
    for note in notes:
        if say:
            say(note)
    return test


def check_invert(invert: bool, schema: Schema) -> None:
    """Refuse --invert for a table."""
    if invert and not isinstance(schema, ImageSchema):
        raise DistboostError("--invert applies only to images, and this model was trained on a table")


def _split(rows: PartRows, schema: Schema, progress: Progress | None, stream: bool = False) -> Split:
    """Read some rows into memory or, in a `stream`, leave them in a store whose images fit the schema."""
    stored = rows.part.images
    if stream and stored is not None and isinstance(schema, ImageSchema) and stored.shape[1:] == schema.row_shape:
        return Split(stored.select(rows.mask), rows.y, groups=rows.groups)
    batches = ((0, x) for x in converted(rows.part, schema, rows.mask))
    return _collect(batches, schema, [rows], rows.part.name, progress)[0]


def _collect(
    batches: Iterable[tuple[int, np.ndarray]],
    schema: Schema,
    sides: Sequence[PartRows],
    source: str,
    progress: Progress | None,
) -> list[Split]:
    """Gather `batches` of (index into `sides`, rows) into a split for each side, if the memory allows."""
    shape, dtype = (schema.row_shape, "u1") if isinstance(schema, ImageSchema) else ((schema.width,), "f8")
    total, filled = sum(len(rows.y) for rows in sides), [0] * len(sides)
    needed = total * math.prod(shape) * np.dtype(dtype).itemsize
    require_memory(needed, f"{source}: holding {total:,} rows of {'x'.join(map(str, shape))}")
    splits = [Split(np.empty((len(r.y), *shape), dtype), r.y, None, r.groups, r.origins) for r in sides]
    for side, batch in batches:
        splits[side].x[filled[side] : filled[side] + len(batch)] = batch
        filled[side] += len(batch)
        if progress:
            progress(sum(filled), total)
    return splits
