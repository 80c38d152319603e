"""NumPy and zarr arrays."""

import math
import zipfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np

from distboost.data.cells import listed
from distboost.data.images import batch_rows, in_batches
from distboost.data.memory import require_memory
from distboost.data.readers.binary import ArrayHeader, LazyArray, lazy_array, most_bytes, unpacked
from distboost.data.readers.parts import Part, Parts, ReadRequest, reading
from distboost.types.errors import DistboostError

TRAIN = (("x_train", "y_train"), ("train_images", "train_labels"), ("x", "y"), ("images", "labels"))
TEST = (("x_test", "y_test"), ("test_images", "test_labels"))
"""What the arrays of a part may be called: pairs of names for the rows and their labels."""
VALIDATION = {"val", "valid", "validation"}
"""Words in the names of arrays that a user may expect to be read."""


def read_npy(path: Path, request: ReadRequest) -> Parts:
    """Read a .npy file, which has no labels."""
    return _single_array(lazy_array(str(path), lambda: unpacked(path), _npy_header, most_bytes(path)), request)


def read_npz(path: Path, request: ReadRequest) -> Parts:
    """Read the named arrays of an .npz archive."""
    if not zipfile.is_zipfile(path):
        raise DistboostError(f"{path}: the file is cut off or is not an .npz archive")
    with zipfile.ZipFile(path) as archive:
        members = [item for item in archive.infolist() if item.filename.endswith(".npy")]
    sizes = {item.filename.removesuffix(".npy"): item.file_size for item in members}
    if not sizes:
        raise DistboostError(f"{path}: is an archive with no NumPy arrays; unpack it, or save a spreadsheet as CSV")

    def array(key: str) -> LazyArray:
        @contextmanager
        def member() -> Iterator[IO[bytes]]:
            with zipfile.ZipFile(path) as archive, archive.open(f"{key}.npy") as file:
                yield file

        return lazy_array(f"{path}/{key}", member, _npy_header, sizes[key])

    return _named_arrays(path, sizes, array, request)


def read_zarr(path: Path, request: ReadRequest) -> Parts:
    """Read a zarr array, or the named arrays of a group."""
    import zarr

    node = zarr.open(path, mode="r")
    if isinstance(node, zarr.Array):
        return _single_array(zarr_array(str(path), node), request)
    return _named_arrays(path, node.array_keys(), lambda key: zarr_array(f"{path}/{key}", node[key]), request)


def zarr_array(name: str, array: Any) -> LazyArray:
    """Describe a zarr array, to be read by whole chunks."""

    def batches() -> Iterator[np.ndarray]:
        row_bytes, chunk = math.prod(array.shape[1:]) * array.dtype.itemsize, array.chunks[0]
        step = chunk * batch_rows(chunk * row_bytes)  # whole chunks, so that none is unpacked twice
        require_memory(2 * min(step, array.shape[0]) * row_bytes, f"{name}: reading a chunk")
        with reading(name, "zarr (it may be damaged)"):
            for start in range(0, array.shape[0], step):
                yield from in_batches(array[start : start + step])

    return LazyArray(name, array.shape, array.dtype, batches)


def _single_array(array: LazyArray, request: ReadRequest) -> Parts:
    """Describe one array as a part, which can only be for predicting."""
    if request.labelled:
        raise DistboostError(f"{array.name}: one array has no labels; save an .npz with x_train and y_train")
    return array.part(), None


def _named_arrays(path: Path, names: Iterable[str], array: Callable[[str], LazyArray], request: ReadRequest) -> Parts:
    """Find the training and the test part among the `names` of some arrays."""
    keys = {name.lower(): name for name in sorted(names)}

    def part(pairs: tuple[tuple[str, str], ...]) -> Part | None:
        for x, y in pairs:
            if x in keys and not request.labelled:
                return array(keys[x]).part()
            if x in keys and y in keys:
                return array(keys[x]).part(array(keys[y]))
            if x in keys or y in keys:
                raise DistboostError(f"{path}: has no array {y if x in keys else x}, only {listed(keys.values())}")
        return None

    train, test = part(TRAIN), part(TEST)
    if train and (unused := [name for key, name in keys.items() if VALIDATION & set(key.split("_"))]):
        train = train.noting(f"{path}: the arrays {listed(unused)} are not used.")
    if train or test:
        return train, test
    if len(keys) == 1:
        return _single_array(array(*keys.values()), request)
    raise DistboostError(f"{path}: needs arrays named x_train, y_train, x_test and y_test, not {listed(keys.values())}")


def _npy_header(file: IO[bytes]) -> ArrayHeader:
    if np.lib.format.read_magic(file) == (1, 0):
        return np.lib.format.read_array_header_1_0(file)
    return np.lib.format.read_array_header_2_0(file)
