"""Ending a process whose Ray could not be shut down."""

import atexit
import os
from threading import Event

ray_is_stuck = Event()
"""Set once a cluster was left without its head. Ray's own handler at exit would then crash the process."""


def exit_status(status: int) -> int:
    """Give a command's `status` back, and see to it that the process ends with it. The caller flushes the streams."""
    if ray_is_stuck.is_set():
        atexit.register(os._exit, status)
    return status
