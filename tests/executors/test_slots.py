import pytest

from distboost.executors.ray.slots import Node, plan_slots

NODES = [Node("a", "a", cpus=4), Node("b", "b", cpus=12, gpus=2), Node("c", "c", cpus=0)]


def plan(workers=None, threads=None, device="cpu", nodes=NODES):
    slots = plan_slots(nodes, workers, threads, device)
    return sorted((slot.node.id, slot.threads, slot.cpus, slot.gpus, slot.share) for slot in slots)


def test_each_node_with_cpus_gets_a_worker_and_a_share_in_proportion():
    assert plan() == plan(workers=2) == [("a", 4, 4, 0, 4), ("b", 12, 12, 0, 12)]


def test_workers_are_spread_in_proportion():
    assert plan(workers=1) == [("b", 12, 12, 0, 12)]
    assert plan(workers=4) == [("a", 4, 4, 0, 4), *[("b", 4, 4, 0, 4)] * 3]
    assert plan(workers=0) == plan(workers=3, nodes=[]) == []


def test_threads_reserve_no_more_than_a_node_has():
    assert plan(threads=6) == [("a", 6, 4, 0, 4), ("b", 6, 6, 0, 6)]


def test_each_gpu_is_a_worker():
    assert plan(device="cuda") == [("b", 6, 6, 1, 1)] * 2
    assert plan(device="cuda", workers=1) == [("b", 12, 12, 1, 1)]
    assert plan(device="cuda", workers=3) == [("b", 4, 4, 0.5, 0.5)] * 3
    assert plan(device="cuda", nodes=[Node("d", "d", cpus=0, gpus=1)]) == [("d", 1, 0, 1, 1)]


@pytest.mark.parametrize("workers", range(1, 60))
def test_all_workers_fit_their_nodes(workers):
    slots = plan_slots(NODES, workers, None, "cpu")
    assert len(slots) == workers and all(slot.share > 0 for slot in slots)
    for node in NODES:
        assert sum(slot.cpus for slot in slots if slot.node == node) <= node.cpus
