from importlib import import_module
from pathlib import Path


def test_the_scaling_scripts_need_no_arguments(monkeypatch):
    """The docs of 0.1.0 run `cluster_costs.py` with none."""
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "scripts")
    monkeypatch.setattr("sys.argv", ["cluster_costs.py"])
    got_a_folder = []
    import_module("benchmarks.scaling").run_parts(None, lambda folder: got_a_folder.append(folder.is_dir()))
    assert got_a_folder == [True]
