from .api import resume as resume, train as train
from .data.options import Source as Source
from .data.sources import load_mnist as load_mnist, read_dataset as read_dataset
from .data.store import prepare as prepare
from .estimators import (
    HaarBoostClassifier as HaarBoostClassifier,
    HaarBoostDetector as HaarBoostDetector,
    StumpBoostClassifier as StumpBoostClassifier,
    TreeBoostClassifier as TreeBoostClassifier,
)
from .model.detector import Detector as Detector
from .model.predictor import Classifier as Classifier
from .reporting.experiments.sets import (
    make_bars as make_bars,
    make_disc as make_disc,
    make_rings as make_rings,
    make_square as make_square,
    with_distance as with_distance,
)
from .runs.detection.options import detector_preset as detector_preset
from .runs.metrics import evaluate as evaluate, load_model as load_model
from .types.errors import DistboostError as DistboostError
from .types.settings import Placement as Placement, Settings as Settings, preset as preset

__version__: str
