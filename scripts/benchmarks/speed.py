"""The speed of stumps: training on images and tables, their memory, and start-up."""

import os
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

import distboost
from benchmarks import samples
from benchmarks.measuring import against, alone, figure, heading, row, seconds
from distboost.types.settings import usable_cores

IMAGE_ROUNDS = {
    "MNIST": 500,
    "Fashion-MNIST": 500,
    "47 classes": 500,
    "2 classes, 2 or not": 500,
    "2 classes, odd or even": 500,
    "1,000 images": 500,
    "600,000 images": 40,
    "20,000 of 64 × 64": 200,
}
TABLE_ROUNDS = {"set 5": 40, "100,000 × 50": 200, "1,000 × 10,000": 100, "200 × 4": 200}
LIGHTGBM = {"num_leaves": 2, "objective": "binary", "verbose": -1}
LIGHTGBM_WAYS = [
    {layout: True, "use_quantized_grad": quantised}
    for layout, quantised in product(["force_col_wise", "force_row_wise"], [True, False])
]
SKLEARN_CELLS = 10**8
"""scikit-learn runs only as many rounds as read about so many cells; its rounds all take the same time."""


def our_rounds(name: str, placement: distboost.Placement) -> dict[str, Any]:
    data, rounds = samples.images(name), IMAGE_ROUNDS[name]
    settings = distboost.Settings(rounds=rounds, cell_size=samples.CELL_SIZE)
    times = 7 if len(data.train) <= 1000 else 1  # a run of a second swings by a quarter
    spans = [distboost.train(data, settings, placement).metrics["train_seconds"] for _ in range(times)]
    per = 1000 / (len(data.classes) if len(data.classes) > 2 else 1)
    return {"ms": float(np.median(spans)) / rounds * per}


def _features(name: str) -> tuple[np.ndarray, np.ndarray]:
    """Two-class data as it is; else the third class against the rest."""
    data = samples.images(name)
    return samples.responses(data.train.x, 1000), data.train.y == min(2, len(data.classes) - 1)


