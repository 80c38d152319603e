"""A whole run: read the data, train with checkpoints, and leave the model, the metrics and the report."""

import math
import shlex
import time
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

from distboost.data.locations import is_url
from distboost.data.options import Source, as_source
from distboost.data.readers.formats import locate
from distboost.model.detector import Detector
from distboost.model.predictor import Classifier
from distboost.reporting.summary import write_report
from distboost.runs import folder as run_folder
from distboost.runs.checkpoint import Checkpoint, CheckpointWriter, check_exists, damaged, read_checkpoint
from distboost.runs.detection.options import is_boxed
from distboost.runs.display import Display
from distboost.runs.metrics import run_metrics
from distboost.runs.migration import round_results
from distboost.runs.trainer import BaseTrainer, Data
from distboost.tasks import Task, task_of
from distboost.types.dataset import Dataset
from distboost.types.errors import DistboostError
from distboost.types.photos import PhotoSet
from distboost.types.settings import Placement, Settings

CHECKPOINT_SECONDS = 2.0


@dataclass(frozen=True)
class Run:
    """A finished run: its classifier or its detector, its metrics and the folder of its files."""

    model: Classifier | Detector
    metrics: dict[str, Any]
    """What `metrics.json` holds."""
    folder: Path | None

    @property
    def classifier(self) -> Classifier:
        """The model of a run on labelled images or rows."""
        if isinstance(self.model, Detector):
            raise DistboostError("this run trained a detector, which is its `model`")
        return self.model


def train(
    data: Data = "mnist",
    settings: Settings | None = None,
    placement: Placement | None = None,
    *,
    out: str | PathLike[str] | None = None,
    under: str | PathLike[str] | None = None,
    time_limit: float | None = None,
    display: Display | None = None,
) -> Run:
    """Train a classifier or, on photos with boxes, a detector.

    The run's files go into the new folder `out`, or a new one `under` another; else nowhere.
    """
    folder = None if out is None else Path(out)
    run_folder.check_new(folder, None if under is None else Path(under))
    _check_time_limit(time_limit)
    task = task_of(data)
    trainer = task.trainer(data, settings or task.preset(), placement or Placement(), display)
    is_new = not (folder and folder.exists())
    folder = folder or (None if under is None else run_folder.new_folder(Path(under)))
    with ExitStack() as stack:
        if folder:
            stack.enter_context(run_folder.claimed(folder, trainer.display.say))
            run_folder.check_unused(folder)
            if is_new:
                stack.callback(run_folder.remove_if_unused, folder)
        return _run(task, trainer, None, folder, time_limit)


def resume(
    folder: str | PathLike[str],
    placement: Placement | None = None,
    *,
    rounds: int | None = None,
    data: Data | None = None,
    time_limit: float | None = None,
    display: Display | None = None,
) -> Run:
    """Carry on with a run, to its own number of rounds or to `rounds`. `data` says where its data is now."""
    folder = Path(folder)
    _check_time_limit(time_limit)
    check_exists(folder)
    with run_folder.claimed(folder, (display or Display()).say):
        saved = read_checkpoint(folder)
        settings = saved.settings if rounds is None else replace(saved.settings, rounds=rounds)
        if settings.rounds < len(saved.history):
            raise DistboostError(f"{folder}: has done {len(saved.history)} rounds, more than --rounds {rounds}")
        if isinstance(data, str | PathLike) and saved.source:
            data = replace(saved.source, data=str(data))
        if not (data := data or saved.source):
            raise DistboostError(f"{folder}: was trained on data in memory; hand the same data to resume()")
        _check_same_task(saved, data, folder)
        task = task_of(data)
        trainer = task.trainer(data, settings, placement or Placement(), display, saved)
        return _run(task, trainer, saved, folder, time_limit)


def _check_same_task(saved: Checkpoint, data: Data, folder: Path) -> None:
    """Refuse to resume a classifier's run on photos with boxes, or a detector's run on anything else."""
    if is_boxed(data) == saved.is_detector:
        return
    name = "the data" if isinstance(data, Dataset | PhotoSet) else as_source(data).data
    advice = "give the run's own data, or start a new run"
    if not saved.is_detector:
        raise DistboostError(f"{folder}: is a classifier's run, but {name} has boxes, which train a detector; {advice}")
    if not isinstance(data, Dataset):
        locate(name)  # data that is missing is refused as such
    raise DistboostError(f"{folder}: is a detector's run, but {name} has no boxes; {advice}")


def _absolute(source: Source) -> Source:
    paths = {"data": source.data, "test": source.test}
    moved: dict[str, Any] = {
        key: str(Path(p).expanduser().resolve()) for key, p in paths.items() if p and p != "mnist" and not is_url(p)
    }
    return replace(source, **moved)


def _run(
    task: Task, trainer: BaseTrainer, start: Checkpoint | None, folder: Path | None, time_limit: float | None
) -> Run:
    """Train, or train on from a checkpoint, saving every few seconds and whenever the run is stopped."""
    training, due, saved = trainer.training, 0.0, []
    if start and folder:
        try:
            with trainer.display.working("Checking the saved rounds"):
                saved = list(round_results(start, trainer.learner, trainer.data))
        except (ValueError, TypeError) as error:
            raise damaged(folder, error) from error
    start = start or Checkpoint(None, trainer.fingerprint if folder else "", trainer.settings)
    source, kept = trainer.source and _absolute(trainer.source), len(saved) or None
    start = replace(start, source=source, settings=trainer.settings, channels=trainer.data.channels)
    writer = folder and CheckpointWriter(start, folder)

    def save(now: bool = False) -> None:
        nonlocal due, kept
        if writer and (now or time.monotonic() > due):
            history = max(training.history, saved, key=len)
            writer.save(history, start.seconds + training.seconds)
            due, kept = time.monotonic() + CHECKPOINT_SECONDS, len(history)

    try:
        trainer.boost(saved, time_limit or math.inf, save)
        save(now=True)
        with trainer.display.working("Scoring the model and writing its files"):
            return _finish(task, trainer, start.seconds + training.seconds, folder)
    except (KeyboardInterrupt, DistboostError):
        if kept is not None:
            with suppress(DistboostError):  # on a full disk, the last checkpoint stands
                save(now=True)
            command = shlex.join(["distboost", "train", *run_folder.spelled("resume", folder)])
            trainer.display.say(f"Saved {kept} rounds. To carry on: {command}")
        raise


def _finish(task: Task, trainer: BaseTrainer, seconds: float, folder: Path | None) -> Run:
    """Score the model, say why it ended early if it did, and write the run's files."""
    model, figures, gather = task.conclude(trainer)
    training, rounds = trainer.training, trainer.training.rounds
    if training.stopped_early:
        trainer.display.say(trainer.early_end.format(rounds))
    elif rounds < training.settings.rounds:
        reason = "no booster can add more" if training.learner.finished(training.history[-1]) else "time is up"
        trainer.display.say(f"Ended after round {rounds}: {reason}.")
    metrics = run_metrics(trainer, figures | {"train_seconds": seconds})
    if folder:
        model.save(folder / "model.json")
        run_folder.write_history(training, rounds, trainer.data.dataset.schema, folder)
        run_folder.write_metrics(metrics, folder)
        write_report(folder, gather())
    return Run(model, metrics, folder)


def _check_time_limit(seconds: float | None) -> None:
    if seconds is not None and not seconds > 0:
        raise DistboostError(f"--time-limit must be above 0 seconds, not {seconds}")
