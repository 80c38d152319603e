"""What the summary page needs of the data and the model, as plain values that `report.json` can keep."""

import base64
import math
from typing import Any

import numpy as np

from distboost.boosting.classifier import Classifier
from distboost.boosting.stumps.votes import StumpVotes
from distboost.boosting.training import Training
from distboost.data.png import png_bytes
from distboost.interfaces.evaluation import compare
from distboost.interfaces.importance import filters_of, importances, in_pixels, strengths, varying
from distboost.vocabulary.dataset import ImageSchema, Split, TableSchema
from distboost.vocabulary.model import Model, Stump

FORMAT = 1
STRONGEST = 5
MISTAKES = 24
THUMBNAIL = 96
MEAN_ROWS, CURVE_ROWS, STAND_IN_ROWS = 1000, 2000, 10_000
"""The most training rows that go into a class's mean image, into the curve, and in place of missing test rows."""
SHORT_RUN = 100
CURVE_POINTS = 500


def gather(training: Training, classifier: Classifier, scores: np.ndarray, threads: int) -> dict[str, Any]:
    """`scores` are those of the test rows. Where there are none, training rows stand in for them."""
    dataset, model = training.dataset, classifier.model
    judged, numbers = dataset.test, np.arange(len(dataset.test))
    if not len(judged):
        numbers = _some(training.rows, STAND_IN_ROWS)
        judged = dataset.train.take(numbers)
        scores = classifier.score_rows(judged.x, threads)
    exhibits = {
        "format": FORMAT,
        "classes": [str(label) for label in model.classes],
        "shape": dataset.train.x.shape[1:],
        "train_rows": len(training.rows),
        "confusion": compare(scores, judged).confusion,
        "curves": _curves(training, model),
    }
    wrong = np.flatnonzero(scores.argmax(1) != judged.y)
    probabilities = classifier.probabilities(scores[wrong])
    surest = np.argsort(-probabilities.max(1), kind="stable")[:MISTAKES]
    exhibits["mistakes"] = mistakes = [
        {"row": int(numbers[row]), "true": int(judged.y[row]), "predicted": int(p.argmax()), "probability": p.max()}
        for row, p in zip(wrong[surest], probabilities[surest], strict=True)
    ]
    shown = judged.x[wrong[surest]]
    if isinstance(model.schema, ImageSchema):
        exhibits |= {"means": _mean_images(dataset.train, len(model.classes)), "filters": _filters(model, model.schema)}
        contents = [_thumbnail(image) for image in shown]
    else:
        shares = importances(model)
        leading = [column for column in np.argsort(-shares, kind="stable")[:STRONGEST].tolist() if shares[column]]
        exhibits["leading"] = [_name(model.schema, column) for column in leading]
        exhibits["columns"] = [_columns(booster.stumps, model.schema) for booster in model.boosters]
        contents = shown[:, leading].tolist()
    for mistake, content in zip(mistakes, contents, strict=True):
        mistake["content"] = content
    return exhibits


def _some(rows: np.ndarray, most: int) -> np.ndarray:
    return rows if len(rows) <= most else np.sort(np.random.default_rng(0).choice(rows, most, replace=False))


def _curves(training: Training, model: Model) -> dict[str, list[tuple[int, float]]]:
    """The boosters know the error of all classes together each round only where there is one booster."""
    dataset = training.dataset
    curves = {
        "test": [(check.round, check.test_error) for check in training.checks],
        "validation": [(check.round, check.validation_error) for check in training.checks],
    }
    if len(model.boosters) > 1:
        name = "training" if len(training.rows) <= CURVE_ROWS else f"training, {CURVE_ROWS:,} of its rows"
        curves[name] = _staged_errors(model, dataset.train.take(_some(training.rows, CURVE_ROWS)))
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
    stages = enumerate(StumpVotes(model).staged_scores(rows.x), 1)
    return [(number, float(np.mean(scores.argmax(1) != rows.y))) for number, (scores, _) in stages]


def _thumbnail(image: np.ndarray) -> str:
    step = -(-max(image.shape) // THUMBNAIL)
    return base64.b64encode(png_bytes(image[::step, ::step].round().astype(np.uint8))).decode()


def _mean_images(train: Split, classes: int) -> list[str]:
    return [_thumbnail(train.x[_some(np.flatnonzero(train.y == c), MEAN_ROWS)].mean(0)) for c in range(classes)]


def _filters(model: Model, schema: ImageSchema) -> list[list[tuple[list[int], float]]]:
    """For each class, its strongest filters with their shares: above 0 where a high response speaks for the class."""
    if model.forest:
        filters = in_pixels(model.forest.filters, schema.shape)
        pulls = [(filters, weights) for weights in strengths(model.forest).reshape(len(filters), -1).T]
    else:
        stumps = [varying(booster.stumps) for booster in model.boosters]
        pulls = [(filters_of(own), np.array([stump.weight for stump in own])) for own in stumps]
        pulls = [(pulls[0][0], -pulls[0][1]), *pulls] if len(pulls) == 1 else pulls
    return [
        [
            (filters[k].tolist(), float(weights[k] / np.abs(weights).sum()))
            for k in np.argsort(-np.abs(weights))[:STRONGEST]
            if weights[k]
        ]
        for filters, weights in pulls
    ]


def _columns(stumps: tuple[Stump, ...], schema: TableSchema) -> list[dict[str, Any]]:
    """A booster's strongest columns, each with its share of the votes and the heaviest of its stumps."""
    by_column: dict[Any, list[Stump]] = {}
    for stump in sorted(varying(stumps), key=lambda stump: -abs(stump.weight)):
        by_column.setdefault(stump.feature, []).append(stump)
    entries: list[dict[str, Any]] = [
        {
            "name": _name(schema, column),
            "share": sum(abs(stump.weight) for stump in own),
            "threshold": own[0].threshold,
            "above": own[0].weight > 0,
        }
        for column, own in by_column.items()
    ]
    return sorted(entries, key=lambda entry: -entry["share"])[:STRONGEST]


def _name(schema: TableSchema, column: int) -> str:
    return schema.columns[column] if schema.columns else f"column {column}"
