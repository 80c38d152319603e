"""Measures what docs/clusters.md reports. Start a one-node cluster on an idle machine first: `cluster/head.sh`."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path
from statistics import mean, median
from typing import Any

import numpy as np

from distboost import Placement, Settings, load_mnist
from distboost.boosting.protocols import SearchRequest, Worker
from distboost.boosting.stumps.rows import BEST_SPLIT
from distboost.executors.selection import find_cluster, start_executor
from distboost.executors.thread_pool import ThreadPool
from distboost.runs.trainer import Trainer
from distboost.types.settings import usable_cores

NODES = (1, 4, 16, 64)
RAY = ("--address", "auto")
SCALE_ROUNDS = 30
WARM_ROUNDS, TIMED_ROUNDS = 100, 40


def train(folder: Path, *arguments: object, mode: str = "--out") -> dict[str, Any]:
    """A command's metrics, with its peak memory and the seconds until it reported a first round."""
    start, first = time.perf_counter(), 0.0
    command = [sys.executable, "-um", "distboost", "train", mode, str(folder), *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as child:
        for line in child.stdout or ():
            if not first and line.startswith("round "):
                first = time.perf_counter() - start
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"failed: {' '.join(command)}")
    megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)
    return json.loads((folder / "metrics.json").read_text()) | {"first": first, "megabytes": megabytes}


def executors(scratch: Path) -> None:
    """The default run on both executors, and its replay."""
    train(scratch / "compile", "--local", "--rounds", 1)
    print("| Default run | First round after | `train_seconds` | Against threads | Replay of all rounds |")
    print("| --- | --- | --- | --- | --- |")
    threads = None
    for name, place in [("Threads", ("--local",)), ("Ray", RAY)]:
        run = train(scratch / name, *place)
        seconds, threads = run["train_seconds"], threads or run["train_seconds"]
        replay = train(scratch / name, *place, mode="--resume")["replay_seconds"]
        print(
            f"| {name} | {run['first']:.1f} s | {seconds:.1f} s | {seconds / threads:.2f}× "
            f"| {replay:.2f} s ({replay / seconds:.1%}) |"
        )
    assert (scratch / "Ray/model.json").read_bytes() == (scratch / "Threads/model.json").read_bytes()


def scale(scratch: Path) -> None:
    """MNIST, and MNIST with nine shifted copies, on threads."""
    print(f"| Images | A round (mean of the first {SCALE_ROUNDS}) | Peak memory |\n| --- | --- | --- |")
    shifts, figures = [(0, 0), *((y, x) for y in (-1, 0, 1) for x in (-1, 0, 1) if y or x), (0, 2)], []
    for copies in (1, 10):
        data, path = load_mnist(), scratch / f"{copies}.npz"
        images = np.concatenate([np.roll(data.train.x, shift, (1, 2)) for shift in shifts[:copies]])
        np.savez(path, x_train=images, y_train=np.tile(data.train.y, copies), x_test=data.test.x, y_test=data.test.y)
        run = train(scratch / f"run{copies}", path, "--local", "--rounds", SCALE_ROUNDS)
        figures.append((run["train_seconds"] / SCALE_ROUNDS * 1000, run["megabytes"]))
        print(f"| {len(images):,} | {figures[-1][0]:.0f} ms | {figures[-1][1]:,.0f} MB |")
    print("| Ratio | {:.1f}× | {:.1f}× |".format(*np.divide(*figures[::-1])))


def timed(call: Callable[[], Any], times: list[float], clock: Callable[[], float] = time.perf_counter) -> Any:
    start = clock()
    result = call()
    times.append((clock() - start) * 1000)
    return result


