"""What long work tells its user."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from distboost.runs.training import Training


class Display:
    """A display that shows nothing, as the Python API does unless asked. The terminal extends it."""

    def say(self, text: str) -> None:
        """Show one line of news."""

    @contextmanager
    def working(self, what: str) -> Iterator[Callable[[int, int | None], None]]:
        """Wrap a step that may take a while. Yields a function that takes how much is done, and of how much."""
        yield lambda done, total: None

    @contextmanager
    def watching(self, training: "Training", time_limit: float) -> Iterator[Callable[[], None]]:
        """Wrap the training loop. Yields a function to call after each round."""
        yield lambda: None
