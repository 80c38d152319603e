import base64
import io
import json
import re
import shutil
from dataclasses import astuple, replace
from html import unescape
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from samples import blobs, dataset_of
from sklearn.datasets import load_wine
from sklearn.metrics import precision_score, recall_score

import distboost
from distboost.cli.main import main
from distboost.reporting.report_data import _mean_images
from distboost.types.dataset import Split
from distboost.types.filters import KINDS

NAMES = ("$x$", "<b>x</b>", "=1+1", "[red]", "猫")
IMAGES = replace(blobs(classes=5), classes=NAMES)


def as_table(data):
    parts = [array for s in (data.train, data.test) for array in (s.x.reshape(len(s), -1).astype(float), s.y)]
    table = dataset_of(*parts)
    names = tuple(f"<i>{column}" for column in range(table.schema.width))
    return replace(table, classes=data.classes, schema=replace(table.schema, columns=names))


def trained(data, folder, **options):
    run = distboost.train(data, distboost.preset(**{"rounds": 12} | options), out=folder)
    return run, (folder / "report.html").read_text("utf-8"), json.loads((folder / "report.json").read_bytes())


def table_rows(page):
    cells = (re.findall(r"<t[dh]\b[^>]*>(.*?)</t[dh]>", row) for row in re.findall(r"<tr.*?</tr>", page, re.S))
    return [[unescape(re.sub("<.*?>", "", cell)) for cell in row] for row in cells]


@pytest.mark.parametrize(
    ("data", "options"),
    [(IMAGES, {}), (IMAGES, {"name": "fast", "depth": 2}), (as_table(IMAGES), {"validation": 0.2})],
    ids=["stumps", "trees", "table"],
)
def test_the_page_states_the_run_and_keeps_names_as_text(data, options, tmp_path):
    run, page, report_data = trained(data, tmp_path, **options)
    probabilities, y, rows = run.classifier.predict_proba(data.test.x), data.test.y, table_rows(page)
    predicted = probabilities.argmax(1)
    assert f"<b>{np.mean(predicted != y):.2%}</b>total test error" in page
    assert run.metrics["command"] in unescape(page)
    assert f"<b>{run.metrics['log_loss']:.4f}</b>log loss" in page
    assert f"<b>{run.metrics['baseline_error']:.2%}</b>error of always naming" in page
    mistakes = np.array(run.metrics["confusion"]) * (1 - np.eye(5, dtype=int))
    true, taken_for = np.unravel_index(mistakes.argmax(), (5, 5))
    assert rows[rows.index(["true class", "taken for", "times"]) + 1] == [
        NAMES[true],
        NAMES[taken_for],
        str(mistakes.max()),
    ]
    precision, recall = (score(y, predicted, average=None) for score in (precision_score, recall_score))
    for c, name in enumerate(NAMES):
        assert [name, *map(str, run.metrics["confusion"][c])] in rows
        assert [name, str(sum(y == c)), f"{precision[c]:.1%}", f"{recall[c]:.1%}"] in rows
    surest = np.sort(probabilities.max(1)[predicted != y])[::-1][:24]
    assert [mistake["probability"] for mistake in report_data["mistakes"]] == pytest.approx(surest)
    assert not re.search("<b>x</b>|<i>|<script|<link", page)
    assert all(link.startswith(("data:", "#")) for link in re.findall('(?:src|href)="(.*?)"', page))

    (tmp_path / "report.html").unlink()
    assert main(["report", str(tmp_path)]) == 0
    assert (tmp_path / "report.html").read_text("utf-8") == page


def test_pictures_and_curves_are_the_datas_own(tmp_path):
    run, _, report_data = trained(IMAGES, tmp_path)
    mistake, train = report_data["mistakes"][0], IMAGES.train
    mean, wrong = (
        Image.open(io.BytesIO(base64.b64decode(png))) for png in (report_data["means"][2], mistake["content"])
    )
    np.testing.assert_array_equal(mean, train.x[train.y == 2].mean(0).round())
    np.testing.assert_array_equal(wrong, IMAGES.test.x[mistake["row"]])
    heaviest = max(run.classifier.model.boosters[2].stumps, key=lambda stump: abs(stump.weight))
    assert report_data["filters"][2][0][0] == [KINDS.index(heaviest.feature.kind), *astuple(heaviest.feature)[1:]]
    assert [number for number, _ in report_data["curves"]["test"]] == list(range(1, 13))
    assert report_data["curves"]["test"][-1][1] == run.metrics["test_error"]
    assert report_data["curves"]["training"][-1][1] == run.metrics["train_error"]


def test_the_light_half_of_a_class_is_orange(tmp_path):
    x = np.zeros((4, 4, 2), np.uint8)
    x[:2, :2] = x[2:, 2:] = 200
    _, page, _ = trained(dataset_of(x, np.array([0, 0, 1, 1])), tmp_path)
    assert re.findall(r'<rect x="0.0" y="(\d).0" width="2.0" height="2.0" fill="#d55e00"', page) == ["0", "2"]
    assert "This run had no test rows" in page
    assert "all 4 training rows are right" in page


@pytest.mark.parametrize("shape", [(4, 4, 4), (4, 3)], ids=["images", "table"])
def test_a_model_without_stumps_has_a_page(shape, tmp_path):
    x = np.ones(shape, np.uint8 if len(shape) == 3 else float)
    _, page, _ = trained(dataset_of(x, np.array([0, 1, 0, 1])), tmp_path, rounds=1)
    assert ["1", "2", "–", "0.0%"] in table_rows(page)


