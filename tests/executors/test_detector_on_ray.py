import pytest
from executors.processes import Cluster, metrics_of


@pytest.mark.cluster
def test_a_cluster_trains_the_same_detector(detector_run, tmp_path):
    options = "--rounds", 48, "--learning-rate", 0.3, "--workers", 2, "--out", tmp_path
    with Cluster() as cluster:
        cluster.start_head()
        cluster.train(detector_run.parent / "shapes", *options).finish()
    assert metrics_of(tmp_path)["executor"] == "ray"
    assert (tmp_path / "model.json").read_bytes() == (detector_run / "model.json").read_bytes()
