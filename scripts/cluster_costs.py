"""What a cluster costs and gains, for docs/clusters.md.

Start a one-node cluster on an idle machine first, with `cluster/head.sh`. FOLDER is that of benchmarks/scaling.py.
"""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import mean, median
from typing import Any

import numpy as np
import ray
from benchmarks.measuring import figure, heading, row
from benchmarks.scaling import FAST, REPEATS, ROWS, Stopwatch, recorded_run, run_parts, warped_mnist

from distboost import Placement, Settings, load_mnist
from distboost.boosting.protocols import Worker
from distboost.boosting.stumps.rows import BEST_SPLIT
from distboost.boosting.stumps.search import SearchRequest
from distboost.boosting.trees.sampling import DrawRequest, Plan
from distboost.data.stored import bytes_read
from distboost.executors.selection import find_cluster, start_executor
from distboost.executors.thread_pool import ThreadPool
from distboost.kernels.vectors import BLOCK
from distboost.runs.trainer import Trainer
from distboost.types.settings import usable_cores

NODES = (1, 4, 16, 64)
WARM_ROUNDS, TIMED_ROUNDS = 100, 40
WORKER_ROUNDS = 2000
PROJECTED_ROWS, TIMED_ROWS = 100_000_000, 2_000_000
"""The rows of the projection for trees, and those of them whose scoring is timed."""
NETWORK = 10e9 / 8
"""Bytes a second into the driver's node."""


def train(folder: Path, *arguments: object, mode: str = "--out") -> dict[str, Any]:
    """Give a command's metrics."""
    command = [sys.executable, "-m", "distboost", "train", mode, str(folder), *map(str, arguments)]
    subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
    return json.loads((folder / "metrics.json").read_text())


def executors(_: Path) -> None:
    """Run each preset on MNIST on both executors, and replay it."""
    heading("MNIST", "On", "Start-up, s", "Loop, s", "Against threads", "Replay of all rounds, s")
    for name, options in ("fast", ("--depth", FAST.depth, "--augment", FAST.augment)), ("classic", ()):
        with tempfile.TemporaryDirectory() as scratch:
            train(Path(scratch, "compile"), "--preset", name, "--local", "--rounds", 1)
            threads = None
            for executor, place in [("Threads", ("--local",)), ("Ray", ("--address", "auto"))]:
                run = train(folder := Path(scratch, executor), "--preset", name, *options, *place)
                seconds, threads = run["train_seconds"], threads or run["train_seconds"]
                replay = figure(train(folder, *place, mode="--resume")["replay_seconds"])
                times = figure(run["startup_seconds"]), figure(seconds)
                row(f"`{name}`", executor, *times, f"{seconds / threads:.2f}×", replay)
            assert Path(scratch, "Ray/model.json").read_bytes() == Path(scratch, "Threads/model.json").read_bytes()


def workers(folder: Path) -> None:
    """Run `fast` on the large store with one and with two workers of one thread."""

    def reads(executor: Any) -> list[int]:
        actors = [handle._actor for handle in executor._workers.actors]
        return ray.get([actor.__ray_call__.remote(lambda _: bytes_read()) for actor in actors])

    heading("Workers", "Loop, s", "Each run", "Speed-up", "Read by each, GB")
    runs: dict[int, list[dict[str, Any]]] = {1: [], 2: []}
    histories = set()
    for count in [*runs] * REPEATS:
        trainer = Trainer(warped_mnist(folder), replace(FAST, rounds=WORKER_ROUNDS), Placement(count, 1, "auto"))
        runs[count].append(Stopwatch().run(trainer, reads))
        histories.add(b"".join(result.tobytes() for result in trainer.training.history))
    assert len(histories) == 1
    times = {count: [run["seconds"] for run in own] for count, own in runs.items()}
    for count, own in times.items():
        speed_up, read = median(times[1]) / median(own), (figure(size / 1e9) for size in runs[count][0]["after"])
        row(count, figure(median(own)), ", ".join(map(figure, own)), f"{speed_up:.2f}×", " and ".join(read))


