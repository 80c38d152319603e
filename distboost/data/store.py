"""Stores of images, labels and integral images: where the user wants one, or in the cache."""

import hashlib
import os
import shutil
import uuid
from collections.abc import Generator, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, cast
from weakref import WeakKeyDictionary

import numpy as np

from distboost.data import cache
from distboost.data.images import in_batches
from distboost.data.options import Source
from distboost.data.plan import plan_dataset
from distboost.data.readers import store_format
from distboost.data.readers.parts import Progress
from distboost.data.readers.store_format import (
    FORMAT,
    SIDES,
    chunk_rows,
    content_hash,
    corners,
    holds,
    integrals,
    is_store,
)
from distboost.types.dataset import Dataset, ImageSchema
from distboost.types.errors import DistboostError

_fingerprints: WeakKeyDictionary[Dataset, str] = WeakKeyDictionary()


def fingerprint(dataset: Dataset) -> str:
    """Hash both parts' rows, labels, weights and groups, the classes and the shape, once for each object."""
    if dataset not in _fingerprints:
        splits = (dataset.train, dataset.test)
        rows = [_digest(split.x) for split in splits] + [_digest(s.weights) for s in splits if s.weights is not None]
        rows += [f"groups {_digest(split.groups)}" for split in splits if split.groups is not None and len(split)]
        labels = [split.y for split in splits]
        _fingerprints[dataset] = content_hash(rows, labels, dataset.classes, dataset.train.x.shape[1:])
    return _fingerprints[dataset]


def prepare(source: Source, path: Path, progress: Progress | None = None) -> tuple[str, ...]:
    """Write the store of `source` at `path`, in a stream, and return the reader's notes."""
    target = Path(path).expanduser().resolve()
    draft, old = (target.parent / f".{uuid.uuid4().hex}.{suffix}" for suffix in ("draft", "old"))
    try:
        _check_replaceable(target, path)
        plan = plan_dataset(source, progress)
        if not isinstance(plan.schema, ImageSchema):
            raise DistboostError(f"{source.data}: a store holds images; if these columns are pixels, give --size HxW")
        target.parent.mkdir(parents=True, exist_ok=True)
        size = store_format.store_bytes(sum(map(len, plan.y)), plan.schema.shape)
        if size > (free := shutil.disk_usage(target.parent).free):
            raise DistboostError(f"{path}: the store needs {size:,} bytes of disk, but {free:,} are free")
        store_format.write_store(
            draft, plan.batches(progress), plan.y, plan.classes, lambda: cast(ImageSchema, plan.schema)
        )
        _check_replaceable(target, path)
        if target.exists():
            target.rename(old)
        draft.rename(target)
        shutil.rmtree(old, ignore_errors=True)
    except OSError as error:
        raise DistboostError(f"{path}: cannot be written: {error.strerror or error}") from error
    finally:
        shutil.rmtree(draft, ignore_errors=True)
    return plan.notes


def integral_chunks(dataset: Dataset, store: Path | None = None) -> Iterator[tuple[int, np.ndarray]]:
    """(first row, int16 (corners, rows) integral images modulo 2**16) over the training part: in order, each once.

    They come from `store` if it holds this very data, else from the cache. Where one source fails, the next
    carries on from that row, and the last resort is to compute them.
    """
    images, key = dataset.train.x, fingerprint(dataset)
    entry = cache.cache_folder() / f"{key}-{FORMAT}.zarr"
    done = 0 if store is None else (yield from _sound_chunks(Path(store), key, images, 0))
    if done < len(images):
        with suppress(OSError):
            os.utime(entry)
        done = yield from _sound_chunks(entry, key, images, done)
    if done < len(images):
        with suppress(OSError):  # unwritable, full, or locked for too long
            _build(entry, dataset)
        done = yield from _sound_chunks(entry, key, images, done)
    step = chunk_rows(images.shape[1:])
    for first in range(done, len(images), step):
        yield first, integrals(images[first : first + step])


def _sound_chunks(path: Path, key: str, images: np.ndarray, first: int) -> Generator[tuple[int, np.ndarray], Any, int]:
    """Yield the store's chunks from row `first` up to any damage, and return the row reached."""
    if not holds(path, key):
        return first
    import zarr

    step, array = chunk_rows(images.shape[1:]), None
    while first < len(images):
        try:
            array = zarr.open_array(path / "integrals_train", mode="r") if array is None else array
            chunk = np.asarray(array[:, first : first + step])
        except Exception:  # zarr has no one error for a failed checksum, a cut-off chunk and broken metadata
            break
        # The checksum catches changed bytes. A chunk that is missing reads as zeros, which this catches.
        rows = images[first : first + step]
        if chunk.shape != (corners(images.shape[1:]), len(rows)) or chunk.dtype != np.int16:
            break
        if not chunk[-1].any() and not np.array_equal(chunk, integrals(rows)):
            break
        yield first, chunk
        first += len(rows)
    return first


def _build(entry: Path, dataset: Dataset) -> None:
    """Write the data set's store into the cache."""
    key, images, splits = fingerprint(dataset), dataset.train.x, (dataset.train, dataset.test)
    schema = cast(ImageSchema, dataset.schema)

    def write(path: Path) -> None:
        batches = enumerate(split.x for split in splits)
        classes = np.array(dataset.classes).tolist()
        store_format.write_store(path, batches, [split.y for split in splits], classes, lambda: schema, key)

    def is_good() -> bool:
        return sum(chunk.shape[1] for _, chunk in _sound_chunks(entry, key, images, 0)) == len(images)

    cache.build(entry, store_format.store_bytes(sum(map(len, splits)), schema.shape), write, is_good)


def _check_replaceable(target: Path, path: Path) -> None:
    """Refuse a target that holds anything but a store."""
    if not target.exists() or (target.is_dir() and not any(target.iterdir())):
        return
    own = {"zarr.json", ".DS_Store", *(f"{name}_{side}" for name in ("x", "y", "integrals") for side in SIDES)}
    if not is_store(target) or any(child.name not in own for child in target.iterdir()):
        raise DistboostError(f"{path}: exists and is not just a store, so it is left alone; choose a new name")


def _digest(array: np.ndarray) -> str:
    digest = hashlib.sha256()
    for batch in in_batches(array):
        digest.update(np.ascontiguousarray(batch).ravel().data)
    return digest.hexdigest()
