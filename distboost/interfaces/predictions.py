"""`distboost predict`: from input files to rows of CSV, a batch at a time."""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

from distboost.boosting.classifier import Classifier
from distboost.data.inputs import read_inputs
from distboost.interfaces.spreadsheets import write_csv
from distboost.vocabulary.files import check_not_input


def write_predictions(
    model: Path, inputs: Sequence[str], out: Path | None, threads: int, ready: Callable[[], None], **reading: Any
) -> None:
    """`ready` is called just before the first line is written."""
    if out:
        check_not_input(out, model, *inputs)
    classifier = Classifier.load(model)
    classes = classifier.model.classes

    def predicted() -> Iterator[Iterator[tuple[object, ...]]]:
        for names, x in read_inputs(inputs, classifier.model.schema, **reading):
            scores = classifier.score_rows(x, threads)
            labels = [classes[c] for c in scores.argmax(1).tolist()]
            yield zip(names, labels, classifier.probabilities(scores).max(1).round(6).tolist(), strict=True)

    batches = predicted()
    first = next(batches)  # most bad input is refused before a line is written
    ready()
    write_csv(out, ["input", "label", "probability"], chain(first, chain.from_iterable(batches)), [*classes, *inputs])
