"""The layout of a labelling tool's export: which part a file is in, and which photo an annotation refers to."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import takewhile
from pathlib import Path, PurePosixPath

from distboost.data.readers.folders import natural
from distboost.data.readers.formats import SUFFIXES
from distboost.data.readers.parts import reading
from distboost.types.errors import DistboostError

TRAIN, VALIDATION, TEST = "train", "validation", "test"
PARTS = {
    **dict.fromkeys(("trainval", "train", "training"), TRAIN),
    **dict.fromkeys(("val", "valid", "validation"), VALIDATION),
    **dict.fromkeys(("test", "testing"), TEST),
}
"""The words that name a part."""
ANNOTATION_FOLDERS = {"annotations", "annotation", "annots", "ann", "labels", "xml", "xmls"}
PICTURE_SUFFIXES = tuple(SUFFIXES["picture"].split())
HIDDEN = (".", "__MACOSX", "@eaDir")


def words(name: str) -> list[str]:
    """Split a name such as instances_train2017.json into its words, in lower case."""
    return re.findall("[a-z]+", name.lower())


def walk(
    folder: Path, enter: Callable[[Path, list[str]], list[str]] = lambda folder, subfolders: subfolders
) -> Iterator[tuple[Path, list[str]]]:
    """Yield each folder once, with the names of its files in no order. `enter` chooses among a folder's subfolders."""
    seen, waiting = set(), [folder]
    while waiting:
        current = waiting.pop()
        if (real := os.path.realpath(current)) in seen:  # a link may lead in a circle
            continue
        seen.add(real)
        files: list[str] = []
        subfolders: list[str] = []
        with reading(current, "a folder"), os.scandir(current) as entries:
            for entry in entries:
                if not entry.name.startswith(HIDDEN):
                    (subfolders if entry.is_dir() else files).append(entry.name)
        yield current, files
        waiting += [current / name for name in sorted(enter(current, subfolders), reverse=True)]


def pictures_in(folder: Path) -> list[Path]:
    """List the files at any depth that are named as pictures are."""
    found = [parent / name for parent, names in walk(folder) for name in names if is_picture(name)]
    return sorted(found, key=lambda file: (natural(str(file)), file))


def is_picture(name: str) -> bool:
    """Tell whether a file is named as a picture is."""
    return name.lower().endswith(PICTURE_SUFFIXES)


def as_written(name: object) -> PurePosixPath:
    """Read a path that may have been written on Windows."""
    return PurePosixPath(str(name).strip().replace("\\", "/"))


def normalised(path: Path) -> Path:
    """Take the ".." out of a path, where that leaves it the same file."""
    short = Path(os.path.normpath(path))
    return short if ".." not in path.parts or os.path.realpath(short) == os.path.realpath(path) else path


def common_prefix_length(paths: Iterable[Sequence[str]]) -> int:
    """Count the leading components that all of these paths share."""
    return sum(1 for _ in takewhile(lambda names: len(set(names)) == 1, zip(*paths, strict=False)))


class Layout:
    """The folder that the user named, or that holds the file they named.

    Attributes:
        folder: that folder.
        root: where photos are looked for. It lies higher if the folder holds only the annotations.
        pictures: the folder whose photos are meant, where nothing lists them.
    """

    def __init__(self, path: Path) -> None:
        self._one_file = not path.is_dir()
        self.folder = self.root = self.pictures = path.parent if self._one_file else path
        real = self.folder.resolve()
        if real.name.lower() in ANNOTATION_FOLDERS:
            self.root = self.pictures = normalised(self.folder / "..")
        elif real.parent.name.lower() in ANNOTATION_FOLDERS and _part_named(real.name):
            self.root = normalised(self.folder / ".." / "..")
            self.pictures = self.root / "images" / real.name

    def part(self, path: Path) -> str | None:
        """Name the part that a file or folder is in, from its path within the user's folder."""
        return None if self._one_file else _part_of(path, self.folder)

    def find_photo(self, source: Path, *names: PurePosixPath) -> Path:
        """Find the photo that the annotation file `source` calls by one of these names, or say where it should be.

        Tools write the paths of the machine that they ran on, and people move and convert their photos. So where the
        path does not hold, the file of that stem is taken whose path is the most alike.
        """
        for name in names:
            if is_picture(name.name) and os.path.isfile(beside := source.parent / name):  # noqa: PTH113
                return normalised(beside)
            if not (candidates := self._by_stem.get(_stem(name.name))):
                continue
            likeness = [self._likeness(file, name, source) for file in candidates] if candidates[1:] else [()]
            best = max(likeness)
            first, *others = (file for file, score in zip(candidates, likeness, strict=True) if score == best)
            if others:
                raise DistboostError(f"{source}: the photo {str(name)!r} could be {first} or {others[0]}")
            return first
        return source.parent / names[-1]

    @cached_property
    def _by_stem(self) -> dict[str, list[Path]]:
        """All pictures under the root, by `_stem`."""
        files: dict[str, list[Path]] = {}
        for file in pictures_in(self.root):
            files.setdefault(_stem(file.name), []).append(file)
        return files

    def _likeness(self, file: Path, name: PurePosixPath, source: Path) -> tuple[int, ...]:
        """Score a file as the photo `name`: by the end of its path, then by how near it lies to its annotation."""
        shared_end = common_prefix_length([file.parts[::-1], name.parts[::-1]])
        same_part = _part_of(file.parent, self.root) == _part_of(source, self.root)
        shared_start = common_prefix_length([file.parts, source.parts])
        shared_folders = len(set(file.parent.parts) & set(source.parent.parts))
        among_photos = "image" in str(file.parent.relative_to(self.root)).lower()  # and not among masks
        return shared_end, same_part, shared_start, shared_folders, among_photos


def _stem(name: str) -> str:
    """Give a picture's name in lower case, without its suffix."""
    return (name.rpartition(".")[0] if is_picture(name) else name).casefold()


def _part_named(name: str) -> str | None:
    """Find the part that a name stands for. One that names two, such as train_test_split, stands for none."""
    named = {PARTS[word] for word in words(name) if word in PARTS}
    return named.pop() if len(named) == 1 else None


def _part_of(path: Path, folder: Path) -> str | None:
    """Find the part of a path within a `folder`, from the innermost name that stands for one."""
    names = Path(os.path.relpath(path, folder)).parts
    return next(filter(None, map(_part_named, reversed(names))), None)
