"""Writing a store where the user wants one, and knowing a data set again by its fingerprint."""

import hashlib
import math
import shutil
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any, cast
from weakref import WeakKeyDictionary

import numpy as np

from distboost.data.images import batch_rows
from distboost.data.integrals import cached_integrals
from distboost.data.locations import Location, as_location, cause, children
from distboost.data.options import SourceOrPath, as_source
from distboost.data.plan import plan_dataset
from distboost.data.readers.parts import Progress
from distboost.data.readers.store_format import ARRAYS, content_hash, is_store, write_store
from distboost.types.dataset import Dataset, ImageSchema
from distboost.types.errors import DistboostError

_fingerprints: WeakKeyDictionary[Dataset, str] = WeakKeyDictionary()


def fingerprint(dataset: Dataset) -> str:
    """Hash both parts' rows, labels, weights and groups, the classes and the shape, once for each object."""
    if dataset not in _fingerprints:
        splits = (dataset.train, dataset.test)
        rows = [_digest(split.x) for split in splits] + [_digest(s.weights) for s in splits if s.weights is not None]
        labels, groups = [split.y for split in splits], [split.groups for split in splits]
        _fingerprints[dataset] = content_hash(rows, labels, groups, dataset.classes, dataset.train.x.shape[1:])
    return _fingerprints[dataset]


def integral_chunks(dataset: Dataset, store: Path | None = None) -> Iterator[tuple[int, np.ndarray]]:
    """Yield (first row, int16 (corners, rows) integral images modulo 2**16) over the training part, in order.

    The images must be grey. They come from the cache, or from `store` if it holds this very data in format 1.
    """
    return cached_integrals(dataset.train.x, fingerprint(dataset), store and Path(store))


def prepare(
    source: SourceOrPath | Sequence[SourceOrPath], path: str | PathLike[str], progress: Progress | None = None
) -> tuple[str, ...]:
    """Write one store of one or more sources, in a stream, to a folder or a URL. Gives the readers' notes."""
    given = source if isinstance(source, Sequence) and not isinstance(source, str) else [source]
    sources, target = list(map(as_source, given)), as_location(path)
    if isinstance(target, str) and target in [as_location(name) for s in sources for name in (s.data, s.test) if name]:
        raise DistboostError(f"{target}: is also an input, which would be lost; write to another URL")
    with _writing(target):
        _check_replaceable(target)
    plan = plan_dataset(sources, progress)
    if not isinstance(plan.schema, ImageSchema):
        raise DistboostError(f"{sources[0].data}: a store holds images; if these columns are pixels, give --size HxW")
    size = sum(map(len, plan.y)) * (math.prod(plan.schema.row_shape) + 8)
    with _writing(target), _draft(target, size) as draft:
        groups = [rows.groups for rows in plan.sides]
        write_store(draft, plan.batches(progress), plan.y, groups, plan.classes, lambda: cast(ImageSchema, plan.schema))
    return plan.notes


@contextmanager
def _writing(target: Location) -> Iterator[None]:
    try:
        yield
    except DistboostError:
        raise
    except Exception as error:  # from the disk, or from obstore
        raise DistboostError(f"{target}: cannot be written: {cause(error)}") from error


@contextmanager
def _draft(target: Location, size: int) -> Iterator[Location]:
    """Yield a folder beside `target` that takes its place if the block ends well. A URL is written in place."""
    if isinstance(target, str):
        _check_replaceable(target)
        yield target
        return
    folder = target.resolve()
    draft, old = (folder.parent / f".{uuid.uuid4().hex}.{suffix}" for suffix in ("draft", "old"))
    folder.parent.mkdir(parents=True, exist_ok=True)
    if size > (free := shutil.disk_usage(folder.parent).free):
        raise DistboostError(f"{target}: the store needs {size:,} bytes of disk, but {free:,} are free")
    try:
        yield draft
        _check_replaceable(target)
        if folder.exists():
            folder.rename(old)
        draft.rename(folder)
        shutil.rmtree(old, ignore_errors=True)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _check_replaceable(target: Location) -> None:
    """Refuse a target that holds anything but a store."""
    is_file = isinstance(target, Path) and target.is_file()
    names = set() if is_file else children(target)
    if is_file or names - {"zarr.json", ".DS_Store", *ARRAYS} or (names and not is_store(target)):
        raise DistboostError(f"{target}: exists and is not just a store, so it is left alone; choose a new name")


def _digest(rows: Any) -> str:
    """Hash an array, or stored images. A store records the hash of all of its own."""
    if recorded := getattr(rows, "digest", None):
        return recorded
    digest, step = hashlib.sha256(), batch_rows(math.prod(rows.shape[1:]) * rows.dtype.itemsize)
    for start in range(0, len(rows), step):
        digest.update(np.ascontiguousarray(rows[start : start + step]).ravel().data)
    return digest.hexdigest()
