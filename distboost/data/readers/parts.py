"""What every reader returns: the training or test rows of a data set, described but not yet read."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from distboost.types.dataset import ImageSchema, Schema
from distboost.types.errors import DistboostError

Progress = Callable[[int, int | None], None]


@dataclass(frozen=True)
class Request:
    """What a reader is asked for."""

    label: str | None = None
    drop: tuple[str, ...] = ()
    size: tuple[int, int] | None = None
    schema: Schema | None = None
    """What the rows must fit; None for training data, which sets it."""
    labelled: bool = True
    """Whether to read the labels. Without them, nothing is held in memory."""
    progress: Progress | None = None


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
    labels: np.ndarray | None = None
    eight_bit: bool = False
    """Whether the rows are known to be uint8, whose scale needs no search."""
    columns: tuple[str, ...] | None = None
    """The names of a table's chosen columns."""
    files: tuple[str, ...] = ()
    """Picture files, one for each row, in place of `shape` and `batches`."""
    stored: ImageSchema | None = None
    """Set where the rows are finished pixels from a store."""
    notes: tuple[str, ...] = ()
    whole: bool = False
    """Whether all of the data stands in for a test part."""

    def __post_init__(self) -> None:
        if self.labels is not None and len(self.labels) != self.rows:
            raise DistboostError(f"{self.name}: there are {self.rows:,} images or rows but {len(self.labels):,} labels")


Parts = tuple[Part | None, Part | None]
"""The training part and the test part. Data that has no parts comes as the first."""


@contextmanager
def reading(name: object, kind: str) -> Iterator[None]:
    """Turn whatever a library raises on a bad file, and they raise nearly anything, into one line that names it."""
    try:
        yield
    except DistboostError:
        raise
    except UnicodeDecodeError as error:
        raise DistboostError(f"{name}: holds text that is not UTF-8; save it as UTF-8") from error
    except EOFError as error:
        raise DistboostError(f"{name}: the file is cut off; download or copy it again") from error
    except Exception as error:
        cause = " ".join(str(getattr(error, "strerror", None) or error).split())[:200] or type(error).__name__
        raise DistboostError(f"{name}: cannot be read as {kind}: {cause}") from error
