"""The scikit-learn estimators. docs/api.md describes their parameters."""

from distboost.estimators.base import BoostClassifier
from distboost.estimators.detector import HaarBoostDetector
from distboost.estimators.images import HaarBoostClassifier
from distboost.estimators.tables import StumpBoostClassifier, TreeBoostClassifier

__all__ = ["BoostClassifier", "HaarBoostClassifier", "HaarBoostDetector", "StumpBoostClassifier", "TreeBoostClassifier"]
