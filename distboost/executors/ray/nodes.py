"""Listing the cluster's nodes and their free CPUs and GPUs."""

import time
from collections.abc import Callable

import ray
from ray._private.state import available_resources_per_node

from distboost.executors.ray.slots import Node
from distboost.types.errors import DistboostError

SETTLE_SECONDS = 1.0
"""The CPUs of a run that has just ended take a moment to show as free."""
FREE_SECONDS = 10.0
"""The longest wait for a free CPU or GPU."""


def living_nodes() -> list[Node]:
    """List the nodes, with their free resources."""
    free, nodes = available_resources_per_node(), []
    for node in ray.nodes():
        if node["Alive"]:
            node_id, total = node["NodeID"], node["Resources"]
            cpus, gpus = (int(free.get(node_id, {}).get(kind, 0)) for kind in ("CPU", "GPU"))
            idle = (cpus, gpus) == (int(total.get("CPU", 0)), int(total.get("GPU", 0)))
            name = f"{node['NodeManagerAddress']} (node {node_id[:6]})"
            nodes.append(Node(node_id, name, cpus, gpus, idle))
    return nodes


def await_free_nodes(device: str, address: str, say: Callable[[str], None]) -> list[Node]:
    """List the living nodes, once some have room for a worker."""
    unit = "CPU" if device == "cpu" else "GPU"
    start, told = time.monotonic(), False
    total = int(ray.cluster_resources().get(unit, 0))
    if not total:
        other = "--local" if device == "cpu" else "--device cpu"
        raise DistboostError(
            f"{address}: the cluster has no {unit}; add a node with `ray start --address={address} "
            f"--num-{unit.lower()}s=N`, or use {other}"
        )
    while True:
        nodes, waited = living_nodes(), time.monotonic() - start
        settled = waited > SETTLE_SECONDS or all(node.idle for node in nodes)
        if settled and any(node.units(device) for node in nodes):
            return nodes
        if waited > FREE_SECONDS:
            raise DistboostError(
                f"{address}: other work holds all {total} of the cluster's {unit}s (see `ray status`); end it, add a "
                "node, or use --local"
            )
        if settled and not told:
            say(f"Waiting for a free {unit}")
            told = True
        time.sleep(0.1)
