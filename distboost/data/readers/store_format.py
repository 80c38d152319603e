"""The zarr store's format: writing a store a batch at a time, and reading it with checks for damage."""

import hashlib
import json
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import msgspec
import numpy as np

from distboost.data.cells import Coded
from distboost.data.images import batch_rows
from distboost.data.locations import Location, read_bytes, zarr_store
from distboost.data.memory import require_memory
from distboost.data.readers.parts import Part, Parts, ReadRequest
from distboost.data.stored import ChunkedArray, StoredImages, damaged
from distboost.types.dataset import ImageSchema, Label, check_limits
from distboost.types.errors import DistboostError

FORMAT = 2
SIDES = ("train", "test")
ARRAYS = {f"{name}_{side}" for name in ("x", "y", "groups", "integrals") for side in SIDES}  # of any format
LABEL_CHUNK = 1 << 20
CHUNK_BYTES = 1 << 19
"""The most in a chunk of images. Trees read scattered runs of rows, and each run costs its whole chunks."""


class StoreMetadata(msgspec.Struct):
    """The attributes of a finished store. Format 1 has only the first three."""

    classes: list[Label]
    schema: ImageSchema
    fingerprint: Annotated[str, msgspec.Meta(min_length=32)]
    digests: dict[str, str] = {}
    grouped: list[str] = []


def description(location: Location) -> dict[str, Any] | None:
    """Read distboost's attributes from a store, or give None if it is no distboost store."""
    content = read_bytes(location, "zarr.json")
    try:
        return dict(json.loads(content or b"")["attributes"]["distboost"])
    except (ValueError, LookupError, TypeError):
        return None


def is_store(location: Location) -> bool:
    """Tell whether there is a distboost store at a location."""
    return description(location) is not None


def content_hash(
    digests: Sequence[str],
    y: Sequence[np.ndarray],
    groups: Sequence[np.ndarray | None],
    classes: Sequence[Label],
    shape: Sequence[int],
) -> str:
    """Make one hash from the SHA-256 `digests` of the parts' rows and any weights, and the rest of a data set."""

    def digest(codes: np.ndarray) -> str:
        return hashlib.sha256(np.ascontiguousarray(codes, "<i4").data).hexdigest()

    rows = [*digests, *(f"groups {digest(side)}" for side in groups if side is not None and len(side))]
    whole = json.dumps([rows, list(map(digest, y)), [str(label) for label in classes], list(map(int, shape))])
    return hashlib.sha256(whole.encode()).hexdigest()[:32]


