"""A detector through the command line, from photos with boxes to counts."""

import csv
import io
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from exports import put, scenes, write_coco, write_dlib, write_voc, write_yolo
from PIL import Image
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from distboost.types.photos import overlaps

NEW = scenes(5, seed=3)


@pytest.fixture
def run(run, detector_run):
    """Here the folder holds the run "shapes-run", its data "shapes", and photos without boxes in "new"."""
    shutil.copytree(detector_run, "shapes-run")
    Path("shapes").symlink_to(detector_run.parent / "shapes")
    for shot in NEW:
        put(Path("new", shot.name), shot.pixels)
    return run


def rows_of(text):
    return list(csv.DictReader(io.StringIO(text)))


def metrics_of(folder):
    return json.loads(Path(folder, "metrics.json").read_text())


def same_model(folder):
    return Path(folder, "model.json").read_bytes() == Path("shapes-run/model.json").read_bytes()


@pytest.mark.parametrize(("write", "threads"), [(write_coco, 2), (write_yolo, 1), (write_dlib, 1)])
def test_every_format_and_any_threads_give_the_same_model(run, parts_with_boxes, write, threads):
    write(Path("other"), parts_with_boxes)
    said = run(f"train other --rounds 48 --learning-rate 0.3 --threads {threads} --out again")
    assert same_model("again")
    assert "of 8 objects found in 5 photos" in said and run("evaluate again shapes") in said


def test_a_run_that_ran_out_of_time_resumes_to_the_same_model(run):
    command = metrics_of("shapes-run")["command"].removeprefix("distboost ")
    assert "time is up" in run(f"{command} --time-limit 1e-9 --out short")
    assert "--rounds 1 " in metrics_of("short")["command"]
    assert "--depth would change the model" in run("train --resume short --depth 2", 1)
    run("train --resume short --preset fast")
    assert same_model("short")
    history = Path("short/history.csv").read_text()
    assert history == Path("shapes-run/history.csv").read_text() and len(rows_of(history)) == 48


def test_a_resume_with_the_other_kind_of_data_is_refused_by_its_cause(run, small_npz):
    run(f"train {small_npz} --rounds 2 --filters 40 --out classifier")
    assert "classifier: is a classifier's run, but shapes has boxes" in run("train shapes --resume classifier", 1)
    assert f"is a detector's run, but {small_npz} has no boxes" in run(f"train {small_npz} --resume shapes-run", 1)
    assert "moved: no such file or folder" in run("train moved --resume shapes-run", 1)


def test_without_test_photos_the_page_shows_training_photos(run, parts_with_boxes):
    write_voc(Path("few"), {"train": parts_with_boxes["train"][:1]})
    assert "mAP" not in run("train few --holdout 0 --rounds 8 --out untested")
    assert metrics_of("untested")["map50"] is None
    page = Path("untested/report.html").read_text()
    assert "flatter" in page and "2 objects in 1 training photo" in page


def test_the_page_is_written_again_from_the_runs_files(run):
    page, data = Path("shapes-run/report.html"), Path("shapes-run/report.json")
    first = page.read_text()
    page.unlink()
    run("report shapes-run")
    assert page.read_text() == first and "8 objects in 5 test photos" in first
    put(data, json.loads(data.read_text()) | {"misses": [{}]})
    assert "is damaged" in run("report shapes-run", 1)


def test_boxes_counts_and_marked_copies(run):
    rows = rows_of(run("predict shapes-run new --draw marked"))
    counts = rows_of(run("predict shapes-run new --format counts"))
    assert counts[-1] == {"input": "new/3-4.png", "bar": "0", "disc": "0"}
    for shot, count in zip(NEW, counts, strict=True):
        for label, *box in shot.objects:
            own = [row for row in rows if (row["input"], row["label"]) == (f"new/{shot.name}", label)]
            surest = [float(own[0][edge]) for edge in ("left", "top", "right", "bottom")]
            assert overlaps(np.array([surest]), np.array([box])) > 0.5 and len(own) == int(count[label])
        assert np.array_equal(Image.open(Path("marked", shot.name)), shot.pixels) == (not shot.objects)


def test_a_threshold_for_all_classes_or_for_one(run):
    usual = rows_of(run("predict shapes-run new"))
    middle = round(np.mean([float(row["probability"]) for row in usual if row["label"] == "disc"]), 4)
    surer = rows_of(run(f"predict shapes-run new --threshold {middle}"))
    assert surer == [row for row in usual if float(row["probability"]) >= middle] != usual
    mixed = rows_of(run("predict shapes-run new --threshold disc=1"))
    assert mixed == [row for row in usual if row["label"] == "bar"]
    every = rows_of(run("predict shapes-run new --threshold 0"))
    assert [row for row in every if row in usual] == usual


