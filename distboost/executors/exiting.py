"""Ending a process whose Ray could not be shut down."""

import atexit
import os
from threading import Event

ray_is_stuck = Event()
"""Set once a cluster was left without its head. Ray's own handler at exit would then crash the process."""


def exit_status(status: int) -> int:
    """Return a command's `status`. If Ray is stuck, exit with it before Ray's handler runs; the caller must flush."""
    if ray_is_stuck.is_set():
        atexit.register(os._exit, status)
    return status
