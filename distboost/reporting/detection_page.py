"""A detector's page: its figures, precision against recall, and its worst mistakes on their photos."""

from heapq import nsmallest
from typing import Any

from distboost.reporting.charts import Chart, share_chart
from distboost.reporting.pages import render
from distboost.runs.average_precision import OVERLAPS

MOST_CHARTS = 24


def detection_page(metrics: dict[str, Any], report_data: dict[str, Any]) -> str:
    """Write the page from what `metrics.json` and `report.json` hold."""
    per_class = report_data["figures"]["per_class"]
    present = [index for index, own in enumerate(per_class) if own["objects"]]
    charted = sorted(nsmallest(MOST_CHARTS, present, lambda index: per_class[index]["ap50"]))
    return render(
        "detection.html",
        run=metrics,
        classes=[str(own["label"]) for own in per_class],
        fitting=OVERLAPS[0],
        curves={index: _chart(per_class[index]) for index in charted},
        uncharted=len(present) - len(charted),
        **report_data,
    )


def _chart(figures: dict[str, Any]) -> Chart:
    point = [] if figures["precision"] is None else [(figures["recall"], figures["precision"])]
    return share_chart("recall", "precision", {"all thresholds": figures["curve"], "as predicted": point})
