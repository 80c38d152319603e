"""What runs in the actors' processes.

This module is pickled by value and imports distboost late, so that a node which lacks distboost, or has
another version, can still say so.
"""

import copy
import gc
import sys
from contextlib import suppress
from importlib import import_module
from typing import TYPE_CHECKING, Any

import ray

if TYPE_CHECKING:
    import numpy as np

    from distboost.boosting.protocols import Record, Request

ray.cloudpickle.register_pickle_by_value(sys.modules[__name__])


def installed_version() -> str:
    """Give the version of distboost here, with a checksum of all its code."""
    version, checksum = import_module("distboost").__version__, "unknown"
    with suppress(ImportError):  # an older version
        checksum = import_module("distboost.types.checksum").source_checksum(".")
    return f"{version} (code {checksum})"


class Actor:
    """The base of both kinds of actor. It gets one call at a time; its second thread is for `heartbeat`."""

    _make: Any

    def heartbeat(self) -> None:
        """Answer even during a long call, unless the process hangs."""

    def load(self, version: str, job: list[ray.ObjectRef], threads: int, part: Any) -> None:
        """Check that this node has the driver's code, and build the worker or the boosters from the job.

        `job` is in a list so that Ray does not unpickle it before that check. `part` is a worker's device, or the range
        of the boosters.
        """
        try:
            own = installed_version()
        except ImportError as error:
            raise ImportError(f"it has no distboost; install {version} there, in Ray's environment") from error
        if own != version:
            raise ImportError(f"it has distboost {own}, but the driver has {version}; install the same on every node")
        gc.disable()  # importing Numba makes many objects and no garbage
        from distboost.executors.thread_pool import ThreadPool

        self._boosters = self._make(ray.get(job[0]), ThreadPool(threads), part)
        gc.freeze()
        gc.enable()

    def replay(self, results: "np.ndarray") -> None:
        """Apply round results that this actor has not seen."""
        # Arguments arrive read-only, which Numba would compile for anew.
        self._boosters.advance(results.copy())


class WorkerActor(Actor):
    """The actor that searches one shard."""

    def _make(self, job: Any, pool: Any, device: str) -> Any:
        self._worker = job.worker(pool, device)
        return self._worker.boosters

    def search(self, results: "np.ndarray", shard: "Request") -> Any:
        """Catch up with the round results, and search."""
        self.replay(results)
        return self._worker.search(copy.deepcopy(shard))


class BoosterActor(Actor):
    """The actor that keeps the weights and scores of one or more boosters."""

    def _make(self, job: Any, pool: Any, which: range) -> Any:
        return job.boosters(which, pool)

    def advance(self, results: "np.ndarray") -> list["Record"]:
        """Apply round results, and give their records."""
        return list(self._boosters.advance(results.copy()))
