"""A fast, exact AdaBoost trainer for images and tables. docs/api.md describes these names."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:
    from distboost.boosting.classifier import Classifier as Classifier
    from distboost.data.sources import Source as Source
    from distboost.data.sources import load_mnist as load_mnist
    from distboost.data.sources import read_dataset as read_dataset
    from distboost.data.store import prepare as prepare
    from distboost.interfaces.estimators import HaarBoostClassifier as HaarBoostClassifier
    from distboost.interfaces.estimators import StumpBoostClassifier as StumpBoostClassifier
    from distboost.interfaces.evaluation import evaluate as evaluate
    from distboost.interfaces.evaluation import load_model as load_model
    from distboost.interfaces.experiments.sets import make_bars as make_bars
    from distboost.interfaces.experiments.sets import make_disc as make_disc
    from distboost.interfaces.experiments.sets import make_rings as make_rings
    from distboost.interfaces.experiments.sets import make_square as make_square
    from distboost.interfaces.experiments.sets import with_distance as with_distance
    from distboost.interfaces.runs import resume as resume
    from distboost.interfaces.runs import train as train
    from distboost.vocabulary.errors import DistboostError as DistboostError
    from distboost.vocabulary.settings import Placement as Placement
    from distboost.vocabulary.settings import Settings as Settings
    from distboost.vocabulary.settings import preset as preset

# Each name is imported when first used: the command line and every Ray actor pay only for what they need.
_HOMES = {
    "boosting.classifier": ["Classifier"],
    "data.sources": ["Source", "load_mnist", "read_dataset"],
    "data.store": ["prepare"],
    "interfaces.estimators": ["HaarBoostClassifier", "StumpBoostClassifier"],
    "interfaces.evaluation": ["evaluate", "load_model"],
    "interfaces.experiments.sets": ["make_bars", "make_disc", "make_rings", "make_square", "with_distance"],
    "interfaces.runs": ["resume", "train"],
    "vocabulary.errors": ["DistboostError"],
    "vocabulary.settings": ["Placement", "Settings", "preset"],
}
__all__ = [name for names in _HOMES.values() for name in names]


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"distboost.{module}"), name)
    raise AttributeError(f"module 'distboost' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
