from .api import resume as resume
from .api import train as train
from .data.sources import Source as Source
from .data.sources import load_mnist as load_mnist
from .data.sources import read_dataset as read_dataset
from .data.store import prepare as prepare
from .estimators import HaarBoostClassifier as HaarBoostClassifier
from .estimators import StumpBoostClassifier as StumpBoostClassifier
from .model.predictor import Classifier as Classifier
from .reporting.experiments.sets import make_bars as make_bars
from .reporting.experiments.sets import make_disc as make_disc
from .reporting.experiments.sets import make_rings as make_rings
from .reporting.experiments.sets import make_square as make_square
from .reporting.experiments.sets import with_distance as with_distance
from .runs.metrics import evaluate as evaluate
from .runs.metrics import load_model as load_model
from .types.errors import DistboostError as DistboostError
from .types.settings import Placement as Placement
from .types.settings import Settings as Settings
from .types.settings import preset as preset

__version__: str
