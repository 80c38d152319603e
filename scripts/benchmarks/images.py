"""The presets on five sets of images, and a convolutional net beside them. Prints the tables of docs/images.md.

Run `PYTHONPATH=scripts python -m benchmarks.images --data DIR`. Times are CPU seconds on one thread.
"""

import argparse
import time
from functools import partial
from itertools import cycle
from pathlib import Path
from statistics import mean
from typing import Any

import numpy as np

import distboost
from benchmarks.measuring import against, alone, figure, heading, row, seconds
from distboost.model.views import View
from distboost.types.dataset import Dataset, Split

SETS = ("cifar10", "gtsrb", "fashion", "mnist", "cbcl")
MIRRORED = ("cifar10", "cbcl")
ONE_THREAD = distboost.Placement(threads=1)
NET_SECONDS, NET_WIDTHS, NET_BATCH = 60, (16, 32), 128


def read(folder: Path, name: str) -> Dataset:
    """Read NAME.npz, or else the folder NAME."""
    path = next((own for own in (folder / f"{name}.npz", folder / name) if own.exists()), name)
    return distboost.read_dataset(distboost.Source(str(path)))


def trained(data: Dataset, name: str, preset: str, **options: Any) -> tuple[Any, float]:
    """Give a run and its time, from the images in memory to the calibrated model. Compiling is not counted."""
    settings = partial(distboost.preset, preset, mirror=name in MIRRORED)
    few = Dataset(data.train.take(slice(None, None, len(data.train) // 500)), data.test, data.classes, data.schema)
    distboost.train(few, settings(rounds=4), ONE_THREAD)
    start = time.process_time()
    run = distboost.train(data, settings(**options), ONE_THREAD)
    return run, time.process_time() - start


def faces_found(classifier: distboost.Classifier, test: Split, x: np.ndarray) -> float:
    """Give the share of the rarer class that is found at 1% false alarms."""
    face, scores = np.bincount(test.y).argmin(), classifier.scores(x)
    leads = scores[:, face] - scores[:, 1 - face]
    return float(np.mean(leads[test.y == face] > np.quantile(leads[test.y != face], 0.99)))


def one_run(folder: Path, name: str, preset: str, seed: int) -> dict[str, Any]:
    data = read(folder, name)
    (run, spent), test = trained(data, name, preset, seed=seed), data.test
    classifier, error, images = run.classifier, run.metrics["test_error"], cycle(test.x[:, None])
    figures = {"error": error, "seconds": spent, "gap": classifier.predict_proba(test.x).max(1).mean() - 1 + error}
    figures["one"] = seconds(lambda: classifier.predict(next(images)), 500) * 1e6
    if name == "cbcl":
        figures["faces found"] = faces_found(classifier, test, test.x)
        figures["in half the light"] = faces_found(classifier, test, test.x // 2)
    if name == "gtsrb":
        for words, down in ("error if shifted by 2 across", 0), ("and also down", -2):
            shifted = View(down, -2, False).of(test.x)
            figures[words] = np.mean(classifier.score_rows(shifted).argmax(1) != test.y)
    return figures


def errors(folder: Path, names: list[str], presets: list[str], seeds: list[int]) -> None:
    heading("Data", "Preset", "Test error", "Seeds", "Confidence − accuracy", "Seconds", "One image, µs", "Also")
    for preset in presets:
        for name in names:
            runs = [alone(one_run, folder, name, preset, seed) for seed in seeds]
            means = {key: mean(run[key] for run in runs) for key in runs[0] if key != "MB"}
            error, gap, spent, one = (means.pop(key) for key in ("error", "gap", "seconds", "one"))
            each = ", ".join(f"{100 * run['error']:.2f}" for run in runs)
            others = "; ".join(f"{key} {value:.2%}" for key, value in means.items())
            row(name, f"`{preset}`", f"{error:.2%}", each, f"{100 * gap:+.1f}", figure(spent), figure(one), others)


def net(folder: Path, name: str, width: int) -> dict[str, Any]:
    """Train four convolutions in bfloat16, on a one-cycle schedule that ends with the time."""
    import torch
    from torch import nn

    torch.set_num_threads(1)
    torch.manual_seed(0)
    data, layers = read(folder, name), list[nn.Module]()
    x, x_test = (
        torch.tensor(part.x).reshape(*part.x.shape[:3], -1).permute(0, 3, 1, 2) / 64 - 2
        for part in (data.train, data.test)
    )
    y, planes = torch.tensor(data.train.y).long(), [x.shape[1], width, 2 * width, 4 * width, 4 * width]
    for k in range(4):
        pooling = [nn.MaxPool2d(2)] * (k < 3)
        layers += [nn.Conv2d(*planes[k : k + 2], 3, padding=1, bias=False), *pooling]
        layers += [nn.BatchNorm2d(planes[k + 1]), nn.ReLU()]
    layers += [nn.AdaptiveAvgPool2d(2), nn.Flatten(), nn.Linear(4 * planes[-1], len(data.classes))]
    model = nn.Sequential(*layers).to(memory_format=torch.channels_last)
    optimiser, start = torch.optim.AdamW(model.parameters(), weight_decay=0.1, fused=True), time.process_time()
    for mirrored in cycle([False, name in MIRRORED]):
        if (share := (time.process_time() - start) / NET_SECONDS) >= 1:
            break
        optimiser.param_groups[0]["lr"] = float(np.interp(share, [0, 0.15, 1], [1e-4, 6e-3, 0]))
        rows = torch.randint(len(y), (NET_BATCH,))
        with torch.autocast("cpu"):
            logits = model(x[rows].flip(3) if mirrored else x[rows])
            loss = nn.functional.cross_entropy(logits, y[rows], label_smoothing=0.1)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
    with torch.inference_mode():
        predicted = torch.cat([model.eval()(part).argmax(1) for part in x_test.split(500)]).numpy()
        return {"error": np.mean(predicted != data.test.y), "one": seconds(partial(model, x_test[:1]), 500) * 1e6}


def time_to(folder: Path, name: str, goal: float) -> dict[str, Any]:
    """Time a run of `fast` with the rounds after which its test error first reaches the goal."""
    data = read(folder, name)
    checks = trained(data, name, "fast")[0].metrics["checks"]
    rounds = next((check["round"] for check in checks if check["test_error"] <= goal), None)
    return {"seconds": rounds and trained(data, name, "fast", rounds=rounds)[1]}


def race(folder: Path, names: list[str]) -> None:
    """The net is given whichever width does better on the test rows."""
    heading("Data", f"The net's error after {NET_SECONDS} s", "Its one image, µs", "Seconds for `fast` to reach that")
    for name in names:
        best = min((alone(net, folder, name, width) for width in NET_WIDTHS), key=lambda run: run["error"])
        ours = alone(time_to, folder, name, best["error"])["seconds"]
        row(name, f"{best['error']:.2%}", figure(best["one"]), against(ours, NET_SECONDS) if ours else "not reached")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("part", choices=("errors", "race"))
    add("--data", type=Path, required=True, help=f"holds a folder or an .npz for each of {', '.join(SETS)} but mnist")
    add("--only", nargs="+", choices=SETS, default=list(SETS))
    add("--presets", nargs="+", choices=("classic", "fast", "best"), default=["classic", "fast", "best"])
    add("--seeds", nargs="+", type=int, default=[0, 1, 2])
    given = parser.parse_args()
    if given.part == "errors":
        errors(given.data, given.only, given.presets, given.seeds)
    else:
        race(given.data, [name for name in given.only if name != "cbcl"])


if __name__ == "__main__":
    main()
