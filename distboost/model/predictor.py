"""The predictor that users call: a model, and the checks and conversions of its input."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from distboost.data.columns import to_columns
from distboost.data.images import to_pixels
from distboost.model.calibration import probabilities
from distboost.model.file import read_model, write_model
from distboost.model.model import Model
from distboost.types.dataset import ImageSchema


class Classifier:
    """A model made ready to predict, for images on the scale of the training data or for table rows (n, columns).

    Attributes:
        model: the plain data.
        classes: the labels as an array.
    """

    def __init__(self, model: Model) -> None:
        self.model = model
        self.classes = np.array(model.classes)

    @staticmethod
    def load(path: str | PathLike[str]) -> "Classifier":
        """Read a `model.json`, or the one in a run's folder."""
        return Classifier(read_model(Path(path)))

    def save(self, path: str | PathLike[str]) -> None:
        """Write a `model.json`."""
        write_model(self.model, Path(path))

    def predict(self, x: Any, threads: int = 1) -> np.ndarray:
        """Give the labels (n,). A tie goes to the first class."""
        return self.classes[self.scores(x, threads).argmax(1)]

    def predict_proba(self, x: Any, threads: int = 1) -> np.ndarray:
        """Give the probabilities (n, classes)."""
        return self.probabilities(self.scores(x, threads))

    def scores(self, x: Any, threads: int = 1) -> np.ndarray:
        """Give float64 (n, classes): each booster's normalised sum, (-H, H) for two classes, or the trees' sums."""
        return self.score_rows(self._rows(x), threads)

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        """Turn scores into probabilities."""
        return probabilities(scores, self.model.temperature)

    def staged(self, x: Any) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield the scores and the probabilities after each round."""
        return self.staged_rows(self._rows(x))

    def staged_rows(self, rows: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Do what `staged` does, for rows in the form of a `Split`."""
        for scores, share in self.model.staged_scores(rows):
            yield scores, probabilities(scores, self.model.temperature / share)

    def score_rows(self, rows: np.ndarray, threads: int = 1) -> np.ndarray:
        """Give the `scores` of rows that a reader has already put into the form of a `Split`."""
        batch = self.model.batch
        if len(rows) <= batch:
            return self.model.scores(rows[:])
        scores = np.empty((len(rows), len(self.classes)))

        def score(first: int) -> None:
            scores[first : first + batch] = self.model.scores(rows[first : first + batch])

        with ThreadPoolExecutor(threads) as pool:
            list((pool.map if threads > 1 else map)(score, range(0, len(rows), batch)))
        return scores

    def _rows(self, x: Any) -> np.ndarray:
        schema = self.model.schema
        if isinstance(schema, ImageSchema):
            return to_pixels(x, schema, "input")
        return to_columns(x, schema, "input")
