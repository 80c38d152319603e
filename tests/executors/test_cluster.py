"""The Ray executor on one real cluster. Whatever happens to it, the model is that of an undisturbed run on threads."""

import signal

import numpy as np
import psutil
import pytest
from executors.processes import (
    ENDLESS,
    PATIENCE,
    SEARCHING,
    TREES,
    Cluster,
    assert_undisturbed,
    metrics_of,
    saved_blobs,
    train_here,
)
from exports import scenes, write_voc
from samples import untidy_table

STUMPS = ("--filters", 40)
CAUGHT_UP = "has caught up"


@pytest.fixture(scope="module")
def cluster():
    with Cluster() as cluster:
        cluster.start_head()
        yield cluster


@pytest.fixture(autouse=True)
def _nothing_left_running(cluster):
    """A test that fails must not hold the CPUs that the next one needs."""
    yield
    while len(cluster.nodes) > 1 or cluster.drivers:
        (cluster.drivers or cluster.nodes).pop().close()


@pytest.fixture
def data(tmp_path):
    return saved_blobs(tmp_path, classes=3)


@pytest.fixture
def out(tmp_path):
    return tmp_path / "run"


def assert_gone(actors):
    assert actors and not psutil.wait_procs(actors, PATIENCE)[1]


@pytest.mark.cluster
def test_the_plain_command_finds_the_cluster_and_stops_early_with_17_classes(cluster, tmp_path, out):
    options = saved_blobs(tmp_path, classes=17), *STUMPS, "--validation", 0.2, "--patience", 30, "--rounds", 900
    output = cluster.train(*options, "--out", out).finish()
    assert f"Ray cluster at {cluster.address}: 1 worker with 2 threads on 1 node, and 10 booster actors" in output
    metrics = metrics_of(out)
    assert (metrics["executor"], metrics["workers"]) == ("ray", 1) and metrics["rounds"] < 870
    assert_undisturbed(out, *options)


@pytest.mark.cluster
def test_five_workers_share_two_cpus_and_keep_a_time_limit(cluster, tmp_path, out):
    options = saved_blobs(tmp_path, classes=2), "--filters", 4
    run = cluster.train(
        *options, *ENDLESS, "--time-limit", 1, "--workers", 5, "--out", out, RAY_ADDRESS=cluster.address
    )
    assert "time is up" in run.finish()
    assert metrics_of(out)["workers"] == 5
    assert_undisturbed(out, *options)


@pytest.mark.parametrize("model", [STUMPS, TREES], ids=["stumps", "trees"])
def test_a_killed_worker_and_a_killed_booster_are_replaced(cluster, tmp_path, out, model):
    data = saved_blobs(tmp_path, classes=2)
    train_here(data, *model, "--rounds", 1, "--out", tmp_path / "first")  # compile in one process, not in all at once
    run = cluster.train(data, *model, *ENDLESS, "--workers", 2, "--address", cluster.address, "--out", out, paced=True)
    run.expect(r"round [1-9]\d\d+/")  # more than one batch to replay
    cluster.actors("Worker")[0].kill()
    for booster in (boosters := cluster.actors("Booster")[-1:]):  # that of trees stays with the driver
        booster.kill()
    assert bool(boosters) == (model is STUMPS)
    run.expect(r"worker \d .* died", *[r"booster \d .* died"] * len(boosters), CAUGHT_UP)
    run.stop(signal.SIGUSR1)
    assert metrics_of(out)["workers"] == 2
    assert_undisturbed(out, data, *model)


@pytest.mark.cluster
def test_the_only_worker_and_a_booster_hang(cluster, data, out):
    run = cluster.train(data, *STUMPS, *ENDLESS, "--out", out, paced=True, HUNG_SECONDS="3")
    run.expect(SEARCHING)
    hung = cluster.actors("Worker")[0], cluster.actors("Booster")[0]
    for actor in hung:
        actor.suspend()
    run.expect(r"worker 0 .* has not answered", r"booster \d .* has not answered", CAUGHT_UP)
    run.stop(signal.SIGUSR1)
    assert_gone(hung)
    assert_undisturbed(out, data, *STUMPS)


@pytest.mark.cluster
def test_nodes_join_die_and_hang(cluster, data, out):
    run = cluster.train(data, *STUMPS, *ENDLESS, "--out", out, paced=True)
    run.expect(SEARCHING)
    dying, hanging = cluster.add_node(), cluster.add_node(cpus=3)
    run.expect("A node has joined", f"worker 1 .* {CAUGHT_UP}", f"worker 2 .* {CAUGHT_UP}")
    dying.signal_family(signal.SIGKILL)
    hanging.signal_family(signal.SIGSTOP)
    run.expect("without worker 1 .* its node is lost", "without worker 2 .* its node is lost")
    run.stop(signal.SIGUSR1)
    assert metrics_of(out)["workers"] == 1
    assert_undisturbed(out, data, *STUMPS)


