"""Test error against training time: the presets, LightGBM and a small convolutional net."""

import tempfile
import time
from functools import partial
from pathlib import Path
from statistics import mean
from typing import Any

import numpy as np

import distboost
from benchmarks import samples
from benchmarks.measuring import against, alone, figure, heading, row, seconds

GOAL = 0.015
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
LIGHTGBM_SECONDS = 45
NET_SECONDS = (1, 2, 8, 32)


def ours(name: str, preset: str, seed: int, threads: int) -> dict[str, Any]:
    """Times count from the images in memory: preparing them is counted, compiling is not."""
    data, placement = samples.images(name), distboost.Placement(threads=threads)
    distboost.train(samples.images("1,000 images"), distboost.preset(preset, rounds=3), placement)
    run = distboost.train(data, distboost.preset(preset, seed=seed), placement)
    before = run.metrics["startup_seconds"]
    with tempfile.TemporaryDirectory() as scratch:
        run.classifier.save(path := Path(scratch, "model.json"))
        size = path.stat().st_size / 1e6
    one = iter(data.test.x[:, None])
    return {
        "curve": [(before + check["seconds"], check["test_error"]) for check in run.metrics["checks"]],
        "error": run.metrics["test_error"],
        "seconds": before + run.metrics["train_seconds"],
        "size": size,
        "one": seconds(lambda: run.classifier.predict(next(one)), 2000) * 1e6,
        "batch": seconds(partial(run.classifier.predict, data.test.x)) / len(data.test) * 1e6,
    }


def light(name: str, filters: int) -> dict[str, Any]:
    """On pixels, or on fixed filters. Binning is counted; working out the responses and testing are not."""
    import lightgbm

    data = samples.images(name)
    x, x_test = (
        samples.responses(p.x, filters) if filters else p.x.reshape(len(p), -1).astype("f4")
        for p in (data.train, data.test)
    )
    start = time.perf_counter()
    booster = lightgbm.Booster(LIGHTGBM, lightgbm.Dataset(x, data.train.y, params=LIGHTGBM))
    spent, scores, curve = time.perf_counter() - start, 0.0, list[tuple[float, float]]()
    while spent < LIGHTGBM_SECONDS and len(curve) < 500:
        start = time.perf_counter()
        ended, spent = booster.update(), spent + time.perf_counter() - start
        if ended:
            break
        scores += booster.predict(x_test, len(curve), 1, raw_score=True, num_threads=1)
        curve.append((spent, float(np.mean(np.argmax(scores, 1) != data.test.y))))
    return {"curve": curve, "error": min(error for _, error in curve)}


def net(name: str) -> dict[str, Any]:
    """Two convolutions and two dense layers, trained afresh for each budget on a one-cycle schedule."""
    import torch
    from torch import nn

    torch.set_num_threads(1)
    torch.manual_seed(0)
    data, curve = samples.images(name), []
    x, x_test = (torch.tensor(part.x)[:, None] / 255 for part in (data.train, data.test))
    y = torch.tensor(data.train.y).long()
    for budget in NET_SECONDS:
        layers: list[nn.Module] = []
        for before, after in [(1, 16), (16, 32)]:
            layers += [nn.Conv2d(before, after, 5, padding=2), nn.MaxPool2d(2), nn.BatchNorm2d(after), nn.ReLU()]
        layers += [nn.Flatten(), nn.Linear(32 * 7 * 7, 128), nn.BatchNorm1d(128), nn.ReLU(), nn.Linear(128, 10)]
        model = nn.Sequential(*layers).to(memory_format=torch.channels_last)
        optimiser = torch.optim.AdamW(model.parameters(), weight_decay=0.05, fused=True)
        start = time.perf_counter()
        while (share := (time.perf_counter() - start) / budget) < 1:
            optimiser.param_groups[0]["lr"] = float(np.interp(share, [0, 0.15, 1], [1e-4, 5e-3, 0]))
            batch = torch.randint(len(y), (128,))
            optimiser.zero_grad()
            nn.functional.cross_entropy(model(x[batch]), y[batch], label_smoothing=0.1).backward()
            optimiser.step()
        with torch.inference_mode():
            predicted = torch.cat([model.eval()(part).argmax(1) for part in x_test.split(500)]).numpy()
            curve.append((budget, float(np.mean(predicted != data.test.y))))
            one = seconds(partial(model, x_test[:1]), 2000) * 1e6
    return {"curve": curve, "one": one}