def timed(call: Callable[[], Any], times: list[float], clock: Callable[[], float] = time.perf_counter) -> Any:
    """Give a call's result, and add its milliseconds to `times`."""
    start = clock()
    result = call()
    times.append((clock() - start) * 1000)
    return result


def message_costs() -> tuple[float, float]:
    """Give the milliseconds that Ray adds to a tiny search, and the driver's CPU time for each further worker."""
    mnist = load_mnist()
    few = mnist.train.take(mnist.train.y < 2).take(slice(64))
    tiny, wall, cpu = replace(mnist, train=few, test=mnist.test.take(slice(0)), classes=(0, 1)), {}, {}
    for address, count in [(None, 1), ("auto", 1), ("auto", 4)]:
        learner, placement = Trainer(tiny, Settings(filters=16), Placement()).learner, Placement(count, 1, address)
        with closing(start_executor(learner, placement, find_cluster(placement, print), lambda line: None)) as executor:
            walls, cpus, call = [], [], partial(learner.choose, [], partial(executor.search, []))
            for _ in range(300):
                timed(partial(timed, call, walls), cpus, time.process_time)
        wall[address, count], cpu[address, count] = median(walls), median(cpus)
    return wall["auto", 1] - wall[None, 1], (cpu["auto", 4] - cpu["auto", 1]) / 3


