"""Training on each set, and what came of it round by round."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from distboost.data.sources import load_mnist
from distboost.reporting.experiments.sets import Points, make_bars, make_disc, make_rings, make_square, with_distance
from distboost.runs.trainer import Trainer
from distboost.types.dataset import Dataset, Split, TableSchema
from distboost.types.settings import Placement, Settings

PLANES: dict[str, Callable[..., Points]] = {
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
    """bool (rounds, n)."""


def run_trials(rounds: int, seed: int, digit: int) -> Iterator[Trial]:
    """Sets 1 to 5, and then set 4 with its cure."""
    for number, (name, make) in enumerate(PLANES.items(), 1):
        x, y = make(seed=[seed, number])
        yield _trial(f"dataset{number}", f"Set {number}: {name}", *_halves(x, y), rounds)
    mnist = load_mnist()
    parts = mnist.train.take(slice(MNIST_ROWS)), mnist.test
    train, test = ((part.x.reshape(len(part), -1), np.where(part.y == digit, 1, -1)) for part in parts)
    yield _trial(f"mnist{digit}", f"Set 5: MNIST, is it a {digit}?", train, test, rounds)
    yield _trial("dataset4_remedy", "Set 4, with the distance", *_halves(with_distance(x), y), rounds)


def _halves(x: np.ndarray, y: np.ndarray) -> tuple[Points, Points]:
    """Split the points in order, which is at random, as they were drawn independently."""
    half = len(y) // 2
    return (x[:half], y[:half]), (x[half:], y[half:])


def _trial(key: str, title: str, train: Points, test: Points, rounds: int) -> Trial:
    rows = Split(train[0].astype(np.float64), (train[1] > 0).astype(np.int32))
    dataset = Dataset(rows, rows.take(slice(0)), (-1, 1), TableSchema(rows.x.shape[1]))
    trainer = Trainer(dataset, Settings(rounds=rounds), Placement(threads=1))
    trainer.boost()
    model = trainer.training.assemble()
    last = np.minimum(np.arange(rounds), model.rounds - 1)  # a booster that has ended stays as it is
    predicted = [np.array([scores[:, 1] > 0 for scores, _ in model.staged_scores(x)])[last] for x, _ in (train, test)]
    errors = [(stages != (y > 0)).mean(1).tolist() for stages, (_, y) in zip(predicted, (train, test), strict=True)]
    points = test[0][:, :2] if test[0].shape[1] <= 3 else None
    return Trial(key, title, errors[0], errors[1], points, test[1] > 0, predicted[1])