def compute_costs() -> dict[Any, float]:
    """Milliseconds a round for each part, and for the search of one node's shard among so many nodes."""
    learner, pool = Trainer(load_mnist(), Settings(), Placement()).learner, ThreadPool(usable_cores())
    start_executor(learner, Placement(), None, lambda line: None).close()  # makes the job read-only, as in a run
    worker, boosters = learner.job.worker(pool), learner.job.boosters(range(learner.job.booster_count), pool)
    times: dict[Any, list[float]] = {part: [] for part in (*NODES, "replay", "boosters", "driver")}

    def search(worker: Worker, nodes: tuple[int, ...], request: SearchRequest) -> list[np.ndarray]:
        return [timed(partial(worker.search, request.shards([1] * n)[0]), times[n]) for n in nodes][:1]

    for number in range(WARM_ROUNDS + TIMED_ROUNDS):
        result = learner.choose(number, partial(search, worker, NODES[: 1 if number < WARM_ROUNDS else None]))
        timed(
            partial(learner.choose, number, lambda request, best_splits=result[list(BEST_SPLIT.names)]: [best_splits]),
            times["driver"],
        )
        timed(partial(worker.boosters.advance, result), times["replay"])
        timed(partial(boosters.advance, result), times["boosters"])
    return {part: mean(figures[-TIMED_ROUNDS:]) for part, figures in times.items()}


def message_costs() -> tuple[float, float]:
    """Milliseconds that Ray adds to a search, and the driver's CPU time for each further worker, on a tiny job."""
    mnist = load_mnist()
    tiny = type(mnist)(
        mnist.train.take(mnist.train.y < 2).take(slice(64)), mnist.test.take(slice(0)), (0, 1), mnist.schema
    )
    wall, cpu = {}, {}
    for address, workers in [(None, 1), ("auto", 1), ("auto", 8)]:
        learner, placement = Trainer(tiny, Settings(filters=16), Placement()).learner, Placement(workers, 1, address)
        with closing(start_executor(learner, placement, find_cluster(placement, print), lambda line: None)) as executor:
            walls, cpus, call = [], [], partial(learner.choose, 0, partial(executor.search, []))
            for _ in range(300):
                timed(partial(timed, call, walls), cpus, time.process_time)
        wall[address, workers], cpu[address, workers] = median(walls), median(cpus)
    return wall["auto", 1] - wall[None, 1], (cpu["auto", 8] - cpu["auto", 1]) / 7


def parts(_: Path) -> None:
    """A round in its parts, and what follows from them for more nodes like this one."""
    cost, (trip, each) = compute_costs(), message_costs()
    print("| Part of a round | ms |\n| --- | --- |")
    rows = {f"Search of 1/{n} of the filters" if n > 1 else "Search of all 1,000 filters": cost[n] for n in NODES} | {
        "Replay of the last round's winners, in each worker": cost["replay"],
        "Boosters, on the driver's node": cost["boosters"],
        "Driver: drawing filters and choosing": cost["driver"],
        "Messages: there and back": trip,
        "Messages: the driver's time for each further worker": each,
    }
    for name, figure in rows.items():
        print(f"| {name} | {figure:.2f} |")

    def round_ms(nodes: int, rows: int = 1, filters: int = 1) -> float:
        """With so many times the rows and the filters. A search costs a fixed part, and a part for each filter."""
        search = cost[nodes] + (filters - 1) * per_thousand / nodes
        messages = trip + (nodes - 1) * each if nodes > 1 else 0
        return rows * (search + cost["boosters"] + cost["replay"] * (nodes > 1)) + cost["driver"] + messages

    per_thousand = (cost[1] - cost[4]) * 4 / 3
    print("\n| Projected speed-up over threads on one node | " + " | ".join(f"{n} nodes" for n in NODES[1:]) + " |")
    print("| --- " * len(NODES) + "|")
    for size in [(1, 1), (10, 1), (10, 10)]:
        figures = " | ".join(f"{round_ms(1, *size) / round_ms(n, *size):.1f}×" for n in NODES[1:])
        print(f"| {60_000 * size[0]:,} images, {1000 * size[1]:,} filters | {figures} |")
    gain, messages = cost[1] - cost[4] - cost["replay"], trip + 3 * each
    print(f"\nOn 4 nodes a round is shorter from {60_000 * messages / gain:,.0f} images with 1,000 filters.")
    print(f"Each second of start-up takes {1000 / (gain - messages):,.0f} rounds of the default run to earn back.")


if __name__ == "__main__":
    known = {part.__name__: part for part in (executors, scale, parts)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=known, default=list(known), help="scale needs no cluster")
    for name in parser.parse_args().only:
        with tempfile.TemporaryDirectory() as folder:
            os.environ["XDG_CACHE_HOME"] = folder  # the stores do not outlast the measurement
            known[name](Path(folder))
        print()
