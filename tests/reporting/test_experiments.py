import base64
import json
import re

import numpy as np
import pytest
from PIL import Image

from distboost import load_mnist, make_bars, make_disc, make_rings, make_square
from distboost.cli.main import main
from distboost.reporting.experiments import trials


@pytest.mark.parametrize(
    ("make", "options", "share"),
    [
        (make_square, {}, 0.16),
        (make_square, {"side": (0, 0.5)}, 0.25),
        (make_bars, {}, 0.16 + 1 - 0.8**2),
        (make_disc, {}, 1 - np.exp(-4 / 8)),
        (make_rings, {}, 1 - np.exp(-4 / 8) + np.exp(-6.25 / 8) - np.exp(-9 / 8)),
    ],
)
def test_each_set_has_its_share_of_positives(make, options, share):
    x, y = make(100_000, 1, **options)
    assert x.shape == (100_000, 2)
    assert y.mean() == pytest.approx(2 * share - 1, abs=0.01)


def test_errors_are_those_of_plain_adaboost(monkeypatch):
    mnist = load_mnist()
    monkeypatch.setattr(trials, "load_mnist", lambda: mnist)
    runs = [list(trials.run_trials(40, seed, 2)) for seed in range(20)]
    medians = np.median([[trial.test_error[-1] for trial in run] for run in runs], axis=0)
    assert (np.abs(100 * medians - [0.3, 9.0, 3.9, 20.0, 3.81, 0.1]) <= [0.3, 1.5, 0.5, 1.0, 0.001, 0.2]).all()
    assert runs[0][4].train_error[-1] == 0.032


def test_the_command_prints_draws_and_never_overwrites(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert main(["experiments", "--rounds", "3", "--digit", "7"]) == 0
    [folder], said = (tmp_path / "runs").iterdir(), capsys.readouterr().out
    figures = json.loads((folder / "experiments.json").read_bytes())
    assert list(figures) == ["dataset1", "dataset2", "dataset3", "dataset4", "mnist7", "dataset4_remedy"]
    expected = [(f"{a:.2%}", f"{b:.2%}") for f in figures.values() for a, b in zip(*f.values(), strict=True)]
    assert re.findall(r"training error +(\S+) +test error +(\S+)", said) == expected
    assert len(expected) == 18
    assert "f(x) + g(y)" in said

    assert len(list(folder.glob("frames/*/round-?.png"))) == 15
    first, last = (np.array(Image.open(folder / f"frames/dataset3/round-{r}.png").convert("L")) for r in (1, 3))
    assert (first[:, :420] != last[:, :420]).mean() > 0.01
    page = (folder / "report.html").read_text("utf-8")
    for key, plane in json.loads(re.search("const planes = (.*);", page)[1]).items():
        truth, *stages = (np.unpackbits(bytearray(base64.b64decode(bits))) for bits in plane["labels"])
        assert [np.mean(stage != truth) for stage in stages] == figures[key]["test_error"]

    assert main(["experiments", "--out", str(folder)]) == 1
    assert "already exists" in capsys.readouterr().err
    assert (folder / "report.html").read_text("utf-8") == page


@pytest.mark.parametrize("option", ["--rounds=0", "--rounds=100000", "--seed=-1"])
def test_bad_options_write_nothing(option, tmp_path, capsys):
    assert main(["experiments", option, "--out", str(tmp_path / "out")]) == 1
    assert option.partition("=")[0] in capsys.readouterr().err
    assert not list(tmp_path.iterdir())
