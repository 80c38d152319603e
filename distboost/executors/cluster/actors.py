"""What runs in the actors' processes.

This module travels to the nodes by value and imports distboost late, so that a node which lacks distboost, or has
another version, can still say so.
"""

import copy
import gc
import sys
import zlib
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

import ray

if TYPE_CHECKING:
    import numpy as np

    from distboost.boosting.roles import Query, Record

ray.cloudpickle.register_pickle_by_value(sys.modules[__name__])


def installed_version() -> str:
    """The version of distboost here, with a checksum of the code that decides a model."""
    distboost = import_module("distboost")
    root = Path(distboost.__path__[0])
    files = [path for layer in ("kernels", "boosting") for path in sorted((root / layer).rglob("*.py"))]
    return f"{distboost.__version__} (code {zlib.crc32(b''.join(map(Path.read_bytes, files))):08x})"


class Actor:
    """Gets one call at a time. Its second thread is for `pulse`."""

    def pulse(self) -> None:
        """Answers even during a long call, unless the process hangs."""

    def load(self, version: str, job: list[ray.ObjectRef], threads: int, part: Any) -> None:
        try:
            own = installed_version()
        except ImportError as error:
            raise ImportError(f"it has no distboost; install {version} there, in Ray's environment") from error
        if own != version:
            raise ImportError(f"it has distboost {own}, but the driver has {version}; install the same on every node")
        gc.disable()  # importing Numba makes many objects and no garbage
        from distboost.boosting.crew import Crew

        self._role = self._make(ray.get(job[0]), Crew(threads), part)
        gc.freeze()
        gc.enable()

    def _make(self, job: Any, crew: Any, part: Any) -> Any:
        raise NotImplementedError

    def replay(self, choices: "np.ndarray") -> None:
        # Arguments arrive read-only, which Numba would compile for anew.
        for choice in choices.copy():
            self._role.advance(choice)


class Worker(Actor):
    def _make(self, job: Any, crew: Any, device: str) -> Any:
        return job.worker(crew, device)

    def search(self, choices: "np.ndarray", shard: "Query") -> "np.ndarray":
        self.replay(choices)
        return self._role.search(copy.deepcopy(shard))


class Booster(Actor):
    def _make(self, job: Any, crew: Any, which: range) -> Any:
        return job.boosters(which, crew)

    def advance(self, choices: "np.ndarray") -> list["Record"]:
        return [self._role.advance(choice) for choice in choices.copy()]
