"""Joining a cluster, and leaving the process as it was."""

import atexit
import logging
import signal
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import ray
from ray._private import ray_constants
from ray.exceptions import AuthenticationError

from distboost.executors.addresses import probe, raylets
from distboost.executors.exiting import ray_is_stuck
from distboost.types.errors import DistboostError

LEAVE_SECONDS = 3.0
WHILE_JOINING = {
    "ENABLE_RAY_CLUSTER": False,  # or Ray aims a socket at a public address, to learn one that its node already knows
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": False,  # or, under `uv run`, every actor builds an environment
    "NUM_REDIS_GET_RETRIES": 1,  # the head has just answered, so a refusal is final
}
"""Values that `ray_constants` has during `ray.init`."""


@contextmanager
def connected(address: str) -> Iterator[None]:
    """Use the caller's own connection if there is one, and else one that ends with the block."""
    if ray.is_initialized():
        own = ray.get_runtime_context().gcs_address
        if own.rpartition(":")[2] != address.rpartition(":")[2]:  # one host has many names
            raise DistboostError(f"{address}: this process is connected to {own}; call ray.shutdown() first")
        yield
        return
    if not raylets():
        raise DistboostError(
            f"{address}: this machine is not a node of the cluster; train on one that is, or join with "
            f"`ray start --address={address} --num-cpus=0`"
        )
    try:
        _join(address)
        yield
    finally:
        _leave(address)


def _leave(address: str) -> None:
    """Call `ray.shutdown`, without waiting long for a head that is lost."""
    if not probe(address, LEAVE_SECONDS):
        ray.shutdown()
        return
    # Without a head, Ray's shutdown may never return.
    atexit.unregister(ray.shutdown)
    leaving = threading.Thread(target=ray.shutdown, daemon=True)
    leaving.start()
    leaving.join(LEAVE_SECONDS)
    if leaving.is_alive():
        ray_is_stuck.set()


def _join(address: str) -> None:
    """Call `ray.init`, and undo what it changes in this process."""
    with ExitStack() as undo:
        if threading.current_thread() is threading.main_thread():  # Ray's own handler would exit without saving
            undo.callback(signal.signal, signal.SIGTERM, signal.getsignal(signal.SIGTERM) or signal.SIG_DFL)
        constants = vars(ray_constants)
        undo.callback(constants.update, {name: constants.get(name) for name in WHILE_JOINING})
        constants.update(WHILE_JOINING)
        try:
            ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
        except AuthenticationError as error:
            raise DistboostError(
                f"{address}: the cluster's token is missing or wrong; copy the head's ~/.ray/auth_token to this "
                "machine, or set RAY_AUTH_TOKEN"
            ) from error
        except (ConnectionError, RuntimeError, ValueError) as error:
            cause = " ".join(str(error.__cause__ or error).split())
            raise DistboostError(f"{address}: cannot join the cluster: {cause}") from error
