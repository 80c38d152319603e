"""Finding the picture files in a folder, and the classes that its subfolders name."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from distboost.data.cells import Coded, listed
from distboost.data.readers.parts import Part, Parts, ReadRequest, reading
from distboost.types.errors import DistboostError

# Everything else is taken for a picture, so that one in a strange format is named and not skipped.
STRAY = re.compile(
    r"\..*|__macosx|@eadir|icon\r|readme|licen[cs]e|.*:zone\.identifier"
    r"|.*\.(db|ini|txt|md|csv|tsv|json|xml|xmp|aae|ya?ml|html?|pdf|py|ipynb|zip)",
    re.IGNORECASE,
)
TRAIN_NAMES = ("train", "training")
TEST_NAMES = ("test", "testing", "val", "valid", "validation")
DIGITS = re.compile(r"([0-9]+)")


def read_folder(folder: Path, request: ReadRequest) -> Parts:
    """Find the pictures of a folder that has a subfolder for each class, or parts that have."""
    subfolders = {entry.name.lower(): Path(entry) for entry in _entries(folder) if entry.is_dir()}
    train = next((subfolders[name] for name in TRAIN_NAMES if name in subfolders), None)
    test = next((subfolders[name] for name in TEST_NAMES if name in subfolders), None)
    # "train" beside "car" and "ship" is a class: a part holds folders.
    if not any(part and any(entry.is_dir() for entry in _entries(part)) for part in (train, test)):
        return _part(folder, request.schema is None), None
    unused = [path.name for path in subfolders.values() if path not in (train, test)]
    notes = (f"{folder}: left out the subfolders {listed(unused)}.",) if unused else ()
    train_part = _part(train, request.schema is None, notes) if train else None
    test_part = _part(test, training=False) if test else None
    return train_part, test_part


def picture_files(folder: str | Path) -> Iterator[str]:
    """List every picture at any depth, by name, with 2.png before 10.png."""
    for entry in _entries(folder):
        if entry.is_dir():
            yield from picture_files(entry.path)
        else:
            yield entry.path


def parquet_files(folder: Path) -> list[str]:
    """List the parts of a table that Spark or Dask has written, or nothing if the folder holds anything else."""
    parts = []
    for file in picture_files(folder):
        if file.lower().endswith((".parquet", ".pq", ".parq")):
            parts.append(file)
        elif not Path(file).name.startswith("_"):  # such as _SUCCESS
            return []
    return parts


def natural(name: str) -> list[str | int]:
    """Give a sorting key in which 2 comes before 10."""
    return [int(piece) if index % 2 else piece for index, piece in enumerate(DIGITS.split(name))]


def _part(folder: Path, training: bool, notes: tuple[str, ...] = ()) -> Part:
    """List a folder of classes. Each must have pictures if it is for `training`."""
    files: list[str] = []
    labels: list[str] = []
    entries = _entries(folder)
    if training and not entries:
        raise DistboostError(f"{folder}: holds no IDX files and no subfolders of pictures; for a table, name its file")
    if (folder / "checkpoint.npz").is_file():
        raise DistboostError(f"{folder}: is a run, not data; train --resume carries on with one")
    for entry in entries:
        if not entry.is_dir():
            raise DistboostError(f"{entry.path}: has no class; labelled pictures go in a subfolder for each class")
        if not (found := list(picture_files(entry.path))) and training:
            raise DistboostError(f"{entry.path}: this class's folder holds no pictures")
        files += found
        # Python leaves the bytes that the locale cannot read as surrogates; they are most likely UTF-8.
        labels += [entry.name.encode(errors="surrogateescape").decode(errors="backslashreplace")] * len(found)
    return Part(str(folder), len(files), labels=Coded.of(labels), files=tuple(files), notes=notes)


def _entries(folder: str | Path) -> list[os.DirEntry[str]]:
    """List a folder in natural order, without the files that are not data."""
    with reading(folder, "a folder"), os.scandir(folder) as entries:
        kept = [e for e in entries if not STRAY.fullmatch(e.name) or (e.is_dir() and e.name[0].isalnum())]
    return sorted(kept, key=lambda entry: (natural(entry.name), entry.name))
