"""From a part's rows as they are stored to the rows that a model takes."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from distboost.data import images
from distboost.data.columns import to_columns
from distboost.data.readers.parts import Part, report_faults
from distboost.types.dataset import ImageSchema, Schema, TableSchema, check_limits
from distboost.types.errors import DistboostError


def fit(part: Part, size: tuple[int, int] | None, grey: bool) -> Schema:
    """Find the schema that a training array or table sets, but for its background."""
    if len(part.shape) == 1 and size is None:
        check_limits(part.name, part.rows or 0, part.shape)
        return TableSchema(part.shape[0], part.columns)
    own = _image_shape(part, size or (0, 0))
    check_limits(part.name, part.rows or 0, size or own)
    resized = size is not None and len(part.shape) > 1
    if part.stored:
        resized, colour = resized or part.stored.resized, part.stored.colour and not grey
        return replace(part.stored, shape=size or own, resized=resized, background=None, colour=colour)
    white = 255.0 if part.eight_bit else images.fit_white(part.batches(), part.name)
    colour = not grey and len(part.shape) == 3 and images.any_colour(part.batches(), white)
    return ImageSchema(size or own, white, resized=resized, colour=colour)


def converted(
    part: Part, schema: Schema, wanted: np.ndarray | None = None, fitted: bool = False
) -> Iterator[np.ndarray]:
    """Yield batches of the part's rows, or of those in the mask `wanted`. A part that was `fitted` is on the scale."""
    if part.pieces and wanted is not None:
        for piece, own_rows in part.split(wanted):
            yield from converted(piece, schema, own_rows)
        return
    if isinstance(schema, TableSchema):
        if part.shape != (schema.width,):
            found = f"{part.shape[0]} columns" if len(part.shape) == 1 else "images"
            raise DistboostError(f"{part.name}: has {found}, but the training data was {schema.width} columns")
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
    for batch in part.batches():
        if isinstance(schema, TableSchema):
            x = to_columns(batch, part.name, part.columns, first)
        else:
            x = _images(batch, part, schema, fitted)
        rows = None if wanted is None else wanted[first : first + len(x)]
        first += len(x)
        yield x if rows is None or rows.all() else x[rows]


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
    """The size of the part's images. Flattened ones must fold into `shape`."""
    if len(part.shape) != 1:
        return images.image_shape(part.shape, part.name)
    if part.shape[0] != shape[0] * shape[1]:
        raise DistboostError(f"{part.name}: rows of {part.shape[0]} values are not images of {shape[0]}x{shape[1]}")
    return shape
