"""Slow trials, for `make test-cluster`. Run with -s to see their figures."""

import os
import random
import shutil
import signal
import subprocess
import time

import pytest
from executors.processes import (
    ENDLESS,
    SEARCHING,
    TREES,
    Cluster,
    Process,
    assert_undisturbed,
    metrics_of,
    saved_blobs,
    train_here,
)

from distboost import Source
from distboost.data.store import prepare
from distboost.runs.checkpoint import read_checkpoint

pytestmark = pytest.mark.cluster

FILTERS = ("--filters", 40)
NEW_ROUND = "s left"


def host(cluster):
    """Network and mounts of its own, with no route out. Gives its process and the prefix that runs a command there."""
    script = "ip link set lo up && echo up && exec sleep infinity"
    holder = cluster.enter_context(Process("unshare", "--net", "--mount", "sh", "-c", script))
    holder.expect("^up")
    return holder.child.pid, ["nsenter", f"--target={holder.child.pid}", "--net", "--mount", "--wd=."]


@pytest.mark.skipif(os.geteuid() or not shutil.which("ip"), reason="network namespaces need root and iproute2")
def test_the_by_hand_recipe_across_two_hosts(small_npz, tmp_path):
    private, out = tmp_path / "private", tmp_path / "run"
    private.mkdir()
    data = shutil.copy(small_npz, private)
    with Cluster() as cluster:
        (_, first), (pid, second) = host(cluster), host(cluster)
        for prefix, script in [
            (first, f"ip link add one type veth peer name two netns {pid}"),
            (first, "ip address add 10.77.0.1/24 dev one && ip link set one up"),
            (second, "ip address add 10.77.0.2/24 dev two && ip link set two up"),
            (second, f"mount -t tmpfs none {private} && ! test -e {data}"),
        ]:
            subprocess.run([*prefix, "sh", "-c", script], check=True)
        cluster.env["XDG_CACHE_HOME"] = str(private)  # the store, too, is hidden from the second host
        cluster.start_head(cpus=1, ip="10.77.0.1", prefix=first)
        cluster.add_node(ip="10.77.0.2", prefix=second)

        prepare(Source(str(data)), store := private / "small.zarr")
        run = cluster.train(store, *TREES, "--rounds", 20, "--out", tmp_path / "trees", prefix=first)
        assert "there is no store" in run.finish() and "through the object store instead" in run.output
        assert_undisturbed(tmp_path / "trees", data, *TREES)

        run = cluster.train(data, *FILTERS, *ENDLESS, "--out", out, paced=True, prefix=first)
        run.expect("2 workers with 2 threads on 2 nodes", r"round [1-9]\d\d+/")
        assert "Going on without" not in run.output
        subprocess.run([*second, "ip", "link", "set", "two", "down"], check=True)
        run.expect(r"Going on without worker \d on 10.77.0.2")
        run.stop(signal.SIGUSR1)
    assert_undisturbed(out, data, *FILTERS)


def test_trees_on_a_store_at_a_url_lose_a_node_and_their_driver(bucket, tmp_path):
    data, store = saved_blobs(tmp_path, rows=6000), f"{bucket}/blobs.zarr"
    prepare(Source(str(data)), store)
    options, out = (*TREES, "--augment", 1), tmp_path / "run"
    with Cluster() as cluster:
        cluster.start_head(cpus=1)
        dying = cluster.add_node()
        run = cluster.train(store, *options, *ENDLESS, "--out", out, paced=True)
        run.expect("2 workers with 2 threads on 2 nodes", SEARCHING)
        dying.signal_family(signal.SIGKILL)
        run.expect(r"Going on without worker \d", r"round [3-9]\d\d+/")
        assert "object store" not in run.stop(signal.SIGKILL)
        run = cluster.train("--resume", out, "--workers", 5, paced=True)
        run.expect("5 workers", "s left")
        run.stop(signal.SIGUSR1)
    assert_undisturbed(out, data, *options)


