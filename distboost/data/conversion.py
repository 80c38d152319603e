"""From a part's rows as they are stored to the rows that a model takes."""

from collections.abc import Iterator
from dataclasses import replace
from typing import cast

import numpy as np

from distboost.data import images
from distboost.data.cells import Cells
from distboost.data.column_kinds import fit_table
from distboost.data.columns import to_columns, to_rows
from distboost.data.readers.parts import Part, report_faults
from distboost.types.dataset import ImageSchema, Schema, TableSchema, check_limits
from distboost.types.errors import DistboostError
from distboost.types.text import counted


def fit(part: Part, size: tuple[int, int] | None, grey: bool, training: np.ndarray) -> tuple[Schema, list[str]]:
    """Find the schema that an array or a table sets, but for its background, and notes. `training` masks its rows."""
    if len(part.shape) == 1 and size is None:
        check_limits(part.name, part.rows or 0, part.shape)
        return _fit_table(list(part.cells()), part, training) if part.cells else (TableSchema(part.shape[0]), [])
    own = _image_shape(part, size or (0, 0))
    check_limits(part.name, part.rows or 0, size or own)
    resized = size is not None and len(part.shape) > 1
    if part.stored:
        resized, colour = resized or part.stored.resized, part.stored.colour and not grey
        return replace(part.stored, shape=size or own, resized=resized, background=None, colour=colour), []
    white = 255.0 if part.eight_bit else images.fit_white(part.batches(), part.name)
    colour = not grey and len(part.shape) == 3 and images.any_colour(part.batches(), white)
    return ImageSchema(size or own, white, resized=resized, colour=colour), []


def converted(
    part: Part, schema: Schema, wanted: np.ndarray | None = None, fitted: bool = False
) -> Iterator[np.ndarray]:
    """Yield batches of the part's rows, or of those in the mask `wanted`. A part that was `fitted` is on the scale."""
    if part.pieces and wanted is not None:
        for piece, own_rows in part.split(wanted):
            yield from converted(piece, schema, own_rows)
        return
    if isinstance(schema, TableSchema):
        if not fitted:
            check_columns(part, schema)
    elif part.files:
        from distboost.data.readers.pictures import picture_batches

        for _, x, faults in picture_batches(
            part.files if wanted is None else part.files_in(wanted), schema, part.decoded
        ):
            report_faults(faults, skip_bad=False)
            yield x
        return
    elif (own := _image_shape(part, schema.shape)) and not schema.resized:
        images.check_shape(own, schema, part.name)
    first = 0
    for batch in part.cells() if part.cells and isinstance(schema, TableSchema) else part.batches():
        if isinstance(schema, TableSchema):
            x = _table_rows(batch, part, schema, first)
        else:
            x = _images(cast(np.ndarray, batch), part, schema, fitted)
        rows = None if wanted is None else wanted[first : first + len(x)]
        first += len(x)
        yield x if rows is None or rows.all() else x[rows]


def check_columns(part: Part, schema: TableSchema) -> None:
    """Refuse images, or rows of another width, for a model of a table."""
    if part.shape != (schema.width,):
        found = counted(part.shape[0], "column") if len(part.shape) == 1 else "images"
        raise DistboostError(f"{part.name}: has {found}, but the training data was {counted(schema.width, 'column')}")


def _fit_table(blocks: list[Cells], part: Part, training: np.ndarray) -> tuple[TableSchema, list[str]]:
    """Fit a file's table. Where it has names, later files need not have the columns that are left out."""
    schema, notes = fit_table(blocks, part.columns, part.name, training)
    empty = np.logical_and.reduce([np.isnan(block.numbers).all(0) for block in blocks])
    counting = (np.diff(blocks[0].numbers[:1000], axis=0) == 1).all(0) & (len(training) >= 20 and schema.width > 1)
    for columns, remark in ((empty, "has no values"), (counting, "counts the rows; if it is an ID, --drop it")):
        names = [blocks[0].column_name(part.columns, column) for column in np.flatnonzero(columns)[:6]]
        notes += [f"{part.name}: column {name} {remark}." for name in names]
    if not (schema.columns and schema.categories):
        return schema, notes
    used = [column for column, kept in enumerate(schema.categories) if kept != ()]
    categories = tuple(schema.categories[column] for column in used)
    narrowed = replace(
        schema,
        width=len(used),
        columns=tuple(schema.columns[column] for column in used),
        categories=categories if any(categories) else None,
        dates=tuple(map(used.index, schema.dates)),
    )
    return narrowed, notes


def _table_rows(batch: Cells | np.ndarray, part: Part, schema: TableSchema, first: int) -> np.ndarray:
    if isinstance(batch, np.ndarray):
        return to_columns(batch, schema, part.name, first)
    if part.columns and schema.columns and len(part.columns) > schema.width:  # the training table, as it was read
        places = {name: place for place, name in enumerate(part.columns)}
        batch = batch.select([places[name] for name in schema.columns])
    return to_rows(batch, schema, part.name)


def _images(batch: np.ndarray, part: Part, schema: ImageSchema, fitted: bool) -> np.ndarray:
    white = 255.0 if part.stored else schema.white
    if not fitted:
        images.check_scale(batch, white, part.name)
    x = images.scaled(batch.reshape(-1, *schema.shape) if batch.ndim == 2 else batch, white, schema.colour)
    if x.shape[1:3] == schema.shape:
        return x
    from distboost.data.readers.pictures import resize

    return np.array([resize(image, schema.shape) for image in x])


def _image_shape(part: Part, shape: tuple[int, int]) -> tuple[int, int]:
    """Give the size of the part's images. Flattened ones must fold into `shape`."""
    if len(part.shape) != 1:
        return images.image_shape(part.shape, part.name)
    if part.shape[0] != shape[0] * shape[1]:
        raise DistboostError(f"{part.name}: rows of {part.shape[0]} values are not images of {shape[0]}x{shape[1]}")
    return shape
