"""What every reader returns: the training or test rows of a data set, described but not yet read."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import compress

import numpy as np

from distboost.data.cells import Cells, Coded
from distboost.data.locations import cause
from distboost.data.stored import StoredImages
from distboost.types.dataset import ImageSchema, Schema
from distboost.types.errors import DistboostError
from distboost.types.text import counted

Progress = Callable[[int, int | None], None]

NAMED_FAULTS = 100
"""The most unreadable pictures that one message names."""


@dataclass(frozen=True)
class ReadRequest:
    """What a reader is asked for. The first five fields are the options of `Source`."""

    label: str | None = None
    drop: tuple[str, ...] = ()
    header: bool | None = None
    size: tuple[int, int] | None = None
    group: str | None = None
    schema: Schema | None = None
    """What the rows must fit; None for training data, which sets it."""
    labelled: bool = True
    """Whether to read the labels. Without them, nothing is held in memory."""
    progress: Progress | None = None

    @property
    def image_shape(self) -> tuple[int, int] | None:
        """The height and width that a table's rows fold into, if they are pixels."""
        return self.schema.shape if isinstance(self.schema, ImageSchema) else self.size


@dataclass(frozen=True, eq=False)
class Part:
    """Some rows that are described, and can be read a batch at a time."""

    name: str
    rows: int | None
    """None for a table that is read without its labels."""
    shape: tuple[int, ...] = ()
    """Of one row, as it is stored."""
    batches: Callable[[], Iterable[np.ndarray]] = tuple
    """Reads the rows as they are stored, in order, a few megabytes at a time."""
    labels: Coded | None = None
    eight_bit: bool = False
    """Whether the rows are known to be uint8, whose scale needs no search."""
    cells: Callable[[], Iterable[Cells]] | None = None
    """For a table, reads the rows with their text. Its `batches` are for pixels."""
    columns: tuple[str, ...] | None = None
    """The names of a table's chosen columns, if it has a header."""
    label: str | None = None
    """The name or the position of a table's column of labels, if the user chose it."""
    origins: np.ndarray | None = None
    """Each row's number in the user's table, as a spreadsheet counts."""
    groups: np.ndarray | None = None
    """A key for each row: text, or int32."""
    files: tuple[str, ...] = ()
    """Picture files, one for each row, in place of `shape` and `batches`."""
    decoded: dict[str, np.ndarray] = field(default_factory=dict)
    """The pixels of those files that have been read already, and are kept until they are needed."""
    stored: ImageSchema | None = None
    """Set where the rows are finished pixels from a store."""
    images: StoredImages | None = None
    """Those pixels, for reading in any order."""
    pieces: tuple["Part", ...] = ()
    """Several inputs end to end, in place of `shape`, `batches` and `files`."""
    notes: tuple[str, ...] = ()
    whole: bool = False
    """Whether all of the data stands in for a test part."""

    def __post_init__(self) -> None:
        if self.labels is not None and len(self.labels) != self.rows:
            raise DistboostError(f"{self.name}: there are {self.rows:,} images or rows but {len(self.labels):,} labels")

    @staticmethod
    def join(parts: Sequence["Part"]) -> "Part":
        """Put labelled parts end to end."""
        if len(parts) == 1:
            return parts[0]
        labels = Coded.join([part.labels for part in parts if part.labels is not None])
        groups = _joined_groups(parts)
        decoded: dict[str, np.ndarray] = {}  # shared by the pieces
        pieces = tuple(replace(part, decoded=decoded) for part in parts)
        notes = tuple(note for part in parts for note in part.notes)
        name = " + ".join(part.name for part in parts)
        return Part(name, len(labels), labels=labels, groups=groups, decoded=decoded, pieces=pieces, notes=notes)

    def split(self, mask: np.ndarray) -> list[tuple["Part", np.ndarray]]:
        """Pair each piece, or else the part itself, with its share of a mask of rows."""
        pieces = self.pieces or (self,)
        return list(zip(pieces, _split_like(pieces, mask), strict=True))

    def files_in(self, mask: np.ndarray) -> list[str]:
        """List the picture files among some rows."""
        return [file for piece, rows in self.split(mask) for file in compress(piece.files, rows)]

    def noting(self, *notes: str) -> "Part":
        """Add some notes."""
        return replace(self, notes=(*self.notes, *notes))


Parts = tuple[Part | None, Part | None]
"""The training part and the test part. Data that has no parts comes as the first."""


def _split_like(parts: Sequence[Part], values: np.ndarray) -> list[np.ndarray]:
    """Split the values of all rows into those of each part."""
    ends = np.cumsum([part.rows or 0 for part in parts])
    return np.split(values, ends)[:-1]


def _joined_groups(parts: Sequence[Part]) -> np.ndarray | None:
    """Join the parts' group keys. In a part that has none, each row gets a negative key of its own."""
    if all(part.groups is None for part in parts):
        return None
    rows = sum(part.rows or 0 for part in parts)
    own_keys = _split_like(parts, -1 - np.arange(rows))
    keys = [own if part.groups is None else part.groups for part, own in zip(parts, own_keys, strict=True)]
    return np.concatenate(keys, dtype=object)


@contextmanager
def reading(name: object, kind: str) -> Iterator[None]:
    """Turn any exception into a one-line refusal that names the file. Libraries raise many kinds on a bad file."""
    try:
        yield
    except DistboostError:
        raise
    except UnicodeDecodeError as error:
        raise DistboostError(f"{name}: holds text that is not UTF-8; save it as UTF-8") from error
    except EOFError as error:
        raise DistboostError(f"{name}: the file is cut off; download or copy it again") from error
    except Exception as error:
        raise DistboostError(f"{name}: cannot be read as {kind}: {cause(error)}") from error


def report_faults(faults: Sequence[str], skip_bad: bool) -> list[str]:
    """Name all pictures that cannot be read: in a note if they are left out, and otherwise in a refusal."""
    if not faults:
        return []
    count = counted(len(faults), "picture")
    named = " | ".join(faults[:NAMED_FAULTS])
    if len(faults) > NAMED_FAULTS:
        named += f" | and {len(faults) - NAMED_FAULTS:,} more"
    if not skip_bad:
        raise DistboostError(f"{count} cannot be read (--skip-bad leaves such files out): {named}")
    return [f"Left out {count} that cannot be read: {named}"]
