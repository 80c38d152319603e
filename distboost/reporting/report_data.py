"""What the summary page needs of the data and the model, as plain values that `report.json` can keep."""

import base64
import math
from dataclasses import asdict
from pathlib import Path
from typing import Any, cast

import numpy as np

from distboost.data.png import png_bytes
from distboost.features.haar import HaarFeatures
from distboost.model.model import Model
from distboost.model.predictor import Classifier
from distboost.model.stumps import boosted_classes
from distboost.runs.judging import Judgement, judge
from distboost.runs.trainer import BaseTrainer, Trainer
from distboost.types.dataset import ImageSchema, Split, evenly

FORMAT = 2
STRONGEST = 5
MISTAKES = 24
THUMBNAIL = 96
MEAN_ROWS, CURVE_ROWS, STAND_IN_ROWS = 1000, 2000, 10_000
"""The most training rows that go into a class's mean image, into the curve, and in place of missing test rows."""
SHORT_RUN = 100
CURVE_POINTS = 500
MOST_DAYS = 10**7
"""A threshold beyond this is no date: it parts the empty cells from the rest."""


def gather(trainer: Trainer, classifier: Classifier, test: Judgement) -> dict[str, Any]:
    """Gather the data of `report.json`. Where there are no `test` rows, some training rows stand in."""
    dataset, model = trainer.dataset, classifier.model
    part, rows, judgement = dataset.test, np.arange(len(dataset.test)), test
    if not len(part):
        part, rows = dataset.train, np.r_[evenly(trainer.data.fitted, STAND_IN_ROWS)]
        judgement = judge(classifier, part.take(rows), trainer.threads)
    mistakes = _mistakes(judgement, part, rows)
    report_data = {
        "format": FORMAT,
        "data": data_name(trainer),
        "classes": [str(label) for label in model.classes],
        "shape": dataset.train.x.shape[1:],
        "train_rows": int(np.count_nonzero(trainer.data.fitted)),
        "confusion": judgement.confusion.counts.tolist(),
        "log_loss": judgement.log_loss,
        "ranking": judgement.ranking and asdict(judgement.ranking),
        "curves": _curves(trainer, model),
        "mistakes": mistakes,
    }
    shown = part.x[[mistake["row"] for mistake in mistakes]]
    contents: list[Any]
    if isinstance(model.schema, ImageSchema):
        report_data["channels"] = cast(HaarFeatures, model.features).program.names
        report_data["means"] = _mean_images(dataset.train, len(model.classes))
        report_data["filters"] = [_filters(model, label) for label in range(len(model.classes))]
        contents = [_thumbnail(image) for image in shown]
    else:
        leading = _strongest(model.importances())
        report_data["leading"] = [model.features.describe(column) for column in leading]
        report_data["columns"] = [_columns(model, label) for label in boosted_classes(len(model.classes))]
        contents = [[_cell(model.schema, column, row.item(column)) for column in leading] for row in shown]
    for mistake, content in zip(mistakes, contents, strict=True):
        mistake["content"] = content
    return report_data


def data_name(trainer: BaseTrainer) -> str | None:
    """Name the data by the last two steps of its path, as "train" alone would say little."""
    return str(Path(*Path(trainer.source.data).parts[-2:])) if trainer.source else None


def _mistakes(judgement: Judgement, part: Split, rows: np.ndarray) -> list[dict[str, Any]]:
    """List the most confident mistakes in a `judgement` of some `rows` of `part`."""
    wrong = np.flatnonzero(judgement.predicted != part.y[rows])
    surest = wrong[np.argsort(-judgement.confidence[wrong], kind="stable")[:MISTAKES]]
    origins: Any = part.origins
    numbered = origins is not None and np.issubdtype(origins.dtype, np.integer)
    return [
        {
            "row": int(row),
            "origin": int(origins[row]) if numbered else None,
            "true": int(part.y[row]),
            "predicted": int(judgement.predicted[k]),
            "probability": float(judgement.confidence[k]),
        }
        for k, row in zip(surest, rows[surest], strict=True)
    ]


