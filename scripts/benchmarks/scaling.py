"""How training scales on one machine: with threads, rows and classes, and against LightGBM and XGBoost.

Run `python -m benchmarks.scaling FOLDER [PART ...]` in scripts/, on an idle machine. FOLDER gets 3.5 GB of stores,
which later runs use again. docs/clusters.md reports the figures.
"""

import argparse
import json
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

import distboost
from benchmarks import large_peers
from benchmarks.measuring import alone, figure, heading, row
from distboost import Placement, Settings, preset
from distboost.boosting.protocols import Executor
from distboost.data.readers.store_format import is_store, write_store
from distboost.data.stored import bytes_read
from distboost.executors.selection import find_cluster, start_executor
from distboost.executors.thread_pool import WORTH_A_THREAD, ThreadPool
from distboost.features.added_images import WARPED
from distboost.kernels.features.augmentation import draw_warps, warp
from distboost.kernels.vectors import read_only
from distboost.runs.trainer import Trainer
from distboost.types.dataset import Dataset, ImageSchema, Split

ROWS = 4_000_000
REPEATS = 3
"""Speed-ups are of the medians of so many runs, taken in turn."""
GOAL = 0.01
"""The test error that the peers race to."""
FAST = preset("fast", depth=5, augment=0)
"""`fast` with the settings fixed that it would fit to the data, so that runs differ only in their rows."""
MNIST_RUNS = {"`fast`": FAST, "`classic`, 100 rounds": preset("classic", rounds=100)}


def warped_mnist(folder: Path, rows: int = ROWS) -> Path:
    """Give a store of MNIST's training images and warped copies of them, `rows` in all, and its plain test images."""
    path, mnist = folder / f"mnist-{rows}.zarr", distboost.load_mnist()

    def batches() -> Iterator[tuple[int, np.ndarray]]:
        for first in range(0, rows, len(mnist.train)):
            images = read_only(mnist.train.x[: rows - first, ..., None])
            copies = images.copy()
            if first:
                knots = draw_warps(2**20, np.arange(first, first + len(images)), WARPED, *images.shape[1:3])
                warp(images, knots, False, copies)
            yield 0, copies[..., 0]
        yield 1, mnist.test.x

    if not (path.exists() and is_store(path)):
        labels = np.resize(mnist.train.y, rows), mnist.test.y
        write_store(path, batches(), labels, (None, None), mnist.classes, lambda: mnist.schema)
    return path


@dataclass
class Stopwatch:
    """Times the parts of one run's loop by a `clock`.

    Attributes:
        shared: the seconds in work that a pool would hand to several threads.
        searches: each call of the workers: its request, its seconds, and the bytes of its answers if they are rows.
        rounds: the clock's time as each round began.
    """

    clock: Callable[[], float] = time.perf_counter
    shared: float = 0.0
    searches: list[tuple[Any, float, int]] = field(default_factory=list)
    rounds: list[float] = field(default_factory=list)

    def run(self, trainer: Trainer, after: Callable[[Executor], Any] = lambda executor: None) -> dict[str, Any]:
        """Run a trainer's loop. Gives its seconds, and what `after` makes of the executor before that is closed."""
        placement, learner = trainer.placement, trainer.learner
        with closing(start_executor(learner, placement, find_cluster(placement, print), lambda line: None)) as executor:
            search = executor.search
            learner.warm_up(lambda request: search([], request))

            def timed_search(history: Any, request: Any) -> list[Any]:
                start, answers = self.clock(), search(history, request)
                seconds = self.clock() - start
                parts = [part for answer in answers if isinstance(answer, list) for part in answer]
                self.searches.append((request, seconds, sum(getattr(a, "nbytes", 0) for part in parts for a in part)))
                return answers

            def timed_choose(history: Any, search: Any) -> np.ndarray:
                self.rounds.append(self.clock())
                return choose(history, search)

            choose, learner.choose, executor.search = learner.choose, timed_choose, timed_search
            self.shared, start = 0.0, self.clock()
            trainer.training.run(executor, (), np.inf)
            return {"seconds": self.clock() - start, "after": after(executor)}

    def watch_pools(self) -> None:
        """Count `shared` from now on, in a process whose pools have one thread."""
        plain_map, inside = ThreadPool.map, False

        def timed(method: Any, is_divisible: Callable[[Any], bool]) -> Any:
            def call(pool: ThreadPool, function: Any, items: Any, work: float = np.inf, *rest: Any) -> Any:
                nonlocal inside
                if inside or work < 2 * WORTH_A_THREAD or not is_divisible(items):
                    return method(pool, function, items, work, *rest)
                inside, start = True, self.clock()
                results = method(pool, function, items, work, *rest)
                inside, self.shared = False, self.shared + self.clock() - start
                return results

            return call

        ThreadPool.map = timed(plain_map, lambda items: len(items) > 1)
        ThreadPool.split = timed(ThreadPool.split, lambda count: count > 1)


def load_kernels(settings: Settings) -> None:
    """Train a little, so that nothing is compiled or loaded while the clock runs."""
    mnist = distboost.load_mnist()
    few = replace(mnist, train=mnist.train.take(slice(5000)), test=mnist.test.take(slice(100)))
    distboost.train(few, replace(settings, rounds=2), Placement(threads=1))


def loop_seconds(data: Any, settings: Settings, threads: int) -> dict[str, Any]:
    """Time a loop, and on one thread the share of it that more threads could not have shared."""
    watch = Stopwatch()
    if threads == 1:
        watch.watch_pools()
    seconds = watch.run(Trainer(data, settings, Placement(threads=threads)))["seconds"]
    return {"seconds": seconds, "serial": 1 - watch.shared / seconds}


