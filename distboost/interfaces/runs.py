"""A whole run: read the data, train with checkpoints, and leave the model, the metrics and the report."""

import math
import shlex
import time
from contextlib import ExitStack, closing, suppress
from dataclasses import asdict, dataclass, replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, cast

from distboost.boosting.classifier import Classifier
from distboost.boosting.stumps.gpu import require_room
from distboost.boosting.stumps.learner import StumpJob
from distboost.boosting.training import Training, check_settings
from distboost.data.sources import Source, read_dataset
from distboost.data.store import fingerprint, integral_chunks
from distboost.executors.teams import find_cluster, start_team
from distboost.interfaces import run_folder
from distboost.interfaces.checkpoint import Checkpoint, read_checkpoint, write_checkpoint
from distboost.interfaces.display import Display
from distboost.interfaces.evaluation import compare
from distboost.interfaces.report.exhibits import gather
from distboost.interfaces.report.page import write_report
from distboost.kernels.cuda import require_gpu
from distboost.vocabulary.dataset import Dataset
from distboost.vocabulary.errors import DistboostError
from distboost.vocabulary.settings import Placement, Settings

Data = Dataset | Source | str | PathLike[str]

CHECKPOINT_SECONDS = 2.0
METRICS_FORMAT = 1


@dataclass(frozen=True)
class Run:
    classifier: Classifier
    metrics: dict[str, Any]
    """What `metrics.json` holds."""
    folder: Path | None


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
    """Train a model. The run's files go into the new folder `out`, or a new one `under` another; else nowhere."""
    settings, folder = settings or Settings(), None if out is None else Path(out)
    if folder:
        run_folder.check_unused(folder)
    trainer = Trainer(data, settings, placement, time_limit, display)
    start = Checkpoint(trainer.source and _absolute(trainer.source), fingerprint(trainer.dataset), settings, [])
    is_new = not (folder and folder.exists())
    folder = folder or (None if under is None else run_folder.new_folder(Path(under)))
    with ExitStack() as stack:
        if folder:
            stack.enter_context(run_folder.claimed(folder))
            run_folder.check_unused(folder)
            if is_new:
                stack.callback(run_folder.remove_if_unused, folder)
        return trainer.run(start, folder)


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
    read_checkpoint(folder)
    with run_folder.claimed(folder):
        saved = read_checkpoint(folder)
        settings = saved.settings if rounds is None else replace(saved.settings, rounds=rounds)
        if settings.rounds < len(saved.history):
            raise DistboostError(f"{folder}: has done {len(saved.history)} rounds, more than --rounds {rounds}")
        if isinstance(data, str | PathLike) and saved.source:
            data = replace(saved.source, data=str(data))
        if not (data := data or saved.source):
            raise DistboostError(f"{folder}: was trained on data in memory; hand the same data to resume()")
        trainer = Trainer(data, settings, placement, time_limit, display, saved.fingerprint)
        return trainer.run(
            replace(saved, source=trainer.source and _absolute(trainer.source), settings=settings), folder
        )


def _absolute(source: Source) -> Source:
    paths = {"data": source.data, "test": source.test}
    moved: dict[str, Any] = {key: str(Path(p).expanduser().resolve()) for key, p in paths.items() if p and p != "mnist"}
    return replace(source, **moved)


