"""Training stumps on each experiment's set, and recording the errors and predictions of every round."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from distboost.data.sources import load_mnist
from distboost.reporting.experiments.sets import Points, make_bars, make_disc, make_rings, make_square, with_distance
from distboost.runs.trainer import Trainer
from distboost.types.dataset import Dataset, Split, TableSchema
from distboost.types.settings import Placement, Settings

GENERATORS: dict[str, Callable[..., Points]] = {
    "square": make_square,
    "square and bars": make_bars,
    "disc": make_disc,
    "disc and ring": make_rings,
}
MNIST_ROWS = 5000


@dataclass(frozen=True, eq=False)
class Trial:
    """One experiment, with its errors after each round."""

    key: str
    """Its name in `experiments.json`."""
    title: str
    train_error: list[float]
    test_error: list[float]
    points: np.ndarray | None
    """float64 (n, 2): the test points, if they lie in the plane."""
    truth: np.ndarray
    """bool (n,): whether each test row is +1."""
    predicted: np.ndarray
    """bool (rounds, n): whether each test row is predicted as +1 after each round."""


def run_trials(rounds: int, seed: int, digit: int) -> Iterator[Trial]:
    """Run sets 1 to 5, and then set 4 again with the distance from the origin as a column."""
    sets = {}
    for number, (name, make) in enumerate(GENERATORS.items(), 1):
        x, y = sets[number] = make(seed=[seed, number])
        yield _trial(f"dataset{number}", f"Set {number}: {name}", *_halves(x, y), rounds)
    mnist = load_mnist()
    parts = mnist.train.take(slice(MNIST_ROWS)), mnist.test
    train, test = ((part.x.reshape(len(part), -1), np.where(part.y == digit, 1, -1)) for part in parts)
    yield _trial(f"mnist{digit}", f"Set 5: MNIST, is it a {digit}?", train, test, rounds)
    x, y = sets[4]
    yield _trial("dataset4_remedy", "Set 4, with the distance", *_halves(with_distance(x), y), rounds)


def _halves(x: np.ndarray, y: np.ndarray) -> tuple[Points, Points]:
    """Split the points into a training and a test half. They were drawn independently, so need no shuffle."""
    half = len(y) // 2
    return (x[:half], y[:half]), (x[half:], y[half:])


def _trial(key: str, title: str, train: Points, test: Points, rounds: int) -> Trial:
    """Train on one set, and score both of its parts after each round."""
    (x_train, y_train), (x_test, y_test) = train, test
    rows = Split(x_train.astype(np.float64), (y_train > 0).astype(np.int32))
    dataset = Dataset(rows, rows.take(slice(0)), (-1, 1), TableSchema(x_train.shape[1]))
    trainer = Trainer(dataset, Settings(rounds=rounds), Placement(threads=1))
    trainer.boost()
    model = trainer.training.assemble()
    stages = np.minimum(np.arange(rounds), model.rounds - 1)  # a booster that has ended stays as it is

    def staged_predictions(x: np.ndarray) -> np.ndarray:
        return np.array([scores[:, 1] > 0 for scores, _ in model.staged_scores(x)])[stages]

    truth, predicted = y_test > 0, staged_predictions(x_test)
    train_error = (staged_predictions(x_train) != (y_train > 0)).mean(1).tolist()
    test_error = (predicted != truth).mean(1).tolist()
    points = x_test[:, :2] if x_test.shape[1] <= 3 else None
    return Trial(key, title, train_error, test_error, points, truth, predicted)
