"""What the summary page needs of the data and the model, as plain values that `report.json` can keep."""

import base64
import math
from typing import Any, cast

import numpy as np

from distboost.data.png import png_bytes
from distboost.features.haar import HaarFeatures
from distboost.model.model import Model
from distboost.model.predictor import Classifier
from distboost.model.stumps import boosted_classes
from distboost.runs.metrics import compare
from distboost.runs.trainer import Trainer
from distboost.types.dataset import ImageSchema, Split

FORMAT = 1
STRONGEST = 5
MISTAKES = 24
THUMBNAIL = 96
MEAN_ROWS, CURVE_ROWS, STAND_IN_ROWS = 1000, 2000, 10_000
"""The most training rows that go into a class's mean image, into the curve, and in place of missing test rows."""
SHORT_RUN = 100
CURVE_POINTS = 500


def gather(trainer: Trainer, classifier: Classifier, scores: np.ndarray) -> dict[str, Any]:
    """Gather the data of `report.json`. `scores` are those of the test rows; without any, training rows stand in."""
    dataset, model = trainer.dataset, classifier.model
    judged, numbers = dataset.test, np.arange(len(dataset.test))
    if not len(judged):
        numbers = _some(trainer.rows, STAND_IN_ROWS)
        judged = dataset.train.take(numbers)
        scores = classifier.score_rows(judged.x, trainer.threads)
    report_data = {
        "format": FORMAT,
        "classes": [str(label) for label in model.classes],
        "shape": dataset.train.x.shape[1:],
        "train_rows": len(trainer.rows),
        "confusion": compare(scores, judged).confusion,
        "curves": _curves(trainer, model),
    }
    wrong = np.flatnonzero(scores.argmax(1) != judged.y)
    probabilities = classifier.probabilities(scores[wrong])
    surest = np.argsort(-probabilities.max(1), kind="stable")[:MISTAKES]
    report_data["mistakes"] = mistakes = [
        {"row": int(numbers[row]), "true": int(judged.y[row]), "predicted": int(p.argmax()), "probability": p.max()}
        for row, p in zip(wrong[surest], probabilities[surest], strict=True)
    ]
    shown = judged.x[wrong[surest]]
    if isinstance(model.schema, ImageSchema):
        report_data["means"] = _mean_images(dataset.train, len(model.classes))
        report_data["filters"] = [_filters(model, label) for label in range(len(model.classes))]
        contents = [_thumbnail(image) for image in shown]
    else:
        leading = _strongest(model.importances())
        report_data["leading"] = [model.features.describe(column) for column in leading]
        report_data["columns"] = [_columns(model, label) for label in boosted_classes(len(model.classes))]
        contents = shown[:, leading].tolist()
    for mistake, content in zip(mistakes, contents, strict=True):
        mistake["content"] = content
    return report_data


def _some(rows: np.ndarray, most: int) -> np.ndarray:
    return rows if len(rows) <= most else np.sort(np.random.default_rng(0).choice(rows, most, replace=False))


def _curves(trainer: Trainer, model: Model) -> dict[str, list[tuple[int, float]]]:
    """Give the errors against rounds. Records have the error of all classes together only if there is one booster."""
    dataset, training = trainer.dataset, trainer.training
    curves = {
        "test": [(check.round, check.test_error) for check in training.checks],
        "validation": [(check.round, check.validation_error) for check in training.checks],
    }
    if len(training.learner.names) > 1:
        name = "training" if len(trainer.rows) <= CURVE_ROWS else f"training, {CURVE_ROWS:,} of its rows"
        curves[name] = _staged_errors(model, dataset.train.take(_some(trainer.rows, CURVE_ROWS)))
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
    step = -(-max(image.shape) // THUMBNAIL)
    return base64.b64encode(png_bytes(image[::step, ::step].round().astype(np.uint8))).decode()


def _mean_images(train: Split, classes: int) -> list[str]:
    return [_thumbnail(train.x[_some(np.flatnonzero(train.y == c), MEAN_ROWS)].mean(0)) for c in range(classes)]


def _filters(model: Model, label: int) -> list[tuple[tuple[int, ...], float]]:
    """Give a class's strongest filters with their shares, which are above 0 where a high response speaks for it."""
    (filters, _, amounts), features = model.influences(label), cast(HaarFeatures, model.features)
    strongest = [k for k in np.argsort(-np.abs(amounts))[:STRONGEST] if amounts[k]]
    shares = amounts[strongest] / np.abs(amounts).sum()
    return list(zip(features.in_pixels(filters[strongest]).tolist(), shares.tolist(), strict=True))


def _columns(model: Model, label: int) -> list[dict[str, Any]]:
    """Give a class's strongest columns, each with its share of the votes and the heaviest of its splits."""
    columns, thresholds, amounts = model.influences(label)
    shares, entries = model.features.spread(columns, np.abs(amounts)), []
    for column in _strongest(shares):
        heaviest = np.where(columns == column, np.abs(amounts), 0).argmax()
        split = {"threshold": float(thresholds[heaviest]), "above": bool(amounts[heaviest] > 0)}
        entries.append({"name": model.features.describe(column), "share": shares[column]} | split)
    return entries


def _strongest(shares: np.ndarray) -> list[int]:
    return [column for column in np.argsort(-shares, kind="stable")[:STRONGEST].tolist() if shares[column]]
