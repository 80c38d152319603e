"""IDX files, the format of MNIST and its relatives."""

import re
import struct
from pathlib import Path
from typing import IO

import numpy as np

from distboost.data.cells import listed
from distboost.data.readers.binary import ArrayHeader, LazyArray, lazy_array, most_bytes, unpacked
from distboost.data.readers.parts import Part, Parts, ReadRequest
from distboost.types.errors import DistboostError

TYPES = {8: "u1", 9: "i1", 11: ">i2", 12: ">i4", 13: ">f4", 14: ">f8"}
"""The dtype for each value of a file's third byte."""
NAME = re.compile(r"(?P<stem>[^.].*?|)[-_.]?(?P<role>images|labels)[-_.]idx\d[-_.]?[a-z]*(\.gz)?", re.IGNORECASE)
TEST = re.compile(r"(t10k|test)$")


def idx_files(folder: Path) -> dict[tuple[str, str], Path]:
    """Find the folder's IDX files by stem and role, such as ("t10k", "labels"). An unpacked copy wins."""
    matches = [match for path in folder.iterdir() if (match := NAME.fullmatch(path.name)) and path.is_file()]
    matches.sort(key=lambda match: (len(match[0]), match[0]), reverse=True)
    return {(match["stem"].lower(), match["role"].lower()): folder / match[0] for match in matches}


def read_idx_folder(folder: Path, request: ReadRequest) -> Parts:
    """Read a folder of IDX files that are named as MNIST's are."""
    files = idx_files(folder)
    stems = sorted({stem for stem, _ in files})
    test = [stem for stem in stems if TEST.search(stem)]
    train = [stem for stem in stems if stem not in test]
    if len(train) > 1 or len(test) > 1:
        raise DistboostError(
            f"{folder}: holds several IDX data sets ({listed(stems)}); name one file of images, and another with --test"
        )

    def part(stem: str) -> Part:
        if (stem, "images") not in files:
            raise DistboostError(f"{files[stem, 'labels']}: the file of images for these labels is missing")
        return read_idx_file(files[stem, "images"], request)

    return part(train[0]) if train else None, part(test[0]) if test else None


def read_idx_file(path: Path, request: ReadRequest) -> Part:
    """Open a file of images, with the labels that lie beside it."""
    images = _array(path)
    if len(images.shape) < 2:
        raise DistboostError(f"{path}: holds labels, not images")
    if not request.labelled:
        return images.part()
    match = NAME.fullmatch(path.name)
    labels = idx_files(path.parent).get((match["stem"].lower(), "labels")) if match else None
    if labels is None:
        raise DistboostError(f"{path}: its file of labels, named like train-labels-idx1-ubyte, is missing")
    return images.part(_array(labels))


def is_idx(start: bytes) -> bool:
    """Tell whether a file starts as IDX does."""
    return len(start) >= 4 and start[:2] == b"\0\0" and start[2] in TYPES


def check_content(path: Path, start: bytes) -> None:
    """Refuse what a failed download leaves, such as a web page, by the first bytes of the file."""
    if not start:
        raise DistboostError(f"{path}: the file is empty")
    if re.match(rb"(\xef\xbb\xbf)?\s*<(!doctype|html|head|body|\?xml|!--|\w+>\s*<)", start, re.IGNORECASE):
        if re.search(rb"<(!doctype\s+html|html|head|body)\b", start, re.IGNORECASE):
            raise DistboostError(f"{path}: is a web page, not data; download the file again")
        raise DistboostError(f"{path}: is an XML file, not a table, an array or a picture")
    if start.startswith(b"version https://git-lfs"):
        raise DistboostError(f"{path}: is a Git LFS pointer, not data; run git lfs pull")


def _array(path: Path) -> LazyArray:
    """Read an IDX file's header: two zero bytes, the type, the number of dimensions, and their lengths."""

    def read_header(file: IO[bytes]) -> ArrayHeader:
        if not is_idx(magic := file.read(4)):
            check_content(path, magic + file.read(200))
            raise DistboostError(f"{path}: is not an IDX file")
        if len(sides := file.read(4 * magic[3])) < 4 * magic[3]:
            raise EOFError
        return struct.unpack(f">{magic[3]}I", sides), False, np.dtype(TYPES[magic[2]])

    return lazy_array(str(path), lambda: unpacked(path), read_header, most_bytes(path))