def lightgbm_rounds(name: str, threads: int) -> dict[str, Any]:
    """Its quickest way to search all rows, and its quickest with GOSS, which searches a sample of 30% of them.

    Binning is not counted. With GOSS, all classes may share a booster and so the cost of drawing the sample.
    """
    import lightgbm

    data = samples.images(name)
    classes, base = len(data.classes), LIGHTGBM | {"num_threads": threads, "learning_rate": 0.5}
    x, y = _features(name)
    binned = lightgbm.Dataset(x, y, params=base | {"bin_construct_sample_cnt": 10_000}).construct()

    def timed(way: dict[str, Any], rounds: int) -> float:
        booster = lightgbm.Booster(base | way, binned)
        seconds(booster.update, 3)  # GOSS does not sample at first
        return seconds(lambda: [booster.update() for _ in range(rounds)]) / rounds * 1000 / way.get("num_class", 1)

    figures, ways = {}, {}
    for key, strategy in [("ms", "bagging"), ("sampled", "goss")]:
        choices = [way | {"data_sample_strategy": strategy} for way in LIGHTGBM_WAYS]
        ways[key] = min(choices, key=partial(timed, rounds=2 if len(y) > 100_000 else 10))
        figures[key] = timed(ways[key], IMAGE_ROUNDS[name] // 4)
    if classes > 2:
        binned.set_label(data.train.y)
        shared = ways["sampled"] | {"objective": "multiclassova", "num_class": classes}
        figures["sampled"] = min(figures["sampled"], timed(shared, 1 if len(y) > 100_000 else 4))
    return figures


def xgboost_rounds(name: str, threads: int) -> dict[str, Any]:
    import xgboost

    binned = xgboost.QuantileDMatrix(*_features(name), nthread=threads)
    booster = xgboost.Booster({"max_depth": 1, "objective": "binary:logistic", "nthread": threads}, [binned])
    return {"ms": seconds(partial(booster.update, binned, 0), 15) * 1000}


def sklearn_rounds(name: str) -> dict[str, Any]:
    from sklearn.ensemble import AdaBoostClassifier

    return {"ms": seconds(partial(AdaBoostClassifier(n_estimators=1).fit, *_features(name))) * 1000}


def images(address: str | None, only: list[str] | None) -> None:
    heading(
        "ms per booster and round",
        "distboost",
        "LightGBM, all rows",
        "LightGBM, 30% of rows",
        "XGBoost",
        "scikit-learn",
        "Peak MB: distboost, LightGBM",
    )
    cores = usable_cores()
    cases = [(name, name, distboost.Placement(threads=1)) for name in IMAGE_ROUNDS if not only or name in only]
    cases += [] if only else [(f"MNIST, {cores} threads", "MNIST", distboost.Placement(threads=cores))]
    cases += [("MNIST, on Ray", "MNIST", distboost.Placement(address=address))] if address else []
    for title, name, placement in cases:
        threads = placement.threads or cores
        ours, light = alone(our_rounds, name, placement), alone(lightgbm_rounds, name, threads)
        slow = name in ("MNIST", "Fashion-MNIST", "1,000 images") and not placement.address
        others = [
            {"ms": light["sampled"]},
            alone(xgboost_rounds, name, threads) if slow else None,
            alone(sklearn_rounds, name) if slow and threads == 1 else None,
        ]
        peers = [against(peer["ms"], ours["ms"]) if peer else "" for peer in (light, *others)]
        memory = "" if placement.address else f"{ours['MB']:,.0f}, {light['MB']:,.0f}"
        row(title, figure(ours["ms"]), *peers, memory)


def table_fit(name: str, library: str) -> dict[str, Any]:
    (x, y), rounds = samples.table(name), TABLE_ROUNDS[name]
    ran, ways = rounds, list[Any]()
    if library == "distboost":
        distboost.StumpBoostClassifier(n_estimators=1).fit(x, y)  # compiles the kernels for this size
        ways = [distboost.StumpBoostClassifier(n_estimators=rounds, n_jobs=1)]
    elif library == "LightGBM":
        from lightgbm import LGBMClassifier

        options = LIGHTGBM | {"n_estimators": rounds, "n_jobs": 1, "force_col_wise": True}
        ways = [LGBMClassifier(**options, use_quantized_grad=quantised) for quantised in (True, False)]
    elif library == "XGBoost":
        from xgboost import XGBClassifier

        ways = [XGBClassifier(n_estimators=rounds, max_depth=1, n_jobs=1)]
    else:
        from sklearn.ensemble import AdaBoostClassifier

        ran = min(rounds, 2 * SKLEARN_CELLS // x.size if name == "set 5" else SKLEARN_CELLS // 2 // x.size)
        ways = [AdaBoostClassifier(n_estimators=ran)]
    ways[0].fit(x[:100], y[:100])
    times = 31 if x.size <= 1000 else 1 if x.size > 4 * 10**6 or library == "scikit-learn" else 5
    return {"ms": min(seconds(partial(way.fit, x, y), times) for way in ways) * 1000 * rounds / ran, "ran": ran}


def tables(only: list[str] | None) -> None:
    libraries = ["distboost", "LightGBM", "XGBoost", "scikit-learn"]
    heading("`fit`, ms", "Rounds", *libraries, "Peak MB: distboost, LightGBM")
    for name, rounds in TABLE_ROUNDS.items():
        if only and name not in only:
            continue
        ours, *peers = (alone(table_fit, name, library) for library in libraries)
        cells = [
            against(p["ms"], ours["ms"]) + (f", from {p['ran']} rounds" if p["ran"] < rounds else "") for p in peers
        ]
        row(name, rounds, figure(ours["ms"]), *cells, f"{ours['MB']:,.0f}, {peers[0]['MB']:,.0f}")


def fast_run(name: str) -> dict[str, Any]:
    """Time `fast` on one thread, from the images in memory to the calibrated model."""
    data, placement = samples.images(name), distboost.Placement(threads=1)
    few = replace(data, train=data.train.take(slice(500)))
    distboost.train(few, distboost.preset("fast", rounds=4), placement)  # compiles
    start = time.process_time()
    run = distboost.train(data, distboost.preset("fast"), placement)
    return {"seconds": time.process_time() - start, "error": run.metrics["test_error"]}


def trees() -> None:
    heading("`fast`", "CPU seconds", "Against ten classes", "Test error")
    runs = {name: alone(fast_run, name) for name in ("MNIST", "2 classes, 2 or not", "2 classes, odd or even")}
    for name, run in runs.items():
        row(name, figure(run["seconds"]), f"{run['seconds'] / runs['MNIST']['seconds']:.2f}×", f"{run['error']:.2%}")


def noise_rounds(classes: int) -> dict[str, Any]:
    distboost.train(samples.noise(classes), distboost.Settings(rounds=2, filters=20), distboost.Placement(threads=1))
    return {}


def memory() -> None:
    counts = (50, 250, 500, 1000)
    alone(noise_rounds, counts[0])  # compiling takes memory too
    heading("Classes", *(f"{count:,}" for count in counts))
    row("Peak MB", *(figure(alone(noise_rounds, count)["MB"]) for count in counts))


def startup() -> None:
    heading("Start-up", "Seconds")
    command = [sys.executable, "-um", "distboost"]
    row("`distboost --help`", figure(seconds(partial(subprocess.run, [*command, "--help"], capture_output=True), 5)))
    with tempfile.TemporaryDirectory() as scratch:
        empty_caches = os.environ | {"XDG_CACHE_HOME": scratch, "NUMBA_CACHE_DIR": str(Path(scratch, "numba"))}

        def first_round() -> float:
            start, arguments = time.perf_counter(), [*command, "train", "--local", "--rounds", "1"]
            with subprocess.Popen(arguments, stdout=subprocess.PIPE, text=True, cwd=scratch, env=empty_caches) as child:
                return min(time.perf_counter() - start for line in child.stdout or () if line.startswith("round 1"))

        row("`distboost train` to its first round, first run ever", figure(first_round()))
        row("The same, warm", figure(float(np.median([first_round() for _ in range(3)]))))
