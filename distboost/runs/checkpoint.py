"""A run's checkpoint: its data, settings and history, from which everything else can be replayed.

`checkpoint.npz` holds the newest rounds. Older ones are moved to the end of `checkpoint.rounds`, so that saving costs
the same however many rounds are done. docs/formats.md describes both.
"""

import hashlib
import io
import json
import os
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from distboost.boosting.protocols import History
from distboost.data.options import Source
from distboost.features.channel_sets import format1_channels
from distboost.features.channels import Channels
from distboost.types.dataset import MAX_SIDE, ImageSchema, Schema
from distboost.types.errors import DistboostError
from distboost.types.files import replacing
from distboost.types.settings import Settings

FORMAT = 2
NAME, OLDER = "checkpoint.npz", "checkpoint.rounds"
NEWEST_BYTES = 2**20


@dataclass(frozen=True)
class Checkpoint:
    """What a run needs to be resumed.

    Attributes:
        source: with absolute paths; None where the data was handed over in memory.
        seconds: spent in the training loop so far, replays aside.
        fits_all_rows: whether its trees began without holding rows out for calibration, as in format 1.
        history: the round results as uint8 (rounds, bytes), or in format 1 as integers.
        moved: how many of them are in `checkpoint.rounds`.
    """

    source: Source | None
    fingerprint: str
    settings: Settings
    channels: Channels | None = None
    seconds: float = 0.0
    fits_all_rows: bool = False
    history: np.ndarray = field(default_factory=lambda: np.zeros((0, 0), np.uint8))
    moved: int = 0
    format: int = FORMAT

    @property
    def is_detector(self) -> bool:
        """Whether the run trains a detector. Only a detector's windows have stacked channels."""
        return self.channels is not None and self.channels.stacked > 1

    def channels_for(self, schema: Schema) -> Channels | None:
        """Give the run's channels, if they must not be chosen anew."""
        if self.format == 1 and self.settings.trees and isinstance(schema, ImageSchema):
            return format1_channels(self.settings.channels, schema)
        return self.channels


class CheckpointWriter:
    """Saves one run again and again, going on from the `start` that its folder holds."""

    def __init__(self, start: Checkpoint, folder: Path) -> None:
        self._start, self._folder, self._moved = start, folder, start.moved
        older = start.history[: start.moved]
        self._digest, self._size = hashlib.sha256(older.ravel().data), older.nbytes

    def save(self, history: History, seconds: float) -> None:
        """Replace the checkpoint with one of this history, which goes on from the last."""
        start = self._start
        newest = b"".join([result.tobytes() for result in history[self._moved :]])
        if len(newest) > NEWEST_BYTES:
            self._move(newest)
            self._moved, newest = len(history), b""
        keys = {
            "format": FORMAT,
            "source": start.source and asdict(start.source),
            "fingerprint": start.fingerprint,
            "settings": asdict(start.settings),
            "channels": msgspec.to_builtins(start.channels),
            "seconds": seconds,
            "fits_all_rows": start.fits_all_rows,
            "rounds": len(history),
            "moved": self._moved,
            "moved_bytes": self._size,
        }
        run, digest = json.dumps(keys).encode(), self._digest.copy()
        digest.update(newest + run)
        archive = io.BytesIO()  # on a full disk, NumPy 2.0 leaves its zip file to fail again at exit
        np.savez(archive, run=run, newest=np.frombuffer(newest, np.uint8), digest=digest.hexdigest().encode())
        with replacing(self._folder / NAME) as file:
            file.write(archive.getbuffer())

    def _move(self, rounds: bytes) -> None:
        """Append to the older rounds. What a failed attempt left beyond them is overwritten."""
        try:
            with (self._folder / OLDER).open("ab") as file:
                file.truncate(self._size)
                file.write(rounds)
                file.flush()
                os.fsync(file.fileno())
        except OSError as error:
            raise DistboostError(f"{self._folder / OLDER}: cannot be written: {error.strerror}") from error
        self._digest.update(rounds)
        self._size += len(rounds)


def damaged(folder: Path, cause: object) -> DistboostError:
    """Make the refusal of a checkpoint."""
    return DistboostError(f"{folder / NAME}: is damaged and cannot be resumed ({' '.join(str(cause).split())[:100]})")


def check_exists(folder: Path) -> None:
    """Refuse a folder that has no checkpoint."""
    if not (folder / NAME).is_file():
        raise DistboostError(f"{folder}: has no {NAME}, so there is no run to resume")


def read_checkpoint(folder: Path) -> Checkpoint:
    """Read the checkpoint in a run's folder, and check it by its digest. The learner checks what the rounds say."""
    check_exists(folder)
    try:
        with np.load(folder / NAME, allow_pickle=False) as arrays:
            text = arrays["run"].item()
            if (run := json.loads(text))["format"] == 1:
                return _format1(run, arrays["history"])
            if run["format"] <= FORMAT:
                return _checkpoint(run, text, arrays, folder)
    except Exception as error:  # zipfile and NumPy raise nearly anything on a damaged file
        raise damaged(folder, str(error) or type(error).__name__) from error
    raise DistboostError(f"{folder / NAME}: has format {run['format']}, from a newer distboost; upgrade to read it")


def _checkpoint(run: dict[str, Any], text: bytes, arrays: Any, folder: Path) -> Checkpoint:
    older = np.fromfile(folder / OLDER, np.uint8, run["moved_bytes"]) if run["moved"] else np.zeros(0, np.uint8)
    history = np.concatenate([older, arrays["newest"]])
    (digest := hashlib.sha256(history.data)).update(text)
    if digest.hexdigest().encode() != arrays["digest"].item():
        raise ValueError(f"it, or {OLDER}, has been changed")
    history = history.reshape(run["rounds"], -1 if len(history) else 0)
    if history[: run["moved"]].size != len(older):
        raise ValueError("its rounds do not add up")
    own = msgspec.convert(run["channels"], Channels | None), float(run["seconds"]), bool(run["fits_all_rows"])
    source = run["source"] and Source(**run["source"])
    return Checkpoint(source, run["fingerprint"], Settings(**run["settings"]), *own, history, run["moved"])


def _format1(run: dict[str, Any], history: np.ndarray) -> Checkpoint:
    """Spell out what was the rule in format 1: grey pictures at their own size, and no learning rate for stumps."""
    source = run["source"] and Source(**run["source"], grey=True, max_side=MAX_SIDE)
    trees = run["settings"]["depth"] > 0
    settings = Settings(**run["settings"] | ({} if trees else {"learning_rate": None, "augment": None}))
    return Checkpoint(source, run["fingerprint"], settings, None, float(run["seconds"]), trees, history, format=1)