def test_an_autoscaler_is_asked_and_waited_for_until_the_deadline(small_npz, tmp_path):
    options = small_npz, *TREES, "--rounds", 20
    with Cluster() as cluster:
        cluster.start_autoscaling_head(most_nodes=2)
        output = cluster.train(*options, "--threads", 9, DISTBOOST_NODE_WAIT="1").finish(1)
        assert "brought no node with 9 free CPU within 1 s" in output.splitlines()[-1]
        output = cluster.train(*options, "--workers", 2, "--out", tmp_path / "two").finish()
        assert "room for 0 of 2 workers" in output and "2 workers with 2 threads on 2 nodes" in output
        output = cluster.train(*options, "--workers", 3, DISTBOOST_NODE_WAIT="2").finish()
        assert "room for 2 of 3 workers; going on" in output and "3 workers with 3 threads on 2 nodes" in output
    assert_undisturbed(tmp_path / "two", *options)


def test_a_head_with_its_own_temp_dir_is_found_and_the_run_ends_cleanly_when_it_freezes(small_npz, tmp_path):
    out = tmp_path / "run"
    with Cluster() as cluster:
        cluster.env["TMPDIR"] = cluster.env.pop("RAY_TMPDIR")
        head = cluster.start_head(f"--temp-dir={cluster.home / 'moved'}")
        run = cluster.train(small_npz, *TREES, *ENDLESS, "--out", out, paced=True)
        run.expect(f"Ray cluster at {cluster.address}", SEARCHING)
        head.signal_family(signal.SIGSTOP)
        *_, saved, error = run.finish(1).splitlines()
        assert "To carry on" in saved and "the head is lost" in error
    train_here("--resume", out, "--rounds", len(read_checkpoint(out).history) + 10)
    assert_undisturbed(out, small_npz, *TREES)


def test_fifty_random_kills_lose_nothing(small_npz, tmp_path):
    chance, out, saved = random.Random(0), tmp_path / "run", []
    fates = ["Worker", "Booster", signal.SIGKILL, signal.SIGTERM, signal.SIGINT]
    with Cluster() as cluster:
        cluster.start_head()
        start = small_npz, *FILTERS, *ENDLESS, "--out", out
        for _ in range(50):
            on_ray = chance.random() < 0.4
            place = "--workers", chance.randint(1, 3), *(() if on_ray else ("--local",))
            run = cluster.train(*start, *place, paced=True)
            run.expect(NEW_ROUND)
            time.sleep(chance.random() / 2)  # not a wait for anything: the moment of the kill
            fate = chance.choice(fates if on_ray else fates[2:])
            if isinstance(fate, str):
                chance.choice(cluster.actors(fate)).kill()
                run.expect("died; starting another")
                time.sleep(chance.random() * 2)
                fate = signal.SIGKILL
            run.stop(fate)
            history = [choice.tolist() for choice in read_checkpoint(out).history]
            assert history[: len(saved)] == saved
            start, saved = ("--resume", out), history
        cluster.train(*start, "--rounds", len(saved) + 10).finish()
    assert len(saved) > 500
    assert_undisturbed(out, small_npz, *FILTERS)


def test_resuming_5000_rounds_takes_under_a_tenth_of_their_time(tmp_path):
    out = tmp_path / "run"
    with Cluster() as cluster:
        cluster.start_head(store=500_000_000)
        cluster.train("--local", "--rounds", 5000, "--out", out).finish()
        took = metrics_of(out)["train_seconds"]
        for rounds, place in enumerate([("--local",), ()], 5001):
            cluster.train("--resume", out, "--rounds", rounds, *place).finish()
            metrics = metrics_of(out)
            replay, startup = metrics["replay_seconds"], metrics["startup_seconds"]
            print(f"{metrics['executor']}: {took:.1f} s of rounds replayed in {replay:.1f} s, after {startup:.1f} s")
            assert replay < took / 10