def race(plot: Path | None) -> None:
    """All on one thread."""
    results = {f"distboost {preset}": alone(ours, "MNIST", preset, 0, 1) for preset in ("fast", "classic")}
    results |= {
        "LightGBM on 2,000 filters": alone(light, "MNIST", 2000),
        "LightGBM on pixels": alone(light, "MNIST", 0),
    }
    results["convolutional net"] = alone(net, "MNIST")
    heading("MNIST, one thread", f"Seconds to {GOAL:.1%}", "Error at the end", "after, seconds", "One image, µs")
    reached = {name: next((at for at, error in r["curve"] if error <= GOAL), None) for name, r in results.items()}
    for name, result in results.items():
        goal = "not reached" if reached[name] is None else against(reached[name], reached["distboost fast"])
        end, error = result["curve"][-1]
        row(name, goal, f"{error:.2%}", figure(end), figure(result["one"]) if "one" in result else "")
    one, two = results["distboost fast"]["seconds"], alone(ours, "MNIST", "fast", 0, 2)["seconds"]
    print(f"\n`fast` on two threads: {figure(two)} s, {one / two:.2f}× the speed of one.")
    if plot:
        draw({name: result["curve"] for name, result in results.items()}, plot)


def few_images() -> None:
    heading("1,000 training images", "Test error")
    for preset in ("best", "fast", "classic"):
        row(f"distboost {preset}", f"{alone(ours, '1,000 images', preset, 0, 2)['error']:.2%}")
    for title, filters in [("2,000 filters", 2000), ("pixels", 0)]:
        row(f"LightGBM on {title}, at its best round", f"{alone(light, '1,000 images', filters)['error']:.2%}")


def presets(names: list[str], seeds: int, threads: int) -> None:
    heading("Preset", "Data", "Test error", "Seeds", "Seconds", "Peak MB", "Model MB", "µs an image: alone, in a batch")
    for preset in names:
        for name in ("MNIST", "Fashion-MNIST"):
            runs = [alone(ours, name, preset, seed, threads) for seed in range(seeds)]
            error, *rest, one, batch = (
                mean(r[key] for r in runs) for key in ("error", "seconds", "MB", "size", "one", "batch")
            )
            each = ", ".join(f"{run['error'] * 100:.2f}" for run in runs)
            row(f"`{preset}`", name, f"{error:.2%}", each, *map(figure, rest), f"{figure(one)}, {figure(batch)}")


def draw(curves: dict[str, list[tuple[float, float]]], path: Path) -> None:
    from matplotlib.figure import Figure

    picture = Figure(figsize=(7.5, 4.6), dpi=110, layout="constrained")
    axes = picture.subplots()
    for name, curve in curves.items():
        style = (
            {"marker": "o", "linestyle": ":"} if len(curve) < 10 else {"linewidth": 2 if "distboost" in name else 1.2}
        )
        axes.loglog(*(np.array(curve) * (1, 100)).T, label=name, **style)
    axes.axhline(0.87, color="grey", linestyle="--", linewidth=1, label="0.87%: the best boosting in LeCun's table")
    errors, times = [0.4, 0.6, 1, 1.5, 2, 3, 5], [1, 2, 5, 10, 20, 50]
    axes.set_yticks(errors, [f"{error:g}%" for error in errors])
    axes.set_xticks(times, [f"{second:g} s" for second in times])
    axes.minorticks_off()
    axes.set(xlim=(0.7, 55), ylim=(0.35, 6), xlabel="training time on one thread", ylabel="test error")
    axes.set_title("MNIST, with no added images")
    axes.grid(alpha=0.3)
    picture.legend(fontsize=9, loc="outside lower center", ncols=3, frameon=False)
    picture.savefig(path)
