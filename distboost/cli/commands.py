"""What each command does with its options. Each imports only what it needs."""

import json
import sys
from argparse import Namespace
from contextlib import ExitStack
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

import distboost
from distboost.cli.streams import writing_results
from distboost.cli.terminal import Terminal
from distboost.types.errors import DistboostError
from distboost.types.files import check_not_input
from distboost.types.settings import PRESETS, Placement, Settings, flag

RUNS = Path("runs")


def _given(options: Namespace, kind: type) -> dict[str, Any]:
    """Collect the options that the user gave, of those that the dataclass `kind` takes."""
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
        from distboost.cli.results import show_run
        from distboost.tasks import task_of
    shared = {"time_limit": options.time_limit, "display": terminal}
    if options.resume:
        run = api.resume(options.resume, placement, rounds=options.rounds, data=_resumed_source(options), **shared)
    else:
        source, given = distboost.Source(**_given(options, distboost.Source)), _given(options, Settings)
        named = [given.pop("preset")] if options.preset else []
        settings = task_of(source).preset(*named, **given)
        if options.patience is not None and not settings.validation and not settings.trees:
            raise DistboostError("--patience counts rounds on the validation rows; add --validation FRACTION")
        run = api.train(source, settings, placement, out=options.out, under=RUNS, **shared)
    show_run(terminal, run.metrics)
    terminal.say(f"Wrote model.json, metrics.json, history.csv and report.html to {run.folder}")


def _resumed_source(options: Namespace) -> Any:
    """Give the run's own data, wherever it is now. A flag that would change the model is refused."""
    from distboost.runs.checkpoint import read_checkpoint
    from distboost.runs.folder import spelled

    saved = read_checkpoint(options.resume)
    source, given = asdict(saved.source or distboost.Source()), _given(options, Settings)
    own, defaults = source | asdict(saved.settings), asdict(distboost.Source()) | asdict(Settings())
    base = {k: v for k, v in PRESETS[options.preset].items() if v is not None} if options.preset else {}
    if saved.fits_all_rows:  # trees that began in format 1, whose presets were others and left no name
        base, own["preset"] = {}, options.preset
    wanted = {"trees": options.preset != "classic" or bool(given.get("depth"))} if options.preset else {}
    own["trees"], defaults["trees"] = saved.settings.trees, False
    reading = {name: value for name, value in _given(options, distboost.Source).items() if name != "seed"}
    own["holdout_seed"], defaults["holdout_seed"] = source["seed"], None
    asked: dict[str, Any] = wanted | base | given | reading
    asked |= {} if options.holdout_seed is None else {"holdout_seed": options.holdout_seed}
    for name, value in asked.items():
        same = set(value) == set(own[name]) if name in ("kinds", "drop") else value == own[name]
        if not same and name not in ("rounds", "data", "test"):
            culprit = "--preset" if getattr(options, name, None) is None else flag(name)
            culprit = spelled(name, value)[0] if getattr(options, name, None) is False else culprit
            unset = not own[name] and own[name] == defaults[name]
            had = f"no {flag(name)}" if unset else " ".join(spelled(name, own[name]))
            had = ("trees" if own[name] else "stumps") if name == "trees" else had
            raise DistboostError(f"{options.resume}: {culprit} would change the model; the run has {had}")
    return distboost.Source(**source | reading) if saved.source or options.data else None


def evaluate(options: Namespace) -> None:
    """Run `distboost evaluate`."""
    aside = Terminal(stderr=True)
    with aside.working(f"Scoring {options.data}") as progress:
        from distboost.cli.results import show_results

        model, source = distboost.load_model(options.model), distboost.Source(**_given(options, distboost.Source))
        result = vars(distboost.evaluate(model, source, invert=bool(options.invert), progress=progress, say=aside.say))
    with writing_results():
        if options.json:
            print(json.dumps(result))
        else:
            show_results(Terminal(essential=True), result)


def predict(options: Namespace) -> None:
    """Run `distboost predict`."""
    aside = Terminal(stderr=True)
    with ExitStack() as spinner:
        progress = spinner.enter_context(aside.working("Predicting"))
        from distboost.cli.detections import predict_objects
        from distboost.cli.prediction import predict_labels

        def show_progress(done: int, total: int | None) -> None:
            if not options.out and sys.stdout.isatty():  # rows on the terminal are their own sign of progress
                spinner.close()
            else:
                progress(done, total)

        if options.out:
            check_not_input(options.out, options.model, *options.inputs)
        model = distboost.load_model(options.model)
        write = predict_objects if isinstance(model, distboost.Detector) else predict_labels
        with writing_results():
            write(model, options, show_progress, aside.say)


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

        label, probability = explain(options.model, options.image, options.out, bool(options.invert))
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
        write_onnx(distboost.Classifier.load(options.model).model, options.onnx, options.probabilities)
    terminal.say(f"Wrote {options.onnx}")