@pytest.mark.cluster
@pytest.mark.parametrize("workers", [1, 2, 5])
def test_trees_on_a_table_are_the_same_on_any_workers(cluster, tmp_path, out, workers):
    rows, table = untidy_table(6000).train, tmp_path / "table.csv"
    np.savetxt(table, np.column_stack([rows.x[:, :4], rows.y]), "%g", ",", header="a,b,c,d,label", comments="")
    options = table, "--preset", "fast", "--sample", 200, "--rounds", 150
    assert f"{workers} worker" in cluster.train(*options, "--workers", workers, "--out", out).finish()
    assert metrics_of(out)["executor"] == "ray"
    assert_undisturbed(out, *options)


@pytest.mark.cluster
def test_a_detector_is_the_same_on_a_cluster(cluster, tmp_path, out):
    options = write_voc(tmp_path / "photos", {"train": scenes(4)}), "--rounds", 24
    cluster.train(*options, "--workers", 2, "--out", out).finish()
    assert (metrics_of(out)["executor"], metrics_of(out)["workers"]) == ("ray", 2)
    assert_undisturbed(out, *options)


@pytest.mark.cluster
def test_a_killed_or_ended_driver_leaves_no_actor_and_resumes(cluster, data, out):
    run = cluster.train(data, *STUMPS, *ENDLESS, "--out", out, paced=True)
    run.expect(r"round [2-9]\d\d+/")
    actors = cluster.actors()
    run.stop(signal.SIGKILL)
    assert_gone(actors)

    run = cluster.train("--resume", out, "--workers", 2, paced=True)
    run.expect("replaying", "s left")
    actors = cluster.actors()
    assert f"distboost train --resume {out}" in run.stop(signal.SIGTERM)
    assert_gone(actors)

    cluster.train("--resume", out, "--local", "--time-limit", 0.1).finish()
    assert_undisturbed(out, data, *STUMPS)


def refusal(run):
    return run.finish(1).splitlines()[-1]


def test_a_wrong_token_is_refused(cluster, data):
    assert "token is missing or wrong" in refusal(cluster.train(data, RAY_AUTH_TOKEN="wrong"))


@pytest.mark.cluster
def test_what_the_cluster_cannot_give_is_refused(cluster, data):
    assert "has no GPU" in refusal(cluster.train(data, "--device", "cuda"))
    assert "2 free CPUs cannot serve --workers 64" in refusal(cluster.train(data, "--workers", 64))


@pytest.mark.cluster
def test_an_unfit_node_is_named_and_a_run_in_progress_does_without_it(cluster, data, tmp_path, out):
    (tmp_path / "distboost").mkdir()
    other = tmp_path / "distboost" / "__init__.py"
    other.write_text("raise ModuleNotFoundError('distboost')")
    run = cluster.train(data, *STUMPS, *ENDLESS, "--out", out, paced=True)
    run.expect(SEARCHING)
    cluster.add_node(PYTHONPATH=str(tmp_path), PYTHONDONTWRITEBYTECODE="1")
    run.expect("Going on without worker 1 .* has no distboost; install")
    run.stop(signal.SIGUSR1)
    assert_undisturbed(out, data, *STUMPS)

    other.write_text("__version__ = '0.0.1'")
    assert "has distboost 0.0.1" in refusal(cluster.train(data))


@pytest.mark.cluster
def test_data_larger_than_a_nodes_object_store_is_spilled(cluster, tmp_path, out):
    large = saved_blobs(tmp_path, rows=3600, shape=(100, 100), classes=2), *STUMPS, "--rounds", 5
    cluster.add_node(store=80_000_000)
    assert "on 2 nodes" in cluster.train(*large, "--out", out).finish()
    assert_undisturbed(out, *large)


OWN_CONNECTION = """
import signal, sys, ray, distboost
from distboost.executors.ray import nodes

data, address = sys.argv[1:]
def fit(**placement):
    return distboost.train(data, distboost.Settings(rounds=15, filters=40), distboost.Placement(**placement))

local = fit().classifier.model.boosters
assert fit(address=address).classifier.model.boosters == local
assert not ray.is_initialized() and signal.getsignal(signal.SIGTERM) == signal.SIG_DFL

@ray.remote(num_cpus=1)
class Tenant:
    def answer(self):
        return 42

ray.init(address)
tenants = [Tenant.remote()]
ray.get(tenants[0].answer.remote())
assert fit(address="auto").classifier.model.boosters == local
tenants.append(Tenant.remote())
assert ray.get([tenant.answer.remote() for tenant in tenants]) == [42, 42]

nodes.FREE_SECONDS = 0
while ray.available_resources().get("CPU"):
    pass
try:
    fit(address=address)
except distboost.DistboostError as error:
    print(error)
"""


@pytest.mark.cluster
def test_the_api_leaves_a_connection_as_it_was_and_takes_only_free_cpus(cluster, tmp_path):
    output = cluster.python(OWN_CONNECTION, saved_blobs(tmp_path, classes=2), cluster.address).finish()
    assert "other work holds all 2 of the cluster's CPUs" in output
