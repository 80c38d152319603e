"""`checkpoint.npz`: the run's data, settings and history, from which everything else can be replayed."""

import io
import json
import zipfile
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured

from distboost.data.sources import Source
from distboost.types.errors import DistboostError
from distboost.types.files import replacing
from distboost.types.settings import Settings

FORMAT = 1
NAME = "checkpoint.npz"


@dataclass(frozen=True)
class Checkpoint:
    """What a run needs to be resumed. Its `history` is written from records, and read back as plain integers."""

    source: Source | None
    """With absolute paths. None where the data was handed over in memory."""
    fingerprint: str
    settings: Settings
    history: list[np.ndarray]
    seconds: float = 0.0
    """Spent in the training loop so far, replays aside."""


def write_checkpoint(checkpoint: Checkpoint, folder: Path) -> None:
    """Replace the checkpoint in a run's folder."""
    run = {
        "format": FORMAT,
        "source": checkpoint.source and asdict(checkpoint.source),
        "fingerprint": checkpoint.fingerprint,
        "settings": asdict(checkpoint.settings),
        "seconds": checkpoint.seconds,
    }
    history: Any = structured_to_unstructured(np.array(checkpoint.history)) if checkpoint.history else []
    archive = io.BytesIO()  # on a full disk, NumPy 2.0 leaves its zip file to fail again at exit
    np.savez(archive, run=json.dumps(run), history=history)
    with replacing(folder / NAME) as file:
        file.write(archive.getbuffer())


def read_checkpoint(folder: Path) -> Checkpoint:
    """Read the checkpoint in a run's folder."""
    path = folder / NAME
    try:
        with np.load(path, allow_pickle=False) as arrays:  # the zip's CRC notices damage
            run = json.loads(arrays["run"].item())
            if run["format"] > FORMAT:
                raise DistboostError(f"has format {run['format']}, from a newer distboost")
            source = run["source"] and Source(**run["source"])
            history = list(arrays["history"])
            return Checkpoint(source, run["fingerprint"], Settings(**run["settings"]), history, float(run["seconds"]))
    except (FileNotFoundError, NotADirectoryError) as error:
        raise DistboostError(f"{folder}: has no {NAME}, so there is no run to resume") from error
    except DistboostError as error:
        raise DistboostError(f"{path}: {error}") from error
    except (OSError, EOFError, ValueError, TypeError, KeyError, NotImplementedError, zipfile.BadZipFile) as error:
        raise DistboostError(f"{path}: is damaged and cannot be resumed ({type(error).__name__})") from error
