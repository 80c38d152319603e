"""What the HTML pages share: the template engine, the colours, and the layout of a chart of error against rounds."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from distboost import __version__
from distboost.types.text import printable

ORANGE, BLUE = "#d55e00", "#0072b2"
COLOURS = (BLUE, ORANGE, "#009e73", "#cc79a7", "#3d3d3d", "#c99700")
"""Okabe and Ito's, which the colour-blind can tell apart."""
PLOT_WIDTH, PLOT_HEIGHT = 700, 260

Curve = Sequence[Sequence[float]]
"""(round, error) pairs."""


def shortened(name: str, most: int) -> str:
    """Without its middle, as long names poll to differ at one end or the other."""
    return name if len(name) <= most else name[: (most - 1) // 2] + "…" + name[-(most // 2) :]


def render(template: str, **values: Any) -> str:
    """Every string that goes into the page is escaped, with its control characters spelled out."""
    engine = Environment(
        loader=PackageLoader("distboost.reporting"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=lambda value: printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    engine.filters["percent"] = lambda value, digits=2: "–" if value is None else f"{value:.{digits}%}"
    engine.filters["grouped"] = "{:,}".format
    engine.filters["shortened"] = shortened
    engine.globals.update(version=__version__, orange=ORANGE, blue=BLUE, zip=zip)
    return engine.get_template(template).render(values)


def chart(curves: Mapping[str, Curve], highest: float | None = None) -> dict[str, Any]:
    """What `chart.svg` draws: lines and ticks, placed in a plot whose errors run from 0 to about `highest`."""
    points = [point for curve in curves.values() for point in curve]
    last = max(max(number for number, _ in points), 2)
    highest = max(highest or max(error for _, error in points), 0.001)
    x_step, y_step = max(int(_step(last / 8)), 1), _step(highest / 6)
    levels = math.ceil(highest / y_step)

    def place(number: float, error: float) -> tuple[float, float]:
        return round(PLOT_WIDTH * number / last, 1), round(PLOT_HEIGHT * (1 - error / (levels * y_step)), 1)

    lines = [(name, [place(*point) for point in curve]) for name, curve in curves.items() if curve]
    return {
        "width": PLOT_WIDTH,
        "height": PLOT_HEIGHT,
        "lines": [(*line, colour) for line, colour in zip(lines, COLOURS, strict=False)],
        "x_ticks": [(place(number, 0)[0], f"{number:,}") for number in range(0, int(last) + 1, x_step)],
        "y_ticks": [(place(0, level * y_step)[1], f"{100 * level * y_step:g}%") for level in range(levels + 1)],
    }


def _step(least: float) -> float:
    power = 10.0 ** math.floor(math.log10(least))
    return next(power * factor for factor in (1, 2, 5, 10) if power * factor >= least)
