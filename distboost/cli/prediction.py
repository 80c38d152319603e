"""What `distboost predict` writes for a classifier."""

import textwrap
from argparse import Namespace
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from distboost.data.inputs import read_inputs
from distboost.data.readers.parts import Progress
from distboost.data.spreadsheets import write_csv
from distboost.model.predictor import Classifier
from distboost.types.errors import DistboostError
from distboost.types.settings import usable_cores

DECIMALS = 6
READING = ("invert", "label", "drop", "header", "skip_bad")
"""The options of `predict` that say how to read its inputs."""


def predict_labels(classifier: Classifier, options: Namespace, progress: Progress, say: Callable[[str], None]) -> None:
    """Write a row for each image or row of the inputs, a batch at a time."""
    if options.draw or options.format not in (None, "csv"):
        option = "--draw" if options.draw else f"--format {options.format}"
        raise DistboostError(f"{options.model}: is a classifier, which finds no boxes; {option} is for a detector")
    schema, classes = classifier.model.schema, classifier.model.classes
    predictions = PredictionRows(classifier, options.probabilities, options.threshold)
    reading = {name: value for name in READING if (value := getattr(options, name)) is not None}

    def rows() -> Iterator[tuple[object, ...]]:  # nothing is read until the output is open
        for names, x in read_inputs(options.inputs, schema, progress=progress, say=say, **reading):
            yield from predictions.of_batch(names, x)

    write_csv(options.out, predictions.header, rows(), [*classes, *options.inputs])
    if options.threshold and options.threshold[0] is None:
        say(f"The threshold applied to the second class, {classes[1]}. --threshold CLASS=P chooses the class.")


class PredictionRows:
    """Turns batches of input into rows of input, label, probability and, if asked, every class's probability.

    Attributes:
        header: the columns' names.
        threshold: None, or a class's index and the least probability at which it is predicted.
    """

    def __init__(self, classifier: Classifier, every_class: bool, threshold: tuple[str | None, float] | None) -> None:
        self._classifier, self._every_class = classifier, every_class
        names = [str(label) for label in classifier.model.classes]
        self.header = ["input", "label", "probability", *(f"probability_{name}" for name in names if every_class)]
        self.threshold = threshold and (class_index(threshold[0], names), threshold[1])

    def of_batch(self, inputs: Sequence[str], x: np.ndarray) -> Iterator[tuple[object, ...]]:
        """Give the rows for one batch. Below its threshold, a class yields to the likeliest of the others."""
        scores = self._classifier.score_rows(x, usable_cores())
        probabilities = self._classifier.probabilities(scores)
        if self.threshold:
            index, least = self.threshold
            scores[:, index] = np.where(probabilities[:, index] >= least, np.inf, -np.inf)
        winners = scores.argmax(1)
        labels = [self._classifier.model.classes[winner] for winner in winners.tolist()]
        figures = [probabilities[np.arange(len(x)), winners], *(probabilities.T if self._every_class else ())]
        return zip(inputs, labels, *np.round(figures, DECIMALS).tolist(), strict=True)


def class_index(name: str | None, names: list[str]) -> int:
    """Find the class that --threshold names, which of two is the second by default."""
    if name is None and len(names) == 2:
        return 1
    known = textwrap.shorten(", ".join(names), 80, placeholder=" ...")
    if name is None:
        raise DistboostError(f"--threshold needs the form CLASS=P with more than two classes ({known})")
    if name not in names:
        raise DistboostError(f"--threshold: {name!r} is not among the model's classes ({known})")
    return names.index(name)
