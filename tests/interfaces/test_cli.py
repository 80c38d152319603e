import csv
import json
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageDraw
from samples import blobs

from distboost import load_mnist, load_model
from distboost.interfaces.cli import main

QUICK = "--rounds 12 --filters 20"


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def command(line, code=0):
        try:
            assert main(shlex.split(line)) == code
        except SystemExit as ended:
            assert ended.code == code
        out, err = capsys.readouterr()
        assert not code or len(err.splitlines()) == 1
        return err if code else out

    return command


def read(path):
    return json.loads(Path(path).read_text())


def rows_of(path):
    with Path(path).open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def test_a_run_leaves_its_files_and_the_command_that_repeats_it(run, small_npz):
    said = run(f"train {small_npz} {QUICK} --seed 3 --cell-size 1:4 --one-sided --limit 500 --workers 2 --out a")
    assert "Local mode" in said and "Confusion matrix" in said and "\x1b" not in said
    model, metrics, history = read("a/model.json"), read("a/metrics.json"), rows_of("a/history.csv")
    assert (model["format"], model["classes"], model["image_shape"]) == (1, [0, 1, 2, 3], [12, 9])
    assert list(model["boosters"][0]["stumps"][0]["filter"]) == ["kind", "top", "left", "height", "width"]
    assert (metrics["rounds"], metrics["executor"], metrics["workers"], len(history)) == (12, "threads", 2, 48)

    data, classifier = blobs(), load_model("a")
    assert metrics["train_error"] == np.mean(classifier.predict(data.train.x[:500]) != data.train.y[:500])
    assert metrics["test_error"] == np.mean(classifier.predict(data.test.x) != data.test.y) < 0.4
    assert np.sum(metrics["confusion"], axis=1).tolist() == np.bincount(data.test.y).tolist()
    assert float(history[-1]["test_error"]) == np.mean((classifier.scores(data.test.x)[:, 3] > 0) != (data.test.y == 3))
    assert json.loads(run(f"evaluate a/model.json {small_npz} --json")) == {
        k: metrics[k] for k in ("test_error", "confusion")
    }
    run(metrics["command"].removeprefix("distboost") + " --out b")
    assert Path("a/model.json").read_bytes() == Path("b/model.json").read_bytes()


def test_no_run_is_overwritten(run, small_npz):
    for _ in range(2):
        run(f"train {small_npz} --rounds 1")
    first, _ = sorted(Path("runs").iterdir())
    before = (first / "model.json").read_bytes()
    assert "already exists" in run(f"train {small_npz} --out {first}", 1)
    assert "also an input" in run(f"predict {first} {small_npz} --out {first}/model.json", 1)
    assert (first / "model.json").read_bytes() == before


def test_a_store_trains_as_its_data_does(run, small_npz):
    run(f"prepare {small_npz} store.zarr")
    for data, out in [(small_npz, "a"), ("store.zarr", "b")]:
        run(f"train {data} {QUICK} --validation 0.2 --out {out}")
    assert read("a/model.json") == read("b/model.json")


@pytest.mark.parametrize("preset", ["classic", "fast"])
def test_early_stopping_keeps_the_best_round_and_never_sees_the_test_set(run, preset):
    data = blobs(300, noise=200)
    for name, y_test in {"a": data.test.y, "b": 3 - data.test.y}.items():
        np.savez(f"{name}.npz", x_train=data.train.x, y_train=data.train.y, x_test=data.test.x, y_test=y_test)
        run(f"train {name}.npz --preset {preset} --filters 20 --rounds 900 --validation 0.3 --patience 30 --out {name}")
    metrics = read("a/metrics.json")
    best = min(metrics["checks"], key=lambda check: check["validation_error"])
    assert metrics["rounds"] == best["round"] == metrics["checks"][-1]["round"] - 30
    assert metrics["validation_error"] == best["validation_error"]
    assert read("a/model.json") == read("b/model.json")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--rounds 0", "--rounds must be"),
        ("--rounds many", "invalid int"),
        ("--cell-size 5:2", "--cell-size must be"),
        ("--cell-size 7:9", "too small for any filter"),
        ("--workers 0", "--workers must be"),
        ("--time-limit 0", "--time-limit must be"),
        ("--validation 1", "--validation must be"),
        ("--augment 2", "applies to trees"),
        ("--preset fast --one-sided", "does not apply to trees"),
        ("--preset fast --kinds round", "--kinds must be"),
        ("--preset fast --device cuda", "only for stumps"),
        ("--test missing.npz", "missing.npz"),
    ],
)
def test_bad_options_get_one_line_and_leave_nothing(run, small_npz, options, message):
    assert message in run(f"train {small_npz} {options}", 2 if "many" in options else 1)
    assert not list(Path().iterdir())


def test_users_names_stay_text(run):
    names, x = ["<b>x</b>", "=1+1", "[red]", "\x1b[2J", "猫"], np.random.default_rng(0).random((100, 2))
    with Path("t.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([["@a", "b", "Label"], *([a, b, names[int(a * 5)]] for a, b in x)])
    said = run("train t.csv --rounds 9 --out a")
    assert all(name in said for name in ("<b>x</b>", "=1+1", "[red]", "猫")) and "\x1b" not in said
    run("predict a t.csv --out p.csv")
    expected = {"<b>x</b>", "'=1+1", "[red]", "\\x1b[2J", "猫"}
    assert (
        {row["label"] for row in rows_of("p.csv")} == {row["booster"] for row in rows_of("a/history.csv")} == expected
    )
    assert "'@a" in {row["chosen"] for row in rows_of("a/history.csv")}
    assert Path("p.csv").read_bytes().startswith(b"\xef\xbb\xbf")
    assert "need images" in run("train t.csv --preset fast", 1)


def test_a_drawn_digit_needs_invert_and_is_then_read(run):
    run("train --limit 3000 --preset fast --rounds 100 --out a")
    picture = Image.new("RGB", (400, 400), "white")
    ImageDraw.Draw(picture).line([(110, 110), (290, 110), (180, 340)], "black", 36)
    picture.save("seven.png")
    assert "--invert" in run("predict a seven.png", 1)
    header, row = run("predict a seven.png --invert").splitlines()
    assert (header, row.split(",")[:2]) == ("input,label,probability", ["seven.png", "7"])

    np.save("digits.npy", load_mnist().test.x[:700])
    run("predict a digits.npy --out p.csv")
    assert [int(row["label"]) for row in rows_of("p.csv")] == load_model("a").predict(np.load("digits.npy")).tolist()


@pytest.mark.parametrize(("arguments", "unwanted"), [("--help", "numpy"), ("{} --rounds 2", "ray")])
def test_the_script_imports_only_what_it_needs(arguments, unwanted, small_npz, tmp_path):
    script = Path(__file__).parents[2] / "scripts/train_ova.py"
    command = [sys.executable, "-X", "importtime", script, *arguments.format(small_npz).split()]
    imports = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stderr
    modules = {line.rpartition("|")[2].strip() for line in imports.splitlines()}
    assert "distboost.interfaces.cli" in modules and unwanted not in modules
