"""Which nodes get how many workers. Plain arithmetic, without Ray."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Node:
    """A living node of the cluster."""

    id: str
    name: str
    cpus: int
    """Those that are free, as are the `gpus`."""
    gpus: int = 0
    idle: bool = True

    def units(self, device: str) -> int:
        """Count the free CPUs or GPUs."""
        return self.cpus if device == "cpu" else self.gpus


@dataclass(frozen=True)
class WorkerSlot:
    """The node and the resources of one actor."""

    node: Node
    threads: int
    cpus: float = 0
    """What Ray reserves for it, as with `gpus`."""
    gpus: float = 0

    @property
    def share(self) -> float:
        """Shards are in proportion to this."""
        return self.gpus or self.cpus


def plan_slots(nodes: Sequence[Node], workers: int | None, threads: int | None, device: str) -> list[WorkerSlot]:
    """Plan a worker for each node or each GPU; or so many `workers`, first one to a node and then in proportion."""
    nodes = [node for node in nodes if node.units(device)]
    counts = Counter({node: 1 if device == "cpu" else node.gpus for node in nodes} if workers is None else {})
    for _ in range(workers if workers and nodes else 0):
        counts[min(nodes, key=lambda node: (counts[node] / node.units(device), -node.units(device)))] += 1
    slots = []
    for node, count in counts.items():
        cpus = _portion(node.cpus, count)
        gpus = 0 if device == "cpu" else min(1, _portion(node.gpus, count))
        slots += [WorkerSlot(node, threads or max(1, int(cpus)), min(threads or cpus, cpus), gpus)] * count
    return slots


def _portion(units: int, count: int) -> float:
    """Share `units` among `count` workers. Ray hands out whole units, or ten-thousandths of a single one."""
    return units // count if count <= units else units and 10_000 // math.ceil(count / units) / 10_000