def chunk_rows(row_bytes: int) -> int:
    """Choose the rows in one chunk of images: a power of two, as are the runs of rows that trees read."""
    most = min(batch_rows(row_bytes), max(CHUNK_BYTES // max(row_bytes, 1), 1))
    return 1 << (most.bit_length() - 1)


def create_array(group: Any, name: str, shape: tuple[int, ...], chunks: tuple[int, ...], dtype: str) -> Any:
    """Add an array to a zarr group, uncompressed, in which every chunk is written and has a checksum."""
    from zarr.codecs import Crc32cCodec

    options = {"compressors": [Crc32cCodec()], "config": {"write_empty_chunks": True}}
    return group.create_array(name, shape=shape, chunks=chunks, dtype=dtype, **options)


def write_store(
    location: Location,
    batches: Iterable[tuple[int, np.ndarray]],
    y: Sequence[np.ndarray],
    groups: Sequence[np.ndarray | None],
    classes: Sequence[Label],
    schema: Callable[[], ImageSchema],
) -> None:
    """Write `batches` of (index into SIDES, images) over what is there. `schema` is asked again once they are read."""
    import zarr

    shape = schema().row_shape
    metadata = {"format": FORMAT}
    group = zarr.create_group(zarr_store(location), zarr_format=3, overwrite=True, attributes={"distboost": metadata})
    for name, sides in {"y": y, "groups": groups}.items():
        for side, codes in zip(SIDES, sides, strict=True):
            if codes is not None:
                chunks = (max(1, min(len(codes), LABEL_CHUNK)),)
                create_array(group, f"{name}_{side}", codes.shape, chunks, "<i4")[:] = codes
    writers = [_Writer(group, f"x_{side}", len(labels), shape) for side, labels in zip(SIDES, y, strict=True)]
    for index, images in batches:
        writers[index].add(images)
    digests = [writer.hash.hexdigest() for writer in writers]
    finished = {
        "classes": list(classes),
        "schema": asdict(schema()),
        "grouped": [side for side, codes in zip(SIDES, groups, strict=True) if codes is not None],
        "digests": dict(zip(SIDES, digests, strict=True)),
        "fingerprint": content_hash(digests, y, groups, classes, shape),
    }
    group.update_attributes({"distboost": metadata | finished})  # last: a store without these is half-written


def read_store(location: Location, request: ReadRequest) -> Parts:
    """Describe the two parts of a store, and read their labels."""
    import zarr

    found = description(location) or {}
    if found.get("format") not in (1, FORMAT):
        raise DistboostError(f"{location}: is a store of format {found.get('format')}; upgrade distboost to read it")
    try:
        metadata = msgspec.convert(found, StoreMetadata)
    except msgspec.ValidationError as error:
        raise damaged(location, f"it is half-written or edited ({error})") from error
    group = zarr.open_group(zarr_store(location), mode="r", zarr_format=3, use_consolidated=False)
    absolute = location.resolve() if isinstance(location, Path) else location

    def array(name: str, dtype: str, row: tuple[int, ...]) -> ChunkedArray:
        node = group.get(name)
        if not isinstance(node, zarr.Array) or (node.dtype, node.shape[1:], node.chunks[1:]) != (dtype, row, row):
            raise damaged(location, f"{name} is missing or has another form")
        check_limits(str(location), node.shape[0], row[:2])
        return ChunkedArray(absolute, name, node.shape, dtype, node.chunks[0])

    def codes(name: str, rows: int) -> np.ndarray:
        if (stored := array(name, "<i4", ())).shape != (rows,):
            raise damaged(location, f"{name} does not match the images")
        require_memory(4 * rows, f"{location}: holding {rows:,} labels")
        return stored.whole()

    def part(side: str) -> Part:
        pixels = array(f"x_{side}", "u1", metadata.schema.row_shape)
        x = StoredImages(pixels, metadata.fingerprint, metadata.digests.get(side))
        labels = Coded(metadata.classes, codes(f"y_{side}", len(x))) if request.labelled else None
        if labels and not 0 <= labels.codes.min() <= labels.codes.max() < len(metadata.classes):
            raise damaged(location, f"y_{side} does not match the classes")
        groups = codes(f"groups_{side}", len(x)) if request.labelled and side in metadata.grouped else None

        def batches() -> Iterator[np.ndarray]:
            step = x.chunk_rows * batch_rows(x.chunk_rows * math.prod(x.shape[1:]))
            return (x[start : start + step] for start in range(0, len(x), step))

        name = f"{location}/x_{side}"
        return Part(name, len(x), x.shape[1:], batches, labels, True, groups=groups, stored=metadata.schema, images=x)

    return part("train"), part("test")


class _Writer:
    """One part's images, written a whole chunk at a time, and their hash."""

    def __init__(self, group: Any, name: str, rows: int, shape: tuple[int, ...]) -> None:
        step = max(1, min(rows, chunk_rows(math.prod(shape))))
        self.x = create_array(group, name, (rows, *shape), (step, *shape), "uint8")
        self.chunk = np.empty((step, *shape), np.uint8)
        self.done = 0
        self.hash = hashlib.sha256()

    def add(self, images: np.ndarray) -> None:
        """Buffer some images, and write each chunk that they complete."""
        while len(images):
            filled = self.done % len(self.chunk)
            count = min(len(images), len(self.chunk) - filled)
            self.chunk[filled : filled + count] = images[:count]
            images = images[count:]
            self.done += count
            if filled + count == len(self.chunk) or self.done == self.x.shape[0]:
                ready = self.chunk[: filled + count]
                self.x[self.done - len(ready) : self.done] = ready
                self.hash.update(ready.data)
