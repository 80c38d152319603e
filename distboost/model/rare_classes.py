"""Logit adjustment (Menon and others): raising the scores of rare classes, where the classes barely overlap.

Trees that get every training row right leave a rare class too little room round its few rows.
"""

import math
from dataclasses import replace

import numpy as np

from distboost.model.calibration import fit_temperature
from distboost.model.model import Model
from distboost.model.predictor import Classifier
from distboost.types.dataset import Split

STRENGTH = 0.75
"""A class's logit falls by so many times the logarithm of its number of rows."""
LEAST_IMBALANCE, MOST_ERROR = 2, 0.02
"""The commonest class must have so many times the rows of the rarest, and the held-out error be no higher than this."""


def with_room_for_rare_classes(model: Model, counts: np.ndarray, held: Split, threads: int) -> Model:
    """Give a model intercepts from its classes' `counts` of rows, unless that adds errors on the `held` rows."""
    if counts.max() < LEAST_IMBALANCE * counts.min():
        return model
    scores = Classifier(model).score_rows(held.x, threads)
    temperature, _ = fit_temperature(scores.T, held.y, None)
    intercepts = (STRENGTH * temperature * np.log(counts.max() / counts.clip(1))).round(3)
    before, after = (np.count_nonzero(own.argmax(1) != held.y) for own in (scores, scores + intercepts))
    is_harmless = before <= MOST_ERROR * len(held) and after <= before + math.sqrt(before + 1)  # within chance
    return replace(model, intercepts=tuple(intercepts.tolist())) if is_harmless else model
