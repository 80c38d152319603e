"""A model made ready to predict."""

from collections.abc import Iterator
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from distboost.boosting.calibration import probabilities
from distboost.boosting.crew import Crew
from distboost.boosting.stumps.votes import StumpVotes
from distboost.data.columns import to_columns
from distboost.data.pixels import to_pixels
from distboost.vocabulary.dataset import ImageSchema
from distboost.vocabulary.errors import DistboostError
from distboost.vocabulary.model import Model
from distboost.vocabulary.model_file import read_model, write_model


class Votes(Protocol):
    batch: int
    """Rows that are best scored at a time."""

    def scores(self, x: np.ndarray) -> np.ndarray: ...

    def staged_scores(self, x: np.ndarray) -> Iterator[tuple[np.ndarray, float]]:
        """After each round: the scores, and the share of the final weight that they were normalised by."""


class Classifier:
    """Takes images (n, height, width) on the scale of the training data, or table rows (n, columns)."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.classes = np.array(model.classes)

    @staticmethod
    def load(path: str | PathLike[str]) -> "Classifier":
        """Read a `model.json`, or the one in a run's folder."""
        return Classifier(read_model(Path(path)))

    def save(self, path: str | PathLike[str]) -> None:
        write_model(self.model, Path(path))

    def predict(self, x: Any, threads: int = 1) -> np.ndarray:
        """Labels (n,). A tie goes to the first class."""
        return self.classes[self.scores(x, threads).argmax(1)]

    def predict_proba(self, x: Any, threads: int = 1) -> np.ndarray:
        return self.probabilities(self.scores(x, threads))

    def scores(self, x: Any, threads: int = 1) -> np.ndarray:
        """float64 (n, classes): each normalised booster's response, or (-H, H) for two classes; or the trees' sums."""
        return self.score_rows(self._rows(x), threads)

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        return probabilities(scores, self.model.temperature)

    def staged(self, x: Any) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The scores and the probabilities after each round."""
        return self.staged_rows(self._rows(x))

    def staged_rows(self, rows: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for scores, share in self._votes.staged_scores(rows):
            yield scores, probabilities(scores, self.model.temperature / share)

    def score_rows(self, rows: np.ndarray, threads: int = 1) -> np.ndarray:
        """`scores` of rows that a reader has already put into the form of a `Split`."""
        votes = self._votes
        if len(rows) <= votes.batch:
            return votes.scores(rows)
        scores, crew = np.empty((len(rows), len(self.classes))), Crew(threads)

        def score(first: int) -> None:
            scores[first : first + votes.batch] = votes.scores(rows[first : first + votes.batch])

        try:
            crew.map(score, range(0, len(rows), votes.batch))
        finally:
            crew.close()
        return scores

    def _rows(self, x: Any) -> np.ndarray:
        schema = self.model.schema
        if isinstance(schema, ImageSchema):
            return to_pixels(x, schema, "input")
        if schema.columns and hasattr(x, "columns"):  # a data frame
            if missing := [name for name in schema.columns if name not in x.columns]:
                raise DistboostError(f"input: has no column {missing[0]!r}, which the model needs")
            x = x[list(schema.columns)]
        if (shape := np.shape(x))[1:] != (schema.width,):
            raise DistboostError(f"input: has the shape {shape}, but the model takes rows of {schema.width} columns")
        return to_columns(x, "input", schema.columns)

    @cached_property
    def _votes(self) -> Votes:
        if self.model.forest and isinstance(self.model.schema, ImageSchema):
            from distboost.boosting.trees.votes import TreeVotes

            return TreeVotes(self.model.forest, self.model.schema.shape)
        return StumpVotes(self.model)

    def __reduce__(self) -> tuple[type, tuple[Model]]:
        return Classifier, (self.model,)
