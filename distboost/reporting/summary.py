"""`report.html`, from a run's `metrics.json` and `report.json` alone."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import UndefinedError

from distboost.reporting.charts import Chart, error_chart, share_chart
from distboost.reporting.detection_page import detection_page
from distboost.reporting.pages import render
from distboost.reporting.report_data import FORMAT
from distboost.runs import metrics as run_metrics
from distboost.runs.confusion import Confusion
from distboost.types.errors import DistboostError
from distboost.types.files import write_text
from distboost.types.filters import CELLS, KINDS

MOST_MIXED_UP = 12
ADDED_IN_FORMAT_2 = {"data": None, "log_loss": None, "ranking": None}


def write_report(folder: Path, report_data: dict[str, Any] | None = None) -> Path:
    """Write the page of a finished run. A run that has just finished hands over its `report_data`, to be kept."""
    if report_data:
        write_text(folder / "report.json", json.dumps(report_data, allow_nan=False, separators=(",", ":")) + "\n")
    metrics, report_data = _read(folder / "metrics.json"), _read(folder / "report.json")
    try:
        if report_data["format"] > FORMAT or metrics["format"] > run_metrics.FORMAT:
            raise DistboostError(f"{folder}: is from a newer distboost; upgrade to read it")
        page = (detection_page if "map50" in metrics else _classifier_page)(metrics, report_data)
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


def _classifier_page(metrics: dict[str, Any], report_data: dict[str, Any]) -> str:
    gradients = metrics["settings"]["channels"] == "gradients"
    values = ADDED_IN_FORMAT_2 | {"channels": ["pixels"] + ["edges"] * 10 * gradients} | report_data
    confusion = values["confusion"] = Confusion(np.array(report_data["confusion"]))
    values["mixed_up"] = confusion.commonest_mistakes(MOST_MIXED_UP)
    values["error_chart"] = _error_chart(metrics, report_data["curves"])
    values["ranking_charts"] = values["ranking"] and _ranking_charts(values["ranking"], confusion)
    return render("summary.html", run=metrics, cells=_cells, **values)


def _error_chart(metrics: dict[str, Any], curves: dict[str, list[list[float]]]) -> Chart | None:
    """Lay out the errors against rounds, if any were noted."""
    curves = dict(curves)
    for name in ("test", "validation"):  # the last round need not be one at which the error was checked
        if (error := metrics[f"{name}_error"]) is not None:
            curves[name] = [p for p in curves[name] if p[0] < metrics["rounds"]] + [[metrics["rounds"], error]]
    # The first few rounds of a long run would flatten all that follows.
    later = [error for curve in curves.values() for number, error in curve if number > metrics["rounds"] // 40]
    return error_chart(curves, max(later, default=None)) if any(curves.values()) else None


def _ranking_charts(ranking: dict[str, Any], confusion: Confusion) -> tuple[Chart, Chart]:
    """Lay out the ROC and the precision-recall curve, each with chance and the point of the model's own predictions."""
    positive, roc, steps = ranking["positive"], [(0.0, 0.0)], []
    for false_rate, recall, precision in ranking["points"]:
        steps += [(roc[-1][1], precision), (recall, precision)]  # so that the area is the average precision
        roc.append((false_rate, recall))
    own_recall, own_precision = confusion.recall[positive], confusion.precision[positive]
    own_false_rate = confusion.counts[1 - positive, positive] / confusion.support[1 - positive]
    prevalence = confusion.support[positive] / confusion.rows

    def named(*curves: Any) -> dict[str, Any]:
        return dict(zip(("all thresholds", "as predicted", "chance"), curves, strict=True))

    own_point = [] if own_precision is None else [(own_recall, own_precision)]
    return (
        share_chart("false positive rate", "recall", named(roc, [(own_false_rate, own_recall)], [(0, 0), (1, 1)])),
        share_chart("recall", "precision", named(steps, own_point, [(0, prevalence), (1, prevalence)])),
    )


def _cells(fields: list[int], share: float) -> list[tuple[float, float, float, float, bool]]:
    """Give each cell's (left, top, width, height, whether a high value there speaks for the class)."""
    kind, top, left, height, width, _ = fields
    factors = np.array(CELLS[KINDS[kind]])
    down, across = height / factors.shape[0], width / factors.shape[1]
    return [(left + j * across, top + i * down, across, down, f * share > 0) for (i, j), f in np.ndenumerate(factors)]
