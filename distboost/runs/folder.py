"""A run's folder: claiming it, and the files that a finished run leaves in it. docs/formats.md describes them."""

import json
import math
import shlex
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from itertools import count
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from distboost.data.sources import Source
from distboost.data.spreadsheets import write_csv
from distboost.runs.training import Training
from distboost.types.dataset import Schema
from distboost.types.errors import DistboostError
from distboost.types.files import write_text
from distboost.types.settings import PRESETS, Settings, flag, preset

LOCK = ".lock"


def check_unused(folder: Path, advice: str = ", or --resume the run") -> None:
    """Refuse a folder that holds anything but a lock."""
    if folder.exists() and (not folder.is_dir() or any(path.name != LOCK for path in folder.iterdir())):
        raise DistboostError(f"{folder}: already exists and is not empty; choose another --out{advice}")


def remove_if_unused(folder: Path) -> None:
    """Leave no trace of a run that ended before its first checkpoint."""
    with suppress(OSError):
        if [path.name for path in folder.iterdir()] == [LOCK]:
            (folder / LOCK).unlink()
            folder.rmdir()


def new_folder(parent: Path) -> Path:
    """Make a folder under `parent`, named for the time, that no other run has."""
    name = time.strftime("%Y-%m-%d-%H%M%S")
    for number in count(1):
        folder = parent / (name if number == 1 else f"{name}-{number}")
        try:
            folder.mkdir(parents=True)
            break
        except FileExistsError:
            continue
    return folder


@contextmanager
def claimed(folder: Path) -> Iterator[None]:
    """Keep other trainers out. The system frees the lock when its holder dies, however it dies."""
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / LOCK).acquire(blocking=False)
    except Timeout as error:
        raise DistboostError(f"{folder}: another trainer is using this folder") from error
    with lock:
        for draft in folder.glob(".*.draft"):  # left by a trainer that was killed while writing
            draft.unlink()
        yield


def spelled(name: str, value: Any) -> list[str]:
    """Spell an option and its value as the command line takes them."""
    if isinstance(value, tuple):
        value = {"cell_size": ":", "size": "x"}.get(name, ",").join(map(str, value))
    if isinstance(value, bool):
        return [flag(name)]
    return [f"{flag(name)}={value}"] if str(value).startswith("-") else [flag(name), str(value)]


def repeating_command(source: Source | None, settings: Settings) -> str:
    """Give the command that trains this model again, from the preset that is nearest to its settings."""
    source = source or Source("DATA")
    changes = {
        name: {key: value for key, value in asdict(settings).items() if value != getattr(preset(name), key)}
        for name in PRESETS
        if bool(preset(name).depth) == bool(settings.depth)
    }
    name = min(changes, key=lambda name: len(changes[name]))
    options: dict[str, Any] = {"preset": name} if name != "classic" else {}
    options |= {"rounds": settings.rounds, "seed": settings.seed} | changes[name]
    options |= {k: v for k, v in asdict(source).items() if k not in ("data", "seed") and v != getattr(Source, k)}
    if not settings.validation:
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
