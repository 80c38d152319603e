"""What long work tells its user. This base shows nothing, as the Python API does unless asked."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from distboost.boosting.training import Training


def printable(text: object) -> str:
    """Users' text with control characters spelled out, so that it cannot steer a terminal or break a line."""
    text = str(text)
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


class Display:
    def say(self, text: str) -> None:
        """One line of news."""

    @contextmanager
    def working(self, what: str) -> Iterator[Callable[[int, int | None], None]]:
        """Around a step that may take a while. Yields a function that takes how much is done, and of how much."""
        yield lambda done, total: None

    @contextmanager
    def watching(self, training: "Training", time_limit: float) -> Iterator[Callable[[], None]]:
        """Around the training loop. Yields a function to call after each round."""
        yield lambda: None
