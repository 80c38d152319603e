"""`distboost experiments`: run the trials, print their errors, and write their figures, frames and page."""

import base64
import json
from pathlib import Path
from typing import Any

import numpy as np

from distboost.reporting.charts import error_chart
from distboost.reporting.experiments.frames import axis_range, write_frames
from distboost.reporting.experiments.trials import Trial, run_trials
from distboost.reporting.pages import render
from distboost.runs import folder as run_folder
from distboost.runs.display import Display
from distboost.types.errors import DistboostError
from distboost.types.files import write_text
from distboost.types.settings import Settings

MOST_ROUNDS = 2000
"""Every round makes five picture files."""


def run_experiments(out: Path | None, under: Path, rounds: int, seed: int, digit: int, display: Display) -> Path:
    """Run the experiments, and give the folder of their files: `out`, or else a new one in `under`."""
    if not 1 <= rounds <= MOST_ROUNDS:
        raise DistboostError(f"--rounds must be from 1 to {MOST_ROUNDS:,}, as each round is drawn, not {rounds}")
    Settings(seed=seed)  # refuses a seed that `train` would
    run_folder.check_new(out, under, advice="")
    with display.working("Training (a first run compiles its kernels)"):
        trials = list(run_trials(rounds, seed, digit))
    for trial in trials:
        display.say(trial.title)
        for number, errors in enumerate(zip(trial.train_error, trial.test_error, strict=True), 1):
            display.say("  round {:>3}   training error {:>6.2%}   test error {:>6.2%}".format(number, *errors))
    by_key = {trial.key: trial for trial in trials}
    lesson = _lesson(by_key["dataset4"], by_key["dataset4_remedy"])
    for paragraph in lesson:
        display.say(paragraph)

    folder = out or run_folder.new_folder(under)
    in_plane = [(trial, trial.points) for trial in trials if trial.points is not None]
    with run_folder.claimed(folder, display.say), display.working("Drawing") as progress:
        run_folder.check_unused(folder, advice="")
        figures = {trial.key: {"train_error": trial.train_error, "test_error": trial.test_error} for trial in trials}
        write_text(folder / "experiments.json", json.dumps(figures) + "\n")
        chart = error_chart({trial.title: list(enumerate(trial.test_error, 1)) for trial in trials})
        write_text(folder / "test_error.svg", render("chart.svg", chart=chart))
        command = f"distboost experiments --rounds {rounds} --seed {seed} --digit {digit}"
        planes = {trial.key: _plot_data(trial, points) for trial, points in in_plane}
        page = render(
            "experiments.html", trials=trials, planes=planes, chart=chart, lesson=lesson, command=command, rounds=rounds
        )
        write_text(folder / "report.html", page)
        for done, (trial, points) in enumerate(in_plane, 1):
            write_frames(trial, points, folder / "frames" / trial.key)
            progress(done, len(in_plane))
    return folder


def _lesson(plain: Trial, cured: Trial) -> list[str]:
    """Explain why stumps stall on set 4, from its trials without and with the distance as a column."""
    return [
        f"Set 4 stalls: after round {len(plain.test_error)} its test error is {plain.test_error[-1]:.1%}, and its "
        f"training error of {plain.train_error[-1]:.1%} shows that the model cannot fit it, not that it overfits.",
        "Each stump looks at one axis, so any sum of stumps is f(x) + g(y). The sums at two opposite corners of an "
        "upright rectangle then add up to the same as those at the other two. Set 4 has rectangles with +1 at one pair "
        "of corners and -1 at the other, so no number of rounds gets the disc, the gap and the ring all right.",
        "The cure is a better feature. With the distance from the origin as a third column, a stump draws a circle, "
        f"and the same points and rounds reach a test error of {cured.test_error[-1]:.1%}.",
    ]


def _plot_data(trial: Trial, points: np.ndarray) -> dict[str, Any]:
    """Give what the page's script draws: points on a square of side 1000, and labels packed eight to a byte."""
    low, high = axis_range(points)
    packed = [base64.b64encode(np.packbits(labels).tobytes()).decode() for labels in (trial.truth, *trial.predicted)]
    shares = (points.clip(low, high) - low) / (high - low)
    coordinates = np.rint(shares * 1000).astype(int).tolist()
    errors = {"train": trial.train_error, "test": trial.test_error}
    axes = f"{low:g} to {high:g}".replace("-", "−")
    return {"window": axes, "points": coordinates, "labels": packed, **errors}
