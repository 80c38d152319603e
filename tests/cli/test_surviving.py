"""Streams that fail, signals that land badly, and folders that cannot be made."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from distboost.cli.main import main
from distboost.cli.signals import run_interruptibly


@pytest.fixture(params=["closed", "no reader", "full"])
def failing(request, run, monkeypatch):
    """Runs a command with a standard output that cannot be written, and gives its exit status."""

    def command(line):
        if request.param == "no reader":
            reader, writer = os.pipe()
            os.close(reader)
        elif request.param == "full":
            writer = os.open("/dev/full", os.O_WRONLY) if sys.platform == "linux" else pytest.skip("needs /dev/full")
        with monkeypatch.context() as patch:
            patch.setattr(sys, "stdout", None if request.param == "closed" else os.fdopen(writer, "w"))
            status = main(line.split())
            sys.stdout.close()  # fails as it would at exit, if anything is left in it
        return status

    return command


def test_news_may_be_lost_but_lost_results_are_a_failure(failing, small_npz, capsys):
    assert failing(f"train {small_npz} --rounds 2 --filters 20 --out a") == 0
    assert Path("a/report.html").exists()
    assert failing(f"predict a {small_npz} --out p.csv") == 0
    assert failing(f"predict a {small_npz}") == failing(f"evaluate a {small_npz} --json") == 1
    assert all("standard output: cannot be written" in line for line in capsys.readouterr().err.splitlines())


def test_a_process_without_either_stream_finishes_its_run(small_npz, tmp_path):
    command = [sys.executable, "-m", "distboost", "train", small_npz, "--rounds", "2", "--out", tmp_path]
    assert subprocess.run(["sh", "-c", '"$@" >&- 2>&-', "sh", *command]).returncode == 0
    assert (tmp_path / "report.html").exists()


@pytest.mark.parametrize("command", ["train missing.npz", "experiments"])
@pytest.mark.parametrize("out", ["file/run", "new/" + "x" * 300, "link"], ids=["in a file", "too long", "dead link"])
def test_an_out_that_cannot_be_made_is_refused_first(run, command, out):
    Path("file").touch()
    Path("link").symlink_to("nowhere")
    assert f"{out}: cannot be made" in run(f"{command} --out {out}", 1)
    assert sorted(path.name for path in Path().iterdir()) == ["file", "link"]


def test_the_default_folder_is_tried_first_and_the_trial_leaves_nothing(run):
    assert "missing.npz" in run("train missing.npz --out a/b/../c", 1)
    assert not list(Path().iterdir())
    Path("runs").touch()
    assert "runs: cannot be made" in run("train missing.npz", 1)


def test_an_interrupt_that_a_library_wraps_is_still_an_interrupt():
    def wrapping():
        try:
            signal.raise_signal(signal.SIGTERM)
        except KeyboardInterrupt as error:
            raise ImportError("the C extension failed") from error

    assert run_interruptibly(wrapping) == 143
    with pytest.raises(ZeroDivisionError):
        run_interruptibly(lambda: 1 / 0)


@pytest.mark.filterwarnings("error")
def test_an_interrupt_that_python_drops_comes_again():
    class Finalised:
        def __del__(self):
            signal.raise_signal(signal.SIGINT)

    def working():
        Finalised()
        for _ in range(3000):
            time.sleep(0.01)

    assert run_interruptibly(working) == 130
