"""What every trained model has, and what the rest of distboost may ask of it."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass
from typing import Any, NamedTuple

import numpy as np

from distboost.features.protocol import Features
from distboost.model.views import View
from distboost.types.dataset import Label, Schema


class Splits(NamedTuple):
    """Some of a model's splits, as `Features.on_input` gives them, and a float for each."""

    features: np.ndarray
    thresholds: np.ndarray
    amounts: np.ndarray


@dataclass(frozen=True, eq=False)
class Model(ABC):
    """A trained model, as plain data. Its methods take rows in the form of a `Split`'s.

    Attributes:
        classes: the labels, sorted.
        schema: the input that it takes.
        rounds: the boosting rounds that it holds.
        features: the family of features that it splits on.
        temperature: probabilities are the softmax of scores / temperature.
        intercepts: added to the classes' sums to give their scores; None for zeros.
        views: of an image, besides itself, over which the sums are averaged.
    """

    classes: tuple[Label, ...]
    schema: Schema
    rounds: int
    features: Features
    _: KW_ONLY
    temperature: float = 1.0
    intercepts: tuple[float, ...] | None = None
    views: tuple[View, ...] = ()

    @property
    @abstractmethod
    def batch(self) -> int:
        """The number of rows that are best scored at a time."""

    @abstractmethod
    def sums(self, x: np.ndarray) -> np.ndarray:
        """Add up the weak classifiers' votes for each class, as float64 (n, classes)."""

    @abstractmethod
    def staged_sums(self, x: np.ndarray) -> Iterator[tuple[np.ndarray, float]]:
        """Yield the sums after each round, and the share of the final weight that they were normalised by."""

    @abstractmethod
    def influences(self, label: int | None) -> Splits:
        """Tell how much a high response at each split speaks for a class, or with None how much it matters to all."""

    @abstractmethod
    def contributions(self, row: np.ndarray, label: int, rival: int) -> Splits:
        """Give the splits that looked at one row, and what each added to a class's lead over a `rival`."""

    @abstractmethod
    def round_figures(self) -> tuple[np.ndarray, np.ndarray]:
        """Give ε and α, each as (rounds, boosters)."""

    @abstractmethod
    def export(self, graph: Any, rows: str) -> str:
        """Add the ONNX operators that turn input rows into their sums (n, classes), and return their name."""

    @abstractmethod
    def document(self) -> dict[str, Any]:
        """Give its own keys of `model.json`. The last may hold an iterator, whose items are written one by one."""

    def unnormalised(self) -> "Model":
        """Give the model whose classes are compared by their boosters' raw sums."""
        return self

    def scores(self, x: np.ndarray) -> np.ndarray:
        """Score rows, as float64 (n, classes)."""
        return self._scores_of(self.sums(x), [self.sums(view.of(x)) for view in self.views])

    def staged_scores(self, x: np.ndarray) -> Iterator[tuple[np.ndarray, float]]:
        """Do what `staged_sums` does, with the views and the intercepts."""
        stages = map(self.staged_sums, [x, *(view.of(x) for view in self.views)])
        for (sums, share), *of_views in zip(*stages, strict=True):
            yield self._scores_of(sums, [own for own, _ in of_views]), share

    def _scores_of(self, sums: np.ndarray, of_views: list[np.ndarray]) -> np.ndarray:
        if of_views:
            sums = sum(of_views, sums) / (len(of_views) + 1)
        return sums if self.intercepts is None else sums + self.intercepts

    def importances(self) -> np.ndarray:
        """Give each pixel's or column's share of all votes. They sum to 1, or to 0 if the model looks at nothing."""
        features, _, amounts = self.influences(None)
        shares = self.features.spread(features, amounts).clip(min=0)
        return shares / (shares.sum() or 1.0)
