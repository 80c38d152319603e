"""Commands and clusters as child processes. A test waits for their lines, and ends only what it started."""

import json
import os
import queue
import re
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil

from distboost.cli import main as cli

HERE = Path(__file__).parent
RECIPES = HERE.parents[1] / "cluster"
PATIENCE = 180
ENDLESS = ("--rounds", 100_000)


class Process:
    def __init__(self, *command, **options):
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        self.child = psutil.Popen(list(map(str, command)), text=True, **streams, **options)
        self.output, self._lines = "", queue.Queue()
        threading.Thread(target=self._read, daemon=True).start()

    def _read(self):
        with self.child.stdout as lines:
            for line in lines:
                self._lines.put(line)
        self._lines.put("")

    def _next_line(self):
        line = self._lines.get(timeout=PATIENCE)
        self.output += line
        return line

    def expect(self, *patterns):
        """Read on until each pattern has appeared, in any order."""
        left, deadline = set(patterns), time.monotonic() + PATIENCE
        while left:
            line = self._next_line()
            assert line and time.monotonic() < deadline, f"no {left} in:\n{self.output[-3000:]}"
            left = {pattern for pattern in left if not re.search(pattern, line)}

    def finish(self, status=0):
        while self._next_line():
            pass
        assert self.child.wait(PATIENCE) == status, self.output[-3000:]
        assert "Traceback" not in self.output
        return self.output

    def stop(self, number):
        """Send a signal, and give the output once the process has ended as that signal should end it."""
        self.child.send_signal(number)
        return self.finish({signal.SIGUSR1: 0, signal.SIGKILL: -number}.get(number, 128 + number))

    def family(self):
        return [self.child, *self.child.children(recursive=True)] if self.child.poll() is None else []

    def signal_family(self, number):
        for process in self.family():
            with suppress(psutil.NoSuchProcess):
                process.send_signal(number)

    def close(self):
        self.signal_family(signal.SIGKILL)
        self.child.wait()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()


def trainer(*arguments, paced=False, prefix=(), **options):
    command = [HERE / "paced.py"] if paced else ["-m", "distboost"]
    return Process(*prefix, sys.executable, *command, "train", *arguments, **options)


def metrics_of(folder):
    return json.loads((folder / "metrics.json").read_text())


def train_here(*arguments):
    assert cli.main(list(map(str, ["train", *arguments, "--local"]))) == 0


def assert_undisturbed(folder, *arguments):
    """The run in `folder` left the model and the history that `arguments` give at once, on threads."""
    with tempfile.TemporaryDirectory() as plain:
        rounds = () if "--rounds" in arguments else ("--rounds", metrics_of(folder)["rounds"])
        train_here(*arguments, *rounds, "--out", plain)
        for name in ("model.json", "history.csv"):
            assert (folder / name).read_bytes() == Path(plain, name).read_bytes()


class Cluster(ExitStack):
    """A cluster from the by-hand recipes, which contacts nothing outside itself and notices a lost node in seconds."""

    def __init__(self):
        super().__init__()
        self.home = Path(self.enter_context(tempfile.TemporaryDirectory(dir="/tmp")))  # sockets need short paths
        (self.home / "ray_bootstrap_config.yaml").write_text("{}")
        self.env = {name: value for name, value in os.environ.items() if not name.startswith("RAY_")} | {
            "HOME": str(self.home),
            "PATH": os.pathsep.join([str(HERE / "bin"), str(Path(sys.executable).parent), os.environ["PATH"]]),
            "RAY_TMPDIR": str(self.home),
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_USAGE_STATS_REPORT_URL": "",
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
            "RAY_health_check_initial_delay_ms": "0",
            "RAY_health_check_period_ms": "500",
            "RAY_health_check_timeout_ms": "2000",
            "RAY_health_check_failure_threshold": "3",
            "PYTHONUNBUFFERED": "1",
        }
        self.nodes, self.drivers = [], []

    def start_head(self, cpus=2, ip="127.0.0.1", **how):
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        self.address = f"{ip}:{port}"
        return self._start([RECIPES / "head.sh", f"--port={port}"], cpus, ip, **how)

    def add_node(self, cpus=1, ip="127.0.0.1", **how):
        return self._start([RECIPES / "worker.sh", self.address], cpus, ip, **how)

    def _start(self, recipe, cpus, ip, gpus=0, store=300_000_000, prefix=(), **env):
        options = f"--num-cpus={cpus}", f"--num-gpus={gpus}", f"--object-store-memory={store}", "--block"
        ports = "--min-worker-port=0", "--max-worker-port=0"
        node = Process(*prefix, *recipe, *options, *ports, env=self.env | {"NODE_IP": ip} | env, cwd=self.home)
        self.nodes.append(self.enter_context(node))
        node.expect("will now block")
        return node

    def train(self, *arguments, paced=False, prefix=(), **env):
        return self._drive(trainer(*arguments, paced=paced, prefix=prefix, env=self.env | env, cwd=self.home))

    def python(self, code, *arguments):
        return self._drive(Process(sys.executable, "-c", code, *arguments, env=self.env, cwd=self.home))

    def _drive(self, process):
        self.drivers.append(self.enter_context(process))
        return process

    def actors(self, kind=""):
        """The processes of the Worker or Booster actors, by their titles."""
        found = []
        for process in (process for node in self.nodes for process in node.family()):
            with suppress(psutil.Error):
                if re.match(f"ray::({kind or 'Worker|Booster'})", "".join(process.cmdline())):
                    found.append(process)
        return found
