"""Trees on tables against LightGBM, XGBoost and CatBoost: log loss, and time on one thread."""

import re
import time
from collections.abc import Callable
from functools import partial
from io import StringIO
from pathlib import Path
from typing import Any, NamedTuple

import joblib
import numpy as np
import pandas as pd
from sklearn.datasets import make_classification
from sklearn.metrics import log_loss
from sklearn.model_selection import StratifiedKFold, train_test_split

from benchmarks.measuring import against, figure, heading, row
from distboost import TreeBoostClassifier


class Table(NamedTuple):
    """Where a table lies. Its `label` is a column's name if the files have a header, and else a position."""

    files: str
    label: str | int = -1
    dropped: tuple[str | int, ...] = ()


TUNED = {
    "Adult": Table("adult-train.csv adult-test.csv"),
    "letter": Table("letter-recognition.data", "letter"),
    "mammography": Table("mammography.csv"),
    "Titanic": Table("titanic.csv", "survived", ("alive",)),
    "penguins": Table("penguins.csv", "species"),
    "iris": Table("iris.csv"),
}
UNSEEN = {
    "diamonds": Table("diamonds.csv", "cut"),
    "MAGIC": Table("magic.dat"),
    "pen digits": Table("penbased.dat"),
    "Telco churn": Table("Telco-Customer-Churn.csv", "Churn", ("customerID",)),
    "hypothyroid": Table("hypothyroid.arff"),
    "splice": Table("splice.dat"),
    "segment": Table("segment.dat"),
    "Australian credit": Table("australian.dat"),
    "soybean": Table("soybean.arff"),
    "ionosphere": Table("ionosphere.csv"),
    "breast cancer": Table("breast-cancer.csv"),
}
"""Tables on which no setting was chosen."""
ON_A_MILLION: dict[str, dict[str, Any]] = {
    "100 rounds": {"n_estimators": 100},
    "100 rounds of 255 leaves at a rate of 0.3": {"n_estimators": 100, "num_leaves": 255, "learning_rate": 0.3},
}
"""LightGBM's own settings, and stronger ones. Its rounds are fixed here, since each takes about a second."""
FOLDS, ALL_FOLDS_BELOW = 5, 10_000
PEER_VALIDATION, PEER_PATIENCE, PEER_ROUNDS = 0.15, 30, 3000

Part = tuple[pd.DataFrame, np.ndarray]


def read(folder: Path, table: Table) -> Part:
    """Read a table, with its text as categories. Classes with fewer rows than there are folds are left out."""
    text = "\n".join(re.split("(?im)^@data", (folder / name).read_text())[-1] for name in table.files.split())
    header = 0 if isinstance(table.label, str) else None
    frame = pd.read_csv(StringIO(text), header=header, na_values="?", skipinitialspace=True, comment="%")
    labels = frame.pop(table.label if header == 0 else frame.columns[table.label]).astype(str).str.rstrip(".")
    kept = labels.map(labels.value_counts()) >= FOLDS
    frame = frame[kept].drop(columns=list(table.dropped)).dropna(axis=1, how="all").rename(columns=str)
    words = frame.select_dtypes(exclude=["number", "bool"]).columns
    return frame.astype(dict.fromkeys(words, "category")), np.unique(labels[kept], return_inverse=True)[1]


def million(seed: int = 0) -> tuple[Part, Part]:
    """Make a million training rows and 50,000 test rows: seven classes, each of three clouds in 15 of 30 columns."""
    x, y = make_classification(
        1_050_000, 30, n_informative=15, n_redundant=5, n_classes=7, n_clusters_per_class=3, random_state=seed
    )
    frame = pd.DataFrame(x).rename(columns=str)
    return (frame[: 10**6], y[: 10**6]), (frame[10**6 :], y[10**6 :])


def folds(x: pd.DataFrame, y: np.ndarray) -> list[tuple[Part, Part]]:
    """Give the training and the test rows of each fold, or of only the first for a large table."""
    splits = list(StratifiedKFold(FOLDS, shuffle=True, random_state=0).split(x, y))
    used = splits if len(y) < ALL_FOLDS_BELOW else splits[:1]
    return [((x.iloc[train], y[train]), (x.iloc[test], y[test])) for train, test in used]


def _stopping_parts(x: pd.DataFrame, y: np.ndarray) -> tuple[Part, Part]:
    fitted, held = train_test_split(np.arange(len(y)), test_size=PEER_VALIDATION, random_state=0, stratify=y)
    return (x.iloc[fitted], y[fitted]), (x.iloc[held], y[held])


def fit_ours(x: pd.DataFrame, y: np.ndarray, **options: Any) -> Callable[[pd.DataFrame], np.ndarray]:
    return TreeBoostClassifier(random_state=0, n_jobs=1, **options).fit(x, y).predict_proba


def fit_lightgbm(x: pd.DataFrame, y: np.ndarray, **options: Any) -> Callable[[pd.DataFrame], np.ndarray]:
    """Without a little l2 regularisation, its leaves diverge on many classes."""
    import lightgbm

    fitted, held = _stopping_parts(x, y)
    model = lightgbm.LGBMClassifier(n_estimators=PEER_ROUNDS, reg_lambda=1e-2, n_jobs=1, verbose=-1)
    model.set_params(**options)
    stopping = lightgbm.early_stopping(PEER_PATIENCE, verbose=False)
    return model.fit(*fitted, eval_X=held[0], eval_y=held[1], callbacks=[stopping]).predict_proba


