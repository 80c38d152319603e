"""`report.html`, from a run's `metrics.json` and `report.json` alone."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import UndefinedError

from distboost.reporting.pages import chart, render
from distboost.reporting.report_data import FORMAT
from distboost.types.errors import DistboostError
from distboost.types.files import write_text
from distboost.types.filters import CELLS, KINDS

MOST_MIXED_UP = 12


def write_report(folder: Path, report_data: dict[str, Any] | None = None) -> Path:
    """Write the page of a finished run. A run that has just finished hands over its `report_data`, to be kept."""
    if report_data:
        write_text(folder / "report.json", json.dumps(report_data, allow_nan=False, separators=(",", ":")) + "\n")
    metrics, report_data = _read(folder / "metrics.json"), _read(folder / "report.json")
    try:
        if report_data["format"] > FORMAT:
            raise DistboostError(f"{folder / 'report.json'}: is from a newer distboost; upgrade to read it")
        page = render("summary.html", run=metrics, **report_data, **_figures(metrics, report_data), cells=_cells)
    except DistboostError:
        raise
    except (LookupError, TypeError, ValueError, ArithmeticError, AttributeError, UndefinedError) as error:
        raise DistboostError(f"{folder}: metrics.json or report.json is damaged ({error!r})") from error
    write_text(folder / "report.html", page)
    return folder / "report.html"


def _read(path: Path) -> dict[str, Any]:
    try:
        return json.loads(path.read_bytes())
    except (FileNotFoundError, NotADirectoryError) as error:
        advice = "; finish it with train --resume" if (path.parent / "checkpoint.npz").exists() else ""
        raise DistboostError(f"{path.parent}: has no {path.name}, so it is not a finished run{advice}") from error
    except (ValueError, RecursionError) as error:
        raise DistboostError(f"{path}: is damaged: {error}") from error


def _figures(metrics: dict[str, Any], report_data: dict[str, Any]) -> dict[str, Any]:
    confusion = np.array(report_data["confusion"])
    right, true, predicted = confusion.diagonal(), confusion.sum(1), confusion.sum(0)
    mistakes = confusion - np.diag(right)
    pairs = [(int(mistakes[t, p]), t, p) for t, p in np.argwhere(mistakes).tolist()]
    curves = {name: list(curve) for name, curve in report_data["curves"].items()}
    for name in ("test", "validation"):  # the last round need not be one at which the error was checked
        if (error := metrics[f"{name}_error"]) is not None:
            curves[name] = [p for p in curves[name] if p[0] < metrics["rounds"]] + [[metrics["rounds"], error]]
    # The first few rounds of a long run would flatten all that follows.
    later = [error for curve in curves.values() for number, error in curve if number > metrics["rounds"] // 40]
    return {
        "rows": int(true.sum()),
        "wrong": int(mistakes.sum()),
        "support": true.tolist(),
        "precision": [r / n if n else None for r, n in zip(right, predicted, strict=True)],
        "recall": [r / n if n else None for r, n in zip(right, true, strict=True)],
        "worst": max(int(mistakes.max()), 1),
        "mixed_up": sorted(pairs, key=lambda pair: -pair[0])[:MOST_MIXED_UP],
        "chart": chart(curves, max(later, default=None)) if any(curves.values()) else None,
    }


def _cells(fields: list[int], share: float) -> list[tuple[int, int, int, int, bool]]:
    """(left, top, width, height, whether a high value there speaks for the class) of each of a filter's cells."""
    kind, top, left, height, width, _ = fields
    factors = np.array(CELLS[KINDS[kind]])
    down, across = height // factors.shape[0], width // factors.shape[1]
    return [(left + j * across, top + i * down, across, down, f * share > 0) for (i, j), f in np.ndenumerate(factors)]
