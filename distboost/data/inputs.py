"""What `predict` reads: pictures, folders, arrays and tables, a batch at a time."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import groupby
from pathlib import Path

import numpy as np

from distboost.data.columns import UnseenCategories
from distboost.data.conversion import converted
from distboost.data.images import oriented
from distboost.data.readers.folders import picture_files
from distboost.data.readers.formats import check_options, locate, open_test
from distboost.data.readers.parts import Part, Progress, ReadRequest, report_faults
from distboost.data.sources import check_invert
from distboost.types.dataset import ImageSchema, Schema, TableSchema
from distboost.types.errors import DistboostError

Batch = tuple[list[str], np.ndarray]


def read_inputs(
    paths: Iterable[str | Path],
    schema: Schema,
    *,
    invert: bool = False,
    label: str | None = None,
    drop: Iterable[str] = (),
    header: bool | None = None,
    skip_bad: bool = False,
    progress: Progress | None = None,
    say: Callable[[str], None] | None = None,
) -> Iterator[Batch]:
    """Yield (names, rows ready for the model), in input order and constant memory.

    Every header is checked at the call. The readers' notes, such as which pictures were left out, go to `say`.
    A picture is named by its path, an array's row as `path[0]` onwards and a table's as `path:1` onwards.
    """
    check_invert(invert, schema)
    request = ReadRequest(label, tuple(drop), header, schema=schema, labelled=False)
    located = [locate(str(path)) for path in paths]
    check_options(request, skip_bad, [kind for _, kind in located], located[0][0] if located else "input")
    inputs = [
        Path(path) if kind in ("picture", "folder") else _as_rows(open_test(path, kind, request), schema)
        for path, kind in located
    ]
    counts = [_count_pictures(item, schema) if isinstance(item, Path) else item.rows for item in inputs]
    total = None if None in counts else sum(filter(None, counts))

    def batches() -> Iterator[Batch]:
        done = 0
        faults: list[str] = []
        notes = [note for item in inputs if isinstance(item, Part) for note in item.notes]
        for names, x in _batches(inputs, schema, invert, faults, notes):
            done += len(x)
            if progress:
                progress(done, total)
            if skip_bad or not faults:  # otherwise the rest is read only to name all faults at once
                yield names, x
        notes += report_faults(faults, skip_bad and done > 0)
        for note in notes:
            if say:
                say(note)

    return batches()


def _batches(
    inputs: list[Path | Part], schema: Schema, invert: bool, faults: list[str], notes: list[str]
) -> Iterator[Batch]:
    """Yield all batches, and add to `faults` and `notes`. Only neighbouring pictures share a batch."""
    for part, group in groupby(inputs, lambda item: item if isinstance(item, Part) else None):
        if isinstance(part, Part) and part.cells and isinstance(schema, TableSchema):
            unseen = UnseenCategories(schema)
            yield from _rows(replace(part, cells=partial(map, unseen.add, part.cells())), schema, invert)
            notes += unseen.notes(part.name)
        elif isinstance(part, Part):
            yield from _rows(part, schema, invert)
        elif isinstance(schema, ImageSchema):
            files = (file for path in group if isinstance(path, Path) for file in _files(path))
            yield from _pictures(files, schema, invert, faults)


def _rows(part: Part, schema: Schema, invert: bool) -> Iterator[Batch]:
    """Yield the batches of an array or a table."""
    first = 0
    for x in converted(part, schema):
        rows = range(first, first := first + len(x))
        names = [f"{part.name}:{row + 1}" if part.cells else f"{part.name}[{row}]" for row in rows]
        yield names, oriented(x, schema, invert, part.name) if isinstance(schema, ImageSchema) else x
    if not first:
        raise DistboostError(f"{part.name}: has no rows")


def _pictures(files: Iterator[str], schema: ImageSchema, invert: bool, faults: list[str]) -> Iterator[Batch]:
    """Yield the batches of some picture files, and add those that cannot be read to `faults`."""
    from distboost.data.readers.pictures import picture_batches

    for names, x, unread in picture_batches(files, schema, {}):
        faults += unread
        if names:
            yield names, np.concatenate([oriented(x[[row]], schema, invert, name) for row, name in enumerate(names)])


def _files(path: Path) -> Iterable[str]:
    return picture_files(path) if path.is_dir() else [str(path)]


def _count_pictures(path: Path, schema: Schema) -> int:
    if not isinstance(schema, ImageSchema):
        raise DistboostError(f"{path}: this model was trained on a table, and takes no pictures or folders")
    if not (count := sum(1 for _ in _files(path))):
        raise DistboostError(f"{path}: holds no pictures")
    return count


def _as_rows(part: Part, schema: Schema) -> Part:
    """Turn an array that is one image or one row into an array of one."""
    shape = (part.rows or 0, *part.shape)
    if isinstance(schema, ImageSchema):
        height, width = schema.shape
        single = shape in [(height * width,), (height, width), *((height, width, c) for c in (1, 3, 4) if c != width)]
    else:
        single = shape == (schema.width,)
    if not single:
        return part
    return replace(part, rows=1, shape=shape, batches=lambda: [np.concatenate(list(part.batches()))[None]])
