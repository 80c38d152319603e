"""Labelled images or table rows, and the description of them that a model keeps."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from distboost.types.errors import DistboostError
from distboost.types.text import counted

Label = int | float | str | bool
DateOrder = Literal["dmy", "mdy"]

MAX_SIDE = 1024
MAX_CLASSES = 1000
MAX_ROWS = 2_000_000_000
MAX_COLUMNS = 1_000_000
MAX_CATEGORIES = 255
FEW_ROWS = 2000
"""Up to so many rows are taken by their content, so that a weight of 2 is the same as a repeated row."""
MANY_ROWS, RUNS = 1 << 20, 512
"""Of more rows than the first, a selection is made of so many runs, so that most chunks of a store are not read."""
STRIDE = 1 << 20  # labels handled at a time, where NumPy would widen them all to 64 bits


@dataclass(frozen=True)
class ImageSchema:
    """What a model needs to know to turn new pictures into the pixels that it was trained on."""

    shape: tuple[int, int]
    white: float = 255.0
    """The value in the training arrays that became 255: 1 for floats in 0..1, 65535 for 16-bit data."""
    background: Literal["dark", "light"] | None = None
    """The background that the training images shared, if they did."""
    resized: bool = False
    """Whether the training pictures were resized to `shape`."""
    label: str | None = None
    """As in `TableSchema`, for images that came as a table of pixels."""
    class_names: tuple[tuple[Label, str], ...] = ()
    """As in `TableSchema`."""
    colour: bool = False
    """Whether the pixels are red, green and blue, and not grey."""

    @property
    def row_shape(self) -> tuple[int, ...]:
        """The shape of one image in a `Split`."""
        return (*self.shape, 3) if self.colour else self.shape


@dataclass(frozen=True)
class TableSchema:
    """The `width` of the table that a model was trained on, and the names of its `columns` if they had any."""

    width: int
    columns: tuple[str, ...] | None = None
    label: str | None = None
    """The column that held the training labels, if the user chose one: its name, or its position if it had none."""
    class_names: tuple[tuple[Label, str], ...] = ()
    """(the number in the data, the class's name), if the user named numbered classes."""
    categories: tuple[tuple[str, ...] | None, ...] | None = None
    """For each column, the categories whose codes it holds, commonest first, or None for numbers. A column with no
    categories at all was left out, and holds only NaN. None if every column is numbers."""
    dates: tuple[int, ...] = ()
    """The columns that hold dates, as days since 1970."""
    date_order: DateOrder | None = None
    """Whether the training dates such as 01/02/2024 began with the day or the month, if there were any."""


Schema = ImageSchema | TableSchema


@dataclass(frozen=True, eq=False)
class Split:
    """Some labelled rows: the training part of a data set, say."""

    x: Any
    """uint8 (n, height, width) for grey images and (n, height, width, 3) for colour: an array, or `StoredImages`.
    For a table, float64 (n, columns) with NaN for a missing cell and no infinity."""
    y: np.ndarray
    """int32 (n,): indices into the data set's classes."""
    weights: np.ndarray | None = None
    """Positive float64 (n,); None where all rows weigh the same."""
    groups: np.ndarray | None = None
    """int32 (n,): rows with the same number belong on one side of any split."""
    origins: np.ndarray | None = None
    """int64 (n,): for a table, each row's number in the user's file, as a spreadsheet counts."""

    def __len__(self) -> int:
        return len(self.y)

    def take(self, rows: np.ndarray | slice) -> "Split":
        """Select some rows. Stored images stay in their store."""
        optional = (None if array is None else array[rows] for array in (self.weights, self.groups, self.origins))
        x = self.x[rows] if isinstance(self.x, np.ndarray) else self.x.select(rows)
        return Split(x, self.y[rows], *optional)

    def merged(self) -> tuple["Split", np.ndarray]:
        """Merge equal rows of one class into one that has their weight, in an order that depends only on the content.

        Also gives each merged row a number, which is the same for rows that differ only in their class.
        """
        flat = np.ascontiguousarray(self.x).reshape(len(self), -1)
        _, inputs = np.unique(flat.view(f"V{flat[0].nbytes}").ravel(), return_inverse=True)
        _, first, inverse = np.unique(inputs * (self.y.max() + 1) + self.y, return_index=True, return_inverse=True)
        weights = np.bincount(inverse, self.weights).astype(float)
        return Split(self.x[first], self.y[first], None if np.ptp(weights) == 0 else weights), inputs[first]


@dataclass(frozen=True, eq=False)
class Dataset:
    """Training and test rows."""

    train: Split
    test: Split
    """May be empty."""
    classes: tuple[Label, ...]
    """Sorted, and all of one type."""
    schema: Schema
    notes: tuple[str, ...] = ()
    """What a reader decided for the user and must say, such as that a fifth was held out."""

    def describe(self) -> str:
        """Say how large the data set is."""
        shape = self.train.x.shape[1:]
        form = counted(shape[0], "column") if len(shape) == 1 else "{}x{} pixels".format(*shape)
        form += " in colour" if len(shape) == 3 else ""
        return f"{len(self.train):,} to train on and {len(self.test):,} to test, of {form}; {len(self.classes)} classes"


@dataclass(frozen=True, eq=False)
class TrainingData:
    """What a learner gets.

    Attributes:
        fitted: the mask of the training part's rows that are trained on.
        held_out: the test rows and the validation rows.
        channels: for images, the `Channels` that filters run over.
        stored: gives the training part's int16 integral images from a store, as (first row, chunk).
        least_weight: the least share of the rows' weight that a stump on a table may part off.
        local: whether the workers run in this process, and so need its memory.
        cascade: whether the first trees are to reject rows, as a detector's do.
    """

    dataset: Dataset
    fitted: np.ndarray
    held_out: tuple[Split, Split]
    channels: Any = None
    stored: Callable[[], Iterable[tuple[int, np.ndarray]]] | None = None
    least_weight: float = 0.0
    local: bool = True
    cascade: bool = False


def check_limits(source: str, rows: int, shape: tuple[int, ...]) -> None:
    """Refuse `rows` images of `shape` (height, width), or table rows of `shape` (columns,), past the stated limits."""
    if rows > MAX_ROWS:
        raise DistboostError(f"{source}: {rows:,} rows are past the limit of {MAX_ROWS:,}")
    if len(shape) == 1 and shape[0] > MAX_COLUMNS:
        raise DistboostError(f"{source}: {shape[0]:,} columns are past the limit of {MAX_COLUMNS:,}")
    if len(shape) > 1 and max(shape) > MAX_SIDE:
        raise DistboostError(
            f"{source}: images of {shape[0]}x{shape[1]} are past the limit of {MAX_SIDE} pixels a side; "
            "shrink them, for example with --size 64x64"
        )


def check_classes(source: str, count: int) -> None:
    """Refuse too few or too many classes."""
    if count < 2:
        raise DistboostError(f"{source}: the training labels have only one class; training needs two or more")
    if count > MAX_CLASSES:
        raise DistboostError(f"{source}: {count:,} different labels are past the limit of {MAX_CLASSES:,} classes")


def count_codes(codes: np.ndarray, length: int) -> np.ndarray:
    """Count how often each of 0..length-1 occurs, in constant memory."""
    counts = np.zeros(length, np.int64)
    for start in range(0, len(codes), STRIDE):
        counts += np.bincount(codes[start : start + STRIDE], minlength=length)
    return counts


def evenly(among: np.ndarray | int, most: int) -> np.ndarray | slice:
    """Select at most `most` rows, spread evenly over a mask's, or over so many."""
    if isinstance(among, np.ndarray) and among.all():
        return evenly(len(among), most)
    if isinstance(among, np.ndarray):
        if len(among) <= 10 * most or 20 * np.count_nonzero(among) < len(among):
            rows = np.flatnonzero(among)
        else:
            some = np.r_[evenly(len(among), 10 * most)]
            rows = some[among[some]]
        return rows[evenly(len(rows), most)]
    if among <= most:
        return slice(among)
    if among > MANY_ROWS and most > RUNS:
        run = -(-most // RUNS)
        starts = np.r_[evenly(among // run, -(-most // run))] * run
        return (starts[:, None] + np.arange(run)).ravel()[:most]
    # Steps of the golden ratio fall in with no period that the rows may have.
    steps = np.arange(most)
    return (steps * among + steps * 0.6180339887498949 % 1 * (among - most)).astype(np.int64) // most


def last_of_each_class(y: np.ndarray, fraction: float) -> np.ndarray:
    """Mask the last `fraction` of each class's rows. Every class keeps a row outside the mask."""
    return _take_quotas(y, fraction, np.arange(len(y) - 1, -1, -1, dtype=np.int32))


def hold_out(y: np.ndarray, fraction: float, seed: int, groups: np.ndarray | None = None) -> np.ndarray:
    """Mask `fraction` of each class's rows, drawn from `seed`, or as near to that as whole `groups` come.

    Every class keeps a row outside the mask.
    """
    if not fraction or not len(y):
        return np.zeros(len(y), bool)
    random = np.random.RandomState(seed)  # its stream is frozen, so a resumed run holds out the same rows
    if groups is not None:
        counts = count_codes(y, int(y.max()) + 1)
        return _hold_out_groups(y, counts, fraction, random, np.unique(groups, return_inverse=True)[1])
    random.shuffle(shuffled := np.arange(len(y), dtype=np.int32))
    return _take_quotas(y, fraction, shuffled)


def _take_quotas(y: np.ndarray, fraction: float, order: np.ndarray) -> np.ndarray:
    """Mask the `fraction` of each class's rows that come first in an `order`."""
    mask, counts = np.zeros(len(y), bool), count_codes(y, int(y.max()) + 1)
    quota = np.diff(np.rint(np.cumsum(counts) * fraction), prepend=0).clip(max=counts - 1)
    for start in range(0, len(y), STRIDE):
        if (quota <= 0).all():
            break
        rows = order[start : start + STRIDE]
        labels = y[rows]
        seen = np.bincount(labels, minlength=len(counts))
        rank = np.arange(len(rows)) - np.repeat(np.cumsum(seen) - seen, seen)
        mask[rows[np.argsort(labels, kind="stable")]] = rank < np.repeat(quota, seen)
        quota -= seen
    return mask


def _hold_out_groups(
    y: np.ndarray, counts: np.ndarray, fraction: float, random: np.random.RandomState, groups: np.ndarray
) -> np.ndarray:
    """Mask whole groups, numbered from 0. Each is drawn among the groups of the rarest class that it holds."""
    sizes = np.bincount(groups)
    rarity = np.argsort(np.argsort(counts, kind="stable"))
    strata = np.full(len(sizes), len(counts))
    np.minimum.at(strata, groups, rarity[y])
    shuffled = random.permutation(len(sizes))
    held, owed = np.zeros(len(sizes), bool), 0.0
    for stratum in np.unique(strata):
        members = shuffled[strata[shuffled] == stratum]
        owed += fraction * sizes[members].sum()
        taken = members[np.cumsum(sizes[members]) - sizes[members] / 2 <= owed]
        held[taken] = True
        owed -= sizes[taken].sum()
    for lost in np.setdiff1d(y, y[~held[groups]]):
        members = groups[y == lost]
        if held[members].all():
            held[members[sizes[members].argmin()]] = False
    return held[groups]