def scoring_costs(folder: Path, plans: list[Plan]) -> dict[int, float]:
    """Give, for each number of nodes, the seconds of one thread in which the fullest shards answer all plans.

    A plan scores as many rows however many there are, so on PROJECTED_ROWS only its share is smaller. A real shard
    scores its part of the first TIMED_ROWS, with real trees, and the time is scaled to the fullest shard's rows.
    """
    store = warped_mnist(folder)
    trainer = Trainer(warped_mnist(folder, ROWS // 100), FAST, Placement())
    trainer.boost()
    job = Trainer(store, trainer.settings, Placement()).learner.job
    labels, given = np.resize(job.y, PROJECTED_ROWS), np.ones(PROJECTED_ROWS, bool)
    shard = replace(job, y=labels, given=given, features=trainer.learner.job.features).worker(ThreadPool(1))
    shard.boosters.advance(trainer.training.history)
    blocks, costs = np.arange(PROJECTED_ROWS // BLOCK), dict.fromkeys(NODES, 0.0)
    for plan in plans:
        plan, times = plan._replace(share=plan.share * ROWS / PROJECTED_ROWS), []
        scored, request = plan.scored_blocks(blocks, len(blocks)), DrawRequest(plan, 0, PROJECTED_ROWS)
        timed(partial(shard.search, replace(request, stop=TIMED_ROWS)), times, time.process_time)
        a_block = times[0] / 1000 / scored[: TIMED_ROWS // BLOCK].sum()
        for nodes in NODES:
            parts = request.shards([1] * nodes)
            costs[nodes] += a_block * max(scored[part.first // BLOCK : part.stop // BLOCK].sum() for part in parts)
    return costs


def trees(folder: Path) -> None:
    """Take `fast` apart, and project it to PROJECTED_ROWS on more nodes."""
    run, (trip, each) = recorded_run(folder), message_costs()
    plans, seconds, sent = zip(*run["draws"], strict=True)
    scoring = scoring_costs(folder, [Plan(*plan) for plan in plans])
    growing, transfer = run["loop"] - sum(seconds) - run["serial"], sum(sent) / NETWORK
    heading("Part of `fast`, on one thread", "Seconds")
    for nodes in NODES:
        row(f"Scoring: the fullest of {nodes} shards" if nodes > 1 else "Scoring all rows", figure(scoring[nodes]))
    row("Driver: binning, growing and watching, which its threads share", figure(growing))
    row("Driver: what its threads cannot share", figure(run["serial"]))
    row(f"Sending {len(plans)} working sets, {sum(sent) / 1e9:.1f} GB, at 10 Gbit/s", figure(transfer))

    def loop_seconds(nodes: int, cores: int) -> float:
        messages = transfer + len(plans) * (trip + (nodes - 1) * each) / 1000 if nodes > 1 else 0
        return (scoring[nodes] + growing) / cores + run["serial"] + messages

    heading("Cores in a node", "One node, s", *(f"{nodes} nodes" for nodes in NODES[1:]))
    for cores in 1, 2, 4, 16:
        one = loop_seconds(1, cores)
        row(cores, figure(one), *(f"{one / loop_seconds(nodes, cores):.1f}×" for nodes in NODES[1:]))


def stump_costs() -> dict[Any, float]:
    """Give the milliseconds a round for each part, and for the search of one node's shard among so many nodes."""
    learner, pool = Trainer(load_mnist(), Settings(), Placement()).learner, ThreadPool(usable_cores())
    start_executor(learner, Placement(), None, lambda line: None).close()  # makes the job read-only, as in a run
    worker, boosters = learner.job.worker(pool), learner.job.boosters(range(learner.job.booster_count), pool)
    times: dict[Any, list[float]] = {part: [] for part in (*NODES, "replay", "boosters", "driver")}

    def search(worker: Worker, nodes: tuple[int, ...], request: SearchRequest) -> list[np.ndarray]:
        return [timed(partial(worker.search, request.shards([1] * n)[0]), times[n]) for n in nodes][:1]

    history: list[np.ndarray] = []
    for number in range(WARM_ROUNDS + TIMED_ROUNDS):
        result = learner.choose(history, partial(search, worker, NODES[: 1 if number < WARM_ROUNDS else None]))
        answers = [result[list(BEST_SPLIT.names)]]
        timed(partial(learner.choose, history, lambda request, answers=answers: answers), times["driver"])
        timed(partial(worker.boosters.advance, [result]), times["replay"])
        timed(partial(boosters.advance, [result]), times["boosters"])
        history.append(result)
    return {part: mean(figures[-TIMED_ROUNDS:]) for part, figures in times.items()}


def stumps(_: Path) -> None:
    """Take a round of `classic` apart, and project it to more nodes like this one."""
    cost, (trip, each) = stump_costs(), message_costs()
    heading("Part of a round", "ms")
    parts = {f"Search of 1/{n} of the filters" if n > 1 else "Search of all 1,000 filters": cost[n] for n in NODES} | {
        "Replay of the last round's winners, in each worker": cost["replay"],
        "Boosters, on the driver's node": cost["boosters"],
        "Driver: drawing filters and choosing": cost["driver"],
        "Messages: there and back": trip,
        "Messages: the driver's time for each further worker": each,
    }
    for name, milliseconds in parts.items():
        row(name, f"{milliseconds:.2f}")
    per_thousand = (cost[1] - cost[4]) * 4 / 3

    def round_ms(nodes: int, rows: int, filters: int) -> float:
        """With so many times the rows and the filters. A search costs a fixed part, and a part for each filter."""
        search = cost[nodes] + (filters - 1) * per_thousand / nodes
        messages = trip + (nodes - 1) * each if nodes > 1 else 0
        return rows * (search + cost["boosters"] + cost["replay"] * (nodes > 1)) + cost["driver"] + messages

    heading("Projected speed-up over one node", *(f"{n} nodes" for n in NODES[1:]))
    for size in [(1, 1), (10, 1), (10, 10)]:
        speed_ups = (f"{round_ms(1, *size) / round_ms(n, *size):.1f}×" for n in NODES[1:])
        row(f"{60_000 * size[0]:,} images, {1000 * size[1]:,} filters", *speed_ups)


if __name__ == "__main__":
    run_parts(__doc__, executors, workers, trees, stumps)
