"""The confusion matrix, and every figure that follows from it."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Confusion:
    """How often each class was predicted as each. A share of no rows is None.

    Attributes:
        counts: int64 (classes, classes), with a row for each true class and a column for each predicted one.
    """

    counts: np.ndarray

    @property
    def support(self) -> list[int]:
        """The number of rows in each class."""
        return self.counts.sum(1).tolist()

    @property
    def rows(self) -> int:
        """The number of rows in all."""
        return int(self.counts.sum())

    @property
    def wrong(self) -> int:
        """The number of mistakes."""
        return self.rows - int(self.counts.trace())

    @property
    def error(self) -> float | None:
        """The share of rows that are mistakes."""
        return _share(self.wrong, self.rows)

    @property
    def commonest(self) -> int:
        """The index of the class with the most rows. A tie goes to the first."""
        return int(np.argmax(self.support))

    @property
    def baseline_error(self) -> float | None:
        """The error of always naming the commonest class."""
        return _share(self.rows - max(self.support), self.rows)

    @property
    def beats_baseline(self) -> bool:
        """Whether there are fewer mistakes than from always naming the commonest class."""
        return self.wrong < self.rows - max(self.support)

    @property
    def precision(self) -> list[float | None]:
        """For each class, the share of its predictions that are right."""
        return list(map(_share, self.counts.diagonal(), self.counts.sum(0)))

    @property
    def recall(self) -> list[float | None]:
        """For each class, the share of its rows that are found."""
        return list(map(_share, self.counts.diagonal(), self.support))

    @property
    def balanced_accuracy(self) -> float | None:
        """The mean recall of the classes that have rows."""
        known = [share for share in self.recall if share is not None]
        return _share(sum(known), len(known))

    def commonest_mistakes(self, most: int) -> list[tuple[int, int, int]]:
        """List up to `most` mistakes as (count, true class, predicted class), the commonest first."""
        mistakes = self.counts - np.diag(self.counts.diagonal())
        pairs = np.argwhere(mistakes)
        order = np.argsort(-mistakes[mistakes > 0], kind="stable")[:most]
        return [(int(mistakes[true, predicted]), true, predicted) for true, predicted in pairs[order].tolist()]


def _share(part: float, whole: int) -> float | None:
    return float(part / whole) if whole else None
