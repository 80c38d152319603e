"""The terminal: spinners and the live table, or plain lines where output is piped."""

import math
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from rich import box
from rich.cells import cell_len, set_cell_size
from rich.console import Console, Group
from rich.live import Live
from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn
from rich.table import Table
from rich.text import Text

from distboost.cli.streams import Expendable
from distboost.runs.display import Display
from distboost.types.text import printable

if TYPE_CHECKING:
    from distboost.runs.training import Training

REDRAW_SECONDS = 0.25
LINE_SECONDS = 2.0
PIPED_WIDTH = 120
CHOSEN_WIDTH, FIGURES_WIDTH = 26, 41
"""Cells of the live table: the least for a filter, and the most for the numbers and the gaps."""


def percent(fraction: float | None) -> str:
    """Format a fraction, or a dash for None and NaN."""
    return "-" if fraction is None or math.isnan(fraction) else f"{fraction:.2%}"


class Terminal(Display):
    """The display of the command line. A failed write ends the command only if the output is `essential`.

    Attributes:
        live: whether it can redraw.
        width: the cells that a table may take.
    """

    def __init__(self, stderr: bool = False, essential: bool = False) -> None:
        stream = sys.stderr if stderr else sys.stdout
        file: Any = stream if essential else Expendable(stream)
        self._console = Console(file=file, markup=False, emoji=False, highlight=False)
        self.live = self._console.is_terminal and not self._console.is_dumb_terminal
        if not self.live:
            self._console.size = PIPED_WIDTH, self._console.height
        self.width = self._console.width
        self._ascii = self._console.options.ascii_only

    def say(self, text: str) -> None:
        self._console.print(printable(text), soft_wrap=True)

    def show(self, table: Table) -> None:
        """Print a table whose cells are `fitted`."""
        self._console.print(table)

    @contextmanager
    def working(self, what: str) -> Iterator[Callable[[int, int | None], None]]:
        if not self.live:
            yield self._progress_lines(what)
            return
        spinner = SpinnerColumn("line" if self._ascii else "dots")
        columns = spinner, TextColumn("{task.description}", markup=False), BarColumn(10), TimeElapsedColumn()
        with Progress(*columns, console=self._console, transient=True, redirect_stdout=False) as progress:
            task = progress.add_task(self.fitted(what, self._console.width - 22), total=None)
            yield lambda done, total: progress.update(task, completed=done, total=total)

    def fitted(self, text: object, width: int) -> str:
        """Make text printable in `width` cells. The middle goes, as long names tend to differ at an end."""
        text = printable(text).encode(self._console.encoding, "backslashreplace").decode(self._console.encoding)
        if cell_len(text) <= width:
            return text
        start, end = set_cell_size(text, max(width - 1, 0) // 2), set_cell_size(text[::-1], max(width, 0) // 2)
        return start + ("~" if self._ascii else "…") + end[::-1]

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
        """Lay out a row for each booster or, where the window is too low, for those with the most errors."""
        table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, padding=(0, 0, 0, 1))
        table.add_column("booster", no_wrap=True)
        table.add_column("round", justify="right")
        table.add_column("chosen", no_wrap=True, min_width=CHOSEN_WIDTH)
        for heading in (*(("eps", "alpha") if self._ascii else "εα"), "train", "test"):
            table.add_column(heading, justify="right", no_wrap=True)
        done, steps = len(training.records), training.records[-1].steps
        chosen, room = training.learner.describe(training.history[done - 1]), max(self._console.height - 6, 1)
        free = self._console.width - FIGURES_WIDTH
        names = [self.fitted(name, max(free - CHOSEN_WIDTH, 7)) for name in training.learner.names]
        free = max(free - max(7, *map(cell_len, names)), CHOSEN_WIDTH)
        for b in sorted(sorted(range(len(steps)), key=lambda b: -steps[b].train_error)[:room]):
            step = steps[b]
            error = "-" if math.isnan(step.error) else f"{step.error:.4f}"
            figures = error, f"{step.alpha:+.3f}", percent(step.train_error), percent(step.test_error)
            table.add_row(names[b], str(done), self.fitted(chosen[b] or "-", free), *figures)
        if len(steps) > room:
            table.caption = f"the {room} of {len(steps)} boosters with the most training errors"
        return table


def _every(seconds: float, at_once: bool = True) -> Callable[[], bool]:
    """Make a function that is true once in so many seconds."""
    due = 0.0 if at_once else time.monotonic() + seconds

    def is_due() -> bool:
        nonlocal due
        if time.monotonic() < due:
            return False
        due = time.monotonic() + seconds
        return True

    return is_due


def _status(training: "Training", time_limit: float) -> str:
    """Say in one line how far the run is."""
    done, rounds = len(training.records), training.settings.rounds
    parts = [f"round {done}/{rounds}"]
    for check in training.checks[-1:]:
        errors = {"test error": check.test_error, "validation": check.validation_error}
        parts += [f"{name} {percent(error)}" for name, error in errors.items() if not math.isnan(error)]
    if done <= training.replayed:
        return "   ".join([*parts, "replaying"])
    left = min(training.seconds / (done - training.replayed) * (rounds - done), time_limit - training.seconds)
    may_stop = done < rounds and len(training.learner.held_out[1]) > 0  # on the validation rows
    return "   ".join([*parts, f"{training.seconds:.0f} s", f"{'at most ' * may_stop}{max(left, 0):.0f} s left"])