def _curves(trainer: Trainer, model: Model) -> dict[str, list[tuple[int, float]]]:
    """Give the errors against rounds. Records have the error of all classes together only if there is one booster."""
    dataset, training = trainer.dataset, trainer.training
    curves = {
        "test": [(check.round, check.test_error) for check in training.checks],
        "validation": [(check.round, check.validation_error) for check in training.checks],
    }
    if len(training.learner.names) > 1:
        is_whole = np.count_nonzero(trainer.data.fitted) <= CURVE_ROWS
        name = "training" if is_whole else f"training, {CURVE_ROWS:,} of its rows"
        curves[name] = _staged_errors(model, dataset.train.take(evenly(trainer.data.fitted, CURVE_ROWS)))
        if len(dataset.test) and model.rounds <= SHORT_RUN:
            curves["test"] = _staged_errors(model, dataset.test)
    else:
        curves["test"] = [(r, record.steps[0].test_error) for r, record in enumerate(training.records, 1)]
        curves["training"] = [(r, record.steps[0].train_error) for r, record in enumerate(training.records, 1)]
    for name, curve in curves.items():
        known = [(number, error) for number, error in curve if number <= model.rounds and not math.isnan(error)]
        curves[name] = known[: -1 : len(known) // CURVE_POINTS + 1] + known[-1:]
    return curves


def _staged_errors(model: Model, rows: Split) -> list[tuple[int, float]]:
    stages = enumerate(model.staged_scores(rows.x), 1)
    return [(number, float(np.mean(scores.argmax(1) != rows.y))) for number, (scores, _) in stages]


def _thumbnail(image: np.ndarray) -> str:
    """Encode a grey (h, w) or colour (h, w, 3) image as a small PNG file, in base64."""
    step = -(-max(image.shape[:2]) // THUMBNAIL)
    return base64.b64encode(png_bytes(image[::step, ::step].round().astype(np.uint8))).decode()


def _mean_images(train: Split, classes: int) -> list[str]:
    return [_thumbnail(train.x[evenly(train.y == c, MEAN_ROWS)].mean(0)) for c in range(classes)]


def _filters(model: Model, label: int) -> list[tuple[tuple[int, ...], float]]:
    """Give a class's strongest filters with their shares, which are above 0 where a high response speaks for it."""
    filters, _, amounts = model.influences(label)
    strongest = [k for k in np.argsort(-np.abs(amounts))[:STRONGEST] if amounts[k]]
    shares = amounts[strongest] / np.abs(amounts).sum()
    return list(zip(filters[strongest].tolist(), shares.tolist(), strict=True))


def _columns(model: Model, label: int) -> list[dict[str, Any]]:
    """Give a class's strongest columns, each with its share of the votes and the threshold that has most of that."""
    columns, thresholds, amounts = model.influences(label)
    shares, entries = model.features.spread(columns, np.abs(amounts)), []
    for column in _strongest(shares):
        distinct, which = np.unique(thresholds[columns == column], return_inverse=True)
        totals = np.bincount(which, amounts[columns == column])
        heaviest = np.abs(totals).argmax()
        split = {"threshold": _cell(model.schema, column, distinct.item(heaviest)), "above": bool(totals[heaviest] > 0)}
        entries.append({"name": model.features.describe(column), "share": shares[column] / shares.sum()} | split)
    return entries


def _cell(schema: Any, column: int, value: float) -> float | str | None:
    """Give a table's value as its user knows it: a number, a category, a date, or None for a missing one."""
    if math.isnan(value):
        return None
    if schema.categories and (categories := schema.categories[column]):
        return categories[int(value)]
    if column in schema.dates and abs(value) < MOST_DAYS:
        return np.datetime_as_string(np.datetime64(round(value * 86_400), "s"), "auto").replace("T", " ")
    return value


def _strongest(shares: np.ndarray) -> list[int]:
    return [column for column in np.argsort(-shares, kind="stable")[:STRONGEST].tolist() if shares[column]]
