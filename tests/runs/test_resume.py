"""Checkpoints, signals and time limits in local mode: each way of stopping leads to the undisturbed run's model."""

import resource
import shlex
import shutil
import signal

import numpy as np
import pytest
from executors.processes import ENDLESS, assert_undisturbed, metrics_of, trainer

import distboost
from distboost.cli import main as cli
from distboost.runs.checkpoint import read_checkpoint

FILTERS = ("--filters", 40)
VALIDATION = ("--validation", 0.2, "--patience", 40)


@pytest.fixture
def out(tmp_path):
    return tmp_path / "a run"


@pytest.fixture
def train(capsys):
    def run(*arguments, status=0):
        assert cli.main(["train", *map(str, arguments)]) == status
        printed = capsys.readouterr()
        return printed.err if status else printed.out

    return run


def saved_rounds(folder):
    return len(read_checkpoint(folder).history)


def files_of(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT, signal.SIGTERM], ids=lambda number: number.name)
def test_a_stopped_run_resumes(train, small_npz, out, number):
    with trainer(small_npz, *FILTERS, *ENDLESS, "--out", out, paced=True) as run:
        run.expect(r"round [4-9]\d+/")
        assert "another trainer is using this folder" in train("--resume", out, status=1)
        assert "already exists" in train(small_npz, "--out", out, status=1)
        output = run.stop(number)
    done = saved_rounds(out)
    assert done > 20 and not (out / "model.json").exists()
    if number != signal.SIGKILL:
        assert output.endswith(f"Saved {done} rounds. To carry on: distboost train --resume {shlex.quote(str(out))}\n")
    train("--resume", out, "--rounds", done + 25, "--workers", 3)
    assert metrics_of(out)["rounds"] == done + 25
    assert_undisturbed(out, small_npz, *FILTERS)


def test_a_full_disk_leaves_the_last_checkpoint_whole(train, small_npz, out):
    train(small_npz, *FILTERS, "--rounds", 5, "--out", out)  # and so no cache is left to write
    with trainer("--resume", out, *ENDLESS, paced=True) as run:
        run.expect(r"round [4-9]\d+/")
        run.child.rlimit(resource.RLIMIT_FSIZE, (1000, 1000))
        *_, hint, error = run.finish(1).splitlines()
    done = saved_rounds(out)
    assert done > 20 and hint.startswith(f"Saved {done} rounds") and "checkpoint.npz: cannot be written" in error
    assert not list(out.glob(".*.draft"))
    train("--resume", out, "--rounds", done + 5)
    assert_undisturbed(out, small_npz, *FILTERS)


@pytest.mark.parametrize("options", [(), ("--one-sided", "--limit", 300, "--seed", 3), VALIDATION], ids=str)
def test_a_larger_rounds_extends_a_finished_run(train, small_npz, out, options):
    train(small_npz, *FILTERS, *options, "--rounds", 13, "--out", out)
    train("--resume", out, "--rounds", 31, *options)
    train("--resume", out)
    assert metrics_of(out)["rounds"] == 31
    assert_undisturbed(out, small_npz, *FILTERS, *options)


def test_a_resumed_run_stops_early_where_an_undisturbed_one_does(train, small_npz, out):
    train(small_npz, *FILTERS, *VALIDATION, "--rounds", 35, "--out", out)
    for _ in range(2):
        assert "held-out rows was least" in train("--resume", out, "--rounds", 2000)
        assert_undisturbed(out, small_npz, *FILTERS, *VALIDATION, "--rounds", 2000)


@pytest.mark.parametrize("options", [(), ("--validation", 0.2, "--patience", 1_000_000)], ids=str)
def test_a_time_limit_gives_the_model_of_the_rounds_reached(train, small_npz, out, options):
    assert "time is up" in train(small_npz, *FILTERS, *options, *ENDLESS, "--time-limit", 0.1, "--out", out)
    assert metrics_of(out)["rounds"] == saved_rounds(out) and (out / "report.html").exists()
    assert_undisturbed(out, small_npz, *FILTERS, *options)


def test_data_may_move_but_not_change(train, small_npz, tmp_path, out):
    first, moved = shutil.copy(small_npz, tmp_path / "first.npz"), shutil.copy(small_npz, tmp_path / "moved.npz")
    train(first, *FILTERS, "--rounds", 5, "--out", out)
    arrays = dict(np.load(first))
    arrays["x_train"][7, 3, 3] ^= 1
    np.savez(first, **arrays)
    before = files_of(out)
    assert f"{first}: has changed" in train("--resume", out, "--rounds", 9, status=1)
    assert files_of(out) == before
    train(moved, "--resume", out, "--rounds", 7)
    train("--resume", out, "--rounds", 9)
    assert_undisturbed(out, small_npz, *FILTERS)


def test_both_seeds_may_be_repeated_on_a_resume(train, small_npz, out):
    train(small_npz, *FILTERS, "--rounds", 2, "--seed", 1, "--holdout-seed", 3, "--out", out)
    for repeated in ("--seed", 1), ("--holdout-seed", 3):
        train("--resume", out, "--rounds", 3, *repeated)
    assert "--holdout-seed 3" in (out / "metrics.json").read_text()


def test_a_flag_that_would_change_the_model_is_refused_by_name(train, small_npz, out):
    train(small_npz, *FILTERS, "--rounds", 5, "--out", out)
    before = files_of(out)
    changes = "--filters 41", "--seed 1", "--cell-size 2:3", "--one-sided", "--limit 99", "--validation 0.1"
    for change in (*changes, "--preset fast", "--depth 2", "--holdout 0.5", "--size 8x8", "--holdout-seed 2"):
        assert f"{change.split()[0]} would change the model" in train("--resume", out, *change.split(), status=1)
    assert "has done 5 rounds, more than --rounds 4" in train("--resume", out, "--rounds", 4, status=1)
    assert files_of(out) == before
    train(small_npz, "--resume", out, "--preset", "classic", *FILTERS, "--rounds", 6)


def test_a_run_of_one_preset_of_trees_is_not_resumed_with_the_other(train, small_npz, out):
    train(small_npz, "--preset", "fast", "--rounds", 2, "--out", out)
    refusal = train("--resume", out, "--preset", "best", status=1)
    assert "--preset would change the model; the run has --preset fast" in refusal


def test_a_missing_or_damaged_checkpoint_is_refused(train, small_npz, out):
    assert "no run to resume" in train("--resume", out, status=1)
    assert not out.exists()
    train(small_npz, *FILTERS, "--rounds", 20, "--out", out)
    whole = (out / "checkpoint.npz").read_bytes()
    for damaged in (b"", whole[:-40], whole[:-999] + bytes([whole[-999] ^ 1]) + whole[-998:]):
        (out / "checkpoint.npz").write_bytes(damaged)
        assert "checkpoint.npz: is damaged" in train("--resume", out, status=1)


def test_data_in_memory_must_be_handed_over_again(small_npz, out):
    data, settings = distboost.read_dataset(distboost.Source(str(small_npz))), {"filters": 40}
    distboost.train(data, distboost.Settings(rounds=5, **settings), out=out)
    with pytest.raises(distboost.DistboostError, match="data in memory"):
        distboost.resume(out)
    plain = distboost.train(data, distboost.Settings(rounds=12, **settings))
    assert distboost.resume(out, rounds=12, data=data).classifier.model.boosters == plain.classifier.model.boosters
