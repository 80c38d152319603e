"""The layout of line charts. Places are percentages of the plot, so that a chart fits any width with its text whole."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from distboost.reporting.pages import COLOURS

MOST_ROUND_STEPS, MOST_ERROR_STEPS = 5, 6

Curve = Sequence[Sequence[float]]
"""(x, y) pairs."""


class Axis(NamedTuple):
    """An axis from 0 to `end`, with its `ticks` as (percent of its length, label)."""

    title: str
    end: float
    ticks: list[tuple[float, str]]


class Line(NamedTuple):
    """A curve, with its `points` as percentages from the plot's left and top."""

    name: str
    colour: str
    points: list[tuple[float, float]]


class Chart(NamedTuple):
    """What the macros in `charts.html` draw."""

    x: Axis
    y: Axis
    lines: list[Line]


def error_chart(curves: Mapping[str, Curve], highest: float | None = None) -> Chart:
    """Lay out curves of error against rounds, in a plot whose errors run from 0 to about `highest`."""
    points = [point for curve in curves.values() for point in curve]
    last = max(max(number for number, _ in points), 2)
    numbers = range(0, int(last) + 1, max(int(_step(last / MOST_ROUND_STEPS)), 1))
    rounds = Axis("round", last, [(round(100 * number / last, 2), f"{number:,}") for number in numbers])
    highest = max(highest or max(error for _, error in points), 0.001)
    return _chart(rounds, _share_axis("error", highest, _step(highest / MOST_ERROR_STEPS)), curves)


def share_chart(x_title: str, y_title: str, curves: Mapping[str, Curve]) -> Chart:
    """Lay out curves in a plot whose axes both run from 0 to 100%."""
    return _chart(_share_axis(x_title, 1, 0.25), _share_axis(y_title, 1, 0.25), curves)


def _chart(x: Axis, y: Axis, curves: Mapping[str, Curve]) -> Chart:
    lines = [
        Line(name, colour, [(round(100 * a / x.end, 2), round(100 - 100 * b / y.end, 2)) for a, b in curve])
        for (name, curve), colour in zip(curves.items(), COLOURS, strict=False)
        if curve
    ]
    return Chart(x, y, lines)


def _share_axis(title: str, highest: float, step: float) -> Axis:
    """Make an axis of percentages that reaches `highest` in whole steps."""
    steps = math.ceil(highest / step)
    return Axis(title, steps * step, [(round(100 * k / steps, 2), f"{100 * k * step:g}%") for k in range(steps + 1)])


def _step(least: float) -> float:
    """Round up to 1, 2 or 5 times a power of ten."""
    power = 10.0 ** math.floor(math.log10(least))
    return next(power * factor for factor in (1, 2, 5, 10) if power * factor >= least)
