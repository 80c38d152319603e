"""Asking a cluster that can grow for the nodes that the workers need."""

import math
import os
import time
from collections.abc import Callable
from contextlib import suppress

import psutil
import ray
from ray.util.placement_group import placement_group, remove_placement_group

from distboost.executors.addresses import check_head
from distboost.executors.ray.nodes import living_nodes
from distboost.types.errors import DistboostError
from distboost.types.settings import Placement

WAIT_VARIABLE, WAIT_SECONDS = "DISTBOOST_NODE_WAIT", 600.0
REPORT_SECONDS = 30.0
LAUNCHED_LABEL = "ray.io/node-group"
"""The label of nodes that `ray up` or KubeRay has started."""
AUTOSCALER_FLAGS = ("--autoscaling-config", "--no-monitor")
"""A head has one of these if it runs an autoscaler, or if one runs beside it."""


def can_grow() -> bool:
    """Tell whether the cluster seems to have an autoscaler. Ray has no call that says so."""
    if any(node["Alive"] and LAUNCHED_LABEL in node.get("Labels", {}) for node in ray.nodes()):
        return True
    commands = (process.info["cmdline"] or () for process in psutil.process_iter(["cmdline"]))
    return any(word.startswith(AUTOSCALER_FLAGS) for command in commands for word in command)


def await_room(placement: Placement, address: str, say: Callable[[str], None]) -> None:
    """Ask the autoscaler for room for all workers, and wait for it. At the deadline, room for one is enough.

    Each worker's room is asked for by a placement group. Unlike `request_resources`, these end with a driver that is
    killed, leave other jobs' requests alone, and are met in part where the cluster may not grow enough.
    """
    unit, per_worker = ("CPU", placement.threads or 1) if placement.device == "cpu" else ("GPU", 1)
    workers = placement.workers or 1
    if sum(node.units(placement.device) // per_worker for node in living_nodes()) >= workers or not can_grow():
        return
    longest = _longest_wait()
    start, last_report = time.monotonic(), -math.inf
    groups = [placement_group([{unit: per_worker}]) for _ in range(workers)]
    try:
        while (granted := _granted(groups)) < workers and (waited := time.monotonic() - start) < longest:
            if waited - last_report > REPORT_SECONDS:
                last_report = waited
                say(
                    f"Waiting for the autoscaler: there is room for {granted} of {workers} workers, with {per_worker} "
                    f"{unit} each, after {waited:.0f} s of at most {longest:g} s ({WAIT_VARIABLE})"
                )
            time.sleep(0.5)
            check_head(address)
    finally:
        with suppress(DistboostError):  # without a head, Ray's calls would block
            check_head(address)
            for group in groups:
                remove_placement_group(group)
    if not granted and not any(node.units(placement.device) for node in living_nodes()):
        raise DistboostError(
            f"{address}: the autoscaler brought no node with {per_worker} free {unit} within {longest:g} s; see "
            f"`ray status`, or set {WAIT_VARIABLE} to more seconds"
        )
    if granted < workers:
        say(f"After {longest:g} s there is room for {granted} of {workers} workers; going on with the nodes there are")


def _granted(groups: list) -> int:
    """Count the placement groups that have their room."""
    table = ray.util.placement_group_table()
    return sum(table[group.id.hex()]["state"] == "CREATED" for group in groups)


def _longest_wait() -> float:
    """Read how many seconds to wait for the autoscaler."""
    text = os.environ.get(WAIT_VARIABLE) or str(WAIT_SECONDS)
    with suppress(ValueError):
        if float(text) >= 0:
            return float(text)
    raise DistboostError(f"{WAIT_VARIABLE} must be a number of seconds, not {text!r}")
