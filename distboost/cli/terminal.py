"""The terminal: spinners, the live table and the confusion matrix, or plain lines where output is piped."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from rich import box
from rich.cells import cell_len, set_cell_size
from rich.console import Console, Group
from rich.live import Live
from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn
from rich.table import Table
from rich.text import Text

from distboost.runs.display import Display
from distboost.types.text import printable

if TYPE_CHECKING:
    from distboost.runs.training import Training

REDRAW_SECONDS = 0.25
LINE_SECONDS = 2.0
MOST_MIXED_UP = 10
CHOSEN_WIDTH, FIGURES_WIDTH = 26, 41
"""Cells of the live table: the least for a filter, and the most for the numbers and the gaps."""


def percent(fraction: float) -> str:
    """Format a fraction, or NaN as a dash."""
    return "-" if math.isnan(fraction) else f"{fraction:.2%}"


class Terminal(Display):
    """The display of the command line. It is `live` where it can redraw."""

    def __init__(self, stderr: bool = False) -> None:
        self._console = Console(stderr=stderr, markup=False, emoji=False, highlight=False)
        self.live = self._console.is_terminal and not self._console.is_dumb_terminal
        self._ascii = self._console.options.ascii_only

    def say(self, text: str) -> None:
        self._console.print(printable(text), soft_wrap=True)

    @contextmanager
    def working(self, what: str) -> Iterator[Callable[[int, int | None], None]]:
        if not self.live:
            yield self._progress_lines(what)
            return
        spinner = SpinnerColumn("line" if self._ascii else "dots")
        columns = spinner, TextColumn("{task.description}", markup=False), BarColumn(10), TimeElapsedColumn()
        with Progress(*columns, console=self._console, transient=True, redirect_stdout=False) as progress:
            task = progress.add_task(self._fitted(what, self._console.width - 22), total=None)
            yield lambda done, total: progress.update(task, completed=done, total=total)

    def _fitted(self, text: object, width: int) -> str:
        """At most `width` cells. The middle goes, as long names poll to differ at one end or the other."""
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
        """A row for each booster or, where the window is too low for all, for those with the most errors."""
        table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, padding=(0, 0, 0, 1))
        table.add_column("booster", no_wrap=True)
        table.add_column("round", justify="right")
        table.add_column("chosen", no_wrap=True, min_width=CHOSEN_WIDTH)
        for heading in (*(("eps", "alpha") if self._ascii else "εα"), "train", "test"):
            table.add_column(heading, justify="right", no_wrap=True)
        done, steps = len(training.records), training.records[-1].steps
        chosen, room = training.learner.describe(training.history[done - 1]), max(self._console.height - 6, 1)
        free = self._console.width - FIGURES_WIDTH
        names = [self._fitted(name, max(free - CHOSEN_WIDTH, 7)) for name in training.learner.names]
        free = max(free - max(7, *map(cell_len, names)), CHOSEN_WIDTH)
        for b in sorted(sorted(range(len(steps)), key=lambda b: -steps[b].train_error)[:room]):
            step = steps[b]
            error = "-" if math.isnan(step.error) else f"{step.error:.4f}"
            figures = error, f"{step.alpha:+.3f}", percent(step.train_error), percent(step.test_error)
            table.add_row(names[b], str(done), self._fitted(chosen[b] or "-", free), *figures)
        if len(steps) > room:
            table.caption = f"the {room} of {len(steps)} boosters with the most training errors"
        return table

    def show_confusion(self, confusion: Sequence[Sequence[int]], classes: Sequence[object]) -> None:
        """The matrix, with numbers for long names if need be; or else the pairs of classes that are mixed up most."""
        names, room = [self._fitted(label, 10**4) for label in classes], self._console.width if self.live else 10**4
        digits = [len(str(max(column))) for column in zip(*confusion, strict=True)]
        numbers = [f"#{number}" for number in range(1, len(names) + 1)]
        for heads in (names, numbers) if len(names) <= 100 else ():
            left = room - sum(1 + max(cell_len(head), width) for head, width in zip(heads, digits, strict=True))
            sides = names
            if heads is numbers:
                sides = [f"{n:>3} {self._fitted(name, max(left - 5, 8))}" for n, name in zip(heads, names, strict=True)]
            if max(map(cell_len, sides)) < left:
                table = Table("", box=None, pad_edge=False, padding=(0, 0, 0, 1), header_style="bold")
                for head in heads:
                    table.add_column(head, justify="right", no_wrap=True)
                for true, row in enumerate(confusion):
                    cells = (Text(str(n), "bold" if c == true else "" if n else "dim") for c, n in enumerate(row))
                    table.add_row(sides[true], *cells)
                self.say("Confusion matrix (a row for each true class, a column for each prediction):")
                Console(width=room, markup=False, emoji=False, highlight=False).print(table)
                return
        pairs = sorted((-n, t, p) for t, row in enumerate(confusion) for p, n in enumerate(row) if n and t != p)
        self.say("The confusion matrix is too wide for this window." + " The commonest mistakes:" * bool(pairs))
        for n, true, predicted in pairs[:MOST_MIXED_UP]:
            self.say(f"{-n:>7,}  {names[true]} taken for {names[predicted]}")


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
    return "   ".join([*parts, f"{training.seconds:.0f} s", f"{max(left, 0):.0f} s left"])
