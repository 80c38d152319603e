"""What each command does with its options. Each imports only what it needs."""

import json
import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

import distboost
from distboost.cli.streams import writing_results
from distboost.cli.terminal import Terminal, percent
from distboost.data.spreadsheets import write_csv
from distboost.types.errors import DistboostError
from distboost.types.files import check_not_input
from distboost.types.settings import PRESETS, Placement, Settings, flag, preset

RUNS = Path("runs")
READING = ("invert", "label", "drop", "header", "skip_bad")
"""The options of `predict` that say how to read its inputs."""


def _given(options: Namespace, kind: type) -> dict[str, Any]:
    """The options that the user gave, of those that the dataclass `kind` takes."""
    given = {f.name: value for f in fields(kind) if (value := getattr(options, f.name, None)) is not None}
    if kind is not Settings and getattr(options, "holdout_seed", None) is not None and hasattr(kind, "seed"):
        given["seed"] = options.holdout_seed
    return given


def train(options: Namespace) -> None:
    """Run `distboost train`."""
    terminal = Terminal()
    placement = Placement(**_given(options, Placement), discover=not options.local)
    with terminal.working("Starting"):
        from distboost import api
        from distboost.cli.results import show_results
        from distboost.runs.detection.options import detector_preset, is_boxed
    shared = {"time_limit": options.time_limit, "display": terminal}
    if options.resume:
        run = api.resume(options.resume, placement, rounds=options.rounds, data=_resumed_source(options), **shared)
    else:
        source, given = distboost.Source(**_given(options, distboost.Source)), _given(options, Settings)
        name = given.pop("preset", None)
        settings = detector_preset(name, **given) if is_boxed(source) else preset(name or "classic", **given)
        if options.patience is not None and not settings.validation and not settings.trees:
            raise DistboostError("--patience counts rounds on the validation rows; add --validation FRACTION")
        run = api.train(source, settings, placement, out=options.out, under=RUNS, **shared)
    if "train_error" in run.metrics:
        terminal.say(f"Training error {percent(run.metrics['train_error'])} after {run.metrics['rounds']} rounds")
    if run.metrics.get("test_error", run.metrics.get("map50")) is not None:
        show_results(terminal, run.metrics)
    terminal.say(f"Wrote model.json, metrics.json, history.csv and report.html to {run.folder}")


def _resumed_source(options: Namespace) -> Any:
    """The run's own data, wherever it is now. A flag that would change the model is refused."""
    from distboost.runs.checkpoint import read_checkpoint
    from distboost.runs.folder import spelled

    saved = read_checkpoint(options.resume)
    source, given = asdict(saved.source or distboost.Source()), _given(options, Settings)
    own, defaults = source | asdict(saved.settings), asdict(distboost.Source()) | asdict(Settings())
    base = {k: v for k, v in PRESETS[options.preset].items() if v is not None} if options.preset else {}
    base = {} if saved.format == 1 and bool(base) == saved.settings.trees else base  # the presets were others then
    wanted = {"trees": options.preset != "classic" or bool(given.get("depth"))} if options.preset else {}
    own["trees"], defaults["trees"] = saved.settings.trees, False
    asked: dict[str, Any] = wanted | base | given | _given(options, distboost.Source)
    for name, value in asked.items():
        same = set(value) == set(own[name]) if name in ("kinds", "drop") else value == own[name]
        if not same and name not in ("rounds", "data", "test", "preset"):
            culprit = "--preset" if getattr(options, name, None) is None else flag(name)
            culprit = spelled(name, value)[0] if getattr(options, name, None) is False else culprit
            unset = not own[name] and own[name] == defaults[name]
            had = f"no {flag(name)}" if unset else " ".join(spelled(name, own[name]))
            had = ("trees" if own[name] else "stumps") if name == "trees" else had
            raise DistboostError(f"{options.resume}: {culprit} would change the model; the run has {had}")
    return distboost.Source(**source | _given(options, distboost.Source)) if saved.source or options.data else None


def evaluate(options: Namespace) -> None:
    """Run `distboost evaluate`."""
    aside = Terminal(stderr=True)
    with aside.working(f"Scoring {options.data}") as progress:
        from distboost.cli.results import show_results

        classifier, source = distboost.load_model(options.model), distboost.Source(**_given(options, distboost.Source))
        result = vars(distboost.evaluate(classifier, source, invert=options.invert, progress=progress, say=aside.say))
    with writing_results():
        if options.json:
            print(json.dumps(result))
        else:
            show_results(Terminal(essential=True), result)


def predict(options: Namespace) -> None:
    """Run `distboost predict`, a batch at a time."""
    aside = Terminal(stderr=True)
    with ExitStack() as spinner:
        progress = spinner.enter_context(aside.working("Predicting"))
        from distboost.cli.prediction import PredictionRows
        from distboost.data.inputs import read_inputs

        if options.out:
            check_not_input(options.out, options.model, *options.inputs)
        classifier = distboost.load_model(options.model)
        schema, classes = classifier.model.schema, classifier.model.classes
        predictions = PredictionRows(classifier, options.probabilities, options.threshold)
        reading = {name: value for name in READING if (value := getattr(options, name)) is not None}

        def rows() -> Iterator[tuple[object, ...]]:
            for names, x in read_inputs(options.inputs, schema, progress=progress, say=aside.say, **reading):
                if not options.out and sys.stdout.isatty():  # rows on the terminal are their own sign of progress
                    spinner.close()
                yield from predictions.of_batch(names, x)

        with writing_results():
            write_csv(options.out, predictions.header, rows(), [*classes, *options.inputs])
    if options.threshold and options.threshold[0] is None:
        aside.say(f"The threshold applied to the second class, {classes[1]}. --threshold CLASS=P chooses the class.")


def prepare(options: Namespace) -> None:
    """Run `distboost prepare`."""
    terminal = Terminal()
    with terminal.working(f"Writing {options.store}") as progress:
        notes = distboost.prepare(
            [distboost.Source(data, **_given(options, distboost.Source)) for data in options.inputs],
            options.store,
            progress,
        )
    for line in (*notes, f"Wrote {options.store}"):
        terminal.say(line)


def explain(options: Namespace) -> None:
    """Run `distboost explain`."""
    terminal = Terminal()
    with terminal.working(f"Explaining {options.image}"):
        from distboost.reporting.explain import explain

        label, probability = explain(options.model, options.image, options.out, options.invert)
    terminal.say(f"{options.image}: {label}, with probability {probability:.1%}. Wrote {options.out}")


def report(options: Namespace) -> None:
    """Run `distboost report`."""
    terminal = Terminal()
    with terminal.working(f"Reading {options.run}"):
        from distboost.reporting.summary import write_report

        page = write_report(options.run)
    terminal.say(f"Wrote {page}")


def experiments(options: Namespace) -> None:
    """Run `distboost experiments`."""
    terminal = Terminal()
    with terminal.working("Starting"):
        from distboost.reporting.experiments.command import run_experiments
    folder = run_experiments(options.out, RUNS, options.rounds, options.seed, options.digit, terminal)
    terminal.say(f"Wrote report.html, experiments.json, test_error.svg and frames/ to {folder}")


def export(options: Namespace) -> None:
    """Run `distboost export`."""
    terminal = Terminal()
    with terminal.working(f"Writing {options.onnx}"):
        from distboost.export import write_onnx

        check_not_input(options.onnx, options.model)
        write_onnx(distboost.Classifier.load(options.model).model, options.onnx)
    terminal.say(f"Wrote {options.onnx}")
