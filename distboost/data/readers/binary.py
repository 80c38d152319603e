"""Arrays that lie in a file as a header and then plain rows, as in IDX and .npy."""

import gzip
import math
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, cast

import numpy as np

from distboost.data.images import batch_rows, in_batches
from distboost.data.labels import coded_labels
from distboost.data.memory import require_memory
from distboost.data.readers.parts import Part, reading
from distboost.types.errors import DistboostError

Opener = Callable[[], AbstractContextManager[IO[bytes]]]
ArrayHeader = tuple[tuple[int, ...], bool, np.dtype]
"""An array's shape, whether it is in Fortran order, and its type."""

MAX_GZIP_RATIO = 1032  # no gzip file unpacks to more than this many times its size


@dataclass(frozen=True)
class LazyArray:
    """An array whose header has been read."""

    name: str
    shape: tuple[int, ...]
    dtype: np.dtype
    batches: Callable[[], Iterator[np.ndarray]]

    def whole(self) -> np.ndarray:
        """Read all rows."""
        require_memory(2 * math.prod(self.shape) * self.dtype.itemsize, f"{self.name}: an array of {self.shape}")
        return np.concatenate([np.empty((0, *self.shape[1:]), self.dtype), *self.batches()])

    def part(self, labels: "LazyArray | None" = None) -> Part:
        """Describe the rows as a part, with these labels."""
        y = None if labels is None else coded_labels(labels.whole(), labels.name)
        return Part(self.name, self.shape[0], self.shape[1:], self.batches, y, self.dtype == np.uint8)


def is_gzipped(path: Path) -> bool:
    """Tell whether a file starts as gzip does."""
    with path.open("rb") as file:
        return file.read(2) == b"\x1f\x8b"


def unpacked(path: Path) -> IO[bytes]:
    """Open the file's content, gzipped or not, whatever its suffix says."""
    return cast(IO[bytes], gzip.open(path)) if is_gzipped(path) else path.open("rb")


def most_bytes(path: Path) -> int:
    """Give the most bytes that a file can unpack to."""
    return path.stat().st_size * (MAX_GZIP_RATIO if is_gzipped(path) else 1)


def lazy_array(name: str, opener: Opener, read_header: Callable[[IO[bytes]], ArrayHeader], max_bytes: int) -> LazyArray:
    """Read the header of the array in a file that unpacks to at most `max_bytes`."""
    with reading(name, "an array"), opener() as file:
        shape, fortran, dtype = read_header(file)
    if dtype.hasobject:
        raise DistboostError(f"{name}: holds pickled Python objects, which are never loaded; save numbers or str")
    if not shape or min(shape) < 0:
        raise DistboostError(f"{name}: an array of shape {shape} has no rows")
    row_bytes = math.prod(shape[1:]) * dtype.itemsize
    size = shape[0] * row_bytes
    if size > max_bytes:
        raise DistboostError(f"{name}: the file is cut off or damaged: its header claims {shape}, or {size:,} bytes")

    def batches() -> Iterator[np.ndarray]:
        step = max(1, shape[0]) if fortran else batch_rows(row_bytes)
        require_memory(min(step, shape[0]) * row_bytes, f"{name}: reading an array of {shape}")
        with reading(name, "an array"), opener() as file:
            read_header(file)
            for start in range(0, shape[0], step):
                rows = min(step, shape[0] - start)
                if len(content := file.read(rows * row_bytes)) < rows * row_bytes:
                    raise EOFError
                yield from in_batches(np.ndarray((rows, *shape[1:]), dtype, content, order="F" if fortran else "C"))
            if file.read(1):  # reaching the end also checks a gzip or zip file's checksum
                raise DistboostError(f"{name}: the file is damaged: it is longer than its header says")

    return LazyArray(name, shape, dtype, batches)
