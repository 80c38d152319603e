"""The terminal: spinners, the live table and the confusion matrix, or plain lines where output is piped."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console, Group
from rich.live import Live
from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn
from rich.table import Table
from rich.text import Text

from distboost.interfaces.display import Display, printable

if TYPE_CHECKING:
    from distboost.boosting.training import Training

REDRAW_SECONDS = 0.25
LINE_SECONDS = 2.0
MOST_MIXED_UP = 10


def percent(fraction: float) -> str:
    return "-" if math.isnan(fraction) else f"{fraction:.2%}"


class Terminal(Display):
    def __init__(self, stderr: bool = False, quiet: bool = False) -> None:
        self._console = Console(stderr=stderr, quiet=quiet, markup=False, emoji=False, highlight=False)
        self.live = self._console.is_terminal and not self._console.is_dumb_terminal

    def say(self, text: str) -> None:
        self._console.print(printable(text), soft_wrap=True)

    @contextmanager
    def working(self, what: str) -> Iterator[Callable[[int, int | None], None]]:
        if not self.live:
            yield self._progress_lines(what)
            return
        columns = SpinnerColumn(), TextColumn("{task.description}", markup=False), BarColumn(20), TimeElapsedColumn()
        with Progress(*columns, console=self._console, transient=True, redirect_stdout=False) as progress:
            task = progress.add_task(printable(what), total=None)
            yield lambda done, total: progress.update(task, completed=done, total=total)

    def _progress_lines(self, what: str) -> Callable[[int, int | None], None]:
        is_due = _every(LINE_SECONDS, at_once=False)
        return lambda done, total: (
            self.say(f"{what}: {done:,}" + (f" of {total:,}" if total else "")) if is_due() else None
        )

    @contextmanager
    def watching(self, training: "Training", time_limit: float) -> Iterator[Callable[[], None]]:
        if not self.live:
            is_due = _every(LINE_SECONDS)
            yield lambda: self.say(_status(training, time_limit)) if is_due() else None
            self.say(_status(training, time_limit))
            return
        is_due = _every(REDRAW_SECONDS)
        with Live(console=self._console, auto_refresh=False) as live:

            def draw() -> None:
                live.update(Group(self._boosters(training), Text(_status(training, time_limit))), refresh=True)

            yield lambda: draw() if is_due() else None
            draw()

    def _boosters(self, training: "Training") -> Table:
        """A row for each booster or, where the window is too low for all, for those with the most errors."""
        table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, padding=(0, 0, 0, 1))
        table.add_column("booster", no_wrap=True, max_width=10)
        table.add_column("round", justify="right")
        table.add_column("chosen", no_wrap=True, min_width=24, max_width=max(self._console.width - 54, 24))
        for heading in ("ε", "α", "train", "test"):
            table.add_column(heading, justify="right", no_wrap=True)
        done, steps = len(training.records), training.records[-1].steps
        chosen, room = training.learner.describe(training.history[done - 1]), max(self._console.height - 6, 1)
        for b in sorted(sorted(range(len(steps)), key=lambda b: -steps[b].train_error)[:room]):
            step = steps[b]
            error = "-" if math.isnan(step.error) else f"{step.error:.4f}"
            figures = error, f"{step.alpha:+.3f}", percent(step.train_error), percent(step.test_error)
            table.add_row(printable(training.learner.names[b]), str(done), printable(chosen[b] or "-"), *figures)
        if len(steps) > room:
            table.caption = f"the {room} of {len(steps)} boosters with the most training errors"
        return table

    def show_confusion(self, confusion: Sequence[Sequence[int]], classes: Sequence[object]) -> None:
        """The matrix; or, where it is wider than the window, the pairs of classes that are mixed up most."""
        names = [printable(label) for label in classes]
        table = Table("", box=None, pad_edge=False, padding=(0, 0, 0, 1), header_style="bold")
        for name in names:
            table.add_column(name, justify="right", no_wrap=True)
        for true, row in enumerate(confusion):
            cells = (Text(str(n), "bold" if c == true else "" if n else "dim") for c, n in enumerate(row))
            table.add_row(names[true], *cells)
        wide = self._console.options.update_width(10**6)
        width = self._console.measure(table, options=wide).maximum if len(names) <= 100 else math.inf
        if width <= (self._console.width if self.live else 10**4):
            self.say("Confusion matrix (a row for each true class, a column for each prediction):")
            Console(width=int(width), markup=False, emoji=False, highlight=False).print(table)
            return
        pairs = sorted((-n, t, p) for t, row in enumerate(confusion) for p, n in enumerate(row) if n and t != p)
        self.say("The confusion matrix is too wide for this window. The commonest mistakes:")
        for n, true, predicted in pairs[:MOST_MIXED_UP]:
            self.say(f"{-n:>7,}  {names[true]} taken for {names[predicted]}")


def _every(seconds: float, at_once: bool = True) -> Callable[[], bool]:
    due = 0.0 if at_once else time.monotonic() + seconds

    def is_due() -> bool:
        nonlocal due
        if time.monotonic() < due:
            return False
        due = time.monotonic() + seconds
        return True

    return is_due


def _status(training: "Training", time_limit: float) -> str:
    done, rounds = len(training.records), training.settings.rounds
    parts = [f"round {done}/{rounds}"]
    for check in training.checks[-1:]:
        errors = {"test error": check.test_error, "validation": check.validation_error}
        parts += [f"{name} {percent(error)}" for name, error in errors.items() if not math.isnan(error)]
    if done <= training.replayed:
        return "   ".join([*parts, "replaying"])
    left = min(training.seconds / (done - training.replayed) * (rounds - done), time_limit - training.seconds)
    return "   ".join([*parts, f"{training.seconds:.0f} s", f"{max(left, 0):.0f} s left"])
