"""A store's arrays, read a chunk at a time and never as a whole unless that is asked for."""

import math
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import google_crc32c
import numpy as np

from distboost.data.locations import Location, read_bytes
from distboost.types.errors import DistboostError, StoreNotFound

SOUND = 0x48674BC7  # the CRC32C of any bytes that end in their own CRC32C
REQUESTS = 8  # chunks fetched from a URL at once

_counter_lock, _bytes_read = threading.Lock(), 0


def bytes_read() -> int:
    """Count the bytes of pixels that this process has read from stores."""
    return _bytes_read


def damaged(location: Location, how: str) -> DistboostError:
    """Make the refusal of a store."""
    return DistboostError(f"{location}: the store is damaged: {how}; make it again with distboost prepare")


@dataclass(frozen=True)
class ChunkedArray:
    """A zarr array whose chunks are `chunk_rows` plain rows and a CRC32C.

    Its chunks are read here and not by zarr, which takes a missing one for zeros and holds the GIL for a checksum.
    """

    location: Location
    name: str
    shape: tuple[int, ...]
    dtype: str
    chunk_rows: int

    def chunk(self, index: int) -> np.ndarray:
        """Read and check one chunk, as read-only (chunk_rows, ...). The last is padded."""
        key = f"{self.name}/c/{index}" + "/0" * (len(self.shape) - 1)
        content, shape = read_bytes(self.location, key), (self.chunk_rows, *self.shape[1:])
        if content is None:
            raise damaged(self.location, f"{key} is missing")
        size = math.prod(shape) * np.dtype(self.dtype).itemsize + 4
        if len(content) != size or google_crc32c.value(content) != SOUND:
            raise damaged(self.location, f"{key} fails its checksum")
        return np.ndarray(shape, self.dtype, content)

    def whole(self) -> np.ndarray:
        """Read all rows."""
        array = np.empty(self.shape, self.dtype)
        for index, start in enumerate(range(0, len(array), self.chunk_rows)):
            array[start : start + self.chunk_rows] = self.chunk(index)[: len(array) - start]
        return array


class StoredImages:
    """Images that stay in their store. Indexing reads them as uint8, and `select` narrows them without reading.

    It pickles as the store's location and a choice of rows, and any number of threads may read it. Each thread keeps
    the last chunk that it left unfinished, so small slices in order cost no more than large ones.

    Attributes:
        shape: (n, height, width), with a last axis of 3 for colour.
        chunk_rows: the store's rows in one chunk.
        digest: the SHA-256 of the pixels, if these are all rows of a store that records it.
    """

    dtype = np.dtype(np.uint8)
    bytes_read = staticmethod(bytes_read)

    def __init__(
        self, array: ChunkedArray, fingerprint: str, digest: str | None, rows: range | np.ndarray | None = None
    ) -> None:
        self._array, self._fingerprint, self.digest = array, fingerprint, digest
        self._rows = range(array.shape[0]) if rows is None else rows
        self.shape, self.ndim, self.chunk_rows = (len(self._rows), *array.shape[1:]), len(array.shape), array.chunk_rows
        self._thread = threading.local()
        # Once glibc has freed a block this large, it keeps the pages of freed chunks. Faulting them in again for each
        # chunk makes reading four times as slow.
        np.empty(1 << 24, np.uint8)

    def __reduce__(self) -> tuple[Any, ...]:
        return StoredImages, (self._array, self._fingerprint, self.digest, self._rows)

    def __len__(self) -> int:
        return self.shape[0]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self[:], dtype)

    def __getitem__(self, rows: int | slice | np.ndarray) -> np.ndarray:
        if isinstance(rows, int | np.integer):
            return self[np.array([rows])][0]
        chosen = self._resolve(rows)
        wanted = np.arange(chosen.start, chosen.stop, chosen.step) if isinstance(chosen, range) else chosen
        if (wanted[1:] > wanted[:-1]).all():
            return self._read(wanted)
        distinct, inverse = np.unique(wanted, return_inverse=True)
        return self._read(distinct)[inverse]

    def select(self, rows: slice | np.ndarray) -> "StoredImages":
        """Narrow the images to a slice, a mask or some indices."""
        chosen = self._resolve(rows)
        return self if chosen is self._rows else StoredImages(self._array, self._fingerprint, None, chosen)

    def _resolve(self, rows: slice | np.ndarray) -> range | np.ndarray:
        """Turn indices into these images into rows of the store: a range, or int32."""
        own = self._rows
        if isinstance(rows, slice):
            return own if range(len(own))[rows] == range(len(own)) else own[rows]
        rows = np.asarray(rows)
        if rows.dtype == bool and rows.shape == (len(own),):
            if rows.all():
                return own
            rows = np.flatnonzero(rows)
        if not rows.size:
            return range(0)
        if rows.ndim != 1 or rows.dtype.kind not in "iu" or rows.min() < -len(own) or rows.max() >= len(own):
            raise IndexError(f"{len(own):,} stored images take a slice, a mask of that length, or indices below it")
        if isinstance(own, range):
            return rows.astype(np.int32) % len(own) * own.step + own.start
        return own[rows]

    def _read(self, wanted: np.ndarray) -> np.ndarray:
        """Read rising rows of the store, each chunk once."""
        pixels = np.empty((len(wanted), *self.shape[1:]), np.uint8)
        if not len(wanted):
            return pixels
        kept: dict[int, np.ndarray] = getattr(self._thread, "unfinished", {})
        if not {wanted[0] // self.chunk_rows, wanted[-1] // self.chunk_rows} <= kept.keys():
            self._check_unchanged()

        def fill(span: tuple[int, int]) -> dict[int, np.ndarray]:
            start, stop = span
            index = int(wanted[start]) // self.chunk_rows
            chunk = kept[index] if index in kept else self._counted_chunk(index)
            inside = wanted[start:stop] - index * self.chunk_rows
            if inside[-1] - inside[0] == stop - start - 1:
                pixels[start:stop] = chunk[inside[0] : inside[-1] + 1]
            else:
                np.take(chunk, inside, axis=0, out=pixels[start:stop], mode="clip")  # "raise" would copy twice
            finished = inside[-1] + 1 == self.chunk_rows or wanted[-1] + 1 == self._array.shape[0]
            return {index: chunk} if stop == len(wanted) and not finished else {}

        spans = pairwise([0, *(np.flatnonzero(np.diff(wanted // self.chunk_rows)) + 1).tolist(), len(wanted)])
        with ThreadPoolExecutor(REQUESTS) as pool:
            *_, last = (map if isinstance(self._array.location, Path) else pool.map)(fill, spans)
        self._thread.unfinished = last
        return pixels

    def _counted_chunk(self, index: int) -> np.ndarray:
        global _bytes_read
        chunk = self._array.chunk(index)
        with _counter_lock:
            _bytes_read += chunk.nbytes
        return chunk

    def _check_unchanged(self) -> None:
        """Refuse a store that is not the one whose labels were read. One at a URL is asked only once a thread."""
        location = self._array.location
        if isinstance(location, Path) or not hasattr(self._thread, "unfinished"):
            if (about := read_bytes(location, "zarr.json")) is None:
                raise StoreNotFound(f"{location}: there is no store; every machine that trains must see it there")
            if self._fingerprint.encode() not in about:
                raise DistboostError(f"{location}: the store has been replaced since it was opened")
