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

import numpy as np
import psutil
from samples import blobs

from distboost.cli import main as cli

HERE = Path(__file__).parent
RECIPES = HERE.parents[1] / "cluster"
PATIENCE = 180
ENDLESS = ("--rounds", 100_000)
TREES = ("--preset", "fast", "--depth", 3, "--filters", 20, "--sample", 200)
SEARCHING = r"round [1-9]\d+/"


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


def saved_blobs(folder, **shape):
    data, path = blobs(**shape), folder / "blobs.npz"
    np.savez(path, x_train=data.train.x, y_train=data.train.y, x_test=data.test.x, y_test=data.test.y)
    return path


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
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]

    def start_head(self, *options, cpus=2, ip="127.0.0.1", **how):
        self.address = f"{ip}:{self.port}"
        return self._start([RECIPES / "head.sh", f"--port={self.port}", *options], cpus, ip, **how)

    def start_autoscaling_head(self, most_nodes):
        """A head without CPUs, whose autoscaler starts nodes of one CPU on this machine. Ray has it for tests."""
        head, kind = "f" * 51 + "00000", "ray.head.default"
        provider = {"type": "fake_multinode", "gcs_address": f"127.0.0.1:{self.port}", "launch_multiple": True}
        provider |= dict.fromkeys(["use_node_id_as_ip", "disable_node_updaters", "disable_launch_config_check"], True)
        node = {"resources": {"CPU": 1, "object_store_memory": 100_000_000}, "max_workers": most_nodes}
        kinds = {kind: {"resources": {}, "max_workers": 0, "node_config": {}}, "one": node | {"node_config": {}}}
        config = {"cluster_name": "test", "provider": provider, "available_node_types": kinds, "head_node_type": kind}
        config |= {"max_workers": most_nodes, "auth": {}, "file_mounts": {}, "cluster_synced_files": []}
        config |= {f"{step}_commands": [] for step in ("initialization", "worker_setup", "worker_start_ray")}
        config |= {"idle_timeout_minutes": 5}
        (file := self.home / "autoscaling.yaml").write_text(json.dumps(config))
        own = {"RAY_CLOUD_INSTANCE_ID": head, "RAY_OVERRIDE_NODE_ID_FOR_TESTING": head, "RAY_FAKE_CLUSTER": "1"}
        return self.start_head(f"--autoscaling-config={file}", cpus=0, AUTOSCALER_UPDATE_INTERVAL_S="1", **own)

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
