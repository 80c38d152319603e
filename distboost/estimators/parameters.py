"""The parameters that every estimator has: its rounds, its seed, and where it trains."""

import logging
from dataclasses import fields
from numbers import Integral
from typing import Any

import joblib
import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state

from distboost.runs.display import Display
from distboost.types.errors import DistboostError
from distboost.types.settings import LIMITS, Placement, Settings


class LogDisplay(Display):
    """Sends the trainer's news to the logger "distboost"."""

    def say(self, text: str) -> None:
        logging.getLogger("distboost").info(text)


class BoostEstimator(BaseEstimator):
    """Turns scikit-learn's parameters into the trainer's options."""

    def _options(self, seed: int | None = None) -> dict[str, Any]:
        """Give the fields of `Settings`, with None for a preset's own. `seed` stands in for one that would be drawn."""
        if isinstance(self.random_state, Integral):
            seed = int(self.random_state)
        elif seed is None:
            seed = check_random_state(self.random_state).randint(LIMITS["seed"][1], dtype=np.int64)
        if not (self.n_estimators is None or (isinstance(self.n_estimators, Integral) and int(self.n_estimators) > 0)):
            raise DistboostError(f"n_estimators must be a whole number above 0, not {self.n_estimators!r}")
        options = {field.name: getattr(self, field.name, None) for field in fields(Settings)}
        return options | {"rounds": self.n_estimators, "seed": seed, "class_weight": None}  # that is in the weights

    def _placement(self) -> Placement:
        threads = None if self.address and self.n_jobs in (None, -1) else self._threads()
        return Placement(self.workers, threads, self.address, device=getattr(self, "device", "cpu"))

    def _threads(self) -> int:
        return int(joblib.effective_n_jobs(self.n_jobs))