def threads(_: Path) -> None:
    heading("MNIST", "One thread, s", "Two threads, s", "Speed-up", "Each pair", "Work that threads cannot share")
    for name, settings in MNIST_RUNS.items():
        pairs = [[alone(loop_seconds, "mnist", settings, count) for count in (1, 2)] for _ in range(REPEATS)]
        one, two = (median(run["seconds"] for run in runs) for runs in zip(*pairs, strict=True))
        each = ", ".join(f"{first['seconds'] / second['seconds']:.2f}" for first, second in pairs)
        serial = median(first["serial"] for first, _ in pairs)
        row(name, figure(one), figure(two), f"{one / two:.2f}×", each, f"{serial:.1%}")


def whole_run(store: Path) -> dict[str, Any]:
    """Run `fast` on one thread, from opening the store to the calibrated model, by CPU time."""
    load_kernels(FAST)
    watch = Stopwatch(time.process_time)
    watch.watch_pools()
    start, trainer = watch.clock(), Trainer(store, FAST, Placement(threads=1))
    loop = watch.run(trainer)["seconds"]
    trainer.finish()
    times, checks = [*watch.rounds, watch.rounds[0] + loop], trainer.training.checks
    return {
        "seconds": watch.clock() - start,
        "loop": loop,
        "serial": loop - watch.shared,
        "read": bytes_read(),
        "curve": [(times[check.round] - start, check.test_error) for check in checks],
        "draws": [(request.plan, seconds, sent) for request, seconds, sent in watch.searches],
    }


def recorded_run(folder: Path, rows: int = ROWS, again: bool = False) -> dict[str, Any]:
    """Give the figures of `whole_run`, which are kept in the folder for the other parts."""
    file = folder / f"fast-{rows}.json"
    if again or not file.exists():
        file.write_text(json.dumps(alone(whole_run, warped_mnist(folder, rows))))
    return json.loads(file.read_text())


def rows(folder: Path) -> None:
    heading("Images", "Whole run, s", "Of that, the shard", "Peak MB", "Read, GB", "Test error")
    for count in ROWS // 10, ROWS:
        run = recorded_run(folder, count, again=True)
        figures = run["seconds"], sum(seconds for _, seconds, _ in run["draws"]), run["MB"], run["read"] / 1e9
        row(f"{count:,}", *map(figure, figures), f"{run['curve'][-1][1]:.2%}")


def peers(folder: Path) -> None:
    """Each peer gets a little over ten times the seconds in which `fast` reaches the GOAL."""
    ours = next(seconds for seconds, error in recorded_run(folder)["curve"] if error <= GOAL)
    print(f"\n`fast` reaches {GOAL:.0%} after {ours:.1f} s.")
    allowed = large_peers.FACTOR * ours
    heading(f"In {allowed:.0f} s", "Images used", "Binning, s", "Rounds", "Least test error", "Peak MB")
    for name, peer in large_peers.PEERS.items():
        for count in ROWS, ROWS // 10, 60_000:
            result = alone(large_peers.race, peer, warped_mnist(folder), count, allowed)
            errors, binning = result["errors"], result["binning"]
            outcome = (figure(binning), len(errors), f"{min(errors):.2%}") if errors else ("unfinished", 0, "")
            row(name, f"{count:,}", *outcome, figure(result["MB"]))


def many_classes(rounds: int, path: Path) -> dict[str, Any]:
    random = np.random.default_rng(0)
    y = np.arange(22_000, dtype=np.int32) % 1000
    x = (random.uniform(0, 120, (1000, 16, 16))[y] + random.normal(0, 40, (len(y), 16, 16))).clip(0, 255).astype("u1")
    data = Dataset(Split(x[2000:], y[2000:]), Split(x[:2000], y[:2000]), tuple(range(1000)), ImageSchema((16, 16)))
    classifier = distboost.train(data, replace(FAST, rounds=rounds, channels="gradients")).classifier
    classifier.save(path)
    return {"leaves": classifier.model.leaves.nbytes / 1e6}


def load_model(path: Path) -> dict[str, Any]:
    return {"rounds": distboost.Classifier.load(path).model.rounds}


def classes(_: Path) -> None:
    heading("1,000 classes, rounds", "Leaves, MB", "Peak MB: training and saving", "Peak MB: loading")
    with tempfile.TemporaryDirectory() as scratch:
        for rounds in 10, 2400:
            trained = alone(many_classes, rounds, path := Path(scratch, "model.json"))
            row(f"{rounds:,}", *map(figure, (trained["leaves"], trained["MB"], alone(load_model, path)["MB"])))


def run_parts(description: str | None, *parts: Callable[[Path], None]) -> None:
    """Run the parts that the command line names, or all of them."""
    known, parser = {part.__name__: part for part in parts}, argparse.ArgumentParser(description=description)
    folder_help = "where the stores are kept (default: a temporary folder)"
    parser.add_argument("folder", nargs="?", type=Path, metavar="FOLDER", help=folder_help)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"some of {', '.join(known)} (default: all)")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(known):
        parser.error(f"no part is called {unknown.pop()}")
    with tempfile.TemporaryDirectory() as scratch:
        for name in options.parts or known:
            known[name](options.folder or Path(scratch))


if __name__ == "__main__":
    run_parts(__doc__, threads, rows, peers, classes)
