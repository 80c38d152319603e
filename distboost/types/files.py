"""Writing a file so that a reader sees the old one or the new one, whole."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from distboost.types.errors import DistboostError


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Yield a file beside `path`, which takes its place only if the block ends well."""
    if path.is_dir():
        raise DistboostError(f"{path}: is a folder; name a file to write")
    draft = path.parent / f".{uuid.uuid4().hex}.draft"
    try:
        with draft.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        raise DistboostError(f"{path}: cannot be written: {error.strerror or error}") from error
    finally:
        if draft.exists():
            draft.unlink()


def write_text(path: Path, text: str) -> None:
    """Write UTF-8 text beside `path`, and rename it."""
    with replacing(path) as file:
        file.write(text.encode(errors="backslashreplace"))


def check_not_input(out: Path, *inputs: str | Path) -> None:
    """Refuse to write over a file that is being read. A run's folder stands for its model."""
    for path in map(Path, inputs):
        path = path / "model.json" if path.is_dir() else path
        if out.exists() and path.exists() and out.samefile(path):
            raise DistboostError(f"{out}: is also an input, which would be lost; write to another file")
