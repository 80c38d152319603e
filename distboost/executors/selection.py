"""Choosing between threads and a Ray cluster, and starting that executor."""

import math
import os
import pickle
import sys
from collections.abc import Callable
from dataclasses import replace
from importlib.util import find_spec
from typing import Any

from distboost.boosting.protocols import Executor, Job, Learner
from distboost.data.memory import require_memory
from distboost.executors.addresses import ANSWER_SECONDS, probe, started_address
from distboost.executors.threads import ThreadExecutor
from distboost.types.errors import DistboostError, StoreNotFound
from distboost.types.settings import Placement

Say = Callable[[str], None]

STALE_SECONDS = 1.5
"""A cluster that the user did not name has only this long to answer, as its address may be left over."""


def find_cluster(placement: Placement, say: Say) -> str | None:
    """Give the address of the cluster to train on, or None for local mode. Does not import Ray."""
    address, origin = placement.address, "--address"
    if address is None and not placement.discover:
        return None
    if address in (None, "auto") and os.environ.get("RAY_ADDRESS"):
        address, origin = os.environ["RAY_ADDRESS"], "RAY_ADDRESS"
    if address == "local":  # Ray's word for "no cluster"
        return None
    if (own := _connected_address()) and address in (None, "auto"):
        address = own
    elif address is None:
        return _discovered(say)
    elif address == "auto":
        if not (started := started_address()):
            raise DistboostError(f"{origin} auto: no cluster was started here; run `ray start`, or use --local")
        address = started[0]
    assert address is not None
    if not find_spec("ray"):
        raise DistboostError(f"{origin} {address}: a cluster needs Ray, which is not installed here; use --local")
    if failure := probe(address, ANSWER_SECONDS):
        raise DistboostError(f"{origin} {address}: {failure}; give the head's HOST:PORT, or use --local")
    return address


def _discovered(say: Say) -> str | None:
    """Give the address of a cluster that was started here, if it can be used."""
    if not (find_spec("ray") and (started := started_address())):
        return None
    address, file = started
    if probe(address, STALE_SECONDS):
        say(f"No cluster answers at {address}, which {file} names: the file is stale")
        return None
    return address


def _connected_address() -> str | None:
    """Give the address of the cluster that the caller has joined with `ray.init`, if any. Refuses Ray Client."""
    ray, client = sys.modules.get("ray"), sys.modules.get("ray.util.client")
    if client and client.ray.is_connected():
        raise DistboostError(
            "this process is connected through Ray Client, but distboost runs on one of the cluster's own nodes; "
            "train there, such as with `ray job submit`"
        )
    return ray.get_runtime_context().gcs_address if ray and ray.is_initialized() else None


def start_executor(learner: Learner, placement: Placement, address: str | None, say: Say) -> Executor:
    """Start the learner's workers and boosters, on the cluster at `address` or on threads. The caller closes it."""
    learner.job = _read_only(learner.job)
    if address:
        from distboost.executors.ray.executor import RayExecutor

        try:
            return RayExecutor(learner, placement, address, say)
        except StoreNotFound as error:
            job: Any = learner.job
            require_memory(2 * math.prod(job.x.shape), f"{error}. Sending it through the object store instead")
            say(f"{error}. Sending the images through the object store instead")
            learner.job = replace(job, x=job.features.prepare(job.x[:]))
            return RayExecutor(learner, placement, address, say)
    executor = ThreadExecutor(learner.job, placement)
    say(f"Local mode, on threads: {executor.workers} x {executor.threads} (workers x threads)")
    return executor


def _read_only(job: Job) -> Job:
    """Make the job's arrays read-only, as Ray's object store does, so that Numba compiles once for both executors."""
    buffers: list[pickle.PickleBuffer] = []
    frame = pickle.dumps(job, 5, buffer_callback=buffers.append)
    return pickle.loads(frame, buffers=[buffer.raw().toreadonly() for buffer in buffers])
