"""What every trained model has, and what the rest of distboost may ask of it."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass
from typing import Any, NamedTuple

import numpy as np

from distboost.features.protocol import Features
from distboost.types.dataset import Label, Schema
from distboost.types.filters import CORNER_FACTORS


class Splits(NamedTuple):
    """Some of a model's splits: an array of features, their thresholds, and a float for each."""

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
        temperature: probabilities are the softmax of scores / temperature.
    """

    classes: tuple[Label, ...]
    schema: Schema
    rounds: int
    _: KW_ONLY
    temperature: float = 1.0

    @property
    @abstractmethod
    def features(self) -> Features:
        """The family of features that it splits on."""

    @property
    @abstractmethod
    def batch(self) -> int:
        """The number of rows that are best scored at a time."""

    @abstractmethod
    def scores(self, x: np.ndarray) -> np.ndarray:
        """Score rows, as float64 (n, classes)."""

    @abstractmethod
    def staged_scores(self, x: np.ndarray) -> Iterator[tuple[np.ndarray, float]]:
        """Yield the scores after each round, and the share of the final weight that they were normalised by."""

    @abstractmethod
    def influences(self, label: int | None) -> Splits:
        """Tell how much a high response at each split speaks for a class, or with None how much it matters to all."""

    @abstractmethod
    def contributions(self, row: np.ndarray, label: int) -> Splits:
        """Give the splits that looked at one row, and what each added to a class's score."""

    @abstractmethod
    def round_figures(self) -> tuple[np.ndarray, np.ndarray]:
        """Give ε and α, each as (rounds, boosters)."""

    @abstractmethod
    def export(self, graph: Any, entries: str) -> str:
        """Add the ONNX operators that turn one row's entries into its scores, and return their name."""

    @abstractmethod
    def document(self) -> dict[str, Any]:
        """Give its own keys of `model.json`."""

    def importances(self) -> np.ndarray:
        """Give each pixel's or column's share of all votes. They sum to 1, or to 0 if the model looks at nothing."""
        features, _, amounts = self.influences(None)
        shares = self.features.spread(features, amounts)
        return shares.clip(min=0) / (shares.sum() or 1.0)


def export_splits(g: Any, entries: str, nodes: np.ndarray, which: Any) -> str:
    """Add the ONNX operators that tell whether a row's entries reach the cut of each of `nodes[which]`."""
    corners, factors = nodes["corners"], CORNER_FACTORS * (nodes["corners"] >= 0)
    if nodes["shift"].any():
        corners = np.hstack([corners, corners + nodes["shift"][:, None]])
        factors = np.hstack([factors, -factors * (nodes["shift"] != 0)[:, None]])
    terms = g.Mul(g.Gather(entries, g.Gather(corners, which)), g.Gather(factors, which))
    return g.GreaterOrEqual(g.ReduceSum(terms, [-1], keepdims=0), g.Gather(nodes["cut"], which))
