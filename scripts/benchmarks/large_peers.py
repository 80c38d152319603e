"""LightGBM and XGBoost on the pixels of a large store, on one thread, for so many seconds of CPU time.

Binning and boosting are counted. Reading the store, turning bytes into floats and testing are not.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

from distboost import Source, read_dataset

FACTOR = 11
"""A peer gets so many times distboost's seconds."""
BATCH = 50_000
ROWS_A_TREE = 60_000
"""Of more rows than these, each tree draws so many."""


class TimeIsUp(Exception):
    """A peer has used its seconds."""


class Race:
    """The data and the clock of one peer's run on the first `count` images of a store."""

    def __init__(self, store: Path, count: int, seconds: float) -> None:
        data = read_dataset(Source(str(store)), stream=True)
        self._x, self.y, self._test = data.train.x, data.train.y[:count], data.test
        self.x_test = data.test.x[:].reshape(len(data.test), -1).astype(np.float32)
        self.share, self.errors, self.binning = min(ROWS_A_TREE / count, 1.0), [], 0.0
        self._seconds, self._start = seconds, time.process_time()

    @contextmanager
    def uncounted(self) -> Iterator[float]:
        """Stop the clock, or the run if its time is up. Yields the seconds used."""
        if (used := time.process_time() - self._start) > self._seconds:
            raise TimeIsUp
        yield used
        self._start = time.process_time() - used

    def pixels(self, rows: Any, dtype: type) -> np.ndarray:
        """Read a row or a slice of rows, flat."""
        with self.uncounted():
            images = self._x[rows]
            return images.reshape(*images.shape[:-2], -1).astype(dtype)

    def binned(self) -> None:
        """Note that binning is done."""
        with self.uncounted() as used:
            self.binning = used

    def judge(self, scores: Callable[[], np.ndarray]) -> None:
        """Note the test error after a round."""
        with self.uncounted():
            self.errors.append(float(np.mean(scores().argmax(1) != self._test.y)))


def lightgbm(race: Race) -> None:
    import lightgbm

    class Rows(lightgbm.Sequence):
        batch_size = BATCH

        def __len__(self) -> int:
            return len(race.y)

        def __getitem__(self, rows: Any) -> np.ndarray:
            return race.pixels(rows, np.float32 if isinstance(rows, slice) else np.float64)

    settings = {"objective": "multiclass", "num_class": 10, "learning_rate": 0.2, "feature_fraction": 0.1}
    settings |= {"max_bin": 15, "lambda_l2": 0.1, "bagging_fraction": race.share, "bagging_freq": 1}
    settings |= {"force_col_wise": True, "bin_construct_sample_cnt": 10_000, "num_threads": 1, "verbose": -1}
    booster, scores = lightgbm.Booster(settings, lightgbm.Dataset(Rows(), race.y, params=settings)), np.zeros(1)
    race.binned()

    def add_round() -> np.ndarray:
        nonlocal scores
        scores = scores + booster.predict(race.x_test, len(race.errors), 1, raw_score=True, num_threads=1)
        return scores

    while not booster.update():
        race.judge(add_round)


def xgboost(race: Race) -> None:
    import xgboost

    class Batches(xgboost.DataIter):
        first = 0

        def next(self, take: Callable[..., None]) -> bool:
            rows, self.first = slice(self.first, min(self.first + BATCH, len(race.y))), self.first + BATCH
            if rows.start < rows.stop:
                pixels = race.pixels(rows, np.float32)
                take(data=pixels, label=race.y[rows])
            return rows.start < rows.stop

        def reset(self) -> None:
            self.first = 0

    # Black is "missing", so that the four fifths of the pixels that are black cost nothing.
    test = xgboost.DMatrix(race.x_test, missing=0, nthread=1)
    train = xgboost.QuantileDMatrix(Batches(), missing=0, max_bin=16, nthread=1)
    settings = {"objective": "multi:softprob", "num_class": 10, "eta": 0.3, "max_depth": 6, "colsample_bytree": 0.3}
    settings |= {"max_bin": 16, "min_child_weight": 0.1, "subsample": race.share, "nthread": 1}
    booster = xgboost.Booster(settings, [train, test])
    race.binned()
    while True:
        booster.update(train, len(race.errors))
        race.judge(lambda: booster.predict(test, output_margin=True))


PEERS = {"LightGBM": lightgbm, "XGBoost": xgboost}


def race(peer: Callable[[Race], None], store: Path, count: int, seconds: float) -> dict[str, Any]:
    """Give a peer's seconds of binning, and its test error after each round that it finishes in time."""
    own = Race(store, count, seconds)
    with suppress(TimeIsUp):
        peer(own)
    return {"binning": own.binning, "errors": own.errors}
