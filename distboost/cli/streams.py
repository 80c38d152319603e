"""Standard output and standard error, where they are closed, full, or lead to a reader that has gone."""

import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TextIO

from distboost.types.errors import DistboostError


class Expendable:
    """A stream for news, which the work must outlive. Once a write has failed, all that follows is discarded."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> None:
        """Write and flush, without failing."""
        try:
            self._stream.write(text)
            self._stream.flush()
        except OSError:
            # What is left in the stream's buffer goes there too, or it would fail again when Python exits.
            with open(os.devnull, "wb") as nowhere:  # noqa: PTH123
                os.dup2(nowhere.fileno(), self._stream.fileno())


@contextmanager
def writing_results() -> Iterator[None]:
    """Wrap the writing of a command's results, and name standard output if it fails."""
    try:
        yield
        sys.stdout.flush()
    except OSError as error:
        if error.filename or isinstance(error, BrokenPipeError):
            raise
        raise DistboostError(f"standard output: cannot be written: {error.strerror or error}") from error


@contextmanager
def standard_streams() -> Iterator[None]:
    """Make both streams exist and take any text, and leave nothing in them that could fail at exit."""
    for name in "stdout", "stderr":
        if getattr(sys, name) is None:  # closed, as by `>&-`; writes to its stand-in fail as they would on it
            setattr(sys, name, os.fdopen(os.open(os.devnull, os.O_RDONLY), "w"))
        if isinstance(stream := getattr(sys, name), io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        yield
    finally:
        for stream in sys.stdout, sys.stderr:
            Expendable(stream).write("")
