"""A run's folder: claiming it, and the files that a finished run leaves in it. docs/formats.md describes them."""

import csv
import io
import json
import math
import os
import shlex
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from distboost.data.options import Source
from distboost.data.spreadsheets import write_csv
from distboost.runs.lock import LEASE, LOCK, acquire_lock
from distboost.runs.training import Training
from distboost.types.dataset import Schema
from distboost.types.errors import DistboostError
from distboost.types.files import write_text
from distboost.types.settings import Settings, flag, preset

RESUME_ADVICE = ", or --resume the run"
TRIAL = ".trial-"


def check_new(out: Path | None, under: Path | None, advice: str = RESUME_ADVICE) -> None:
    """Refuse an `out` that is in use or cannot be made; or without one, the folder that runs go `under`."""
    if not (folder := out or under):
        return
    whole = folder.absolute()
    nearest = next(path for path in (whole, *whole.parents) if os.path.lexists(path))
    try:
        if out:
            check_unused(out, advice)
        with TemporaryDirectory(prefix=TRIAL, dir=nearest) as trial:  # so that the trial leaves nothing behind
            names = [name for name in whole.relative_to(nearest).parts if name != ".."]
            Path(trial, *names).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise DistboostError(f"{folder}: cannot be made or written: {error.strerror}; choose another --out") from error


def check_unused(folder: Path, advice: str = RESUME_ADVICE) -> None:
    """Refuse a folder that holds anything but locks."""
    if not folder.exists():
        return
    if not folder.is_dir() or any(not path.name.startswith((LOCK, LEASE, TRIAL)) for path in folder.iterdir()):
        raise DistboostError(f"{folder}: already exists and is not empty; choose another --out{advice}")


def remove_if_unused(folder: Path) -> None:
    """Leave no trace of a run that ended before its first checkpoint."""
    with suppress(OSError):
        if {path.name for path in folder.iterdir()} <= {LOCK, LEASE}:
            for name in LOCK, LEASE:
                (folder / name).unlink(missing_ok=True)
            folder.rmdir()


def new_folder(parent: Path) -> Path:
    """Make a folder under `parent`, named for the time, that no other run has."""
    parent.mkdir(parents=True, exist_ok=True)  # apart from the loop, as a broken link also raises FileExistsError
    name = time.strftime("%Y-%m-%d-%H%M%S")
    for number in count(1):
        folder = parent / (name if number == 1 else f"{name}-{number}")
        try:
            folder.mkdir()
            break
        except FileExistsError:
            continue
    return folder


@contextmanager
def claimed(folder: Path, say: Callable[[str], None] = lambda text: None) -> Iterator[None]:
    """Make the folder if need be, and keep other trainers out of it."""
    folder.mkdir(parents=True, exist_ok=True)
    with acquire_lock(folder, say):
        for draft in folder.glob(".*.draft"):  # left by a trainer that was killed while writing
            draft.unlink()
        yield


def spelled(name: str, value: Any) -> list[str]:
    """Spell an option and its value as the command line takes them."""
    if isinstance(value, tuple):
        line = io.StringIO()
        csv.writer(line, delimiter={"cell_size": ":", "size": "x"}.get(name, ",")).writerow(value)
        value = line.getvalue().removesuffix("\r\n")
    if isinstance(value, bool):
        return [flag(name if value else f"no_{name}")]
    return [f"{flag(name)}={value}"] if str(value).startswith("-") else [flag(name), str(value)]


def repeating_command(source: Source | None, settings: Settings) -> str:
    """Give the command that trains this model again."""
    source = source or Source("DATA")
    usual = preset(settings.preset)
    options: dict[str, Any] = {"preset": settings.preset} if settings.preset != "classic" else {}
    options |= {"rounds": settings.rounds, "seed": settings.seed}
    options |= {key: value for key, value in asdict(settings).items() if value != getattr(usual, key)}
    options |= {k: v for k, v in asdict(source).items() if k not in ("data", "seed") and v != getattr(Source, k)}
    if source.seed not in (None, settings.seed):
        options["holdout_seed"] = source.seed
    if not settings.validation and not settings.trees:
        options.pop("patience", None)
    words = [word for key, value in options.items() for word in spelled(key, value)]
    data = f"./{source.data}" if source.data.startswith("-") else source.data
    return shlex.join(["distboost", "train", data, *words])


def write_metrics(metrics: dict[str, Any], folder: Path) -> None:
    """Write `metrics.json`, with a key on each line."""
    lines = [f"  {json.dumps(key)}: {json.dumps(value, allow_nan=False)}" for key, value in metrics.items()]
    write_text(folder / "metrics.json", "{\n" + ",\n".join(lines) + "\n}\n")


def write_history(training: Training, rounds: int, schema: Schema, folder: Path) -> None:
    """Write `history.csv`, with a row for each of the first `rounds` and each booster."""
    learner = training.learner

    def rows() -> Iterator[list[object]]:
        for done in range(rounds):
            chosen = learner.describe(training.history[done])
            for name, feature, step in zip(learner.names, chosen, training.records[done].steps, strict=True):
                figures = step.error, step.alpha, step.train_error, step.test_error
                yield [done + 1, name, feature, *("" if math.isnan(figure) else figure for figure in figures)]

    header = ["round", "booster", "chosen", "epsilon", "alpha", "train_error", "test_error"]
    columns = getattr(schema, "columns", None) or ()
    write_csv(folder / "history.csv", header, rows(), [*learner.names, *columns])
