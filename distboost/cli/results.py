"""A model's results on test data, as the terminal shows them: the tables first, so that the verdict stays in view."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from rich.cells import cell_len
from rich.table import Column, Table
from rich.text import Text

from distboost.cli.terminal import Terminal, percent
from distboost.runs.confusion import Confusion
from distboost.types.text import counted

MOST_MISTAKES = 10
MOST_CLASSES, WORST_CLASSES = 100, 20
"""Past the first number of classes, only the second number of them get a line."""
FIGURES_WIDTH, DETECTION_WIDTH = 30, 50
"""The cells that a class's figures take: a classifier's, and a detector's."""
PLAIN: dict[str, Any] = {"box": None, "pad_edge": False, "padding": (0, 0, 0, 1), "header_style": "bold"}


def show_run(terminal: Terminal, metrics: dict[str, Any]) -> None:
    """Show a finished run's metrics. Without test data there are few, and a detector has none."""
    if "train_error" in metrics:
        terminal.say(f"Training error {percent(metrics['train_error'])} after {counted(metrics['rounds'], 'round')}")
    if metrics.get("photos") or metrics.get("test_error") is not None:
        show_results(terminal, metrics)


def show_results(terminal: Terminal, results: dict[str, Any]) -> None:
    """Show what `evaluate` gives, for a detector or for a classifier."""
    (_show_detections if "map50" in results else _show_evaluation)(terminal, results)


def _show_detections(terminal: Terminal, figures: dict[str, Any]) -> None:
    """Show the figures of `judge_detections`."""
    shown = figures["per_class"]
    if len(shown) > MOST_CLASSES:
        shown = sorted((own for own in shown if own["objects"]), key=lambda own: own["ap50"])[:WORST_CLASSES]
        terminal.say(f"The {len(shown)} classes of least AP50 (metrics.json and evaluate --json have all):")
    heads = "objects", "predicted", "AP50", "AP", "precision", "recall"
    table = Table("class", *(Column(head, justify="right") for head in heads), **PLAIN)
    for own in shown:
        name = terminal.fitted(own["label"], max(terminal.width - DETECTION_WIDTH, 5))
        counts = f"{own['objects']:,}", f"{own['found'] + own['false_alarms']:,}"
        averages = ("-" if own[key] is None else f"{own[key]:.3f}" for key in ("ap50", "ap"))
        table.add_row(name, *counts, *averages, percent(own["precision"]), percent(own["recall"]))
    terminal.show(table)

    found = f"{figures['found']:,} of {counted(figures['objects'], 'object')} found"
    photos, alarms = counted(figures["photos"], "photo"), counted(figures["false_alarms"], "false alarm")
    terminal.say(f"At probability {figures['threshold']:.3g} or more: {found} in {photos}, with {alarms}")
    if figures["map50"] is None:
        terminal.say("The photos hold no object, so there is no average precision.")
    else:
        terminal.say(f"mAP50 {figures['map50']:.4f}, mAP {figures['map']:.4f} over overlaps from 0.5 to 0.95")


def _show_evaluation(terminal: Terminal, results: dict[str, Any]) -> None:
    """Show the fields of an `Evaluation`."""
    confusion, classes = Confusion(np.array(results["confusion"])), results["classes"]
    if matrix := _matrix(terminal, results["confusion"], classes):
        terminal.say("Confusion matrix (a row for each true class, a column for each prediction):")
        terminal.show(matrix)
    else:
        _show_mistakes(terminal, confusion, classes)
    _show_classes(terminal, confusion, classes)

    terminal.say(f"Total test error {percent(confusion.error)} ({confusion.wrong:,} of {confusion.rows:,})")
    commonest = results["commonest_class"]
    baseline = f"Always naming the commonest class, {commonest}: {percent(confusion.baseline_error)} error"
    terminal.say(baseline + ("" if confusion.beats_baseline else ". The model's error is no lower."))
    terminal.say(f"Balanced accuracy {percent(confusion.balanced_accuracy)}, log loss {results['log_loss']:.4f}")
    if (name := results["positive_class"]) is not None:
        positive = classes.index(name)
        found, false = confusion.counts[positive, positive], confusion.counts[1 - positive, positive]
        terminal.say(
            f"Positive class {name}: {found:,} of {confusion.support[positive]:,} found "
            f"({percent(confusion.recall[positive])}), with {false:,} false positive{'s' * int(false != 1)}"
        )
        terminal.say(f"ROC AUC {results['roc_auc']:.4f}, average precision {results['average_precision']:.4f}")


def _matrix(terminal: Terminal, counts: list[list[int]], classes: Sequence[object]) -> Table | None:
    """Lay out the confusion matrix, with numbers for long names if need be, or give None if it cannot fit."""
    names = [terminal.fitted(label, terminal.width) for label in classes]
    digits = [len(str(max(column))) for column in zip(*counts, strict=True)]
    numbers = [f"#{number}" for number in range(1, len(names) + 1)]
    for heads in names, numbers:
        left = terminal.width - sum(1 + max(cell_len(head), width) for head, width in zip(heads, digits, strict=True))
        sides = names
        if heads is numbers:
            sides = [f"{n:>3} {terminal.fitted(name, max(left - 5, 8))}" for n, name in zip(heads, names, strict=True)]
        if max(map(cell_len, sides)) < left:
            table = Table("", *(Column(head, justify="right", no_wrap=True) for head in heads), **PLAIN)
            for true, row in enumerate(counts):
                cells = (Text(str(n), "bold" if c == true else "" if n else "dim") for c, n in enumerate(row))
                table.add_row(sides[true], *cells)
            return table
    return None


def _show_mistakes(terminal: Terminal, confusion: Confusion, classes: Sequence[object]) -> None:
    """List the pairs of classes that are mixed up most."""
    terminal.say("The confusion matrix is too wide to show." + " The commonest mistakes:" * bool(confusion.wrong))
    for count, *pair in confusion.commonest_mistakes(MOST_MISTAKES):
        true, predicted = (terminal.fitted(classes[c], terminal.width // 2 - 10) for c in pair)
        terminal.say(f"{count:>7,}  {true} taken for {predicted}")


def _show_classes(terminal: Terminal, confusion: Confusion, classes: Sequence[object]) -> None:
    """List each class's precision and recall or, of very many classes, those of the least recall."""
    support, precision, recall = confusion.support, confusion.precision, confusion.recall
    shown: Sequence[int] = range(len(classes))
    if len(classes) > MOST_CLASSES:
        shown = sorted((c for c in shown if support[c]), key=lambda c: recall[c] or 0)[:WORST_CLASSES]
        terminal.say(f"The {len(shown)} classes of least recall (metrics.json and evaluate --json have all):")
    table = Table("class", *(Column(head, justify="right") for head in ("rows", "precision", "recall")), **PLAIN)
    for c in shown:
        name = terminal.fitted(classes[c], terminal.width - FIGURES_WIDTH)
        table.add_row(name, f"{support[c]:,}", percent(precision[c]), percent(recall[c]))
    terminal.show(table)