def test_a_hundred_classes_get_a_map_and_a_list(tmp_path):
    run, page, _ = trained(blobs(classes=100), tmp_path, rounds=2, filters=20)
    assert page.count(" taken for ") == np.count_nonzero(run.metrics["confusion"])
    assert "Commonest mistakes" in page
    assert page.count("<image ") == 100


@pytest.mark.parametrize(
    ("text", "words"),
    [(None, "not a finished run"), ("{", "damaged"), ('{"format": 1}', "damaged"), ('{"format": 3}', "newer")],
)
def test_a_bad_run_is_refused_and_keeps_its_page(text, words, tmp_path, capsys):
    _, page, _ = trained(IMAGES, tmp_path, rounds=1)
    (tmp_path / "report.json").write_text(text) if text else (tmp_path / "report.json").unlink()
    assert main(["report", str(tmp_path)]) == 1
    assert words in capsys.readouterr().err
    assert (tmp_path / "report.html").read_text("utf-8") == page


def test_long_names_stay_apart_on_the_map(tmp_path):
    names = tuple(f"Golden retriever number {c:02}" for c in range(31))
    _, page, _ = trained(replace(blobs(200, classes=31), classes=names), tmp_path, rounds=1, filters=5)
    assert len(set(re.findall("Golden retr…er number [0-9]+", page))) == 31


@pytest.mark.parametrize("name", ["format1-images", "format1-table", "format2-table"])
def test_a_stored_run_still_gets_its_page(name, tmp_path):
    """The files in stored/ are never written again."""
    folder = shutil.copytree(Path(__file__).parent / "stored" / name, tmp_path / name)
    assert main(["report", str(folder)]) == 0
    page, metrics = (folder / "report.html").read_text("utf-8"), json.loads((folder / "metrics.json").read_bytes())
    assert f"<b>{metrics['test_error']:.2%}</b>total test error" in page and "balanced accuracy" in page
    assert ("ROC AUC" in page) == ("<h1>tiny.csv: " in page) == name.startswith("format2")


def test_the_curves_of_two_classes_have_the_stated_areas(tmp_path):
    data = blobs(900, noise=250)
    parts = [array for s in (data.train, data.test) for array in (s.x, (s.y > 0).astype(int))]
    run, page, _ = trained(dataset_of(*parts), tmp_path)
    roc, _, steps, *_ = re.findall('<polyline points="([^"]* [^"]+)"', page)
    for points, label, key in (roc, "ROC AUC", "roc_auc"), (steps, "Average precision", "average_precision"):
        x, y = np.array([point.split(",") for point in points.split()], float).T / 100
        assert np.trapezoid(1 - y, x) == pytest.approx(run.metrics[key], abs=0.002)
        assert f"{label} {run.metrics[key]:.4f}" in page


def test_a_columns_threshold_is_the_one_with_most_of_its_weight(tmp_path):
    x, y = load_wine(return_X_y=True)
    run, _, report_data = trained(dataset_of(x, y), tmp_path, rounds=200)
    differing = 0
    for label, strongest in enumerate(report_data["columns"]):
        splits = list(zip(*run.classifier.model.influences(label), strict=True))
        for entry in strongest:
            own = [(threshold, amount) for column, threshold, amount in splits if entry["name"] == f"column {column}"]
            totals = {shared: sum(amount for threshold, amount in own if threshold == shared) for shared, _ in own}
            best = max(totals, key=lambda threshold: abs(totals[threshold]))
            assert (entry["threshold"], entry["above"]) == (best, totals[best] > 0)
            differing += best != max(own, key=lambda split: abs(split[1]))[0]
    assert differing


@pytest.mark.parametrize("part", ["test", "train"])
def test_a_mistake_is_named_by_its_row_in_the_file(part, tmp_path):
    data = as_table(IMAGES)
    data = data if part == "test" else replace(data, test=data.test.take(slice(0)))
    object.__setattr__(getattr(data, part), "origins", 7000 + 3 * np.arange(len(getattr(data, part))))
    _, page, report_data = trained(data, tmp_path, rounds=3, validation=0.3)
    mistakes = report_data["mistakes"]
    assert [row[0] for row in table_rows(page)[-24:]] == [str(7000 + 3 * mistake["row"]) for mistake in mistakes]
    assert [mistake["true"] for mistake in mistakes] == [getattr(data, part).y[mistake["row"]] for mistake in mistakes]


def test_categories_and_dates_are_shown_as_they_were_written(tmp_path):
    rows = [f"{'town' if i % 2 else '<i>'},2024-01-{i // 2 + 1:02},{int(i % 2 or i > 40)}" for i in range(60)]
    (tmp_path / "train.csv").write_text("\n".join(["place,day,label", *rows]))
    (tmp_path / "test.csv").write_text("place,day,label\n<i>,2024-01-29,0\n")
    _, page, _ = trained(distboost.Source(str(tmp_path / "train.csv"), str(tmp_path / "test.csv")), tmp_path / "run")
    assert set(table_rows(page)[-1][-2:]) == {"<i>", "2024-01-29"}
    assert "day after 2024-01-21 12:00" in [row[0] for row in table_rows(page)]


def test_a_mean_image_keeps_its_colour():
    x = np.random.default_rng(0).integers(0, 256, (2, 2, 200, 3), np.uint8)
    _, png = _mean_images(Split(x, np.arange(2)), 2)
    np.testing.assert_array_equal(Image.open(io.BytesIO(base64.b64decode(png))), x[1, ::3, ::3])
