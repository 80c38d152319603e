import csv
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageDraw
from samples import blobs

from distboost import Settings, Source, load_mnist, load_model, train
from distboost.cli.main import main

QUICK = "--rounds 12 --filters 20"


def read(path):
    return json.loads(Path(path).read_text())


def rows_of(path):
    with Path(path).open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def test_a_run_leaves_its_files_and_the_command_that_repeats_it(run, small_npz):
    said = run(f"train {small_npz} {QUICK} --seed 3 --cell-size 1:4 --one-sided --limit 500 --workers 2 --out a")
    assert "Local mode" in said and "Confusion matrix" in said and "\x1b" not in said
    model, metrics, history = read("a/model.json"), read("a/metrics.json"), rows_of("a/history.csv")
    assert (model["format"], model["classes"], model["image_shape"]) == (2, [0, 1, 2, 3], [12, 9])
    assert list(model["boosters"][0]["stumps"][0]["filter"]) == ["kind", "top", "left", "height", "width"]
    assert (metrics["rounds"], metrics["executor"], metrics["workers"], len(history)) == (12, "threads", 2, 48)

    data, classifier = blobs(), load_model("a")
    assert metrics["train_error"] == np.mean(classifier.predict(data.train.x[:500]) != data.train.y[:500])
    assert metrics["test_error"] == np.mean(classifier.predict(data.test.x) != data.test.y) < 0.4
    assert np.sum(metrics["confusion"], axis=1).tolist() == np.bincount(data.test.y).tolist()
    assert float(history[-1]["test_error"]) == np.mean((classifier.scores(data.test.x)[:, 3] > 0) != (data.test.y == 3))
    evaluated = json.loads(run(f"evaluate a/model.json {small_npz} --json"))
    assert evaluated.items() <= metrics.items() and {"test_error", "confusion", "log_loss"} <= evaluated.keys()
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
    best = min(metrics["checks"], key=lambda check: check["validation_loss"])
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
        ("--patience 5", "add --validation"),
        ("--preset fast --depth 0", "use --preset classic"),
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
    assert "needs images" in run("train t.csv --mirror", 1)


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


@pytest.mark.parametrize(("arguments", "unwanted"), [("--help", {"numpy"}), ("{} --rounds 2", {"ray", "sklearn"})])
def test_the_script_imports_only_what_it_needs(arguments, unwanted, small_npz, tmp_path):
    script = Path(__file__).parents[2] / "scripts/train_ova.py"
    command = [sys.executable, "-X", "importtime", script, *arguments.format(small_npz).split()]
    imports = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stderr
    modules = {line.rpartition("|")[2].strip() for line in imports.splitlines()}
    assert "distboost.cli.main" in modules and not unwanted & modules


def write_table(path, label="label"):
    x = np.random.default_rng(0).integers(0, 256, (60, 16))
    with Path(path).open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([[label, *"abcdefghijklmnop"], *(["猫犬"[int(row[0] > 99)], *row] for row in x)])


@pytest.mark.parametrize("size", ["", "--size 4x4"])
def test_the_model_remembers_its_label_column(run, size):
    write_table("t.csv", "kind")
    write_table("other.csv", "truth")
    run(f"train t.csv --label kind {size} --rounds 3 --out a")
    assert read("a/model.json")["label_column"] == "kind"
    assert run("evaluate a t.csv --json") == run("evaluate a other.csv --label truth --json")
    assert len(run("predict a t.csv").splitlines()) == 61


def test_evaluate_says_when_it_may_count_training_rows(run, small_npz, capsys):
    write_table("t.csv")
    for name, data in {"a": "t.csv", "b": str(small_npz)}.items():
        run(f"train {data} --rounds 2 --out {name}")
        assert main(["evaluate", name, data, "--json"]) == 0
        assert ("all 60 rows count" in capsys.readouterr().err) == (name == "a")
    assert "is a folder" in run("predict a t.csv --out b", 1)


def test_the_repeating_command_takes_names_that_look_like_options(run):
    write_table("-t.csv", "-kind")
    run("train --label=-kind --rounds 3 --out a -- -t.csv")
    run(read("a/metrics.json")["command"].removeprefix("distboost") + " --out b")
    assert read("a/model.json") == read("b/model.json")


def test_a_source_may_be_a_path(small_npz):
    assert str(small_npz) in train(Source(small_npz, test=small_npz), Settings(rounds=1)).metrics["command"]


def test_an_ascii_locale_loses_no_name(run):
    for number, image in enumerate(blobs(30).train.x):
        Path("p", "猫犬"[number % 2]).mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(Path("p", "猫犬"[number % 2], f"{number}.png"))
    locale = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "FORCE_COLOR": "1", "TERM": "xterm"}

    def command(line):
        words = [sys.executable, "-m", "distboost", *line.split()]
        return subprocess.run(words, env=locale, capture_output=True, check=True).stdout.decode()

    said = command("train p --rounds 2 --out a")
    assert said.isascii() and "alpha" in said and "\\u732b" in said
    assert read("a/model.json")["classes"] == ["犬", "猫"]
    assert ",猫," in command("predict a p")


def test_long_class_names_fit_80_columns_and_stay_apart(run, monkeypatch):
    data = blobs(classes=10)
    np.savez("d.npz", x_train=data.train.x, y_train=np.char.add("Golden retriever number ", data.train.y.astype(str)))
    for name, value in {"FORCE_COLOR": "1", "TERM": "xterm", "COLUMNS": "80", "LINES": "24"}.items():
        monkeypatch.setenv(name, value)
    lines = re.sub(r"\x1b\[[0-9;?]*[A-Za-z]", "", run(f"train d.npz {QUICK}")).splitlines()
    rows = [line for line in lines if "Golden" in line]
    assert max(map(len, rows)) <= 80
    assert len({row[:13] for row in rows if " at " in row}) == 10
    assert [len(row.split()) for row in rows if row.startswith("#10 Golden retriever number 9")] == [15]


@pytest.mark.parametrize("step", ["warm_up", "assemble"])
def test_an_interrupted_run_leaves_nothing_or_says_how_to_end_it(run, small_npz, monkeypatch, step):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(f"distboost.boosting.stumps.learner.StumpLearner.{step}", interrupt)
    assert main(["train", str(small_npz), "--rounds", "2", "--out", "a"]) == 130
    if step == "warm_up":
        assert not list(Path().iterdir())
    else:
        assert "train --resume" in run(f"predict a {small_npz}", 1)


def test_the_wrong_kind_of_data_is_named_as_such(run, small_npz):
    Path("t.csv").write_text("x,label\n" + "".join(f"{n % 7},{'ab'[n % 2]}\n" for n in range(40)))
    assert "at most" in run("train t.csv --rounds 20 --validation 0.3 --out table")
    assert "has images, but the training data was 1 column\n" in run(f"evaluate table {small_npz}", 1)
    assert "needs a table as DATA" in run("evaluate table", 1)
    assert "table: is a run, not data" in run("train table", 1)
