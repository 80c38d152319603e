"""Making sure that no model is worse on its training rows than always naming the commonest class."""

from dataclasses import replace

import numpy as np

from distboost.model.model import Model
from distboost.model.predictor import Classifier
from distboost.types.dataset import Split


def no_worse_than_commonest(model: Model, rows: Split, threads: int) -> tuple[Model, float]:
    """Give the model, mended if it is worse on these rows than naming their heaviest class, and its error on them.

    Normalising can let a rare class's booster outvote the rest, so raw sums are tried first. If they fail too, the
    heaviest class gets the intercept that leaves the least error.
    """
    weights = np.ones(len(rows)) if rows.weights is None else rows.weights
    commonest = int(np.bincount(rows.y, weights).argmax())
    baseline = weights[rows.y != commonest].sum() * (1 + 1e-9)
    for remedy in (lambda given: given, type(model).unnormalised):
        model = remedy(model)
        scores = Classifier(model).score_rows(rows.x, threads)
        if weights[wrong := scores.argmax(1) != rows.y].sum() <= baseline:
            return model, float(wrong.mean())
    gaps, where = np.unique(scores.max(1) - scores[:, commonest], return_inverse=True)
    changes = np.bincount(where, weights * ((rows.y != commonest).astype(float) - wrong)).cumsum()
    best, intercepts = int(changes.argmin()), np.zeros(len(model.classes))
    intercepts[commonest] = (gaps[best] + np.append(gaps, 2 * gaps[-1] + 1e-3)[best + 1]) / 2
    wrong = (scores + intercepts).argmax(1) != rows.y
    return replace(model, intercepts=tuple(intercepts.tolist())), float(wrong.mean())
