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
    """The CPUs that are free. Likewise `gpus`."""
    gpus: int = 0
    idle: bool = True
    """Whether all of its CPUs and GPUs are free."""

    def units(self, device: str) -> int:
        """Count the free CPUs or GPUs."""
        return self.cpus if device == "cpu" else self.gpus


@dataclass(frozen=True)
class WorkerSlot:
    """The node and the resources of one actor."""

    node: Node
    threads: int
    cpus: float = 0
    """The CPUs that Ray reserves for it. Likewise `gpus`."""
    gpus: float = 0

    @property
    def share(self) -> float:
        """The worker's capacity, to which its shard of a search is in proportion."""
        return self.gpus or self.cpus


def plan_slots(nodes: Sequence[Node], workers: int | None, threads: int | None, device: str) -> list[WorkerSlot]:
    """Plan a worker for each node or each GPU; or so many `workers`, first one to a node and then in proportion."""
    nodes = [node for node in nodes if node.units(device)]
    counts: Counter[Node] = Counter()
    if workers is None:
        counts.update({node: 1 if device == "cpu" else node.gpus for node in nodes})
    elif nodes:
        for _ in range(workers):
            least_loaded = min(nodes, key=lambda node: (counts[node] / node.units(device), -node.units(device)))
            counts[least_loaded] += 1
    slots = []
    for node, count in counts.items():
        cpus = _portion(node.cpus, count)
        gpus = 0 if device == "cpu" else min(1, _portion(node.gpus, count))
        slots += [WorkerSlot(node, threads or max(1, int(cpus)), min(threads or cpus, cpus), gpus)] * count
    return slots


def _portion(units: int, count: int) -> float:
    """Share `units` among `count` workers. Ray hands out whole units, or ten-thousandths of a single one."""
    if count <= units or not units:
        return units // count
    workers_per_unit = math.ceil(count / units)
    return 10_000 // workers_per_unit / 10_000