def test_pycocotools_scores_the_results_as_evaluate_does(run, parts_with_boxes):
    file = write_coco(Path("coco"), parts_with_boxes) / "test/_annotations.coco.json"
    content = json.loads(file.read_text()) | {"info": {}}
    for number, entry in enumerate(content["annotations"], 1):
        entry.update(id=number, iscrowd=0, area=entry["bbox"][2] * entry["bbox"][3])
    put(file, content)
    run(f"predict shapes-run {file} --threshold 0 --out results.json")
    figures = json.loads(run("evaluate shapes-run coco --json"))
    assert figures.items() <= metrics_of("shapes-run").items()
    truth = COCO(file)
    judge = COCOeval(truth, truth.loadRes("results.json"), "bbox")
    for step in judge.evaluate, judge.accumulate, judge.summarize:
        step()
    assert judge.stats[:2] == pytest.approx([figures["map"], figures["map50"]], abs=0.005)  # boxes are rounded


def test_a_photo_that_is_cut_short_is_named_or_left_out(run):
    whole = Path("new", NEW[0].name).read_bytes()
    Path("new/short.png").write_bytes(whole[: len(whole) // 2])
    assert "short.png" in run("predict shapes-run new --out found.csv", 1) and not Path("found.csv").exists()
    assert len(rows_of(run("predict shapes-run new --skip-bad --format counts"))) == len(NEW)


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("train shapes --preset classic", "made of trees"),
        ("train shapes --depth 0", "made of trees"),
        ("train shapes --device cuda", "--device cuda is for stumps"),
        ("train shapes --rounds 0", "--rounds must be"),
        ("train shapes --augment 2", "--augment does not apply to a detector"),
        ("train shapes --validation 0.1", "--validation does not apply to a detector"),
        ("train shapes --size 9x9", "--size is for tables or whole images"),
        ("train shapes --test new", "new: holds no boxes"),
        ("train mnist --test shapes", "shapes: has boxes"),
        ("prepare shapes store", "shapes: has boxes"),
        ("explain shapes-run new/3-0.png --out why.png", "is a detector"),
        ("export shapes-run --onnx model.onnx", "is a detector"),
        ("evaluate shapes-run", "needs DATA with boxes"),
        ("evaluate shapes-run new", "new: holds no boxes"),
        ("evaluate shapes-run gone", "gone: no such file"),
        ("evaluate shapes-run shapes --invert", "--invert does not apply"),
        ("predict shapes-run new --probabilities", "--probabilities does not apply"),
        ("predict shapes-run new --no-header", "no tables"),
        ("predict shapes-run new --threshold cat=0.5", "not among the model's classes"),
        ("predict shapes-run new --draw new", "also an input"),
        ("predict shapes-run new --out new/3-0.png", "also an input"),
    ],
)
def test_what_does_not_apply_to_a_detector_is_refused(run, command, words):
    before = set(Path().iterdir())
    assert words in run(command, 1) and set(Path().iterdir()) == before


def test_what_does_not_apply_to_a_classifier_is_refused(run, small_npz):
    run(f"train {small_npz} --rounds 1 --filters 5 --out blobs")
    for option in "--draw marked", "--format coco", "--format counts":
        assert "is for a detector" in run(f"predict blobs new {option}", 1)
    assert "not a detector" in run("evaluate blobs shapes", 1) and not Path("marked").exists()


@pytest.mark.parametrize(
    ("place", "value"),
    [
        ("classes", ["bar"]),
        ("classes", ["bar", "bar"]),
        ("votes", "AAAA"),
        ("threshold", 2),
        ("slope", "steep"),
        ("geometry", None),
        ("geometry.cells", [30, 30]),
        ("geometry.cell", 0),
        ("geometry.levels", 1000),
        ("geometry.colour", False),
        ("geometry.steps", [{"operation": "image", "name": "pixels"}]),
        ("geometry.steps", [{"operation": "halve", "source": 7}]),
    ],
)
def test_a_damaged_model_gets_one_message(run, place, value):
    document = json.loads(Path("shapes-run/model.json").read_text())
    *outer, key = place.split(".")
    (document["detector"][outer[0]] if outer else document["detector"])[key] = value
    put("damaged.json", document)
    assert "damaged.json: is damaged" in run("predict damaged.json new", 1)


def test_a_table_is_not_called_a_damaged_photo(run):
    Path("t.csv").write_text("a,b\n1,2\n")
    assert "t.csv: holds arrays or a table, but a detector" in run("predict shapes-run t.csv", 1)
    assert run("predict shapes-run t.csv new --skip-bad") == run("predict shapes-run new")
