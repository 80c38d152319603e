"""Test error against training time: `fast` and LightGBM on MNIST, in CPU seconds on one thread."""

import time
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np

import distboost
from benchmarks import samples
from benchmarks.measuring import against, alone, figure, heading, row

GOALS = (0.02, 0.015, 0.01)
LIGHTGBM = {
    "objective": "multiclass",
    "num_class": 10,
    "learning_rate": 0.2,
    "feature_fraction": 0.1,
    "max_bin": 31,
    "min_sum_hessian_in_leaf": 1e-3,
    "lambda_l2": 0.1,
    "force_col_wise": True,
    "bin_construct_sample_cnt": 10_000,
    "num_threads": 1,
    "verbose": -1,
}
LIGHTGBM_SECONDS = 40


def ours() -> dict[str, Any]:
    """Train `fast` with no added images, as the peer has none. Preparing the images is counted, compiling is not."""
    placement = distboost.Placement(threads=1)
    distboost.train(samples.images("1,000 images"), distboost.preset("fast", rounds=40), placement)
    data = samples.images("MNIST")
    with patch("time.perf_counter", time.process_time):  # the clock of the run's own figures
        run = distboost.train(data, distboost.preset("fast", augment=0), placement)
    before = run.metrics["startup_seconds"]
    return {"curve": [(before + check["seconds"], check["test_error"]) for check in run.metrics["checks"]]}


def light(filters: int) -> dict[str, Any]:
    """On pixels, or on fixed filters. Binning is counted; working out the responses and testing are not."""
    import lightgbm

    data = samples.images("MNIST")
    x, x_test = (
        samples.responses(p.x, filters) if filters else p.x.reshape(len(p), -1).astype("f4")
        for p in (data.train, data.test)
    )
    start = time.process_time()
    booster = lightgbm.Booster(LIGHTGBM, lightgbm.Dataset(x, data.train.y, params=LIGHTGBM))
    spent, scores, curve = time.process_time() - start, 0.0, list[tuple[float, float]]()
    while spent < LIGHTGBM_SECONDS and len(curve) < 500:
        start = time.process_time()
        ended, spent = booster.update(), spent + time.process_time() - start
        if ended:
            break
        scores += booster.predict(x_test, len(curve), 1, raw_score=True, num_threads=1)
        curve.append((spent, float(np.mean(np.argmax(scores, 1) != data.test.y))))
    return {"curve": curve}


def race(plot: Path | None) -> None:
    curves = {"distboost fast": alone(ours)["curve"]}
    curves["LightGBM on 2,000 filters"] = alone(light, 2000)["curve"]
    curves["LightGBM on pixels"] = alone(light, 0)["curve"]
    heading("MNIST, one thread", *(f"Seconds to {goal:.1%}" for goal in GOALS), "Error at the end", "after, seconds")
    ours_reached = _times_to_goals(curves["distboost fast"])
    for name, curve in curves.items():
        reached, (end, error) = _times_to_goals(curve), curve[-1]
        cells = [
            "not reached" if at is None else against(at, own) if own and at != own else figure(at)
            for at, own in zip(reached, ours_reached, strict=True)
        ]
        row(name, *cells, f"{error:.2%}", figure(end))
    if plot:
        draw(curves, plot)


def _times_to_goals(curve: list[tuple[float, float]]) -> list[float | None]:
    return [next((at for at, error in curve if error <= goal), None) for goal in GOALS]


def draw(curves: dict[str, list[tuple[float, float]]], path: Path) -> None:
    from matplotlib.figure import Figure

    picture = Figure(figsize=(7.5, 4.6), dpi=110, layout="constrained")
    axes = picture.subplots()
    for name, curve in curves.items():
        axes.loglog(*(np.array(curve) * (1, 100)).T, label=name, linewidth=2 if "distboost" in name else 1.2)
    axes.axhline(0.87, color="grey", linestyle="--", linewidth=1, label="0.87%: the best boosting in LeCun's table")
    errors, times = [0.4, 0.6, 1, 1.5, 2, 3, 5], [1, 2, 5, 10, 20, 50]
    axes.set_yticks(errors, [f"{error:g}%" for error in errors])
    axes.set_xticks(times, [f"{second:g} s" for second in times])
    axes.minorticks_off()
    axes.set(xlim=(0.7, 55), ylim=(0.35, 6), xlabel="CPU time of training, on one thread", ylabel="test error")
    axes.set_title("MNIST, with no added images")
    axes.grid(alpha=0.3)
    picture.legend(fontsize=9, loc="outside lower center", ncols=2, frameon=False)
    picture.savefig(path)
