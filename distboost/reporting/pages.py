"""What the HTML pages share: the template engine and the colours."""

from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from distboost import __version__
from distboost.types.text import printable

ORANGE, BLUE = "#d55e00", "#0072b2"
COLOURS = (BLUE, ORANGE, "#009e73", "#cc79a7", "#3d3d3d", "#c99700")
"""Okabe and Ito's, which the colour-blind can tell apart."""


def shortened(name: str, most: int) -> str:
    """Cut out a name's middle, as long names tend to differ at one end or the other."""
    return name if len(name) <= most else name[: (most - 1) // 2] + "…" + name[-(most // 2) :]


def render(template: str, **values: Any) -> str:
    """Fill in a template. Every string is escaped, with its control characters spelled out."""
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
