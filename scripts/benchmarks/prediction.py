"""The speed of prediction: beside LightGBM, in onnxruntime, and as a whole command."""

import os
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from functools import partial
from itertools import cycle
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

import distboost
from benchmarks import samples
from benchmarks.measuring import against, alone, figure, heading, megabytes, row, seconds

PRESETS = ("classic", "fast")
MANY_TREES = 40_000
TURNS = 21
"""distboost and onnxruntime take turns, so that both meet the same swings in the machine's speed."""


def trained(preset: str, models: Path) -> distboost.Classifier:
    """Give a preset's model of MNIST, which is trained unless the folder of `models` has it."""
    path = models / f"{preset}.json"
    if not path.exists():
        distboost.train(samples.images("MNIST"), distboost.preset(preset)).classifier.save(path)
    return distboost.Classifier.load(path)


def microseconds(predict: Any, x: np.ndarray, times: int) -> tuple[float, float]:
    """Give the time for each row of a batch, which is predicted so many `times`, and that for a row alone."""
    rows = cycle(x[:, None])
    predict(x[:500]), predict(x[:1])  # compiles, or takes memory
    return seconds(partial(predict, x), times) / len(x) * 1e6, seconds(lambda: predict(next(rows)), 300) * 1e6


def native_and_onnx(preset: str, models: Path) -> dict[str, Any]:
    """Time both on one thread, after checking that they agree."""
    import onnxruntime

    from distboost.export import write_onnx

    classifier, x, options = trained(preset, models), samples.images("MNIST").test.x, onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    onnxruntime.disable_telemetry_events()
    write_onnx(classifier.model, path := models / f"{preset}.onnx")
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    labels, scores = session.run(None, {"pixels": x})
    assert (labels == classifier.predict(x)).all() and (scores == classifier.scores(x)).all()
    ways = classifier.predict, lambda rows: session.run(None, {"pixels": rows})
    turns = [[microseconds(way, x, 1 if preset == "fast" else 5) for way in ways] for _ in range(TURNS)]
    return dict(zip(("native", "onnx"), np.median(turns, 0).tolist(), strict=True))


def lightgbm_stumps() -> dict[str, Any]:
    """Time as many stumps as `classic` has, on responses that are given."""
    import lightgbm

    data = samples.images("1,000 images")
    options = {"num_leaves": 2, "objective": "multiclass", "num_class": 10, "learning_rate": 0.01, "verbose": -1}
    options |= {"feature_fraction": 0.1}  # only hastens the training
    peer = lightgbm.train(options, lightgbm.Dataset(samples.responses(data.train.x, 1000), data.train.y), 500)
    assert peer.num_trees() == 5000
    predict = partial(peer.predict, num_threads=1, raw_score=True)
    return {"stumps": microseconds(predict, samples.responses(data.test.x, 1000), 3)}


def write_command_inputs(models: Path, folder: Path) -> dict[str, Any]:
    """Write a picture, and a model that repeats the trees of `fast`."""
    from PIL import Image

    forest = trained("fast", models).model
    trees = np.arange(MANY_TREES) % forest.rounds
    arrays = {name: getattr(forest, name)[trees] for name in ("splits", "thresholds", "leaves")}
    distboost.Classifier(replace(forest, rounds=MANY_TREES, **arrays)).save(folder / "many.json")
    Image.fromarray(samples.images("MNIST").test.x[0]).save(folder / "digit.png")
    return {}


def command(*arguments: Any) -> tuple[float, float]:
    """Give a command's seconds and peak MB."""
    start = time.perf_counter()
    child = subprocess.Popen([sys.executable, "-m", "distboost", *arguments], stdout=subprocess.DEVNULL)
    _, child.returncode, usage = os.wait4(child.pid, 0)
    assert not child.returncode
    return time.perf_counter() - start, megabytes(usage)


def prediction(models: Path) -> None:
    heading("µs an image", "In a batch", "Alone")
    for preset in PRESETS:
        figures = alone(native_and_onnx, preset, models)
        row(f"`{preset}`", *map(figure, figures["native"]))
        row(f"`{preset}` in onnxruntime", *map(against, figures["onnx"], figures["native"]))
        if preset == "classic":
            row("LightGBM, 5,000 stumps", *map(against, alone(lightgbm_stumps)["stumps"], figures["native"]))
    heading("`distboost predict` of one picture", "Model, MB", "Seconds", "Peak MB")
    with tempfile.TemporaryDirectory() as scratch:
        alone(write_command_inputs, models, folder := Path(scratch))
        paths = {f"`{preset}`": models / f"{preset}.json" for preset in PRESETS}
        for title, path in (paths | {f"{MANY_TREES:,} trees": folder / "many.json"}).items():
            runs = [command("predict", path, folder / "digit.png") for _ in range(3)]
            row(title, figure(path.stat().st_size / 1e6), *(figure(median(own)) for own in zip(*runs, strict=True)))
