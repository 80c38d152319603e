"""Each round's test points as a PNG file: as predicted, with the mistakes marked, beside their true labels."""

from pathlib import Path

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from distboost.data.png import png_bytes
from distboost.reporting.experiments.trials import Trial
from distboost.reporting.pages import BLUE, ORANGE


def axis_range(points: np.ndarray) -> tuple[float, float]:
    """Find the range of both axes, in whole numbers. The few points beyond it are drawn on its edge."""
    high = float(np.ceil(np.quantile(np.abs(points), 0.98)))
    return -high if points.min() < 0 else 0.0, high


def write_frames(trial: Trial, points: np.ndarray, folder: Path) -> None:
    """Write a picture of each round. What stays the same is drawn once, and each round over a copy of it."""
    figure = Figure(figsize=(8.4, 4.6), dpi=100)
    canvas = FigureCanvasAgg(figure)
    limits = axis_range(points)
    points = points.clip(*limits)
    figure.suptitle(trial.title, weight="bold")
    panels = figure.subplots(1, 2, gridspec_kw={"left": 0.05, "right": 0.98, "top": 0.88, "bottom": 0.11})
    for panel in panels:
        panel.set(xlim=limits, ylim=limits, aspect="equal")
    panels[1].set_title("True labels", size=10)
    marks = []
    for sign, colour, label in ((True, ORANGE, "+1"), (False, BLUE, "−1")):
        panels[1].plot(*points[trial.truth == sign].T, ".", color=colour, markersize=5, clip_on=False)
        marks += panels[0].plot([], [], ".", color=colour, markersize=5, label=label, clip_on=False)
    marks += panels[0].plot([], [], "o", color="black", markersize=6, mfc="none", mew=0.7, label="mistake")
    figure.legend(loc="lower center", ncols=3, frameon=False, borderaxespad=0)
    canvas.draw()
    background = canvas.copy_from_bbox(figure.bbox)
    title = panels[0].set_title("", size=10)
    digits = len(str(len(trial.predicted)))
    folder.mkdir(parents=True)
    for number, (predicted, error) in enumerate(zip(trial.predicted, trial.test_error, strict=True), 1):
        canvas.restore_region(background)
        for mark, chosen in zip(marks, (predicted, ~predicted, predicted != trial.truth), strict=True):
            mark.set_data(*points[chosen].T)
            figure.draw_artist(mark)
        title.set_text(f"Predicted after round {number}: test error {error:.1%}")
        figure.draw_artist(title)
        pixels = np.asarray(canvas.buffer_rgba())[..., :3]
        (folder / f"round-{number:0{digits}}.png").write_bytes(png_bytes(pixels, palette=True))