def fit_xgboost(x: pd.DataFrame, y: np.ndarray) -> Callable[[pd.DataFrame], np.ndarray]:
    """A rate of 0.1 gives a lower loss than its own 0.3."""
    from xgboost import XGBClassifier

    fitted, held = _stopping_parts(x, y)
    model = XGBClassifier(
        n_estimators=PEER_ROUNDS,
        learning_rate=0.1,
        early_stopping_rounds=PEER_PATIENCE,
        enable_categorical=True,
        n_jobs=1,
    )
    return model.fit(*fitted, eval_set=[held], verbose=False).predict_proba


def fit_catboost(x: pd.DataFrame, y: np.ndarray) -> Callable[[pd.DataFrame], np.ndarray]:
    """It chooses its own rate, for its 1,000 rounds. It takes no missing category, so it gets their codes.

    Columns of a few categories are one-hot, as its target statistics for them take minutes on many classes.
    """
    from catboost import CatBoostClassifier

    names = list(x.select_dtypes("category"))

    def coded(frame: pd.DataFrame) -> pd.DataFrame:
        return frame.assign(**{name: frame[name].cat.codes for name in names})

    fitted, held = _stopping_parts(coded(x), y)
    model = CatBoostClassifier(
        early_stopping_rounds=PEER_PATIENCE,
        cat_features=names,
        one_hot_max_size=8,
        thread_count=1,
        verbose=0,
        allow_writing_files=False,
    )
    model.fit(*fitted, eval_set=held)
    return lambda frame: model.predict_proba(coded(frame))


PEERS = {"LightGBM": fit_lightgbm, "XGBoost": fit_xgboost, "CatBoost": fit_catboost}


def measure(fit: Callable[..., Any], parts: list[tuple[Part, Part]]) -> tuple[float, float]:
    """Give the mean test log loss over some folds, and the mean processor time of a whole fit."""
    figures = []
    for train, (x, y) in parts:
        start = time.process_time()
        predict = fit(*train)
        spent, probabilities = time.process_time() - start, predict(x).astype(float)
        probabilities /= probabilities.sum(1, keepdims=True)
        figures.append((log_loss(y, probabilities, labels=np.unique(train[1])), spent))
    loss, spent = np.mean(figures, 0)
    return loss, spent


def peer_figures(folder: Path, table: Table, peer: str) -> tuple[float, float]:
    return measure(PEERS[peer], folds(*read(folder, table)))


def _compile() -> None:
    for classes in 2, 3:
        fit_ours(pd.DataFrame(np.arange(6000.0)), np.arange(6000) % classes, n_estimators=20)


def losses(folder: Path) -> None:
    """Print each library's log loss. The peers' figures are kept in `folder`/peers: delete that to run them again."""
    remembered = joblib.Memory(folder / "peers", verbose=0).cache(peer_figures)
    _compile()
    heading("Log loss (seconds)", "Rows × columns, classes", "`fast`", "`best`", *PEERS, "`fast` against LightGBM")
    for name, table in (TUNED | UNSEEN).items():
        x, y = read(folder, table)
        ours = [measure(partial(fit_ours, preset=preset), folds(x, y)) for preset in ("fast", "best")]
        peers = [remembered(folder, table, peer) for peer in PEERS]
        cells = [f"{loss:.4f} ({figure(spent)})" for loss, spent in ours + peers]
        shape = f"{len(x):,} × {x.shape[1]}, {y.max() + 1}"
        row(name + " †" * (name in TUNED), shape, *cells, f"{ours[0][0] / peers[0][0] - 1:+.1%}")


def _time_to_reach(target: float, parts: tuple[Part, Part], times: int) -> tuple[int, float] | None:
    """Find rounds after which the test loss is at most `target`, and time a whole fit of so many."""
    rounds, last = 20, np.inf
    while (figures := measure(partial(fit_ours, n_estimators=rounds), [parts]))[0] > target:
        if figures[0] == last:  # it has stopped by itself
            return None
        rounds, last = round(rounds * (2 if figures[0] > 1.1 * target else 1.25)), figures[0]
    return rounds, measure(partial(fit_ours, n_estimators=rounds), [parts] * times)[1] if times > 1 else figures[1]


def _race(name: str, parts: tuple[Part, Part], times: int, **options: Any) -> None:
    loss, spent = measure(partial(fit_lightgbm, **options), [parts] * times)
    if reached := _time_to_reach(loss, parts, times):
        row(name, f"{loss:.4f}", reached[0], figure(reached[1]), against(spent, reached[1]))
    else:
        row(name, f"{loss:.4f}", "never", "", figure(spent))


def races(folder: Path) -> None:
    """Print how long `fast` takes to reach the log loss at which LightGBM ends."""
    _compile()
    heading("Table", "LightGBM's log loss", "Rounds to reach it", "distboost, s", "LightGBM, s")
    for name in "Adult", "letter":
        _race(name, folds(*read(folder, TUNED[name]))[0], times=3)
    parts = million()
    for name, options in ON_A_MILLION.items():
        _race(f"a million rows; LightGBM with {name}", parts, times=1, **options)
