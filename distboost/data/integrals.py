"""Integral images in the cache: a zarr store for each data set, built when stumps first ask for it."""

import os
from collections.abc import Generator, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from distboost.data import cache
from distboost.data.images import batch_rows
from distboost.data.readers.store_format import FORMAT, create_array, description
from distboost.types.errors import DistboostError

Chunk = tuple[int, np.ndarray]


def cached_integrals(images: np.ndarray, fingerprint: str, store: Path | None) -> Iterator[Chunk]:
    """Yield what `integral_chunks` does, for the training images of the data set that has this fingerprint.

    Where one source fails, the next carries on from that row, and the last resort is to compute them.
    """
    entry = cache.cache_folder() / f"{fingerprint}-{FORMAT}.zarr"
    done = 0 if store is None else (yield from _sound_chunks(store, fingerprint, images, 0))
    if done < len(images):
        with suppress(OSError):
            os.utime(entry)
        done = yield from _sound_chunks(entry, fingerprint, images, done)
    if done < len(images):
        with suppress(OSError):  # unwritable, full, or locked for too long
            _build(entry, fingerprint, images)
        done = yield from _sound_chunks(entry, fingerprint, images, done)
    yield from _computed(images, done)


def _corners(shape: Sequence[int]) -> int:
    return (shape[1] + 1) * (shape[2] + 1)


def _step(shape: Sequence[int]) -> int:
    rows = batch_rows(2 * _corners(shape))
    return rows // 64 * 64 or rows


def _integrals(images: np.ndarray) -> np.ndarray:
    """Compute the int16 integral images (corners, n) of grey uint8 images."""
    from distboost.kernels.features.integrals import PLANE
    from distboost.kernels.features.matrix import fill_matrix
    from distboost.kernels.vectors import padded, read_only

    matrix = np.zeros((_corners(images.shape), padded(len(images))), np.int16)
    planes = read_only(np.array([(*images.shape[1:], 0)], PLANE))
    fill_matrix(read_only(images[..., None]), (planes, None), np.arange(len(images)), matrix)
    return matrix[:, : len(images)]


def _computed(images: np.ndarray, start: int) -> Iterator[Chunk]:
    step = _step(images.shape)
    return ((first, _integrals(images[first : first + step])) for first in range(start, len(images), step))


def _sound_chunks(path: Path, fingerprint: str, images: np.ndarray, first: int) -> Generator[Chunk, Any, int]:
    """Yield a store's chunks from row `first` up to any damage, and return the row reached."""
    try:
        if (description(path) or {}).get("fingerprint") != fingerprint:
            return first
    except DistboostError:
        return first
    import zarr

    step, array = _step(images.shape), None
    while first < len(images):
        try:
            array = zarr.open_array(path / "integrals_train", mode="r") if array is None else array
            chunk = np.asarray(array[:, first : first + step])
        except Exception:  # zarr has no one error for a failed checksum, a cut-off chunk and broken metadata
            break
        if chunk.shape != (_corners(images.shape), min(step, len(images) - first)) or chunk.dtype != np.int16:
            break
        # The checksum catches changed bytes. A chunk that is missing reads as zeros, which this catches.
        if not chunk[-1].any() and not np.array_equal(chunk, _integrals(images[first : first + step])):
            break
        yield first, chunk
        first += chunk.shape[1]
    return first


def _build(entry: Path, fingerprint: str, images: np.ndarray) -> None:
    """Write the integral images, and nothing else, into the cache."""
    corners, rows = _corners(images.shape), len(images)

    def write(path: Path) -> None:
        import zarr

        group = zarr.create_group(path, zarr_format=3)
        chunks = (corners, min(rows, _step(images.shape)))
        array = create_array(group, "integrals_train", (corners, rows), chunks, "int16")
        for first, chunk in _computed(images, 0):
            array[:, first : first + chunk.shape[1]] = chunk
        group.update_attributes({"distboost": {"format": FORMAT, "fingerprint": fingerprint}})

    def is_good() -> bool:
        return sum(chunk.shape[1] for _, chunk in _sound_chunks(entry, fingerprint, images, 0)) == rows

    cache.build(entry, 2 * corners * rows, write, is_good)
