"""The zarr store's format: writing one in a stream, and reading it back with its damage noticed."""

import hashlib
import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from distboost.data.cells import Coded
from distboost.data.images import batch_rows
from distboost.data.readers.arrays import zarr_array
from distboost.data.readers.parts import Part, Parts, Request
from distboost.types.dataset import ImageSchema, Label
from distboost.types.errors import DistboostError

Batches = Iterable[tuple[int, np.ndarray]]

FORMAT = 1
SIDES = ("train", "test")
LABEL_CHUNK = 1 << 20


def description(path: Path) -> dict[str, Any] | None:
    """What a distboost store says of itself; None for anything else."""
    try:
        return dict(json.loads((path / "zarr.json").read_bytes())["attributes"]["distboost"])
    except (OSError, ValueError, LookupError, TypeError):
        return None


def is_store(path: Path) -> bool:
    """Tell whether a folder is a distboost store."""
    return description(path) is not None


def holds(path: Path, fingerprint: str) -> bool:
    """Whether `path` is a finished store, in this format, of the data that has this fingerprint."""
    about = description(path) or {}
    return about.get("format") == FORMAT and about.get("fingerprint") == fingerprint


def content_hash(x: Sequence[str], y: Sequence[np.ndarray], classes: Sequence[Label], shape: Sequence[int]) -> str:
    """One hash from the SHA-256 digests `x` of the parts' rows, and the rest of a data set."""
    labels = [hashlib.sha256(np.ascontiguousarray(side, "<i4").data).hexdigest() for side in y]
    whole = json.dumps([list(x), labels, [str(label) for label in classes], list(map(int, shape))])
    return hashlib.sha256(whole.encode()).hexdigest()[:32]


def corners(shape: Sequence[int]) -> int:
    """Count the entries of one integral image."""
    return (shape[0] + 1) * (shape[1] + 1)


def chunk_rows(shape: Sequence[int]) -> int:
    """Choose the rows in one chunk."""
    rows = batch_rows(2 * corners(shape))
    return rows // 64 * 64 or rows


def store_bytes(rows: int, shape: Sequence[int]) -> int:
    """Give the size of a store on disk."""
    return rows * (2 * corners(shape) + shape[0] * shape[1] + 4)


def integrals(images: np.ndarray) -> np.ndarray:
    """Compute the int16 integral images (corners, n) of uint8 images (n, height, width)."""
    from distboost.kernels.features.matrix import fill_matrix
    from distboost.kernels.vectors import padded, read_only

    matrix = np.zeros((corners(images.shape[1:]), padded(len(images))), np.int16)
    fill_matrix(read_only(images)[..., None], None, np.arange(len(images)), 0, len(images), matrix)
    return matrix[:, : len(images)]


def write_store(
    path: Path,
    batches: Batches,
    y: Sequence[np.ndarray],
    classes: Any,
    schema: Callable[[], Any],
    fingerprint: str = "",
) -> None:
    """Write `batches` of (index into SIDES, images) to a new folder. `schema` is asked again once they are read."""
    import zarr

    shape = schema().shape
    group = zarr.create_group(path, zarr_format=3, attributes={"distboost": {"format": FORMAT}})
    writers = [_Writer(group, side, labels, shape, not fingerprint) for side, labels in zip(SIDES, y, strict=True)]
    for side, images in batches:
        writers[side].add(images)
    fingerprint = fingerprint or content_hash([writer.hash.hexdigest() for writer in writers], y, classes, shape)
    # The fingerprint goes in last: a store without one is half-written.
    about = {"format": FORMAT, "classes": list(classes), "schema": asdict(schema()), "fingerprint": fingerprint}
    group.update_attributes({"distboost": about})


def read_store(path: Path, request: Request) -> Parts:
    """Describe the two parts of a store."""
    import zarr

    about = description(path) or {}
    if about.get("format") != FORMAT:
        raise DistboostError(f"{path}: is a store of format {about.get('format')}; this distboost reads {FORMAT}")
    damaged = DistboostError(f"{path}: the store is damaged or half-written; make it again with distboost prepare")
    group = zarr.open_group(path, mode="r")

    def part(side: str) -> Part:
        x, y = group.get(f"x_{side}"), group.get(f"y_{side}")
        # A missing chunk would read as zeros.
        if not all(isinstance(array, zarr.Array) and array.nchunks_initialized == array.nchunks for array in (x, y)):
            raise damaged
        name = f"{path}/x_{side}"
        labels = Coded(about["classes"], zarr_array(f"{path}/y_{side}", y).whole()) if request.labelled else None
        schema = msgspec.convert(about["schema"], ImageSchema)
        return replace(zarr_array(name, x).part(), labels=labels, stored=schema)

    if "fingerprint" not in about:
        raise damaged
    return part("train"), part("test")


class _Writer:
    """One part's arrays, written a whole chunk at a time."""

    def __init__(self, group: Any, side: str, y: np.ndarray, shape: tuple[int, int], hashing: bool) -> None:
        from zarr.codecs import Crc32cCodec

        def create(name: str, size: tuple[int, ...], chunks: tuple[int, ...], dtype: str) -> Any:
            options = {"compressors": [Crc32cCodec()], "config": {"write_empty_chunks": True}}
            return group.create_array(f"{name}_{side}", shape=size, chunks=chunks, dtype=dtype, **options)

        rows, step = len(y), max(1, min(len(y), chunk_rows(shape)))
        create("y", (rows,), (max(1, min(rows, LABEL_CHUNK)),), "int32")[:] = y
        self.x = create("x", (rows, *shape), (step, *shape), "uint8")
        self.integrals = create("integrals", (corners(shape), rows), (corners(shape), step), "int16")
        self.chunk = np.empty((step, *shape), np.uint8)
        self.done = 0
        self.hash, self.hashing = hashlib.sha256(), hashing

    def add(self, images: np.ndarray) -> None:
        while len(images):
            filled = self.done % len(self.chunk)
            count = min(len(images), len(self.chunk) - filled)
            self.chunk[filled : filled + count], images = images[:count], images[count:]
            self.done += count
            if filled + count == len(self.chunk) or self.done == self.x.shape[0]:
                ready, rows = self.chunk[: filled + count], slice(self.done - filled - count, self.done)
                self.x[rows], self.integrals[:, rows] = ready, integrals(ready)
                if self.hashing:
                    self.hash.update(ready.data)