class Trainer:
    """Everything that can be refused is refused on construction, before a file is written."""

    def __init__(
        self,
        data: Data,
        settings: Settings,
        placement: Placement | None,
        time_limit: float | None,
        display: Display | None,
        expected: str | None = None,
    ) -> None:
        if time_limit is not None and not time_limit > 0:
            raise DistboostError(f"--time-limit must be above 0 seconds, not {time_limit}")
        self._placement, self._display = placement or Placement(), display or Display()
        self._time_limit, self._started = time_limit or math.inf, time.perf_counter()
        with self._display.working("Looking for a cluster"):
            self._address = find_cluster(self._placement, self._display.say)
        self.source: Source | None = None
        if isinstance(data, Dataset):
            self.dataset, name, stored = data, "the data", None
        else:
            self.source = data if isinstance(data, Source) else Source(str(data), seed=settings.seed)
            with self._display.working(f"Reading {self.source.data}") as progress:
                self.dataset, name = read_dataset(self.source, progress), self.source.data
            stored = partial(integral_chunks, self.dataset, Path(name))
        if expected and fingerprint(self.dataset) != expected:
            raise DistboostError(f"{name}: has changed since this run began, so the run cannot be resumed on it")
        check_settings(self.dataset, settings, self._placement.device, name)
        if local_gpu := self._placement.device == "cuda" and not self._address:
            self._display.say(f"GPU: {require_gpu()}")
        for note in self.dataset.notes:
            self._display.say(note)
        shape = self.dataset.train.x.shape[1:]
        form = "{}x{} pixels".format(*shape) if len(shape) == 2 else f"{shape[0]:,} columns"
        sizes = len(self.dataset.train), len(self.dataset.test), form
        self._display.say(
            "{}: {:,} to train on and {:,} to test, of {}; {} classes".format(name, *sizes, len(self.dataset.classes))
        )
        with self._display.working("Preparing the data (a first run compiles its kernels too)"):
            self._training = Training(self.dataset, settings, self._placement.local_threads(), stored)
            if local_gpu:
                require_room(cast(StumpJob, self._training.learner.job), settings.filters, self._placement.workers or 1)

    def run(self, start: Checkpoint, folder: Path | None) -> Run:
        training, display = self._training, self._display
        due, kept = 0.0, len(start.history) or None

        def save(now: bool = True) -> None:
            nonlocal due, kept
            if folder and (now or time.monotonic() > due):
                history = max(training.history, start.history, key=len)
                write_checkpoint(replace(start, history=history, seconds=start.seconds + training.seconds), folder)
                due, kept = time.monotonic() + CHECKPOINT_SECONDS, len(history)

        with ExitStack() as stack:
            with display.working("Starting the workers (a first run compiles their kernels)"):
                team = stack.enter_context(
                    closing(start_team(training.learner, self._placement, self._address, display.say))
                )
                training.rehearse(team)
            startup_seconds = time.perf_counter() - self._started
            try:
                save()
                with display.watching(training, self._time_limit) as show:
                    training.run(team, start.history, self._time_limit, show, partial(save, now=False))
                save()
                stack.close()
                with display.working("Scoring the model and writing its files"):
                    facts = {"executor": team.executor, "workers": team.workers, "startup_seconds": startup_seconds}
                    return self._finish(start, facts, folder)
            except (KeyboardInterrupt, DistboostError):
                with suppress(DistboostError):  # on a full disk, the last checkpoint stands
                    save()
                if kept is not None:
                    command = shlex.join(["distboost", "train", *run_folder.spelled("resume", folder)])
                    display.say(f"Saved {kept} rounds. To carry on: {command}")
                raise

    def _finish(self, start: Checkpoint, facts: dict[str, Any], folder: Path | None) -> Run:
        training, test, threads = self._training, self.dataset.test, self._placement.local_threads()
        classifier, train_error = training.finish(threads)
        rounds, scores = classifier.model.rounds, classifier.score_rows(test.x, threads)
        if training.stopped_early:
            self._display.say(f"The validation error was least after round {rounds}, so the model ends there.")
        elif rounds < training.settings.rounds:
            reason = "no booster can add more" if training.learner.finished(training.history[-1]) else "time is up"
            self._display.say(f"Ended after round {rounds}: {reason}.")
        settings = training.settings if training.stopped_early else replace(training.settings, rounds=rounds)
        validation = training.validation
        metrics = {
            "format": METRICS_FORMAT,
            "command": run_folder.repeating_command(self.source, settings),
            "train_error": train_error,
            "validation_error": compare(classifier.score_rows(validation.x, threads), validation).test_error,
            **asdict(compare(scores, test)),
            "rounds": rounds,
            "train_seconds": start.seconds + training.seconds,
            "replay_seconds": training.replay_seconds,
            **facts,
            "device": self._placement.device,
            "settings": asdict(settings),
            "checks": [{k: None if math.isnan(v) else v for k, v in asdict(c).items()} for c in training.checks],
        }
        if folder:
            classifier.save(folder / "model.json")
            run_folder.write_history(training, rounds, folder)
            run_folder.write_metrics(metrics, folder)
            write_report(folder, gather(training, classifier, scores, threads))
        return Run(classifier, metrics, folder)
